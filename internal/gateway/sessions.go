package gateway

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/confine"
)

// sessionKey names a session. Since it holds the owner, another caller who
// learns the id finds nothing.
type sessionKey struct {
	owner
	server string
	// id is empty for the one session that carries all the owner's modern requests.
	id string
	// rights is set for a further such session, whose server is confined to other roles.
	rights string
}

// session is one relay, with its own connection to the server or process of it.
type session struct {
	sessionKey
	// config is the table that upstream was described from.
	config   config.Server
	upstream upstream.Server
	box      *confine.Box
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
	s.users--
	s.used = time.Now()
}

// add enters s for one use, or returns the session that has its key already.
func (t *sessions) add(s *session, limits *config.Serve) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errStopping
	}
	if first := t.all[s.sessionKey]; first != nil {
		first.users++
		return first, nil
	}
	// Clients seldom say goodbye, so a caller's own stalest session makes room.
	var own int
	var stalest *session
	for _, other := range t.all {
		if other.owner != s.owner {
			continue
		}
		own++
		if other.users == 0 && (stalest == nil || other.used.Before(stalest.used)) {
			stalest = other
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
	t.all[s.sessionKey] = s
	s.users = 1
	return s, nil
}

// drop needs t.mu.
func (t *sessions) drop(s *session) {
	delete(t.all, s.sessionKey)
	t.closing.Go(func() {
		<-s.started
		if s.relay != nil {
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
		<-s.started
		if s.relay != nil {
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
