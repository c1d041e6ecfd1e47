package mcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// With [approvals] elicitation, a held call is also put to the client's user.
// Before MCP 2026-07-28 that is a request of the relay's own. From then on the call
// is answered with input_required, and the state that comes back names a private
// note, kept beside the log, of which approval the question was about.
const (
	questionPrefix = "knotrust.ask.1."
	questionKey    = "knotrust-approval"
	// maxQuestion bounds a dialog's text. A longer call cannot be shown whole, so
	// it is left to the inbox.
	maxQuestion = 8 << 10
)

const questionSchema = `{"type":"object","properties":{"approve":{"type":"boolean","title":"Run this call once"}},"required":["approve"]}`

// hasForms reports client capabilities that include form dialogs.
func hasForms(capabilities rawjson.Object) bool {
	modes, err := rawjson.Parse(capabilities.Value("elicitation"))
	return err == nil && (len(modes) == 0 || modes.Value("form") != nil)
}

// mayAsk is false for a verified caller, who must not approve their own calls.
func (s *Session) mayAsk(c *Caller) bool {
	verified := c != nil && c.Identity != nil && c.Identity.Verified
	return !verified && s.settings().Approvals.Elicitation
}

// question returns the parameters of the dialog about d, or nil if there is to be none.
func (s *Session) question(x *exchange, req gate.Request, d *gate.Decision) rawjson.Object {
	if !s.mayAsk(x.caller) || len(req.Arguments) > maxQuestion {
		return nil
	}
	lines := []string{fmt.Sprintf("knotrust: %s asks to run %s/%s with %s", d.Agent, d.Server, d.Tool, req.Arguments)}
	for _, r := range d.Requests {
		lines = append(lines, fmt.Sprintf("%s: %s on %s %s", r.Outcome, r.Action, r.Resource.Type, r.Resource.ID))
	}
	for i := range lines {
		lines[i] = redact.Visible(lines[i])
	}
	text := strings.Join(lines, "\n")
	if len(text) > maxQuestion {
		return nil
	}
	return rawjson.Object{}.With("message", rawjson.Quote(text)).With("requestedSchema", []byte(questionSchema))
}

// applyAnswer acts on the answer to a dialog. Only a filled-in form counts: clients that
// have no user decline or cancel by themselves, and the call then stays in the inbox.
func (s *Session) applyAnswer(approval string, answer rawjson.Object) {
	const by = "elicitation"
	if answer.Text("action") != "accept" {
		return
	}
	var err error
	switch string(answer.Child("content").Value("approve")) {
	case "true":
		_, err = s.opts.Gate.Approve(s.ctx, gate.Approval{ID: approval, By: by})
	case "false":
		err = s.opts.Gate.Reject(s.ctx, approval, by, "refused in the client's dialog")
	}
	if err != nil {
		s.logf("the dialog's answer to %s was not taken: %v", approval, err)
	}
}

// askInDialog asks a client that takes requests, and withdraws the question when ctx ends.
func (s *Session) askInDialog(ctx context.Context, x *exchange, req gate.Request, d *gate.Decision) {
	params := s.question(x, req, d)
	if params == nil {
		return
	}
	answer, err := s.toClient.Call(ctx, s.client(x.caller), jsonrpc.Elicit, params)
	if err == nil {
		s.applyAnswer(d.Approval, answer)
	}
}

// answerWithQuestion answers a call with a question for the client's user, if the
// client takes questions that way, and reports whether it did.
func (s *Session) answerWithQuestion(x *exchange, req gate.Request, d *gate.Decision) bool {
	if !hasForms(x.msg.Params.Child("_meta").Child(jsonrpc.MetaCapabilities)) {
		return false
	}
	params := s.question(x, req, d)
	if params == nil {
		return false
	}
	// The retry carries only the latest round, so the note keeps this one's.
	note := rawjson.Object{}.With("v", []byte("1")).With("approval", rawjson.Quote(d.Approval))
	note = copyRound(note, x.msg.Params)
	nonce := rand.Text()
	if err := s.opts.Gate.KeepNote(s.ctx, noteName(nonce), note.JSON(), d.Expires); err != nil {
		s.logf("no dialog for %s: %v", d.Approval, err)
		return false
	}
	if s.end(x, gate.Result{}) {
		s.reply(x, jsonrpc.Response(x.msg.ID, fmt.Appendf(nil,
			`{"resultType":"input_required","requestState":%s,"inputRequests":{%s:{"method":%s,"params":%s}}}`,
			rawjson.Quote(questionPrefix+nonce), rawjson.Quote(questionKey), rawjson.Quote(jsonrpc.Elicit), params.JSON())))
	}
	return true
}

// takeAnswer acts on the answer that a retry brings, and returns the call's
// parameters as they were before the question.
func (s *Session) takeAnswer(x *exchange) (rawjson.Object, error) {
	params := x.msg.Params
	nonce := strings.TrimPrefix(params.Text("requestState"), questionPrefix)
	if !isNonce(nonce) || !s.mayAsk(x.caller) {
		return nil, errStaleState
	}
	text, err := s.opts.Gate.Note(s.ctx, noteName(nonce))
	if err != nil {
		return nil, errStaleState
	}
	if err := s.opts.Gate.DropNote(s.ctx, noteName(nonce)); err != nil {
		return nil, err
	}
	note, err := rawjson.Parse(text)
	if err != nil {
		return nil, errStaleState
	}
	s.applyAnswer(note.Text("approval"), params.Child("inputResponses").Child(questionKey))
	return copyRound(params.Without("requestState", "inputResponses"), note), nil
}

func noteName(nonce string) string { return "question-" + strings.ToLower(nonce) }

func copyRound(to, from rawjson.Object) rawjson.Object {
	for _, name := range []string{"requestState", "inputResponses"} {
		if value := from.Value(name); value != nil {
			to = to.With(name, value)
		}
	}
	return to
}
