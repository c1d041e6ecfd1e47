package streamable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/mcp"
)

const (
	// promptLimit bounds what a server should do at once: take a notification, or
	// answer "initialize" while other messages wait.
	promptLimit = 30 * time.Second
	// partLimit bounds the goodbye to a session, and the wait for a stream's end.
	partLimit = time.Second
	maxPages  = 1000
)

var errUnanswered = errors.New("the server ended its response without an answer")

// remote is one client's connection to a server.
type remote struct {
	*Endpoint
	to      mcp.Receiver
	mirrors *Mirrors
	ctx     context.Context
	cancel  context.CancelFunc

	mu    sync.Mutex
	calls map[string]*call
	// legacy is the latest session that the client asked for, or nil.
	legacy *session
}

// call is a request in flight.
type call struct {
	*mcp.View
	data   []byte
	caller *mcp.Caller
	// session is nil for a modern request.
	session *session
	cancel  context.CancelFunc
}

// Dial returns a way to the server. It passes on messages of either era as they
// come, and translates nothing. mirrors is what is known of the server's tools.
func Dial(e *Endpoint, mirrors *Mirrors) mcp.Dial {
	return func(ctx context.Context, to mcp.Receiver) (mcp.Upstream, error) {
		r := &remote{Endpoint: e, to: to, mirrors: mirrors, calls: map[string]*call{}}
		r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
		return r, nil
	}
}

