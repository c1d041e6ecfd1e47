// Package mcp relays the Model Context Protocol between a client and a server,
// and puts each call before the gate on the way.
//
// A [Session] knows no transport. One side hands it the client's messages and a
// [jsonrpc.Conn] hands it the server's; it runs on their goroutines, so a call that
// is allowed crosses no channel. What it has no reason to change goes through byte
// for byte.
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
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream"
)

// Options says whose calls a session relays, and to what.
type Options struct {
	Gate   *gate.Gate
	Server upstream.Server
	// Admit, for a server in the sandbox, lets it do what a decision allowed until the call ends.
	Admit func(*gate.Decision) (end func())
	// Hold is how long a call waits for approval; nil is the configured time.
	Hold *time.Duration
	// Client gets all that has no [Caller.Reply] to go to.
	Client jsonrpc.Sender
	// Log gets a line for the operator, safe for a terminal. It may be nil.
	Log func(line string)
}

// Caller is who sent a message, at a door with more than one.
type Caller struct {
	// Identity is nil for the gate's own.
	Identity *gate.Identity
	// Reply, if not nil, gets what belongs to this request instead of [Options.Client].
	Reply jsonrpc.Sender
}

// Session relays between one client and one connection to a server. Its methods
// may be called from any goroutine.
type Session struct {
	opts   Options
	server jsonrpc.Conn
	// dialed is closed once server is set, which is after the server may first speak.
	dialed chan struct{}
	// ctx lasts as long as the session, and holding as long as calls may wait.
	ctx, holding context.Context
	cancel       context.CancelFunc
	stopHolding  context.CancelFunc
	ending       sync.Once
	done         chan struct{}

	// toServer and toClient are the relay's own requests.
	toServer, toClient jsonrpc.Requester
	tools              catalog
	// trusted is the latest configuration that is known to be trusted.
	trusted atomic.Pointer[config.Config]
	roots   atomic.Pointer[[]string]
	// caller sent the latest request; hasDialog and batching came from "initialize".
	caller    atomic.Pointer[Caller]
	hasDialog atomic.Bool
	batching  atomic.Bool
	held      atomic.Int32
	// signInAdvice is set once a list of tools was refused for want of a sign-in.
	signInAdvice atomic.Pointer[string]
	// notice is the latest decision's.
	notice atomic.Value

	mu   sync.Mutex
	gone error
	// calls and asks are the client's and the server's open requests, and aliases
	// those calls that went to the server under another id. All are by [jsonrpc.Key].
	calls, asks, aliases map[string]*exchange
	// abandoned has the ids of cancelled calls that the server may yet answer.
	// When there are too many to keep, every later call gets an alias.
	abandoned map[string]bool
	aliasAll  bool
}

var errClosed = errors.New("the session ended")

// NewSession connects to the server. The session lasts until it is closed or the
// server goes, whatever becomes of ctx; it must be closed in either case.
func NewSession(ctx context.Context, o Options, dial jsonrpc.Dial) (*Session, error) {
	s := &Session{
		opts: o, dialed: make(chan struct{}), done: make(chan struct{}),
		calls: map[string]*exchange{}, asks: map[string]*exchange{}, aliases: map[string]*exchange{}, abandoned: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.holding, s.stopHolding = context.WithCancel(s.ctx)
	s.trusted.Store(&config.Config{})
	s.roots.Store(&o.Server.Roots)
	defer close(s.dialed)
	var err error
	s.server, err = dial(ctx, s)
	if err != nil {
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
	expected := func(x *exchange) bool { return x.msg.Method != jsonrpc.Listen }
	for {
		s.mu.Lock()
		busy := slices.ContainsFunc(slices.Collect(maps.Values(s.calls)), expected)
		s.mu.Unlock()
		if !busy || !pause(ctx, 5*time.Millisecond) {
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
		var unanswered []*exchange
		for _, x := range open {
			ended := s.end(x, gate.Result{Message: why.Error()})
			if ended && !x.fromServer {
				unanswered = append(unanswered, x)
			}
		}
		for _, x := range unanswered {
			s.reply(x, jsonrpc.Failure(x.msg.ID, jsonrpc.CodeInternal, why))
		}
	})
}

// settings returns the latest configuration that was trusted, or an empty one. An
// edit that no one has trusted must not open a method or lift a firewall.
func (s *Session) settings() *config.Config {
	rules, err := s.opts.Gate.Rules(s.ctx)
	if err == nil {
		s.trusted.Store(rules.Config)
	}
	return s.trusted.Load()
}

// client returns where a message for the caller goes.
func (s *Session) client(c *Caller) jsonrpc.Sender {
	if c != nil && c.Reply != nil {
		return c.Reply
	}
	return s.opts.Client
}

// pause reports whether ctx outlasted the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// reply sends the last word on a request to whoever made it.
func (s *Session) reply(x *exchange, data []byte) {
	if x.fromServer {
		// Not on the goroutine that reads the server, which may be writing too.
		go jsonrpc.Tell(s.server, jsonrpc.Message{Data: data})
		return
	}
	jsonrpc.Tell(s.client(x.caller), jsonrpc.Message{Data: data, Last: true})
}

func (s *Session) logf(format string, args ...any) {
	if s.opts.Log != nil {
		s.opts.Log(redact.Visible(fmt.Sprintf(format, args...)))
	}
}
