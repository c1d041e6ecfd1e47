package judge

import (
	"slices"
	"time"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

// trial puts one call's requests to the policies.
type trial struct {
	rules    *Rules
	call     *Resolved
	caller   Identity
	subject  grants.Subject
	callHash string
	now      time.Time

	questions []*question
	// counts is the history by action, with all of this call's requests in it.
	counts   map[string]int64
	contexts map[contextKey]types.Record

	// counted are the matching grants that lose a use if the call needs them.
	// Those in withheld are left out of the answers.
	counted  []*grants.Grant
	withheld map[string]bool
	// chain is the earlier round that this call continues, and continuation its digest.
	chain        *state.Chain
	continuation string
}

// question is one request under one set of rules.
type question struct {
	set     *ruleSet
	reading *entities.Resolved
	request *entities.Request
	// place is the request's position in the verdict.
	place int
	// caller is who the set takes the caller to be, and matched their live grants.
	caller  *Identity
	matched []*grants.Grant
}

// answer is what Cedar said to a question.
type answer struct {
	*question
	cedar.Decision
}

type contextKey struct {
	reading *entities.Resolved
	action  model.Action
	task    string
}

// newTrial returns a trial that has only a caller if there is a fault.
func (r *Rules) newTrial(st *state.State, call *Resolved, now time.Time) (*trial, *Fault) {
	named, fault := r.Identify(st, call)
	t := &trial{rules: r, call: call, caller: named.Identity, subject: named.Subject, callHash: named.CallHash, now: now}
	if fault != nil {
		return t, fault
	}
	t.contexts = map[contextKey]types.Record{}
	t.countHistory(st)
	views, err := r.viewsOf(call.Caller, t.caller, st)
	if err != nil {
		return t, &Fault{model.ConfigError, err}
	}
	t.putQuestions(views)
	t.matchGrants(st)
	return t, nil
}

// putQuestions takes the caller as each set of rules sees them.
func (t *trial) putQuestions(views []Identity) {
	for i, set := range t.rules.sets {
		reading := t.call.readings[i]
		for j, place := range t.call.places[i] {
			q := &question{set: set, reading: reading, request: &reading.Requests[j], place: place, caller: &views[i]}
			t.questions = append(t.questions, q)
		}
	}
}

func (t *trial) countHistory(st *state.State) {
	t.counts = st.History.Counts(t.caller.Agent, t.caller.By, t.caller.Task, t.now)
	chain, ok := st.Chains[t.call.Continuation]
	if ok && chain.CallHash == t.callHash && t.now.Before(chain.Expires) {
		t.chain, t.continuation = &chain, t.call.Continuation
	}
	for _, effect := range t.subject.Effects {
		if t.chain == nil || t.counts[effect.Action] == 0 { // a chain's first round has been counted
			t.counts[effect.Action]++
		}
	}
}

func (t *trial) answerAll() []answer { return t.answerAllWith() }

// answerAllApproved answers as if whoever sits at this machine had approved the call.
func (t *trial) answerAllApproved() []answer {
	return t.answerAllWith(t.approvalBy(config.LocalIssuer))
}

func (t *trial) answerAllWith(imagined ...*grants.Grant) []answer {
	answers := make([]answer, len(t.questions))
	for i, q := range t.questions {
		answers[i] = answer{q, t.ask(q, t.grantsFor(q, imagined...))}
	}
	return answers
}

func (t *trial) approvalBy(issuer string) *grants.Grant {
	return &grants.Grant{Issuer: issuer, CallHash: t.callHash, Uses: 1}
}

// isLocallyApprovable reports whether the local issuer's approval would allow the call.
func (t *trial) isLocallyApprovable() bool {
	return t.rules.TrustLocal && countAllowed(t.answerAllApproved()) == len(t.questions)
}

func (t *trial) ask(q *question, held []*grants.Grant) cedar.Decision {
	return t.askInTask(q, held, t.caller.Task)
}

func (t *trial) askInTask(q *question, held []*grants.Grant, task string) cedar.Decision {
	if q.request.Guarded || t.isIrreversible(q) && !slices.ContainsFunc(held, isApproval) {
		return cedar.Decision{}
	}
	return q.set.Set.Decide(t.cedarRequest(q, held, task))
}

// isIrreversible reports a write of a call that could not be undone.
func (t *trial) isIrreversible(q *question) bool {
	return t.call.Irreversible != nil && q.request.Action == model.WriteFiles
}

func (t *trial) cedarRequest(q *question, held []*grants.Grant, task string) (types.EntityGetter, types.Request) {
	w := &world{request: q.request}
	if len(held) == 0 {
		w.principal = q.set.bare.get(q.caller)
	} else {
		w.principal = principal(q.caller, held)
	}
	action := q.request.Action
	return w, types.Request{
		Principal: w.principal.UID, Action: action.UID(), Resource: q.request.Resource,
		Context: t.context(contextKey{q.reading, action, task}),
	}
}

// context leaves the request itself out of its history.
func (t *trial) context(key contextKey) types.Record {
	if known, ok := t.contexts[key]; ok {
		return known
	}
	done := make([]types.Value, 0, len(t.counts))
	for name, n := range t.counts {
		if model.Action(name) != key.action || n > 1 {
			done = append(done, types.String(name))
		}
	}
	history := types.RecordMap{"actions": types.NewSet(done...), "count": types.Long(t.counts[string(key.action)] - 1)}
	members := types.RecordMap{
		"tool":    key.reading.Tool,
		"task_id": types.String(key.task),
		"now":     types.NewDatetime(t.now),
		"history": types.NewRecord(history),
		// The project's own reading says where the call runs.
		"contained": types.Boolean(t.call.Reading.Contained),
	}
	if key.action.IsTool() {
		members["input"] = key.reading.Input
	}
	t.contexts[key] = types.NewRecord(members)
	return t.contexts[key]
}
