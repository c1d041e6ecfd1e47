package jsonrpc

import (
	"context"
	"io"
)

// large is the size in bytes from which a message needs a turn.
const large = 256 << 10

// Throttle bounds how many large messages are read into memory at once, to its
// capacity. The others wait at their servers. A nil Throttle bounds nothing.
type Throttle chan struct{}

// Turn is one reader's place at a throttle. It is for one goroutine.
type Turn struct {
	throttle Throttle
	read     int
	holding  bool
}

// Turn returns a new reader's place.
func (t Throttle) Turn() *Turn { return &Turn{throttle: t} }

// Reader returns r, made to wait for its turn in the middle of a large message.
func (t *Turn) Reader(ctx context.Context, r io.Reader) io.Reader {
	if t.throttle == nil {
		return r
	}
	return &throttled{ctx, t, r}
}

// End says that the message that was being read has been passed on.
func (t *Turn) End() {
	if t.holding {
		<-t.throttle
	}
	t.read = 0
	t.holding = false
}

type throttled struct {
	ctx  context.Context
	turn *Turn
	from io.Reader
}

func (r *throttled) Read(p []byte) (int, error) {
	t := r.turn
	if t.read > large && !t.holding {
		select {
		case t.throttle <- struct{}{}:
			t.holding = true
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	n, err := r.from.Read(p)
	t.read += n
	return n, err
}
