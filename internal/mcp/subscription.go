package mcp

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// admitListen judges each resource that a stream would report on as a subscription.
func (s *Session) admitListen(x *exchange) {
	const member = "resourceSubscriptions"
	list, err := x.msg.Params.Child("notifications").Get(member)
	var uris []jsontext.Value
	if list != nil {
		uris, err = rawjson.Items(list)
	}
	if err != nil {
		s.reject(x, fmt.Errorf("%s: %w", member, err))
		return
	}
	var reqs []gate.Request
	for _, uri := range uris {
		reqs = append(reqs, s.methodRequest(x, jsonrpc.Subscribe, rawjson.Object{}.With("uri", uri)))
	}
	s.judgeAll(x, reqs, func() { s.forward(x, nil) })
}

// subscription returns the open "subscriptions/listen" that the server has under id, or nil.
func (s *Session) subscription(id []byte) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.atServer(id)
	if x == nil || x.msg.Method != jsonrpc.Listen {
		return nil
	}
	return x
}

// withOwnSubscription returns parameters or a result in which the subscription has
// the client's id for it, and whether the server had another.
func withOwnSubscription(o rawjson.Object, x *exchange) (_ rawjson.Object, changed bool) {
	if x.alias == nil || o.Child("_meta").Value(jsonrpc.MetaSubscription) == nil {
		return o, false
	}
	return jsonrpc.Set(o, x.msg.ID, "_meta", jsonrpc.MetaSubscription), true
}

// endSubscription takes the cancellation with which a server tears a subscription down.
func (s *Session) endSubscription(x *exchange, e *jsonrpc.Envelope) {
	if !s.end(x, gate.Result{Success: true}) {
		return
	}
	data := e.Raw
	if x.alias != nil {
		params, _ := withOwnSubscription(e.Params.With("requestId", x.msg.ID), x)
		data = e.With(params.JSON(), "params")
	}
	jsonrpc.Tell(s.client(x.caller), jsonrpc.Message{Data: data})
	s.reply(x, nil)
}
