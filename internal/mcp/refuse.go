package mcp

import (
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// refuse ends an open request that the gate did not allow.
func (s *Session) refuse(x *exchange, d *gate.Decision) {
	if !s.end(x, gate.Result{Message: "refused by decision " + d.ID}) {
		return
	}
	text := d.Text()
	if d.Next() != gate.Wait {
		s.logf("refused %s/%s (%s); see: knotrust explain %s", d.Server, d.Tool, d.Reason, d.ID)
	}
	// A model reads a tool's result, but seldom an error. There is no structuredContent,
	// which clients would hold against the tool's schema. A call that asked for a
	// task cannot be answered with a result.
	if x.fromServer || x.msg.method != methodCallTool || !absent(x.msg.params.get("task")) {
		s.reply(x, failure(x.msg.id, codeRefused, text, summary(d)))
		return
	}
	s.reply(x, response(x.msg.id, fmt.Appendf(nil,
		`{"resultType":"complete","isError":true,"content":[{"type":"text","text":%s}],"_meta":%s}`, quote(text), summary(d))))
}

// summary is a refusal for a program to read.
func summary(d *gate.Decision) []byte {
	o := object{}.with("id", quote(d.ID)).with("outcome", quote(string(d.Outcome))).with("reason", quote(string(d.Reason)))
	if d.Approval != "" {
		o = o.with("approval", quote(d.Approval))
	}
	return object{}.with(metaDecision, o.bytes()).bytes()
}

// reject ends an open request that cannot be put before the gate.
func (s *Session) reject(x *exchange, err error) {
	if s.end(x, gate.Result{Message: err.Error()}) {
		s.turnAway(x, codeInvalidParams, err)
	}
}

// turnAway records and answers a message that the relay itself will not pass on.
// The message is not in a table.
func (s *Session) turnAway(x *exchange, code int, err error) {
	req := s.methodRequest(x, x.msg.method, x.msg.params)
	req.Tool, req.Hold = excerpt([]byte(req.Tool)), false
	d := s.opts.Gate.Refuse(s.ctx, req, model.BadInput, err.Error())
	s.logf("refused a message: %s", excerpt([]byte(err.Error())))
	if x.msg.id != nil || !x.fromServer {
		s.reply(x, failure(x.msg.id, code, "knotrust: "+err.Error(), summary(d)))
	}
}
