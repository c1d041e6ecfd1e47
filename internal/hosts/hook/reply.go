package hook

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// Reply is a hook's answer.
type Reply struct {
	Host table.Host
	// Outcome is empty when knotrust has no objection and leaves the call to
	// the host's own rules. Allow tells the host not to prompt.
	Outcome audit.Outcome
	// Reason, with no Outcome, is a note for standard error.
	Reason string
	// Arguments, with no Outcome, replace the call's own.
	Arguments jsontext.Value
	// Notice is for the person, and not the model.
	Notice string
}

// Deny returns the reply that blocks a call because of err.
func Deny(h table.Host, err error) Reply {
	return Reply{Host: h, Outcome: audit.Deny, Reason: "knotrust denied this call: " + err.Error()}
}

// output holds the members that any host reads. Each gets only those that it
// knows, since Codex lets a call run when it meets another.
type output struct {
	Specific specificOutput `json:"hookSpecificOutput,omitzero"`
	Notice   string         `json:"systemMessage,omitzero"`

	GeminiDecision audit.Outcome `json:"decision,omitzero"`
	GeminiReason   string        `json:"reason,omitzero"`

	CopilotDecision  audit.Outcome  `json:"permissionDecision,omitzero"`
	CopilotReason    string         `json:"permissionDecisionReason,omitzero"`
	CopilotArguments jsontext.Value `json:"modifiedArgs,omitzero"`

	CursorDecision audit.Outcome `json:"permission,omitzero"`
	CursorUser     string        `json:"user_message,omitzero"`
	CursorAgent    string        `json:"agent_message,omitzero"`
}

type specificOutput struct {
	Event           string         `json:"hookEventName"`
	Decision        audit.Outcome  `json:"permissionDecision,omitzero"`
	Reason          string         `json:"permissionDecisionReason,omitzero"`
	GeminiArguments jsontext.Value `json:"tool_input,omitzero"`
}

// Stdout returns the JSON that the hook prints, if any.
func (r Reply) Stdout() []byte {
	reason := r.Reason
	if r.Outcome == "" {
		reason = ""
	}
	var out output
	switch r.Host {
	case table.Copilot:
		out = output{CopilotDecision: r.Outcome, CopilotReason: reason, CopilotArguments: r.Arguments}
	case table.Cursor:
		out = output{CursorDecision: r.Outcome, CursorUser: reason, CursorAgent: reason}
	case table.Gemini:
		out = output{GeminiDecision: r.Outcome, GeminiReason: reason, Notice: r.Notice}
		if r.Arguments != nil {
			out.Specific = specificOutput{Event: "BeforeTool", GeminiArguments: r.Arguments}
		}
	default:
		out = output{Notice: r.Notice}
		if r.Outcome != "" {
			out.Specific = specificOutput{Event: "PreToolUse", Decision: r.Outcome, Reason: reason}
		}
	}
	text, _ := json.Marshal(out, jsontext.AllowInvalidUTF8(true)) // strings and checked JSON cannot fail
	if string(text) == "{}" && r.Host != table.Cursor {           // which counts silence as a failure
		return nil
	}
	return append(text, '\n')
}

// Stderr returns the lines for standard error, if any.
func (r Reply) Stderr() string {
	var text string
	if r.Outcome == audit.Deny || r.Outcome == "" && r.Reason != "" {
		text = r.Reason + "\n"
	}
	if r.Notice != "" && (r.Host == table.Copilot || r.Host == table.Cursor) { // their JSON has no place for it
		text += r.Notice + "\n"
	}
	return text
}
