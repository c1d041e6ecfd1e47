package stdio

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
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

// ErrDeaf is the end of a client that takes nothing that is sent to it.
var ErrDeaf = errors.New("the client has stopped reading")

// Session is what a client's messages go to.
type Session interface {
	FromClient(jsonrpc.Message)
	// Drain returns when the calls in flight are answered.
	Drain(context.Context)
	// Done is closed when the server has gone, and Err then says why.
	Done() <-chan struct{}
	Err() error
	Close()
}

// Client is the one client of this process.
type Client struct {
	lineWriter
	gone chan struct{}
}

// NewClient returns the client that reads out.
func NewClient(out io.Writer) *Client {
	return &Client{lineWriter: lineWriter{w: out}, gone: make(chan struct{}, 1)}
}

// Send implements [jsonrpc.Sender].
func (c *Client) Send(m jsonrpc.Message) error {
	err := c.lineWriter.Send(m)
	if err != nil {
		select {
		case c.gone <- struct{}{}:
		default:
		}
	}
	return err
}

// Serve hands the lines of in to the session, and closes it afterwards. It returns
// nil when the client or ctx ends the session, and else what ended it.
func (c *Client) Serve(ctx context.Context, s Session, in io.Reader) error {
	err := c.relay(ctx, s, in)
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

func (c *Client) relay(ctx context.Context, s Session, in io.Reader) error {
	var handling atomic.Uint64 // odd while a message is being handled
	ended := make(chan error, 1)
	go func() {
		ended <- readLines(in, jsonrpc.MaxMessage, func(m jsonrpc.Message) {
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
			output.note(c.steps.Load())
			input.note(handling.Load())
			if output.ticks >= deafAfter {
				return ErrDeaf
			}
			if input.ticks >= goneAfter && hungUp(in) {
				return nil
			}
		}
	}
}

// stall counts how many ticks in a row have found a counter of steps at the same
// odd value. It counts ticks, not time, so that a suspended process that wakes
// up does not blame its peer.
type stall struct {
	last  uint64
	ticks int
}

func (s *stall) note(steps uint64) {
	if steps%2 == 0 || steps != s.last {
		*s = stall{last: steps}
		return
	}
	s.ticks++
}
