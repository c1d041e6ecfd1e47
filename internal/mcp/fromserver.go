package mcp

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
)

// FromServer takes a message from the server. What is not JSON-RPC goes to the log.
func (s *Session) FromServer(m Message) {
	<-s.dialed
	if s.ctx.Err() != nil {
		return
	}
	e, err := parseEnvelope(m)
	switch {
	case e.top.get("jsonrpc") == nil && !m.TooLong:
		s.logf("the server printed: %s", excerpt(m.Data))
	case e.method == "":
		s.serverResponse(e, m.For, err)
	case e.id != nil:
		e, err = parseEnvelope(own(m))
		s.serverRequest(&exchange{msg: e, fromServer: true, caller: s.addressee(m.For)}, err)
	case err != nil:
		s.logf("dropped a notification from the server: %v", err)
	case s.notifies(e.method):
		s.serverNotification(e, m.For)
	default:
		s.turnAway(&exchange{msg: e, fromServer: true, caller: s.addressee(m.For)}, codeInvalidRequest,
			fmt.Errorf("%s needs an id", excerpt([]byte(e.method))))
	}
}

// addressee returns the caller that a server's message is for: the one whose call
// it came with, or else the latest, but not by way of that one's own stream.
func (s *Session) addressee(call []byte) *Caller {
	if call != nil {
		s.mu.Lock()
		x := s.atServer(call)
		s.mu.Unlock()
		if x != nil {
			return x.caller
		}
	}
	if latest := s.caller.Load(); latest != nil {
		return &Caller{Identity: latest.Identity}
	}
	return nil
}

func (s *Session) serverResponse(e *envelope, call []byte, err error) {
	if e.id == nil && call != nil {
		e.id = call // an error that names no request, on the stream of one
	}
	if s.toServer.deliver(e, err) {
		return
	}
	// Only an answer to an open call goes on: a client that took "1" for 1 would
	// otherwise get a result that no filter had seen.
	switch x := s.answered(e.id); {
	case x == nil && e.id == nil:
		s.logf("the server reported: %s", excerpt(e.raw))
	case x == nil:
	case err != nil:
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
	default:
		s.review(x, e)
	}
}

func (s *Session) serverRequest(x *exchange, err error) {
	e := x.msg
	if err != nil {
		s.turnAway(x, codeInvalidRequest, err)
	} else if !serverMay(e.method) && !s.configured(e.method) {
		s.turnAway(x, codeNoMethod, s.unknownMethod(e.method))
	} else if err := s.open(x); err != nil {
		s.turnAway(x, codeInvalidRequest, err)
	} else if e.method == methodSample {
		s.judge(x, s.methodRequest(x, e.method, e.params), func(*gate.Decision) { s.forward(x, nil) })
	} else {
		s.forward(x, nil)
	}
}

func (s *Session) serverNotification(e *envelope, call []byte) {
	data, to := e.raw, s.addressee(call)
	switch e.method {
	case methodToolsChanged:
		s.tools.forget()
	case methodCancelled:
		s.mu.Lock()
		x := s.asks[idKey(e.params.get("requestId"))]
		s.mu.Unlock()
		if x != nil && s.end(x, gate.Result{Message: "cancelled by the server"}) && x.sent.IsZero() {
			return // the client never saw it
		}
	case methodProgress:
		if x, ticks := s.progressing(e.params.get("progressToken")); x != nil {
			if to = x.caller; ticks > 0 {
				data = e.withParams(raise(raise(e.params, "progress", ticks), "total", ticks))
			}
		}
	case methodTaskChanged:
		// What the task wants of the client is judged when the client fetches it.
		params, err := s.filterTask(e.params.without("inputRequests"), &gate.Result{})
		if err != nil {
			s.logf("dropped a notification from the server: %v", err)
			return
		}
		if params := params.bytes(); !bytes.Equal(params, e.params.bytes()) {
			data = e.top.with("params", params).bytes()
		}
	}
	tell(s.client(to), Message{Data: data})
}

// progressing finds the call with a progress token, if it matters which: when the
// call has a stream of its own, or the relay has sent progress for it.
func (s *Session) progressing(token []byte) (x *exchange, ticks int) {
	key := idKey(token)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, x := range s.calls {
		if (x.ticks > 0 || x.caller != nil) && key != "" && idKey(x.progressToken()) == key {
			return x, x.ticks
		}
	}
	return nil, 0
}

func (x *exchange) progressToken() []byte {
	if token := x.msg.params.child("_meta").get("progressToken"); validID(token) {
		return token
	}
	return nil
}

// raise adds to a member that is a number. Progress must only ever increase.
func raise(o object, name string, by int) object {
	n, err := strconv.ParseFloat(string(o.get(name)), 64)
	if err != nil {
		return o
	}
	return o.with(name, strconv.AppendFloat(nil, n+float64(by), 'f', -1, 64))
}

// excerpt returns the start of a peer's text, without its secrets.
func excerpt(text []byte) string {
	const shown = 1000
	clean, _ := redact.Text(string(text[:min(len(text), 16*shown)]))
	return redact.Cut(clean, shown)
}

// outcome is what a response says of the request's success.
func outcome(e *envelope) gate.Result {
	if err := e.failure(); err != nil {
		return gate.Result{Message: err.Error()}
	}
	if string(e.result.get("isError")) == "true" {
		return gate.Result{Message: "the tool reported an error"}
	}
	return gate.Result{Success: true}
}

// failure returns the code of an error response. Its text may hold anything, and
// stays out of the log.
func (e *envelope) failure() error {
	if absent(e.top.get("error")) {
		return nil
	}
	code, _ := strconv.Atoi(string(e.top.child("error").get("code")))
	return fmt.Errorf("error %d", code)
}
