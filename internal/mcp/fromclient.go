package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/knotrust/knotrust/internal/gate"
)

// FromClient takes a message from the client. For a request it returns the id,
// and a message marked Last follows, perhaps before it returns. For anything else
// it returns nil, and a refusal, if any, has been sent by then.
func (s *Session) FromClient(m Message) (id []byte) {
	e, err := parseEnvelope(own(m))
	if tooDeep(m.Data) {
		err = errTooDeep
	} else if err == nil && !utf8.Valid(e.raw) {
		err = fmt.Errorf("%w: it is not UTF-8", errSyntax)
	}
	if m.Caller != nil {
		s.caller.Store(m.Caller)
	}
	x := &exchange{msg: e, caller: m.Caller}
	switch {
	case e.method == "" && e.id != nil && (e.top.get("result") != nil || e.top.get("error") != nil):
		s.clientResponse(e, m.Caller, err)
		return nil
	case errors.Is(err, errSyntax):
		s.turnAway(x, codeParse, err)
	case err != nil:
		s.turnAway(x, codeInvalidRequest, err)
	case e.method == "":
		s.logf("the client reported: %s", excerpt(e.raw))
	case e.id != nil:
		s.clientRequest(x)
	case e.method == methodCancelled:
		s.cancelCall(e, m.Caller)
	case s.notifies(e.method):
		tell(s.server, Message{Data: e.raw, Caller: m.Caller})
	default:
		s.turnAway(x, codeInvalidRequest, fmt.Errorf("%s needs an id", excerpt([]byte(e.method))))
	}
	return e.id
}

// clientResponse takes the client's answer to a request of the server's, or of the relay's.
func (s *Session) clientResponse(e *envelope, from *Caller, err error) {
	if s.toClient.deliver(e, err) {
		return
	}
	s.mu.Lock()
	x := s.asks[idKey(e.id)]
	asked := x != nil && !x.sent.IsZero()
	s.mu.Unlock()
	switch {
	case !asked:
		s.logf("dropped the client's answer to a request that is not open: id %s", excerpt(e.id))
	case err != nil:
		s.fail(x, fmt.Errorf("the client's answer was refused: %w", err))
	case s.end(x, outcome(e)):
		if x.msg.method == methodListRoots {
			s.setRoots(rootFolders(e.result))
		}
		tell(s.server, Message{Data: e.raw, Caller: from})
	}
}

func (s *Session) clientRequest(x *exchange) {
	e := x.msg
	if !clientMay(e.method) && !s.configured(e.method) {
		s.turnAway(x, codeNoMethod, s.unknownMethod(e.method))
		return
	}
	if err := e.params.unambiguous("name", "arguments", "uri", "notifications", "task", "requestState", "inputResponses", "_meta"); err != nil {
		s.turnAway(x, codeInvalidParams, err)
		return
	}
	if err := s.open(x); err != nil {
		if s.Err() != nil {
			s.reply(x, Failure(e.id, err))
		} else {
			s.turnAway(x, codeInvalidRequest, err)
		}
		return
	}
	switch e.method {
	case methodCallTool, methodRead, methodGetPrompt, methodSubscribe:
		s.admit(x)
	case methodListen:
		s.admitListen(x)
	case methodInitialize:
		s.hasDialog.Store(hasForms(e.params.child("capabilities")))
		s.forward(x, nil)
	default:
		s.forward(x, nil)
	}
}

func (s *Session) unknownMethod(method string) error {
	return fmt.Errorf("the method %q is unknown; to let it through unjudged, add it to allow_methods under [servers.%s] in knotrust.toml",
		excerpt([]byte(method)), s.opts.Server)
}

// admit judges a call, and forwards what was judged.
func (s *Session) admit(x *exchange) {
	e := x.msg
	r, err := s.resume(x)
	if err != nil {
		s.reject(x, err)
		return
	}
	x.mayRetry = chains(e.method) && !r.asked
	req := s.methodRequest(x, e.method, e.params)
	req.Continuation, req.Responses = r.continuation, r.params.get("inputResponses")
	run := func(d *gate.Decision) {
		if !req.Method && rewritten(req.Arguments, d.Forward) {
			r.params, r.changed = r.params.with("arguments", d.Forward), true
		}
		if !r.changed {
			r.params = nil
		}
		s.forward(x, r.params)
	}
	switch {
	case req.Method:
	case req.Tool == "":
		s.reject(x, errors.New("tools/call needs the tool's name, as a string"))
		return
	default:
		var known bool
		if req.ToolDigest, known = s.tools.digest(req.Tool); !known && s.pinned() {
			s.aside(s.ctx, x, func(ctx context.Context) {
				if req.ToolDigest, err = s.liveDigest(ctx, x, req.Tool); err != nil {
					s.reject(x, fmt.Errorf("the server is pinned, and its tools could not be listed: %w", err))
					return
				}
				s.judge(x, req, run)
			})
			return
		}
	}
	s.judge(x, req, run)
}

func rewritten(sent, judged []byte) bool {
	empty := func(arguments []byte) bool { return absent(arguments) || string(arguments) == "{}" }
	return !bytes.Equal(sent, judged) && (!empty(sent) || !empty(judged))
}

// admitListen judges each resource that a stream would report on as a subscription.
func (s *Session) admitListen(x *exchange) {
	const member = "resourceSubscriptions"
	wanted := x.msg.params.child("notifications")
	err := wanted.unambiguous(member)
	var uris [][]byte
	if list := wanted.get(member); err == nil && !absent(list) {
		uris, err = parseArray(list)
	}
	if err != nil {
		s.reject(x, fmt.Errorf("%s: %w", member, err))
		return
	}
	var reqs []gate.Request
	for _, uri := range uris {
		reqs = append(reqs, s.methodRequest(x, methodSubscribe, object{}.with("uri", uri)))
	}
	s.judgeAll(x, reqs, func() { s.forward(x, nil) })
}

// methodRequest is what the gate is asked about a request. It leaves out what
// differs between a call and its retry.
func (s *Session) methodRequest(x *exchange, method string, params object) gate.Request {
	req := gate.Request{Hold: true}
	req.Server, req.Map, req.Dir, req.NoFiles = s.opts.Server, s.opts.Map, s.opts.Dir, s.opts.NoFiles
	if roots := s.roots.Load(); roots != nil {
		req.Roots = *roots
	}
	if x.caller != nil {
		req.Identity, req.Traceparent = x.caller.Identity, x.caller.Traceparent
	}
	if req.Traceparent == "" && bytes.Contains(params.get("_meta"), []byte("traceparent")) {
		req.Traceparent = Traceparent(params.child("_meta").text("traceparent"))
	}
	if method == methodCallTool {
		req.Tool, req.Arguments, req.Rewrite = params.text("name"), json.RawMessage(params.get("arguments")), true
	} else {
		req.Tool, req.Method = method, true
		req.Arguments = params.without("_meta", "requestState", "inputResponses", "task").bytes()
	}
	return req
}

// Traceparent returns s if it has the form of a W3C trace header, so that the
// member cannot carry other text into the log.
func Traceparent(s string) string {
	if len(s) != 55 || len(bytes.Trim([]byte(s), "0123456789abcdef-")) > 0 {
		return ""
	}
	return s
}
