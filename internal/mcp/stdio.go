package mcp

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	// deafAfter is for how many seconds a client may take nothing that is sent to it.
	deafAfter = 60
	// goneAfter is for how many seconds input may wait on the server before the
	// relay looks whether the client is still there.
	goneAfter = 3
	// drainLimit is how long calls in flight may take once the client's input has ended.
	drainLimit = 5 * time.Second
	closeLimit = 3 * time.Second
)

var errDeaf = errors.New("the client has stopped reading")

// ServeStdio relays for the one client on in and out, in place of o.Client. It
// returns nil when the client or ctx ends the session, and else what ended it.
// The server is closed either way.
func ServeStdio(ctx context.Context, o Options, dial Dial, in io.Reader, out io.Writer) error {
	client := &stdioClient{lineWriter: lineWriter{w: out}, gone: make(chan struct{}, 1)}
	o.Client = client
	s, err := NewSession(ctx, o, dial)
	if err != nil {
		return err
	}
	err = client.serve(ctx, s, in)
	// The records and the server's end come first in Close; only its last words to
	// a client that does not read can outlast the limit.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.Close()
	}()
	closedWithin(closed, closeLimit)
	return err
}

type stdioClient struct {
	lineWriter
	gone chan struct{}
}

func (c *stdioClient) Send(m Message) error {
	err := c.lineWriter.Send(m)
	if err != nil {
		select {
		case c.gone <- struct{}{}:
		default:
		}
	}
	return err
}

func (c *stdioClient) serve(ctx context.Context, s *Session, in io.Reader) error {
	var handling atomic.Uint64 // odd while a message is being handled
	ended := make(chan error, 1)
	go func() {
		ended <- readLines(in, MaxMessage, func(m Message) {
			handling.Add(1)
			s.FromClient(m)
			handling.Add(1)
		})
	}()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var output, input stall
	for {
		select {
		case err := <-ended:
			ctx, cancel := context.WithTimeout(ctx, drainLimit)
			s.Drain(ctx)
			cancel()
			return errors.Join(err, s.Err())
		case <-s.Done():
			return s.Err()
		case <-c.gone:
			return nil
		case <-ctx.Done():
			return nil
		case <-tick.C:
			if output.look(c.steps.Load()) >= deafAfter {
				return errDeaf
			}
			if input.look(handling.Load()) >= goneAfter && hungUp(in) {
				return nil
			}
		}
	}
}
