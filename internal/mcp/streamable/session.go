package streamable

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/mcp"
)

const (
	// firstRetry is the wait before a stream is opened again, unless the server names one.
	firstRetry = time.Second
	maxRetry   = 30 * time.Second
	// maxFailures is how often in a row resuming a call's stream may fail.
	maxFailures = 3
)

var errExpired = errors.New("the server has ended its session")

// session is a legacy session with the server.
type session struct {
	// hello is the client's "initialize", and greeted is closed once it has its answer.
	hello     *call
	greeted   chan struct{}
	ctx       context.Context
	cancel    context.CancelFunc
	listening sync.Once

	mu          sync.Mutex
	id, version string
}

func (s *session) name(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id = id
}

// headers names the session, which may be nil.
func (s *session) headers() http.Header {
	h := http.Header{}
	if s == nil {
		return h
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.id != "" {
		h.Set(HeaderSession, s.id)
	}
	if s.version != "" {
		h.Set(HeaderVersion, s.version)
	}
	return h
}

func (r *remote) newSession(hello *call) *session {
	s := &session{hello: hello, greeted: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	return s
}

// sessionFor returns the session that a legacy message belongs to, or nil.
func (r *remote) sessionFor(c *call) *session {
	r.mu.Lock()
	s := r.legacy
	if c.Method == "initialize" && c.IsRequest() {
		go r.part(s)
		defer r.mu.Unlock()
		r.legacy = r.newSession(c)
		return r.legacy
	}
	r.mu.Unlock()
	// A script sends on without waiting for the session's id. A response cannot
	// wait, since the server's answer may depend on it.
	if s != nil && c.Method != "" {
		select {
		case <-s.greeted:
		case <-r.ctx.Done():
		case <-time.After(promptLimit):
		}
	}
	return s
}

// greet is the exchange of "initialize".
func (r *remote) greet(ctx context.Context, c *call) ([]byte, error) {
	s := c.session
	defer close(s.greeted)
	answer, err := r.exchange(ctx, c)
	v, _ := mcp.Look(answer)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = v.Text("result", "protocolVersion")
	return answer, err
}

// renew starts a session in place of one that the server has dropped, which a
// client on stdio cannot know to do. It returns what to tell the call that found out.
func (r *remote) renew(old *session) error {
	err := fmt.Errorf("%w, so the call did not run and what the server kept for the session is lost; try again", errExpired)
	hello := &call{View: old.hello.View, data: old.hello.data}
	r.mu.Lock()
	first := r.legacy == old
	if first {
		hello.session = r.newSession(hello)
		r.legacy = hello.session
	}
	r.mu.Unlock()
	if !first {
		return err
	}
	old.cancel()
	ctx, cancel := context.WithTimeout(r.ctx, promptLimit)
	defer cancel()
	if _, failed := r.greet(ctx, hello); failed != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.legacy == hello.session {
			r.legacy = old // so that the next call finds out again
		}
		return fmt.Errorf("%w, and starting another failed: %w", errExpired, failed)
	}
	_ = r.Send(mcp.Message{Data: []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)}) // the next call would show a failure
	// It may be another server now, whose tools must be held against the lock anew.
	r.to.FromServer(mcp.Message{Data: []byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)})
	return err
}

// part tells the server that a session, which may be nil, is over.
func (r *remote) part(s *session) {
	if s == nil {
		return
	}
	s.cancel()
	h := s.headers()
	if h.Get(HeaderSession) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), partLimit)
	defer cancel()
	if resp, err := r.do(ctx, http.MethodDelete, h, nil); err == nil {
		_ = resp.Body.Close() // otherwise the session expires by itself
	}
}

// follow reads a call's events up to its answer. A legacy server may end the
// stream early, and replays the rest on request.
func (r *remote) follow(ctx context.Context, c *call, body io.Reader) (answer []byte, err error) {
	handle := func(message []byte) bool {
		if c.answeredBy(message) {
			answer = message
		} else {
			r.to.FromServer(mcp.Message{Data: message, For: c.ID})
		}
		return answer == nil
	}
	at := &cursor{retry: firstRetry}
	err = at.read(body, mcp.MaxMessage, handle)
	for failures := 0; answer == nil && c.session != nil && at.lastID != "" && failures < maxFailures && !errors.Is(err, errTooLong) && pause(ctx, at.retry); {
		var opened bool
		if opened, err = r.resume(ctx, c.session, at, handle); opened {
			failures = 0
		} else {
			failures++
		}
	}
	switch {
	case answer != nil:
		return answer, nil
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	return nil, errUnanswered
}

var errNoStream = errors.New("the server offers no stream")

// resume reads a stream from where it got to, or the session's own from its start.
func (r *remote) resume(ctx context.Context, s *session, at *cursor, handle func([]byte) bool) (opened bool, err error) {
	h := s.headers()
	if at.lastID != "" {
		h.Set(HeaderLastEvent, at.lastID)
	}
	resp, err := r.do(ctx, http.MethodGet, h, nil)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case isEvents(resp):
		return true, at.read(resp.Body, mcp.MaxMessage, handle)
	case status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests:
		return false, statusError(status)
	}
	return false, errNoStream
}

// listen passes on what the server says outside any call, while the session lasts.
func (r *remote) listen(s *session) {
	at := &cursor{retry: firstRetry}
	for wait := time.Duration(0); pause(s.ctx, wait); {
		opened, err := r.resume(s.ctx, s, at, func(message []byte) bool {
			r.to.FromServer(mcp.Message{Data: message})
			return true
		})
		if errors.Is(err, errNoStream) && at.lastID == "" {
			return
		} else if errors.Is(err, errNoStream) || errors.Is(err, errTooLong) {
			at.lastID = ""
		}
		if wait = max(2*wait, firstRetry); opened {
			wait = max(at.retry, time.Millisecond)
		}
	}
}

// pause reports whether ctx outlasted the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(min(wait, maxRetry)):
	}
	return ctx.Err() == nil
}
