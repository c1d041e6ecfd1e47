package streamable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

const (
	// promptLimit bounds what a server should do at once: take a notification, or
	// answer "initialize" while other messages wait.
	promptLimit = 30 * time.Second
	// goodbyeLimit bounds the goodbye to a session, and the wait for a stream's end.
	goodbyeLimit = time.Second
	maxPages     = 1000
)

// Options are what a connection shares with others.
type Options struct {
	// Mirrors is what is known of the server's tools.
	Mirrors  *Mirrors
	Throttle jsonrpc.Throttle
	// Log gets a line for the operator.
	Log func(line string)
}

// remote is one client's connection to a server.
type remote struct {
	*Endpoint
	Options
	to     jsonrpc.Receiver
	ctx    context.Context
	cancel context.CancelFunc
	// replacing is held while one session is started in place of another.
	replacing sync.Mutex

	mu    sync.Mutex
	calls map[string]*call
	// legacy is the latest session that the client asked for, or nil.
	legacy *session
}

// call is a message in flight.
type call struct {
	*jsonrpc.Envelope
	// fromHTTP is nil for a client on stdio.
	fromHTTP *jsonrpc.Headers
	pinned   bool
	// session is nil for a modern request.
	session *session
	turn    *jsonrpc.Turn
	cancel  context.CancelFunc
}

// Dial returns a way to the server. It passes on messages of either era as they
// come, and translates nothing.
func Dial(e *Endpoint, o Options) jsonrpc.Dial {
	return func(ctx context.Context, to jsonrpc.Receiver) (jsonrpc.Conn, error) {
		r := &remote{Endpoint: e, Options: o, to: to, calls: map[string]*call{}}
		r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
		return r, nil
	}
}

// ownCall returns a message of the transport's own, whose answer is not passed on.
func ownCall(data []byte, s *session) *call {
	return &call{Envelope: jsonrpc.Look(data), session: s, turn: new(jsonrpc.Turn)}
}

// Send returns at once for a request. Anything else has arrived when it returns,
// so that no later request overtakes it.
func (r *remote) Send(m jsonrpc.Message) error {
	e, err := jsonrpc.Parse(m.Clone())
	if err != nil {
		return err
	}
	c := &call{Envelope: e, fromHTTP: m.Headers, pinned: m.Pinned, turn: r.Throttle.Turn()}
	if c.Version() == "" {
		c.session = r.sessionFor(c)
	}
	if !c.IsRequest() {
		return r.notify(c)
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(r.ctx)
	r.mu.Lock()
	r.calls[jsonrpc.Key(c.ID)] = c
	r.mu.Unlock()
	go r.complete(ctx, c)
	return nil
}

// complete sees a request through, and passes on its answer or what went wrong.
func (r *remote) complete(ctx context.Context, c *call) {
	defer c.cancel()
	defer c.turn.End()
	answer, err := r.ask(ctx, c)
	key := jsonrpc.Key(c.ID)
	r.mu.Lock()
	if r.calls[key] == c {
		delete(r.calls, key)
	}
	r.mu.Unlock()
	if errors.Is(err, oauth.ErrSignIn) {
		answer = jsonrpc.Failure(c.ID, jsonrpc.CodeSignIn, err)
	} else if err != nil {
		answer = jsonrpc.Failure(c.ID, jsonrpc.CodeInternal, err)
	}
	if ctx.Err() == nil {
		r.to.FromServer(jsonrpc.Message{Data: answer, For: c.ID})
	}
}

func (r *remote) notify(c *call) error {
	if c.Method == jsonrpc.Cancelled {
		r.mu.Lock()
		target := r.calls[jsonrpc.Key(c.Get("params", "requestId"))]
		r.mu.Unlock()
		if target == nil {
			return nil
		}
		defer target.cancel()
		if target.Version() != "" {
			return nil // hanging up says it
		}
	}
	if c.session.isPostponed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, promptLimit)
	defer cancel()
	response, err := r.post(ctx, r.headers(c), c.Raw)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	if c.Method == jsonrpc.Initialized && c.session != nil {
		c.session.listening.Do(func() { go r.listen(c.session) })
	}
	return nil
}

// headers returns the transport's headers for a message. Of the client's own,
// only the mirrored arguments and the trace go on.
func (r *remote) headers(c *call) http.Header {
	h := c.session.headers()
	if c.fromHTTP != nil && c.fromHTTP.Traceparent != "" {
		h.Set("Traceparent", c.fromHTTP.Traceparent)
	}
	if version := c.Version(); version != "" {
		if c.fromHTTP != nil {
			maps.Copy(h, c.fromHTTP.Mirrors)
		}
		describe(h, c.Envelope, version)
		r.Mirrors.set(h, c.Envelope)
	}
	return h
}

// ask returns the response to a request, and passes on what comes before it.
func (r *remote) ask(ctx context.Context, c *call) ([]byte, error) {
	if c.session != nil {
		return r.askInSession(ctx, c)
	}
	answer, err := r.exchange(ctx, c)
	switch {
	case err != nil:
		return nil, err
	case c.Version() == "":
	case c.Method == jsonrpc.ListTools:
		return r.learn(answer), nil
	case c.Method == jsonrpc.CallTool && c.fromHTTP == nil && answer.Code() == jsonrpc.CodeHeaderMismatch:
		// The call did not run. A client on stdio need not list a tool before it calls it.
		before := fmt.Sprint(r.headers(c))
		r.listTools(ctx, c)
		if fmt.Sprint(r.headers(c)) != before {
			return raw(r.exchange(ctx, c))
		}
	}
	return answer.Raw, nil
}

func raw(answer *jsonrpc.Envelope, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return answer.Raw, nil
}

// learn returns a list of tools without those that cannot be called over HTTP.
func (r *remote) learn(list *jsonrpc.Envelope) []byte {
	valid, flaws := r.Mirrors.Learn(list)
	for _, flaw := range flaws {
		r.Log("hid " + flaw.Error())
	}
	return valid
}

// listTools learns the headers of the server's tools, as the client that made c.
func (r *remote) listTools(ctx context.Context, c *call) {
	params := c.Introduction()
	for range maxPages {
		page, err := r.exchange(ctx, ownCall(jsonrpc.Request(jsonrpc.NewID(), jsonrpc.ListTools, params.JSON()), nil))
		if err != nil {
			return
		}
		r.learn(page)
		next := page.Result.Value("nextCursor")
		if !bytes.HasPrefix(next, []byte(`"`)) {
			return
		}
		params = params.With("cursor", next)
	}
}

func (r *remote) Close() error {
	r.cancel()
	r.endSession(r.current())
	return nil
}
