package hosts

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
)

// Reply is a hook's answer.
type Reply struct {
	Host Host
	// Outcome is empty when knotrust has no objection and leaves the call to
	// the host's own rules. Allow tells the host not to prompt.
	Outcome audit.Outcome
	Reason  string
}

// Deny returns the reply that blocks a call because of err.
func (h Host) Deny(err error) Reply {
	return Reply{h, audit.Deny, "knotrust denied this call: " + err.Error()}
}

// skipsPrompt reports whether the host takes "allow" as a reason not to prompt.
func (h Host) skipsPrompt() bool { return h != Codex && h != Gemini }

type permission struct {
	Event    string        `json:"hookEventName,omitzero"`
	Decision audit.Outcome `json:"permissionDecision"`
	Reason   string        `json:"permissionDecisionReason"`
}

// JSON returns what the hook prints. It has no member that the host does not
// know, since Codex lets a call run when it meets one.
func (r Reply) JSON() []byte {
	switch {
	case r.Outcome == "" && r.Host == Cursor:
		return []byte("{}\n") // it counts silence as a failure
	case r.Outcome == "":
		return nil
	case r.Host == Gemini:
		return jsonLine(struct {
			Decision audit.Outcome `json:"decision"`
			Reason   string        `json:"reason"`
		}{r.Outcome, r.Reason})
	case r.Host == Copilot:
		return jsonLine(permission{"", r.Outcome, r.Reason})
	case r.Host == Cursor:
		return jsonLine(struct {
			Permission audit.Outcome `json:"permission"`
			User       string        `json:"user_message"`
			Agent      string        `json:"agent_message"`
		}{r.Outcome, r.Reason, r.Reason})
	}
	return jsonLine(struct {
		Output permission `json:"hookSpecificOutput"`
	}{permission{"PreToolUse", r.Outcome, r.Reason}})
}

func jsonLine[T any](value T) []byte {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings alone cannot fail
	return append(text, '\n')
}
