package mcp

import (
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/firewall"
)

// review looks at the server's answer to a call, and delivers what may go on.
func (s *Session) review(x *exchange, e *envelope) {
	x.mayRetry = false
	if err := e.result.unambiguous("inputRequests", "requestState", "resultType", "tools", "result"); err != nil {
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
		return
	}
	if absent(e.result.get("inputRequests")) {
		s.deliver(x, e)
		return
	}
	// A wait for approval outlasts the transport's buffer.
	kept, _ := split(own(Message{Data: e.raw}).Data)
	reqs, err := s.inputRequests(x, kept.result.get("inputRequests"))
	if err != nil {
		s.reject(x, fmt.Errorf("the server's request for input was refused: %w", err))
		return
	}
	s.judgeAll(x, reqs, func() { s.deliver(x, kept) })
}

// inputRequests returns what must be judged of the requests that a result carries.
func (s *Session) inputRequests(x *exchange, raw []byte) ([]gate.Request, error) {
	all, err := parseObject(raw)
	if err != nil {
		return nil, err
	}
	var reqs []gate.Request
	for _, m := range all {
		r, err := parseObject(m.value)
		if err == nil {
			err = r.unambiguous("method", "params")
		}
		switch method := r.text("method"); {
		case err != nil:
			return nil, err
		case method == methodSample:
			reqs = append(reqs, s.methodRequest(x, method, r.child("params")))
		case !serverMay(method) && !s.configured(method):
			return nil, s.unknownMethod(method)
		}
	}
	return reqs, nil
}

func (s *Session) deliver(x *exchange, e *envelope) {
	r := outcome(e)
	part := "result"
	if e.failure() != nil {
		part = "error"
	}
	body := e.top.get(part)
	out, err := s.edit(x, e, body, &r)
	if err != nil {
		s.fail(x, fmt.Errorf("the server's answer was withheld: %w", err))
		return
	}
	data := e.raw
	if string(out) != string(body) || string(e.top.get("id")) != string(x.msg.id) {
		data = e.top.with("id", x.msg.id).with(part, out).bytes()
	}
	if s.end(x, r) {
		s.reply(x, data)
	}
}

// edit returns the result or error that the client gets, and notes in r what it did.
func (s *Session) edit(x *exchange, e *envelope, body []byte, r *gate.Result) ([]byte, error) {
	switch method := x.msg.method; {
	case method == methodListTools && e.result != nil:
		return s.filterTools(e.result, body)
	case method == methodGetTask && e.result != nil:
		task, err := s.filterTask(e.result, r)
		if r.Redactions == 0 && r.CutBytes == 0 {
			return body, err
		}
		return task.bytes(), err
	case method == methodTaskResult || method == methodGetTask:
		s.settings() // the call itself may have been judged in another session
	case !chains(method):
		return body, nil
	}
	out, err := s.filter(body, r)
	if err != nil || e.result.text("resultType") != "input_required" || !chains(x.msg.method) {
		return out, err
	}
	result, err := parseObject(out)
	if err != nil {
		return nil, err
	}
	result, r.Continuation = sealState(result)
	return result.bytes(), nil
}

// filter puts a result through the server's firewall, if it has one. Judging
// the call has brought the settings up to date.
func (s *Session) filter(body []byte, r *gate.Result) ([]byte, error) {
	set := s.trusted.Load().Servers[s.opts.Server].Results
	if !set.Redact && set.MaxText == 0 {
		return body, nil
	}
	out, redactions, cut, err := firewall.Filter(body, set.Redact, set.MaxText)
	r.Redactions += redactions
	r.CutBytes += cut
	return out, err
}

// filterTask filters what a finished task carries.
func (s *Session) filterTask(task object, r *gate.Result) (object, error) {
	s.settings() // the call itself may have been judged in another session
	for _, part := range []string{"result", "error"} {
		if err := task.unambiguous(part); err != nil {
			return nil, err
		}
		if body := task.get(part); !absent(body) {
			out, err := s.filter(body, r)
			if err != nil {
				return nil, err
			}
			task = task.with(part, out)
		}
	}
	return task, nil
}
