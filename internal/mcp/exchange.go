package mcp

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// Bounds on what one session keeps.
const (
	maxOpen      = 10000
	maxHeld      = 256
	maxAbandoned = 1024
)

// exchange is a request from when it arrives until its last reply.
type exchange struct {
	msg        *jsonrpc.Envelope
	key        string
	fromServer bool
	// caller made the request or, for a server's request, is the one being asked.
	caller *Caller
	// headers came with a client's request over HTTP.
	headers *jsonrpc.Headers
	// mayRetry is true while the client could be sent away to ask its user.
	mayRetry bool
	// pinned is true for a call that was allowed under a lock.
	pinned bool

	// The rest is guarded by Session.mu.
	ended bool
	// sent is when the other side got the request; it is zero again once that
	// side has answered. alias is the id that it got, if not the request's own.
	sent  time.Time
	took  time.Duration
	alias []byte
	// allowed are the decisions that still need a result, the request's own first.
	allowed []*gate.Decision
	// admitted takes back what the first of them let a confined server do.
	admitted func()
	// stop ends the current wait, and ticks counts the progress sent during waits.
	stop  context.CancelFunc
	ticks int
}

func (s *Session) table(x *exchange) map[string]*exchange {
	if x.fromServer {
		return s.asks
	}
	return s.calls
}

// open enters a request in its table.
func (s *Session) open(x *exchange) error {
	x.key = jsonrpc.Key(x.msg.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	table := s.table(x)
	switch {
	case s.gone != nil:
		return s.gone
	case table[x.key] != nil:
		return errors.New("a request with this id is still open")
	case len(table) >= maxOpen:
		return fmt.Errorf("%d requests are open already", maxOpen)
	}
	table[x.key] = x
	return nil
}

// end closes a request and records r for each of its decisions. It reports
// whether this call ended it, and so owes the last reply.
func (s *Session) end(x *exchange, r gate.Result) bool {
	s.mu.Lock()
	if x.ended {
		s.mu.Unlock()
		return false
	}
	x.ended = true
	delete(s.table(x), x.key)
	if x.alias != nil {
		delete(s.aliases, jsonrpc.Key(x.alias))
	}
	r.Duration = x.took
	if !x.sent.IsZero() {
		r.Duration = time.Since(x.sent)
		s.abandon(x)
	}
	allowed, stop, admitted := x.allowed, x.stop, x.admitted
	s.mu.Unlock()
	if admitted != nil {
		admitted()
	}
	if stop != nil {
		stop()
	}
	for _, d := range allowed {
		s.finish(d, r)
		r = gate.Result{Success: r.Success, Message: r.Message}
	}
	return true
}

func (s *Session) finish(d *gate.Decision, r gate.Result) {
	r.Driver = "mcp"
	s.opts.Gate.Finish(d, r)
}

// fail ends a request with an error of the relay's own.
func (s *Session) fail(x *exchange, err error) {
	if s.end(x, gate.Result{Message: err.Error()}) {
		s.reply(x, jsonrpc.Failure(x.msg.ID, jsonrpc.CodeInternal, err))
	}
}

// addDecision notes a decision that lets x go on, and reports whether x is still open.
func (s *Session) addDecision(x *exchange, d *gate.Decision) bool {
	s.mu.Lock()
	open := !x.ended
	if open && x.allowed == nil && !x.fromServer && s.opts.Server.Sandbox {
		x.admitted = s.opts.Admit(d)
	}
	if open {
		x.allowed = append(x.allowed, d)
	}
	s.mu.Unlock()
	if !open {
		s.finish(d, gate.Result{Message: "cancelled before it was forwarded"})
	}
	return open
}

// inBackground runs wait on a goroutine of its own, so that other calls flow. Its
// context ends with the request.
func (s *Session) inBackground(parent context.Context, x *exchange, wait func(context.Context)) {
	ctx, stop := context.WithCancel(parent)
	s.mu.Lock()
	open := !x.ended
	x.stop = stop
	s.mu.Unlock()
	go func() {
		defer stop()
		if open {
			wait(ctx)
		}
	}()
}

// forward passes a request on, unless it has been cancelled. params, if not
// nil, replace the request's own.
func (s *Session) forward(x *exchange, params rawjson.Object) {
	s.mu.Lock()
	if x.ended {
		s.mu.Unlock()
		return
	}
	x.sent = time.Now()
	// A late answer to a cancelled call must not pass for the answer to this one.
	if !x.fromServer && (s.aliasAll || s.abandoned[x.key] || !survivesJavaScript(x.msg.ID)) {
		x.alias = jsonrpc.NewID()
		s.aliases[jsonrpc.Key(x.alias)] = x
	}
	alias := x.alias
	s.mu.Unlock()

	m := jsonrpc.Message{Data: x.msg.Raw, Headers: x.headers, For: x.msg.ID, Pinned: x.pinned}
	top := x.msg.Top
	if params != nil {
		top = top.With("params", params.JSON())
	}
	if alias != nil {
		top = top.With("id", alias)
		m.For = alias
	}
	if params != nil || alias != nil {
		m.Data = top.JSON()
	}
	if x.fromServer {
		if err := s.client(x.caller).Send(jsonrpc.Message{Data: m.Data}); err != nil {
			s.fail(x, fmt.Errorf("sending to the client: %w", err))
		}
	} else if err := s.server.Send(m); err != nil {
		s.fail(x, fmt.Errorf("sending to the server: %w", err))
	}
}

// atServer returns the call that the server has under id, or nil. s.mu is held.
func (s *Session) atServer(id []byte) *exchange {
	key := jsonrpc.Key(id)
	x := s.calls[key]
	if x == nil || x.alias != nil {
		x = s.aliases[key]
	}
	if x == nil || x.sent.IsZero() {
		return nil
	}
	return x
}

// takeAnswered returns the call that a response of the server's belongs to, once.
func (s *Session) takeAnswered(id []byte) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.atServer(id)
	if x == nil {
		delete(s.abandoned, jsonrpc.Key(id))
		return nil
	}
	x.took = time.Since(x.sent)
	x.sent = time.Time{}
	return x
}

