package streamable

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// signInPoll is how often a session without its tools looks for a sign-in.
const signInPoll = time.Second

var errExpired = errors.New("the server has ended its session")

// session is a legacy session with the server.
type session struct {
	// hello is the client's "initialize", and ready is closed once other requests may follow it.
	hello               []byte
	ready               chan struct{}
	ctx                 context.Context
	cancel              context.CancelFunc
	listening, watching sync.Once
	// postponed says that only the client has this session: the server wants a sign-in first.
	postponed atomic.Bool

	mu          sync.Mutex
	id, version string
}

func (r *remote) newSession(hello []byte) *session {
	s := &session{hello: hello, ready: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	return s
}

func (s *session) isPostponed() bool { return s != nil && s.postponed.Load() }

func (s *session) setID(id string) {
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

func (r *remote) current() *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.legacy
}

// sessionFor returns the session that a legacy message belongs to, or nil.
func (r *remote) sessionFor(c *call) *session {
	if c.Method == jsonrpc.Initialize && c.IsRequest() {
		r.mu.Lock()
		defer r.mu.Unlock()
		go r.endSession(r.legacy)
		r.legacy = r.newSession(c.Raw)
		return r.legacy
	}
	s := r.current()
	// A script sends on without waiting for the session's id. A response cannot
	// wait, since the server's answer may depend on it.
	if s != nil && c.Method != "" {
		select {
		case <-s.ready:
		case <-r.ctx.Done():
		case <-time.After(promptLimit):
		}
	}
	return s
}

// askInSession starts the session at the server if the server does not have it,
// which a client on stdio cannot know to do.
func (r *remote) askInSession(ctx context.Context, c *call) (_ []byte, err error) {
	switch {
	case c.Method == jsonrpc.Initialize:
		defer close(c.session.ready)
		answer, err := r.initialize(ctx, c)
		if errors.Is(err, oauth.ErrSignIn) {
			return r.postpone(c, err), nil
		}
		return raw(answer, err)
	case c.session.isPostponed() && c.Method == jsonrpc.Ping:
		return jsonrpc.Response(c.ID, []byte("{}")), nil
	case c.session.isPostponed():
		c.session, err = r.replace(c.session)
		if err != nil {
			return nil, err
		}
	}
	answer, err := r.exchange(ctx, c)
	if errors.Is(err, oauth.ErrSignIn) && c.Method == jsonrpc.ListTools {
		r.watchForSignIn(c.session)
	}
	if !errors.Is(err, errExpired) {
		return raw(answer, err)
	}
	c.session, err = r.replace(c.session)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w, and starting another failed: %w", errExpired, err)
	case c.pinned:
		return nil, fmt.Errorf("%w, so the call did not run; try again", errExpired)
	}
	return raw(r.exchange(ctx, c))
}

func (r *remote) initialize(ctx context.Context, c *call) (*jsonrpc.Envelope, error) {
	answer, err := r.exchange(ctx, c)
	if err != nil {
		return nil, err
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.session.version = answer.Result.Text("protocolVersion")
	return answer, nil
}

// postpone answers "initialize" in the server's place. A host gives up on a server
// that fails there, and would have to be restarted after the sign-in.
func (r *remote) postpone(c *call, why error) []byte {
	c.session.postponed.Store(true)
	r.Log(why.Error())
	r.watchForSignIn(c.session)
	version := c.Params.Text("protocolVersion")
	if version > jsonrpc.Legacy || !slices.Contains(jsonrpc.Versions(), version) {
		version = jsonrpc.Legacy
	}
	const result = `{"protocolVersion":%s,"serverInfo":{"name":%s,"version":"0"},"instructions":%s,` +
		`"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}}}`
	advice := "While this server offers no tools, " + why.Error()
	return jsonrpc.Response(c.ID, fmt.Appendf(nil, result, rawjson.Quote(version), rawjson.Quote(r.Account.Name), rawjson.Quote(advice)))
}

// watchForSignIn starts a session in place of s once there is a new token, so that the client hears of the tools.
func (r *remote) watchForSignIn(s *session) {
	s.watching.Do(func() { go r.awaitSignIn(s, r.storedToken()) })
}

func (r *remote) awaitSignIn(s *session, refused string) {
	for wait := signInPoll; pause(s.ctx, wait); {
		token := r.storedToken()
		if token == "" || token == refused {
			continue
		}
		_, err := r.replace(s) // that ends s; otherwise the next call tells why not
		if errors.Is(err, oauth.ErrSignIn) {
			refused = r.storedToken()
		} else {
			wait = min(2*wait, maxRetry)
		}
	}
}

// replace returns the session that takes the place of old, and starts it if need be.
func (r *remote) replace(old *session) (*session, error) {
	r.replacing.Lock()
	defer r.replacing.Unlock()
	if latest := r.current(); latest != old {
		return latest, nil
	}
	fresh := r.newSession(old.hello)
	defer close(fresh.ready)
	ctx, cancel := context.WithTimeout(r.ctx, promptLimit)
	defer cancel()
	welcome, err := r.initialize(ctx, ownCall(old.hello, fresh))
	if err == nil && welcome.Failed() {
		err = &jsonrpc.Error{Code: welcome.Code(), Message: jsonrpc.Excerpt(welcome.Text("error", "message"))}
	}
	if err != nil {
		fresh.cancel()
		return nil, err
	}
	if !r.swap(old, fresh) {
		go r.endSession(fresh)
		return r.current(), nil
	}
	old.cancel()
	_ = r.notify(ownCall(jsonrpc.Notification(jsonrpc.Initialized, []byte("{}")), fresh)) // the next call would show a failure
	// It may be another server now, whose tools must be held against the lock anew.
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if kind == "tools" || welcome.Get("result", "capabilities", kind) != nil {
			r.to.FromServer(jsonrpc.Message{Data: jsonrpc.Notification("notifications/"+kind+"/list_changed", []byte("{}"))})
		}
	}
	return fresh, nil
}

// swap is false if the client has started a session of its own meanwhile.
func (r *remote) swap(old, fresh *session) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.legacy != old {
		return false
	}
	r.legacy = fresh
	return true
}

// endSession tells the server that a session, which may be nil, is over.
func (r *remote) endSession(s *session) {
	if s == nil {
		return
	}
	s.cancel()
	h := s.headers()
	if h.Get(HeaderSession) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeLimit)
	defer cancel()
	response, err := r.send(ctx, http.MethodDelete, h, nil, r.storedToken())
	if err == nil { // otherwise the session expires by itself
		_ = response.Body.Close()
	}
}
