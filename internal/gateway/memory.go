package gateway

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

const (
	// smallMessage is the size in bytes up to which a message never waits for room.
	// Its connection costs more than that.
	smallMessage = 16 << 10
	// largeReaders is how many large messages for one caller are read from servers at once.
	largeReaders = 2
)

var (
	errTooMuch = errors.New("this caller's requests in flight take too much memory; the limit is max_caller_memory under [serve]")
	errUnread  = errors.New("the call ran, but its result was dropped, since this caller is not reading its others")
)

// share is the memory that one caller may take. Requests past it are refused.
// Results past it wait at their servers until the caller has read others.
type share struct {
	limit    int
	throttle jsonrpc.Throttle

	mu       sync.Mutex
	requests int
	// results is the sum of held, which has the bytes that each stream keeps.
	results int
	held    map[*stream]int
	// changed is closed, and replaced, when there may be room.
	changed chan struct{}
}

// shares has each caller's share, for as long as anything uses it.
type shares struct {
	limit int
	mu    sync.Mutex
	all   map[owner]weak.Pointer[share]
}

func (t *shares) of(o owner) *share {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.all[o].Value(); s != nil {
		return s
	}
	s := &share{limit: t.limit, throttle: make(jsonrpc.Throttle, largeReaders), held: map[*stream]int{}, changed: make(chan struct{})}
	if t.all == nil {
		t.all = map[owner]weak.Pointer[share]{}
	}
	t.all[o] = weak.Make(s)
	return s
}

func (t *shares) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.all, func(_ owner, s weak.Pointer[share]) bool { return s.Value() == nil })
}

// reserve waits for room for a message of n bytes. Streams that no client is
// reading give up what they keep first. One message always fits.
func (s *share) reserve(ctx context.Context, to *stream, n int) error {
	for force := false; ; {
		holders, changed := s.take(to, n, force)
		switch {
		case holders == nil:
			return nil
		case slices.ContainsFunc(holders, (*stream).shed):
		case n <= smallMessage:
			force = true
		default:
			select {
			case <-changed:
			case <-ctx.Done():
				return errUnread
			case <-time.After(2 * ioLimit): // by then a client that does not read has been cut off
				return errUnread
			}
		}
	}
}

// take returns nil if there was room, and else the streams that have it.
func (s *share) take(to *stream, n int, force bool) (holders []*stream, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !force && s.results > 0 && s.results+n > s.limit {
		return slices.Collect(maps.Keys(s.held)), s.changed
	}
	s.results += n
	s.held[to] += n
	return nil, nil
}

// release gives back n bytes that a stream kept. Even none wakes those who wait.
func (s *share) release(from *stream, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results -= n
	s.held[from] -= n
	if s.held[from] == 0 {
		delete(s.held, from)
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

// isFull reports that small messages, which never wait, have piled up beyond all that a share can hold.
func (s *share) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.results > s.limit+max(s.limit, jsonrpc.MaxMessage)
}

// chargedBody counts a request's body against a share as it is read.
type chargedBody struct {
	io.ReadCloser
	share *share
	// charged is guarded by share.mu.
	charged int
}

func (b *chargedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	s := b.share
	s.mu.Lock()
	defer s.mu.Unlock()
	b.charged += n
	s.requests += n
	if s.requests > s.limit && s.requests > b.charged && b.charged > smallMessage {
		s.requests -= b.charged // at once, so that of two bodies that grow together one goes on
		b.charged = 0
		return n, errTooMuch
	}
	return n, err
}

// release may be called more than once, and on nil.
func (b *chargedBody) release() {
	if b == nil {
		return
	}
	b.share.mu.Lock()
	defer b.share.mu.Unlock()
	b.share.requests -= b.charged
	b.charged = 0
}
