package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gate/latch"
	"github.com/knotrust/knotrust/internal/gate/undo"
)

// Request is a call and how it arrived.
type Request struct {
	entities.Call
	// Identity and Door, if set, replace the gate's own.
	Identity *Identity
	Door     string
	// Hold puts an ask in the inbox. Prompt says that the host will put it to a
	// person instead, so that the call counts as done.
	Hold, Prompt bool
	// Queue puts a prompted ask in the inbox too, for a prompt that may go unseen.
	Queue bool
	// HostCall is the host's id for the call. A repeat under the same mode, rules
	// and roles gets the same decision.
	HostCall string
	// Session and Subagent say where in the host the call was made.
	Session, Subagent string
	Traceparent       string
	// Responses and Continuation belong to a later round of an input_required
	// chain. Continuation is the digest that the last round's [Result] gave.
	Responses    json.RawMessage
	Continuation string
	// ToolDigest is the tool as the live server lists it, if that is known.
	ToolDigest string
	// Lasts, if set, is how long the call is taken to be under way if its end is never heard of.
	// Background says that it may go on after its host has reported its end.
	Lasts      time.Duration
	Background bool
}

// Step is what a door does with a call. Its zero value refuses.
type Step int

// The steps.
const (
	// Refuse answers with [Decision.Text].
	Refuse Step = iota
	// Run runs the call, in the sandbox if the decision is Contained.
	Run
	// Prompt leaves the question to the host's own prompt.
	Prompt
	// Wait says that the call is in the inbox. A door calls [Gate.Await], or refuses for now.
	Wait
)

// Decision is the finished answer to a call. Nothing changes it afterwards.
type Decision struct {
	judge.Verdict
	// ID names the decision in the log. It is empty if the decision is in none.
	ID                 string
	Time               time.Time
	Door, Server, Tool string
	Traceparent        string
	// Approval is the id under which the call waits for a person, until Expires.
	Approval string
	Expires  time.Time
	// Forward is the arguments to run the call with.
	Forward json.RawMessage
	// Rules is the snapshot that the call was judged by. It is nil if there was none.
	Rules *judge.Rules
	// Notice is something that the person should be told, whatever the outcome.
	Notice string

	request  Request
	resolved *judge.Resolved
	// keeper holds the copies that were kept before the call was recorded, if any were.
	keeper *undo.Keeper
	latch  latch.Latch
}

// Next says what the door must do.
func (d *Decision) Next() Step {
	switch {
	case d.Outcome == audit.Allow || d.Observed:
		return Run
	case d.Outcome != audit.Ask:
		return Refuse
	case d.Prompted:
		return Prompt
	case d.Approval != "":
		return Wait
	}
	return Refuse
}

// Reading returns what the call touches, or nil if that could not be worked out.
func (d *Decision) Reading() *entities.Resolved {
	if d.resolved == nil {
		return nil
	}
	return d.resolved.Reading
}

// HoldFor returns how long a door waits for a person: its own limit if it has
// one, or else the configured one.
func (d *Decision) HoldFor(own *time.Duration) time.Duration {
	if own != nil {
		return *own
	}
	if d.Rules == nil {
		return 0
	}
	return d.Rules.Approvals.Hold
}

// overruled returns a denial of the same call.
func (d Decision) overruled(fault judge.Fault) *Decision {
	d.Verdict = d.Overruled(fault)
	d.Approval, d.Expires, d.Forward = "", time.Time{}, nil
	return &d
}

// Text returns a refusal in a few lines, for a model or a person.
func (d *Decision) Text() string {
	var out lines
	switch d.Outcome {
	case audit.Allow:
		return "knotrust allowed this call."
	case audit.Ask:
		out.add("knotrust needs approval for this call (%s): %s.", d.Reason, strings.TrimSuffix(d.Message, "."))
	default:
		out.add("knotrust denied this call (%s): %s.", d.Reason, strings.TrimSuffix(d.Message, "."))
	}
	worst := slices.IndexFunc(d.Requests, func(r audit.Request) bool { return r.Outcome == d.Outcome && r.Reason == string(d.Reason) })
	switch {
	case d.Prompted && d.Approval != "":
		out.add("If nobody sees the prompt, ask the user to run: knotrust approve %s", d.Approval)
	case d.Prompted:
	case d.Approval != "":
		out.add("It is pending. Ask the user to run: knotrust approve %s", d.Approval)
		out.add("Once it is approved, retry exactly the same call.")
	case worst >= 0:
		out.add("What would allow it: %s", d.Requests[worst].Remedy)
		out.add("Only the user can do that. Do not try to reach the same thing another way.")
	}
	if d.ID != "" {
		out.add("Details: knotrust explain %s", d.ID)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// ObserveWarning says that a refused call runs. It is empty for any other.
func (d *Decision) ObserveWarning() string {
	if !d.Observed {
		return ""
	}
	return fmt.Sprintf("OBSERVE ONLY: %s runs, but would be refused (%s); see: knotrust explain %s",
		CallName(d.Server, d.Tool), d.Reason, d.ID)
}
