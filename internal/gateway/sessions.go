package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

// sessionKey names a session. Since it holds the owner, another caller who
// learns the id finds nothing.
type sessionKey struct {
	owner
	server string
	// id is empty for the one session that carries all the owner's modern requests.
	id string
}

// session is one relay, with its own connection to the server or process of it.
type session struct {
	sessionKey
	config config.Server
	// started is closed once relay, or else failed, is set.
	started chan struct{}
	relay   *mcp.Session
	failed  error
	// One of these takes what the relay sends, by the session's era.
	streams *streams
	shared  *shared

	// These are guarded by sessions.mu. users counts the requests in progress.
	users int
	used  time.Time
}

// sessions is a replica's table of sessions. The zero value is ready.
type sessions struct {
	mu      sync.Mutex
	all     map[sessionKey]*session
	mirrors map[string]*streamable.Mirrors
	closed  bool
	closing sync.WaitGroup
}

var (
	errFull     = errors.New("too many sessions are in use; the limits are max_sessions and max_caller_sessions under [serve]")
	errStopping = errors.New("the gateway is stopping; try again")
)

// find returns the session for one use, which [sessions.release] ends, or nil.
func (t *sessions) find(key sessionKey) *session {
	t.mu.Lock()
	s := t.all[key]
	if s != nil {
		s.users++
	}
	t.mu.Unlock()
	if s != nil {
		<-s.started
	}
	return s
}

func (t *sessions) release(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users, s.used = s.users-1, time.Now()
}

// add enters s for one use, or returns the session that has its key already.
func (t *sessions) add(s *session, limits *config.Serve) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errStopping
	} else if first := t.all[s.sessionKey]; first != nil {
		first.users++
		return first, nil
	}
	// Clients seldom say goodbye, so a caller's own stalest session makes room.
	var own int
	var stalest *session
	for _, other := range t.all {
		if other.owner == s.owner {
			if own++; other.users == 0 && (stalest == nil || other.used.Before(stalest.used)) {
				stalest = other
			}
		}
	}
	if own >= limits.MaxCallerSessions || len(t.all) >= limits.MaxSessions {
		if stalest == nil {
			return nil, errFull
		}
		t.drop(stalest)
	}
	if t.all == nil {
		t.all = map[sessionKey]*session{}
	}
	t.all[s.sessionKey], s.users = s, 1
	return s, nil
}

// drop needs t.mu.
func (t *sessions) drop(s *session) {
	delete(t.all, s.sessionKey)
	t.closing.Go(func() {
		if <-s.started; s.relay != nil {
			s.relay.Close()
		}
	})
}

func (t *sessions) end(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.all[s.sessionKey] == s {
		t.drop(s)
	}
}

func (t *sessions) endIf(over func(*session) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.all {
		if over(s) {
			t.drop(s)
		}
	}
}

// each calls do for all sessions at once, and waits.
func (t *sessions) each(do func(*session)) {
	t.mu.Lock()
	all := slices.Collect(maps.Values(t.all))
	t.mu.Unlock()
	var wg sync.WaitGroup
	for _, s := range all {
		if <-s.started; s.relay != nil {
			wg.Go(func() { do(s) })
		}
	}
	wg.Wait()
}

func (t *sessions) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.endIf(func(*session) bool { return true })
	t.closing.Wait()
}

func (t *sessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.all)
}

func (t *sessions) mirrorsOf(server string) *streamable.Mirrors {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mirrors == nil {
		t.mirrors = map[string]*streamable.Mirrors{}
	}
	if t.mirrors[server] == nil {
		t.mirrors[server] = new(streamable.Mirrors)
	}
	return t.mirrors[server]
}

// open returns the session with the key for one use, and starts it if need be.
func (g *Gateway) open(ctx context.Context, key sessionKey) (*session, error) {
	if s := g.sessions.find(key); s != nil {
		return s, s.failed
	}
	p, err := g.trusted(ctx)
	if err != nil {
		return nil, err
	}
	dial, err := g.dial(p, key.server)
	if err != nil {
		return nil, err
	}
	fresh := &session{sessionKey: key, config: p.Servers[key.server], started: make(chan struct{})}
	s, err := g.sessions.add(fresh, &g.settings)
	if err != nil {
		return nil, err
	} else if s == fresh {
		g.start(ctx, s, p.Dir, dial)
	}
	<-s.started
	return s, s.failed
}

func (g *Gateway) start(ctx context.Context, s *session, dir string, dial mcp.Dial) {
	defer close(s.started)
	log := g.opts.Log.With("server", s.server, "agent", s.agent)
	o := mcp.Options{
		Gate: g.gate, Server: s.server, Dir: dir, Command: s.config.Command, Hold: g.opts.Hold,
		NoFiles: s.config.URL != "" && len(s.config.Roots) == 0,
		Log:     func(line string) { log.Info(line) },
	}
	// Over stdio nothing says which call a message belongs to.
	if guess := s.config.URL == ""; s.id == "" {
		s.shared = &shared{guess: guess, calls: map[string]*sharedCall{}}
		o.Client = s.shared
	} else {
		s.streams = newStreams(guess)
		o.Client = s.streams
	}
	if s.relay, s.failed = mcp.NewSession(ctx, o, dial); s.failed != nil {
		log.Error("a session could not start", "error", s.failed)
		g.sessions.end(s)
		return
	}
	go func() {
		<-s.relay.Done()
		log.Debug("a session ended", "why", s.relay.Err())
		g.sessions.end(s)
	}()
}

// openStatus is the HTTP status for an error of [Gateway.open].
func openStatus(err error) int {
	switch {
	case errors.Is(err, errNoServer):
		return http.StatusNotFound
	case errors.Is(err, errFull):
		return http.StatusTooManyRequests
	}
	return http.StatusServiceUnavailable
}
