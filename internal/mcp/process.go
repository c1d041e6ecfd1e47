package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// How long a server has to exit after its input ends, and after it is told to.
// Together they stay under the two seconds that clients give the relay.
const (
	exitGrace = time.Second
	termGrace = 500 * time.Millisecond
)

// process is a server that speaks on its standard input and output.
type process struct {
	lineWriter
	stdin *os.File
	group *group
	// delivering is true while the receiver has one of the server's messages.
	delivering     atomic.Bool
	exited, silent chan struct{}
}

// Command returns a Dial that starts argv in dir ("" for the current folder), and
// copies its standard error to stderr. When the server exits or the upstream
// is closed, all that the server started ends with it.
func Command(argv []string, dir string, stderr io.Writer) Dial {
	return CommandEnv(argv, dir, nil, stderr)
}

// CommandEnv is [Command] with an environment; nil is this process's own.
func CommandEnv(argv []string, dir string, env []string, stderr io.Writer) Dial {
	return func(_ context.Context, to Receiver) (Upstream, error) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, env, stderr, termGrace
		p, err := start(cmd, to)
		if err != nil {
			return nil, fmt.Errorf("starting the server: %w", err)
		}
		return p, nil
	}
}

func start(cmd *exec.Cmd, to Receiver) (*process, error) {
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirOut.Close()
	cmd.Stdin, cmd.Stdout = theirIn, theirOut
	p := &process{lineWriter: lineWriter{w: stdin}, stdin: stdin, exited: make(chan struct{}), silent: make(chan struct{})}
	if p.group, err = startGroup(cmd); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		defer close(p.silent)
		// However the output ends, the exit status is the better account of it.
		_ = readLines(stdout, MaxMessage, func(m Message) {
			p.delivering.Store(true)
			to.FromServer(m)
			p.delivering.Store(false)
		})
	}()
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
		p.group.kill()
	}()
	go func() {
		defer stdout.Close()
		to.ServerGone(p.watch(cmd))
	}()
	return p, nil
}

// watch waits until the server can say nothing more, and returns why.
func (p *process) watch(cmd *exec.Cmd) error {
	select {
	case <-p.silent:
		if !closedWithin(p.exited, exitGrace) {
			return errors.New("the server closed its output")
		}
	case <-p.exited:
		// A descendant that left the group may keep the pipe open for ever.
		for busy := true; busy; {
			busy = !closedWithin(p.silent, termGrace) && p.delivering.Load()
		}
	}
	return fmt.Errorf("the server stopped (%s)", cmd.ProcessState)
}

func (p *process) Close() error {
	// On Windows this waits for a write that is stuck, which the kill below ends.
	go func() { _ = p.stdin.Close() }()
	if !closedWithin(p.exited, exitGrace) {
		p.group.terminate()
		if !closedWithin(p.exited, termGrace) {
			p.group.kill()
		}
	}
	closedWithin(p.silent, termGrace/2)
	return nil
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}
