package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// admit judges a call, and forwards what was judged.
func (s *Session) admit(x *exchange) {
	r, err := s.resume(x)
	if err != nil {
		s.reject(x, err)
		return
	}
	x.mayRetry = mayNeedInput(x.msg.Method) && !r.asked
	req := s.methodRequest(x, x.msg.Method, x.msg.Params)
	req.Continuation = r.continuation
	req.Responses = json.RawMessage(r.params.Value("inputResponses"))
	run := func(d *gate.Decision) {
		switch {
		case !req.Method && rewritten(req.Arguments, d.Forward):
			s.forward(x, r.params.With("arguments", d.Forward))
		case r.changed:
			s.forward(x, r.params)
		default:
			s.forward(x, nil)
		}
	}
	switch {
	case req.Method:
		s.judge(x, req, run)
	case req.Tool == "":
		s.reject(x, errors.New("tools/call needs the tool's name, as a string"))
	default:
		s.judgeTool(x, req, run)
	}
}

// judgeTool is [Session.judge] with the tool's digest, for which a pinned server
// is asked if the client has not listed its tools.
func (s *Session) judgeTool(x *exchange, req gate.Request, run func(*gate.Decision)) {
	if s.callSignIn(x, req.Tool) {
		return
	}
	var known bool
	req.ToolDigest, known = s.tools.digest(req.Tool)
	if known || !s.pinned() {
		s.judge(x, req, run)
		return
	}
	s.inBackground(s.ctx, x, func(ctx context.Context) {
		var err error
		req.ToolDigest, err = s.liveDigest(ctx, x, req.Tool)
		if err != nil {
			s.reject(x, fmt.Errorf("the server is pinned, and its tools could not be listed: %w", err))
			return
		}
		s.judge(x, req, run)
	})
}

func rewritten(sent, judged []byte) bool {
	empty := func(arguments []byte) bool { return rawjson.Absent(arguments) || string(arguments) == "{}" }
	return !bytes.Equal(sent, judged) && (!empty(sent) || !empty(judged))
}

// methodRequest is what the gate is asked about a request. It leaves out what
// differs between a call and its retry.
func (s *Session) methodRequest(x *exchange, method string, params rawjson.Object) gate.Request {
	req := gate.Request{Hold: true}
	if method == jsonrpc.CallTool {
		req.Call = s.opts.Server.Call(params.Text("name"), json.RawMessage(params.Value("arguments")))
		req.Rewrite = true
	} else {
		if readsResource(method) {
			method = jsonrpc.Read
		}
		req.Call = s.opts.Server.Call(method, params.Without("_meta", "requestState", "inputResponses", "task").JSON())
		req.Method = true
	}
	req.Roots = *s.roots.Load()
	// Code that such a server runs could read the credentials that it was given.
	req.Sandbox = s.opts.Server.Sandbox && len(s.opts.Server.PassEnv) == 0 && !x.fromServer
	if x.caller != nil {
		req.Identity = x.caller.Identity
	}
	if x.headers != nil {
		req.Traceparent = x.headers.Traceparent
	}
	if req.Traceparent == "" && bytes.Contains(params.Value("_meta"), []byte("traceparent")) {
		req.Traceparent = jsonrpc.Traceparent(params.Child("_meta").Text("traceparent"))
	}
	return req
}
