// Package confine starts an MCP server in the sandbox.
package confine

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/stdio"
	"github.com/knotrust/knotrust/internal/sandbox"
	"github.com/knotrust/knotrust/internal/upstream"
)

// lastWords is how long a server's standard error is still read once it has ended.
const lastWords = 200 * time.Millisecond

// Box confines one session's server to what the policies allow one caller.
type Box struct {
	Gate *gate.Gate
	// Identity and Door are the gate's own if they are not set.
	Identity *gate.Identity
	Door     string

	running atomic.Pointer[sandbox.Process]
}

// Available says why this machine cannot confine a server, or returns nil.
func Available() error {
	if err := sandbox.Available(); err != nil {
		return fmt.Errorf("the server must be confined, and so is not started: %w", err)
	}
	return nil
}

// Command implements [upstream.Confiner].
func (b *Box) Command(s upstream.Server, env []string, stderr io.Writer) stdio.Start {
	return func(ctx context.Context, stdin, stdout *os.File) (stdio.Process, error) {
		if err := Available(); err != nil {
			return nil, err
		}
		warrant, err := b.Gate.ServerWarrant(ctx, b.Identity, b.Door, s.Name)
		if err != nil {
			return nil, err
		}
		printed, theirErr, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		p := &process{stderr: theirErr, copied: make(chan struct{})}
		go p.copyStderr(stderr, printed)
		p.Process, err = sandbox.Start(context.WithoutCancel(ctx), b.Gate, warrant, sandbox.Command{
			Argv: s.Command, Dir: s.Dir, Env: env, KeepEnv: s.PassEnv, Readable: programFiles(s.Command, s.Dir, b.Gate.Workspace()),
			Stdin: stdin, Stdout: stdout, Stderr: theirErr,
		})
		if err != nil {
			p.endStderr()
			return nil, fmt.Errorf("%s, in the sandbox: %w", s.Command[0], err)
		}
		b.running.Store(p.Process)
		return p, nil
	}
}

// Admit lets the server do what a call's decision allowed, until end is called.
// The server must have been started.
func (b *Box) Admit(d *gate.Decision) (end func()) {
	return b.running.Load().Admit(d.Warrant())
}

// process implements [stdio.Process].
type process struct {
	*sandbox.Process
	// stderr stays open here, since the sandbox tells its refusals on it.
	stderr *os.File
	copied chan struct{}
}

func (p *process) copyStderr(to io.Writer, from *os.File) {
	defer close(p.copied)
	defer from.Close()
	_, _ = io.Copy(to, from) // there is nowhere else to report it
}

func (p *process) endStderr() {
	_ = p.stderr.Close()
	select {
	case <-p.copied:
	case <-time.After(lastWords):
	}
}

func (p *process) Wait() string {
	defer p.endStderr()
	status, err := p.Process.Wait()
	if err != nil {
		fmt.Fprintf(p.stderr, "knotrust: what the server did in the sandbox could not be recorded: %v\n", err)
	}
	return fmt.Sprintf("exit status %d", status)
}

func (p *process) Terminate() { _ = p.Signal(syscall.SIGTERM) } // it fails only when no one is left to get it
