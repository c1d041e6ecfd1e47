package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
)

// Options says whose calls a session relays, and to what.
type Options struct {
	Gate *gate.Gate
	// Server names the server in policies and in the configuration. Map is its
	// tool map, if not the configured one.
	Server, Map string
	// Dir is the server's working directory; "" is the workspace.
	Dir string
	// Command is how the server was started, if it was.
	Command []string
	// NoFiles says that the server's files are not on this machine.
	NoFiles bool
	// Hold is how long a call waits for approval; nil is the configured time.
	Hold *time.Duration
	// Client gets all that has no [Caller.Reply] to go to.
	Client Sender
	// Log gets a line for the operator, safe for a terminal. It may be nil.
	Log func(line string)
}

// Session relays between one client and one connection to a server. Its methods
// may be called from any goroutine.
type Session struct {
	opts   Options
	server Upstream
	// dialed is closed once server is set, which is after the server may first speak.
	dialed chan struct{}
	// ctx lasts as long as the session, and holding as long as calls may wait.
	ctx, holding context.Context
	cancel       context.CancelFunc
	stopHolding  context.CancelFunc
	ending       sync.Once
	done         chan struct{}

	// toServer and toClient are the relay's own requests.
	toServer, toClient requester
	tools              catalog
	// trusted is the latest configuration that is known to be trusted.
	trusted atomic.Pointer[config.Config]
	roots   atomic.Pointer[[]string]
	// caller sent the latest request; hasDialog came from "initialize".
	caller    atomic.Pointer[Caller]
	hasDialog atomic.Bool
	held      atomic.Int32

	mu   sync.Mutex
	gone error
	// calls and asks are the client's and the server's open requests, and aliases
	// those calls that went to the server under another id. All are by idKey.
	calls, asks, aliases map[string]*exchange
	// abandoned has the ids of cancelled calls that the server may yet answer.
	// When there are too many to keep, every later call gets an alias.
	abandoned map[string]bool
	aliasAll  bool
}

var errClosed = errors.New("the session ended")

// NewSession connects to the server. The session lasts until it is closed or the
// server goes, whatever becomes of ctx; it must be closed in either case.
func NewSession(ctx context.Context, o Options, dial Dial) (*Session, error) {
	s := &Session{
		opts: o, dialed: make(chan struct{}), done: make(chan struct{}),
		calls: map[string]*exchange{}, asks: map[string]*exchange{}, aliases: map[string]*exchange{}, abandoned: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.holding, s.stopHolding = context.WithCancel(s.ctx)
	s.trusted.Store(&config.Config{})
	s.setRoots(commandFolders(o.Command, o.Dir))
	defer close(s.dialed)
	var err error
	if s.server, err = dial(ctx, s); err != nil {
		s.cancel()
		return nil, err
	}
	return s, nil
}

// Done is closed when the session has ended and every open request has its error.
func (s *Session) Done() <-chan struct{} { return s.done }

// Err returns why the server went, or nil while it has not.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gone
}

// Drain is for a client that will send no more. It ends all waiting for approval,
// and returns when the calls in flight are answered or ctx ends.
func (s *Session) Drain(ctx context.Context) {
	s.stopHolding()
	expected := func(x *exchange) bool { return x.msg.method != methodListen }
	for {
		s.mu.Lock()
		busy := slices.ContainsFunc(slices.Collect(maps.Values(s.calls)), expected)
		s.mu.Unlock()
		if !busy || closedWithin(ctx.Done(), 5*time.Millisecond) {
			return
		}
	}
}

// Close ends the session and its connection to the server.
func (s *Session) Close() {
	s.stopHolding()
	if err := s.server.Close(); err != nil {
		s.logf("closing the server: %v", err)
	}
	s.ServerGone(errClosed)
}

// ServerGone fails every open request, and each later one.
func (s *Session) ServerGone(why error) {
	s.ending.Do(func() {
		defer close(s.done)
		defer s.cancel()
		s.mu.Lock()
		s.gone = why
		open := slices.AppendSeq(slices.Collect(maps.Values(s.calls)), maps.Values(s.asks))
		s.mu.Unlock()
		// The records come first, since the client may never take the replies.
		open = slices.DeleteFunc(open, func(x *exchange) bool { return !s.end(x, gate.Result{Message: why.Error()}) })
		for _, x := range open {
			if !x.fromServer {
				s.reply(x, Failure(x.msg.id, why))
			}
		}
	})
}

// settings returns the latest configuration that was trusted, or an empty one. An
// edit that no one has trusted must not open a method or lift a firewall.
func (s *Session) settings() *config.Config {
	if rules, err := s.opts.Gate.Rules(s.ctx); err == nil {
		s.trusted.Store(rules.Config)
	}
	return s.trusted.Load()
}

// client returns where a message for the caller goes.
func (s *Session) client(c *Caller) Sender {
	if c != nil && c.Reply != nil {
		return c.Reply
	}
	return s.opts.Client
}

// tell sends what no one waits on. A side that cannot take it has gone, and its
// transport ends the session.
func tell(to Sender, m Message) { _ = to.Send(m) }

// reply sends the last word on a request to whoever made it.
func (s *Session) reply(x *exchange, data []byte) {
	if x.fromServer {
		// Not on the goroutine that reads the server, which may be writing too.
		go tell(s.server, Message{Data: data})
		return
	}
	tell(s.client(x.caller), Message{Data: data, Last: true})
}

func (s *Session) logf(format string, args ...any) {
	if s.opts.Log != nil {
		s.opts.Log(redact.Visible(fmt.Sprintf(format, args...)))
	}
}
