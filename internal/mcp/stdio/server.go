package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// How long a server has to exit after its input ends, and after it is told to.
// Together they stay under the two seconds that clients give the relay.
const (
	exitGrace = time.Second
	termGrace = 500 * time.Millisecond
)

// Process is a running server, with all that it has started.
type Process interface {
	// Wait returns how the server itself ended.
	Wait() string
	// Terminate asks them all to end, and Kill ends them.
	Terminate()
	Kill()
}

// Start starts a server that reads stdin and writes stdout. The caller closes both.
type Start func(ctx context.Context, stdin, stdout *os.File) (Process, error)

// Command returns the start of argv in dir, with the environment env.
func Command(argv []string, dir string, env []string, stderr io.Writer) Start {
	return func(_ context.Context, stdin, stdout *os.File) (Process, error) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		cmd.Env = env
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		cmd.WaitDelay = termGrace
		return startGroup(cmd)
	}
}

func (g *group) Wait() string {
	_ = g.cmd.Wait() // ProcessState has the outcome
	return g.cmd.ProcessState.String()
}

// server is the connection to a process.
type server struct {
	lineWriter
	process Process
	stdin   *os.File
	// delivering is true while the receiver has one of the server's messages.
	delivering atomic.Bool
	// status is set before exited is closed. silent is closed when the output has ended.
	status         string
	exited, silent chan struct{}
	stopReading    context.CancelFunc
}

// Dial returns the way to a server that is started for each connection. When the
// server exits or the connection is closed, all that it started ends with it.
func Dial(start Start, throttle jsonrpc.Throttle) jsonrpc.Dial {
	return func(ctx context.Context, to jsonrpc.Receiver) (jsonrpc.Conn, error) {
		s, stdout, err := startServer(ctx, start)
		if err != nil {
			return nil, fmt.Errorf("starting the server: %w", err)
		}
		reading, stop := context.WithCancel(context.WithoutCancel(ctx))
		s.stopReading = stop
		go s.read(reading, stdout, throttle.Turn(), to)
		go func() {
			defer close(s.exited)
			s.status = s.process.Wait()
			s.process.Kill()
		}()
		go func() {
			defer stdout.Close()
			to.ServerGone(s.awaitEnd())
		}()
		return s, nil
	}
}

func startServer(ctx context.Context, start Start) (s *server, stdout *os.File, err error) {
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, stdin.Close())
	}
	defer theirOut.Close()
	s = &server{lineWriter: lineWriter{w: stdin}, stdin: stdin, exited: make(chan struct{}), silent: make(chan struct{})}
	s.process, err = start(ctx, theirIn, theirOut)
	if err != nil {
		return nil, nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return s, stdout, nil
}

func (s *server) read(ctx context.Context, stdout io.Reader, turn *jsonrpc.Turn, to jsonrpc.Receiver) {
	defer close(s.silent)
	defer turn.End()
	// However the output ends, the exit status is the better account of it.
	_ = readLines(turn.Reader(ctx, stdout), jsonrpc.MaxMessage, func(m jsonrpc.Message) {
		s.delivering.Store(true)
		to.FromServer(m)
		s.delivering.Store(false)
		turn.End()
	})
}

// awaitEnd waits until the server can say nothing more, and returns why.
func (s *server) awaitEnd() error {
	select {
	case <-s.silent:
		if !closedWithin(s.exited, exitGrace) {
			return errors.New("the server closed its output")
		}
	case <-s.exited:
		// A descendant that left the group may keep the pipe open for ever.
		for busy := true; busy; {
			busy = !closedWithin(s.silent, termGrace) && s.delivering.Load()
		}
	}
	return fmt.Errorf("the server stopped (%s)", s.status)
}

func (s *server) Close() error {
	defer s.stopReading()
	// On Windows this waits for a write that is stuck, which the kill below ends.
	go func() { _ = s.stdin.Close() }()
	if !closedWithin(s.exited, exitGrace) {
		s.process.Terminate()
		if !closedWithin(s.exited, termGrace) {
			s.process.Kill()
			closedWithin(s.exited, termGrace/2)
		}
	}
	closedWithin(s.silent, termGrace/2)
	return nil
}
