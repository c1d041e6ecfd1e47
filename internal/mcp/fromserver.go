package mcp

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// FromServer takes a message from the server. What is not JSON-RPC goes to the log.
func (s *Session) FromServer(m jsonrpc.Message) {
	<-s.dialed
	if s.ctx.Err() != nil {
		return
	}
	var messages [][]byte
	if s.TakesBatches() && !m.TooLong {
		messages = jsonrpc.Batch(m.Data)
	}
	for _, data := range messages {
		s.serverMessage(jsonrpc.Message{Data: data, For: m.For})
	}
	if messages == nil {
		s.serverMessage(m)
	}
}

func (s *Session) serverMessage(m jsonrpc.Message) {
	e, err := jsonrpc.Parse(m)
	switch {
	case e.Top.Value("jsonrpc") == nil && !m.TooLong:
		s.logf("the server printed: %s", jsonrpc.Excerpt(m.Data))
	case e.Method == "":
		s.serverResponse(e, m.For, err)
	case e.ID != nil:
		e, err = jsonrpc.Parse(m.Clone())
		s.serverRequest(&exchange{msg: e, fromServer: true, caller: s.addressee(m.For)}, err)
	case err != nil:
		s.logf("dropped a notification from the server: %v", err)
	case e.Method == jsonrpc.Cancelled:
		s.serverCancellation(e, m.For)
	case s.mayNotify(e.Method):
		s.serverNotification(e, m.For)
	default:
		x := &exchange{msg: e, fromServer: true, caller: s.addressee(m.For)}
		s.turnAway(x, jsonrpc.CodeInvalidRequest, errNeedsID(e.Method))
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

func (s *Session) serverResponse(e *jsonrpc.Envelope, call []byte, err error) {
	if e.ID == nil && call != nil {
		e.ID = call // an error that names no request, on the stream of one
	}
	if s.toServer.Deliver(e, err) {
		return
	}
	// Only an answer to an open call goes on: a client that took "1" for 1 would
	// otherwise get a result that no filter had seen.
	x := s.takeAnswered(e.ID)
	switch {
	case x == nil && e.ID == nil:
		s.logf("the server reported: %s", jsonrpc.Excerpt(e.Raw))
	case x == nil:
	case err != nil:
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
	default:
		s.review(x, e)
	}
}

func (s *Session) serverRequest(x *exchange, err error) {
	e := x.msg
	if err == nil && !serverMay(e.Method) && !s.allowsUnjudged(e.Method) {
		s.turnAway(x, jsonrpc.CodeNoMethod, s.unknownMethod(e.Method))
		return
	}
	if err == nil {
		err = s.open(x)
	}
	switch {
	case err != nil:
		s.turnAway(x, jsonrpc.CodeInvalidRequest, err)
	case e.Method == jsonrpc.Sample:
		s.judge(x, s.methodRequest(x, e.Method, e.Params), func(*gate.Decision) { s.forward(x, nil) })
	default:
		s.forward(x, nil)
	}
}

// serverCancellation withdraws a request of the server's, or ends a subscription.
func (s *Session) serverCancellation(e *jsonrpc.Envelope, call []byte) {
	id := e.Params.Value("requestId")
	s.mu.Lock()
	x := s.asks[jsonrpc.Key(id)]
	s.mu.Unlock()
	listen := s.subscription(id)
	if x == nil && listen != nil {
		s.endSubscription(listen, e)
		return
	}
	if x == nil || !s.end(x, gate.Result{Message: "cancelled by the server"}) {
		return
	}
	if !x.sent.IsZero() { // or else the client never saw it
		jsonrpc.Tell(s.client(s.addressee(call)), jsonrpc.Message{Data: e.Raw})
	}
}

func (s *Session) serverNotification(e *jsonrpc.Envelope, call []byte) {
	params, changed := e.Params, false
	to := s.addressee(call)
	if e.Method == jsonrpc.ToolsChanged {
		s.tools.forget()
	}
	if id := e.Get("params", "_meta", jsonrpc.MetaSubscription); !rawjson.Absent(id) {
		x := s.subscription(id)
		if x == nil {
			return // it has ended, and its id may be another's by now
		}
		to = x.caller
		params, changed = withOwnSubscription(params, x)
	}
	switch e.Method {
	case jsonrpc.Progress:
		x, ticks := s.callWithToken(params.Value("progressToken"))
		if x != nil {
			to = x.caller
		}
		if ticks > 0 {
			params = addTo(addTo(params, "progress", ticks), "total", ticks)
			changed = true
		}
	case jsonrpc.TaskChanged:
		// What the task wants of the client is judged when the client fetches it.
		filtered, err := s.filterTask(params.Without("inputRequests"), &gate.Result{})
		if err != nil {
			s.logf("dropped a notification from the server: %v", err)
			return
		}
		changed = changed || !bytes.Equal(filtered.JSON(), params.JSON())
		params = filtered
	}
	data := e.Raw
	if changed {
		data = e.With(params.JSON(), "params")
	}
	jsonrpc.Tell(s.client(to), jsonrpc.Message{Data: data})
}

// callWithToken finds the call with a progress token, if it matters which: when the
// call has a stream of its own, or the relay has sent progress for it.
func (s *Session) callWithToken(token []byte) (x *exchange, ticks int) {
	key := jsonrpc.Key(token)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, x := range s.calls {
		if (x.ticks > 0 || x.caller != nil) && key != "" && jsonrpc.Key(x.progressToken()) == key {
			return x, x.ticks
		}
	}
	return nil, 0
}

func (x *exchange) progressToken() []byte {
	if token := x.msg.Params.Child("_meta").Value("progressToken"); jsonrpc.ValidID(token) {
		return token
	}
	return nil
}

// addTo adds to a member that is a number. Progress must only ever increase.
func addTo(o rawjson.Object, name string, by int) rawjson.Object {
	n, err := strconv.ParseFloat(string(o.Value(name)), 64)
	if err != nil {
		return o
	}
	return o.With(name, strconv.AppendFloat(nil, n+float64(by), 'f', -1, 64))
}

// outcome is what a response says of the request's success. An error's text may
// hold anything, and stays out of the log.
func outcome(e *jsonrpc.Envelope) gate.Result {
	if e.Failed() {
		return gate.Result{Message: fmt.Sprintf("error %d", e.Code())}
	}
	if string(e.Result.Value("isError")) == "true" {
		return gate.Result{Message: "the tool reported an error"}
	}
	return gate.Result{Success: true}
}
