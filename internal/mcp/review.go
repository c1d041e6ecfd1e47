package mcp

import (
	"bytes"
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/firewall"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// review looks at the server's answer to a call, and delivers what may go on.
func (s *Session) review(x *exchange, e *jsonrpc.Envelope) {
	x.mayRetry = false
	if s.offerSignIn(x, e) {
		return
	}
	if err := e.Result.Unambiguous("inputRequests", "requestState", "resultType", "tools", "result"); err != nil {
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
		return
	}
	if rawjson.Absent(e.Result.Value("inputRequests")) {
		s.deliver(x, e)
		return
	}
	// A wait for approval outlasts the transport's buffer.
	kept := jsonrpc.Look(bytes.Clone(e.Raw))
	reqs, err := s.inputRequests(x, kept.Result.Value("inputRequests"))
	if err != nil {
		s.reject(x, fmt.Errorf("the server's request for input was refused: %w", err))
		return
	}
	s.judgeAll(x, reqs, func() { s.deliver(x, kept) })
}

// inputRequests returns what must be judged of the requests that a result carries.
func (s *Session) inputRequests(x *exchange, raw []byte) ([]gate.Request, error) {
	all, err := rawjson.Parse(raw)
	if err != nil {
		return nil, err
	}
	var reqs []gate.Request
	for _, m := range all {
		r, err := rawjson.Parse(m.Value)
		if err == nil {
			err = r.Unambiguous("method", "params")
		}
		switch method := r.Text("method"); {
		case err != nil:
			return nil, err
		case method == jsonrpc.Sample:
			reqs = append(reqs, s.methodRequest(x, method, r.Child("params")))
		case !serverMay(method) && !s.allowsUnjudged(method):
			return nil, s.unknownMethod(method)
		}
	}
	return reqs, nil
}

func (s *Session) deliver(x *exchange, e *jsonrpc.Envelope) {
	r := outcome(e)
	part := "result"
	if e.Failed() {
		part = "error"
	}
	body := e.Top.Value(part)
	out, err := s.edit(x, e, body, &r)
	if err != nil {
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
		return
	}
	data := e.Raw
	if string(out) != string(body) || string(e.Top.Value("id")) != string(x.msg.ID) {
		data = e.Top.With("id", x.msg.ID).With(part, out).JSON()
	}
	if s.end(x, r) {
		s.reply(x, data)
	}
}

// edit returns the result or error that the client gets, and notes in r what it did.
func (s *Session) edit(x *exchange, e *jsonrpc.Envelope, body []byte, r *gate.Result) ([]byte, error) {
	switch method := x.msg.Method; {
	case method == jsonrpc.ListTools && e.Result != nil:
		return s.filterTools(e.Result, body)
	case method == jsonrpc.Initialize:
		s.batching.Store(e.Result.Text("protocolVersion") == jsonrpc.Batching)
		return body, nil
	case method == jsonrpc.Listen && e.Result != nil:
		if result, changed := withOwnSubscription(e.Result, x); changed {
			return result.JSON(), nil
		}
		return body, nil
	case method == jsonrpc.GetTask && e.Result != nil:
		task, err := s.filterTask(e.Result, r)
		if r.Redactions == 0 && r.CutBytes == 0 {
			return body, err
		}
		return task.JSON(), err
	case method == jsonrpc.TaskResult || method == jsonrpc.GetTask:
		s.settings() // the call itself may have been judged in another session
	case !mayNeedInput(method) && !readsResource(method):
		return body, nil
	}
	out, err := s.filter(body, r)
	if err != nil || e.Result.Text("resultType") != "input_required" || !mayNeedInput(x.msg.Method) {
		return out, err
	}
	result, err := rawjson.Parse(out)
	if err != nil {
		return nil, err
	}
	result, r.Continuation = sealState(result)
	return result.JSON(), nil
}

// filter puts a result through the server's firewall, if it has one. Judging
// the call has brought the settings up to date.
func (s *Session) filter(body []byte, r *gate.Result) ([]byte, error) {
	set := s.trusted.Load().Servers[s.opts.Server.Name].Results
	if !set.Redact && set.MaxText == 0 {
		return body, nil
	}
	out, redactions, cut, err := firewall.Filter(body, set.Redact, set.MaxText)
	r.Redactions += redactions
	r.CutBytes += cut
	return out, err
}

// filterTask filters what a finished task carries.
func (s *Session) filterTask(task rawjson.Object, r *gate.Result) (rawjson.Object, error) {
	s.settings() // the call itself may have been judged in another session
	for _, part := range []string{"result", "error"} {
		if err := task.Unambiguous(part); err != nil {
			return nil, err
		}
		if body := task.Value(part); !rawjson.Absent(body) {
			out, err := s.filter(body, r)
			if err != nil {
				return nil, err
			}
			task = task.With(part, out)
		}
	}
	return task, nil
}
