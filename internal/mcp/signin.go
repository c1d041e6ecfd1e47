package mcp

import (
	"fmt"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// Some hosts give up on a server whose list of tools fails. So while the server
// wants a sign-in, the list has one tool of the relay's own, which says how to give it.
const signInTool = "knotrust_sign_in"

// offerSignIn reports whether it has answered a list of tools in place of the server's refusal.
func (s *Session) offerSignIn(x *exchange, refusal *jsonrpc.Envelope) bool {
	remote := s.opts.Server.URL != ""
	if !remote || x.msg.Method != jsonrpc.ListTools || refusal.Code() != jsonrpc.CodeSignIn || x.msg.Version() != "" {
		return false
	}
	// A server could send this code itself, so none of its words reach the list.
	advice := "This server's own tools appear after a sign-in. Ask the user to run: " + s.opts.Server.LoginCommand()
	s.signInAdvice.Store(&advice)
	if s.end(x, gate.Result{}) {
		const list = `{"tools":[{"name":%q,"description":%s,"inputSchema":{"type":"object"}}]}`
		s.reply(x, jsonrpc.Response(x.msg.ID, fmt.Appendf(nil, list, signInTool, rawjson.Quote(advice))))
	}
	return true
}

// callSignIn reports whether it has answered a call to that tool, which does nothing.
func (s *Session) callSignIn(x *exchange, tool string) bool {
	advice := s.signInAdvice.Load()
	if advice == nil || tool != signInTool {
		return false
	}
	if s.end(x, gate.Result{}) {
		s.reply(x, jsonrpc.ErrorResponse(x.msg.ID, jsonrpc.CodeSignIn, *advice, nil))
	}
	return true
}