// Send returns at once for a request. Anything else has arrived when it returns,
// so that no later request overtakes it.
func (r *remote) Send(m mcp.Message) error {
	c := &call{data: bytes.Clone(m.Data), caller: m.Caller}
	var err error
	if c.View, err = mcp.Look(c.data); err != nil {
		return err
	}
	if c.Version() == "" {
		c.session = r.sessionFor(c)
	}
	if !c.IsRequest() {
		return r.notify(c)
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(r.ctx)
	key := string(c.ID)
	r.mu.Lock()
	r.calls[key] = c
	r.mu.Unlock()
	go func() {
		defer c.cancel()
		answer, err := r.ask(ctx, c)
		r.mu.Lock()
		if r.calls[key] == c {
			delete(r.calls, key)
		}
		r.mu.Unlock()
		if err != nil {
			answer = mcp.Failure(c.ID, err)
		}
		if ctx.Err() == nil {
			r.to.FromServer(mcp.Message{Data: answer, For: c.ID})
		}
	}()
	return nil
}

func (r *remote) notify(c *call) error {
	if c.Method == "notifications/cancelled" {
		r.mu.Lock()
		target := r.calls[string(c.Get("params", "requestId"))]
		r.mu.Unlock()
		if target == nil {
			return nil
		}
		defer target.cancel()
		if target.Version() != "" {
			return nil // hanging up says it
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, promptLimit)
	defer cancel()
	resp, err := r.do(ctx, http.MethodPost, r.headers(c), c.data)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return statusError(resp.StatusCode)
	}
	if c.Method == "notifications/initialized" && c.session != nil {
		c.session.listening.Do(func() { go r.listen(c.session) })
	}
	return nil
}

// headers returns the transport's headers for a message. Of the client's own,
// only the mirrored arguments and the trace go on.
func (r *remote) headers(c *call) http.Header {
	h := c.session.headers()
	if c.caller != nil && c.caller.Traceparent != "" {
		h.Set("Traceparent", c.caller.Traceparent)
	}
	if version := c.Version(); version != "" {
		if c.caller != nil {
			maps.Copy(h, c.caller.Mirrors)
		}
		describe(h, c.View, version)
		r.mirrors.set(h, c.View)
	}
	return h
}

// ask returns the response to a request, and passes on what comes before it.
func (r *remote) ask(ctx context.Context, c *call) ([]byte, error) {
	if c.session != nil && c.Method == "initialize" {
		return r.greet(ctx, c)
	}
	answer, err := r.exchange(ctx, c)
	if errors.Is(err, errExpired) {
		return nil, r.renew(c.session)
	} else if err != nil || c.Version() == "" {
		return answer, err
	}
	switch v, _ := mcp.Look(answer); {
	case c.Method == "tools/list":
		r.mirrors.Learn(v)
	case c.Method == "tools/call" && v.Code() == CodeMismatch && (c.caller == nil || c.caller.Mirrors == nil):
		// The call did not run. A client on stdio need not list a tool before it calls it.
		before := fmt.Sprint(r.headers(c))
		if r.learn(ctx, c); fmt.Sprint(r.headers(c)) != before {
			return r.exchange(ctx, c)
		}
	}
	return answer, nil
}

// learn lists the server's tools, as the client that made c.
func (r *remote) learn(ctx context.Context, c *call) {
	list, _ := mcp.Look([]byte(`{"jsonrpc":"2.0","id":"knotrust-headers","method":"tools/list"}`))
	for _, name := range []string{"protocolVersion", "clientCapabilities", "clientInfo"} {
		path := []string{"params", "_meta", "io.modelcontextprotocol/" + name}
		if value := c.Get(path...); value != nil {
			list.Set(value, path...)
		}
	}
	for range maxPages {
		answer, err := r.exchange(ctx, &call{View: list, data: list.Bytes()})
		if err != nil {
			return
		}
		page, _ := mcp.Look(answer)
		r.mirrors.Learn(page)
		next := page.Get("result", "nextCursor")
		if !bytes.HasPrefix(next, []byte(`"`)) {
			return
		}
		list.Set(next, "params", "cursor")
	}
}

// exchange posts a request once, and follows its response to the answer.
func (r *remote) exchange(ctx context.Context, c *call) ([]byte, error) {
	// The connection can be used again only if its response is read to the end,
	// which the answer need not wait for.
	life, hangUp := context.WithCancel(r.ctx)
	defer context.AfterFunc(ctx, hangUp)()
	header := r.headers(c)
	resp, err := r.do(life, http.MethodPost, header, c.data) //nolint:bodyclose // by discard
	if err != nil {
		hangUp()
		return nil, err
	}
	defer func() { go discard(resp.Body, hangUp) }()
	if c.session != nil && c.Method == "initialize" {
		c.session.name(resp.Header.Get(HeaderSession))
	}
	switch status := resp.StatusCode; {
	case status == http.StatusNotFound && header.Get(HeaderSession) != "":
		return nil, errExpired
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, statusError(status)
	case isEvents(resp):
		return r.follow(ctx, c, resp.Body)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, mcp.MaxMessage+1))
	switch body = bytes.TrimSpace(body); {
	case err != nil:
		return nil, fmt.Errorf("reading the server's answer: %w", err)
	case len(body) > mcp.MaxMessage:
		return nil, errTooLong
	case c.answeredBy(body):
		return body, nil
	case resp.StatusCode/100 != 2:
		return nil, statusError(resp.StatusCode)
	}
	return nil, errors.New("the server's answer is not a JSON-RPC response to the request; check that the URL is its Streamable HTTP endpoint")
}

func discard(body io.ReadCloser, hangUp func()) {
	defer hangUp()
	defer body.Close()
	defer time.AfterFunc(partLimit, hangUp).Stop()
	_, _ = io.Copy(io.Discard, body)
}

func isEvents(resp *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return resp.StatusCode == http.StatusOK && kind == TypeEvents
}

// answeredBy reports the call's response, or an error that names no request.
func (c *call) answeredBy(message []byte) bool {
	v, _ := mcp.Look(message) // the relay says what is wrong with one
	return v.Method == "" && v.Get("jsonrpc") != nil && (mcp.SameID(v.ID, c.ID) || v.ID == nil && v.Get("error") != nil)
}

func (r *remote) Close() error {
	r.cancel()
	r.mu.Lock()
	s := r.legacy
	r.mu.Unlock()
	r.part(s)
	return nil
}