// Cancel withdraws the client's request id, as a cancellation from it would. It
// is for a transport on which hanging up means that.
func (s *Session) Cancel(id []byte) {
	s.cancelCall(jsonrpc.Look(jsonrpc.Cancellation(id)), nil)
}

// cancelCall passes a cancellation on only if the server has the call.
func (s *Session) cancelCall(e *jsonrpc.Envelope, headers *jsonrpc.Headers) {
	s.mu.Lock()
	x := s.calls[jsonrpc.Key(e.Params.Value("requestId"))]
	s.mu.Unlock()
	if x == nil || !s.end(x, gate.Result{Message: "cancelled by the client"}) {
		return
	}
	s.reply(x, nil)
	switch {
	case x.sent.IsZero(): // ended, so it no longer changes
	case x.alias != nil:
		jsonrpc.Tell(s.server, jsonrpc.Message{Data: e.With(x.alias, "params", "requestId"), Headers: headers})
	default:
		jsonrpc.Tell(s.server, jsonrpc.Message{Data: e.Raw, Headers: headers})
	}
}

// abandon notes that the server may still answer a call that has ended. s.mu is held.
func (s *Session) abandon(x *exchange) {
	if x.fromServer || x.alias != nil || s.aliasAll {
		return
	}
	s.abandoned[x.key] = true
	if len(s.abandoned) > maxAbandoned {
		clear(s.abandoned)
		s.aliasAll = true
	}
}

// survivesJavaScript reports an id that every server sends back as it came.
// JavaScript rounds a large number, and respells 1.0.
func survivesJavaScript(id []byte) bool {
	if id[0] == '"' {
		return true
	}
	n, err := strconv.ParseInt(string(id), 10, 54)
	return err == nil && n > -1<<53 && string(id) != "-0"
}
