package mcp

import (
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/rawjson"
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
	if x.fromServer || x.msg.Method != jsonrpc.CallTool || !rawjson.Absent(x.msg.Params.Value("task")) {
		s.reply(x, jsonrpc.ErrorResponse(x.msg.ID, jsonrpc.CodeRefused, text, summary(d)))
		return
	}
	const result = `{"resultType":"complete","isError":true,"content":[{"type":"text","text":%s}],"_meta":%s}`
	s.reply(x, jsonrpc.Response(x.msg.ID, fmt.Appendf(nil, result, rawjson.Quote(text), summary(d))))
}

// summary is a refusal for a program to read.
func summary(d *gate.Decision) []byte {
	o := rawjson.Object{}.With("id", rawjson.Quote(d.ID))
	o = o.With("outcome", rawjson.Quote(string(d.Outcome))).With("reason", rawjson.Quote(string(d.Reason)))
	if d.Approval != "" {
		o = o.With("approval", rawjson.Quote(d.Approval))
	}
	return rawjson.Object{}.With(metaDecision, o.JSON()).JSON()
}

// reject ends an open request that cannot be put before the gate.
func (s *Session) reject(x *exchange, err error) {
	if s.end(x, gate.Result{Message: err.Error()}) {
		s.turnAway(x, jsonrpc.CodeInvalidParams, err)
	}
}

// turnAway records and answers a message that the relay itself will not pass on.
// The message is not in a table.
func (s *Session) turnAway(x *exchange, code int, err error) {
	req := s.methodRequest(x, x.msg.Method, x.msg.Params)
	req.Tool = jsonrpc.Excerpt(req.Tool)
	req.Hold = false
	d := s.opts.Gate.Refuse(s.ctx, req, model.BadInput, err.Error())
	s.logf("refused a message: %s", jsonrpc.Excerpt(err.Error()))
	if x.msg.ID != nil || !x.fromServer {
		s.reply(x, jsonrpc.ErrorResponse(x.msg.ID, code, "knotrust: "+err.Error(), summary(d)))
	}
}
