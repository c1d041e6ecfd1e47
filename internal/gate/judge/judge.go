package judge

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

// The most bytes that a verdict keeps of a name, and of a message or resource id.
const (
	MaxName    = 256
	MaxMessage = 4096
)

// Verdict is the answer to a call. Its zero value allows nothing.
type Verdict struct {
	// Identity is the caller, completed from the task and the configuration.
	Identity
	Outcome audit.Outcome
	Reason  model.Reason
	Message string
	// Subject and CallHash are empty if the call could not be resolved.
	Subject  grants.Subject
	CallHash string
	Requests []audit.Request
	// Grants made the call allowed, and Spent lose one use to it.
	Grants, Spent []string
	// Continuation is the earlier round that the call uses up.
	Continuation string
	// Contained is true if the call was judged as one that runs in the sandbox.
	Contained bool
	// Prompted sends an ask to the host's prompt, and Observed lets a refused call
	// run. Both count as done.
	Prompted, Observed bool
}

// Denial returns the verdict on a call that could not be judged.
func Denial(who Identity, fault Fault) Verdict {
	return Verdict{Identity: who, Outcome: audit.Deny, Reason: fault.Reason, Message: redact.Bounded(fault.Cause.Error(), MaxMessage)}
}

// Overruled returns a denial of the same call, which spends and runs nothing.
func (v Verdict) Overruled(fault Fault) Verdict {
	denial := Denial(v.Identity, fault)
	denial.Subject, denial.CallHash, denial.Requests = v.Subject, v.CallHash, v.Requests
	return denial
}

// Judge answers a call that these rules have resolved.
func (r *Rules) Judge(st *state.State, call *Resolved, now time.Time) Verdict {
	t, fault := r.newTrial(st, call, now)
	if fault != nil {
		return Denial(t.caller, *fault)
	}
	answers := t.answerWithFewestUses()
	v := t.verdict(answers)
	if call.fault != nil {
		v = v.Overruled(*call.fault)
	} else if rejection := st.Rejection(v.CallHash, now); rejection != nil && v.Outcome != audit.Deny {
		why := cmp.Or(rejection.Why, "no reason was given")
		v = v.Overruled(Fault{model.Rejected, errors.New("a person rejected this call: " + why)})
	}
	switch {
	case v.Outcome == audit.Allow:
		v.Continuation = t.continuation
		v.Spent = t.keepNeededUses(t.answerAll)
		v.Grants = t.credit(v.Spent)
	case call.Observe && t.mayBeObserved(answers):
		v.Observed = true
		v.Spent = t.keepNeededUses(t.answerAll)
	case v.Outcome == audit.Ask && call.CanPrompt && t.isLocallyApprovable():
		v.Prompted = true
		v.Spent = t.keepNeededUses(t.answerAllApproved)
	}
	v.Contained = call.Reading.Contained
	return v
}

// Identify returns the verdict's subject, hash and caller, and judges nothing.
func (r *Rules) Identify(st *state.State, call *Resolved) (Verdict, *Fault) {
	who, err := call.Caller.Complete(r.Project, st)
	v := Verdict{Identity: who}
	if err != nil {
		return v, &Fault{model.ConfigError, err}
	}
	if call.Reading == nil {
		return v, call.fault
	}
	v.Subject = grants.Subject{
		Project: r.Project.Project, Agent: who.Agent, Person: who.By, Task: who.Task,
		Server: call.Server, Tool: call.Tool, Dir: call.Reading.Dir, Effects: call.effects,
	}
	hash, err := v.Subject.Hash(call.Reading.Hashed)
	if err != nil {
		return v, &Fault{model.BadInput, err}
	}
	v.CallHash = cmp.Or(call.LoggedHash, hash)
	return v, nil
}

// mayBeObserved is false if self-protection or an organisation refuses the call.
func (t *trial) mayBeObserved(answers []answer) bool {
	return !slices.ContainsFunc(answers, func(a answer) bool {
		return !a.Allow && (a.request.Guarded || a.set.kind == organisationRules)
	})
}
