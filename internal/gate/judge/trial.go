package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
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
	for i, set := range r.sets {
		caller, err := set.viewOf(call.Caller, t.caller, st)
		if err != nil {
			return t, &Fault{model.ConfigError, err}
		}
		reading := call.readings[i]
		for j, place := range call.places[i] {
			t.questions = append(t.questions, &question{set: set, reading: reading, request: &reading.Requests[j], place: place, caller: &caller})
		}
	}
	t.matchGrants(st)
	return t, nil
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

// matchGrants finds the live grants of each question, and withholds the counted ones.
func (t *trial) matchGrants(st *state.State) {
	if len(st.Grants) == 0 {
		return
	}
	t.withheld = map[string]bool{}
	for _, set := range t.rules.sets {
		set.index.refresh(st, t.callHash, t.subject.Effects)
	}
	for _, q := range t.questions {
		for _, g := range q.set.index.match(&t.subject, t.callHash, t.subject.Effects[q.place], t.now) {
			paid := t.chain != nil && slices.Contains(t.chain.Grants, g.ID)
			status := st.StatusOf(g)
			if q.request.UnseenCode && q.isNamedExactlyBy(g) {
				continue
			}
			if paid && (status == state.Live || status == state.Used) {
				q.matched = append(q.matched, g)
			} else if status == state.Live && (g.FileState == "" || g.FileState == t.call.FileState) {
				q.matched = append(q.matched, g)
				t.withholdIfCounted(g)
			}
		}
	}
}

// isNamedExactlyBy reports a grant that was made for one command by its id.
func (q *question) isNamedExactlyBy(g *grants.Grant) bool {
	exact := q.exactScope().Resource
	return g.CallHash == "" && slices.ContainsFunc(g.Scopes, func(s grants.Scope) bool { return s.Resource == exact })
}

func (t *trial) withholdIfCounted(g *grants.Grant) {
	if g.Uses > 0 && !t.withheld[g.ID] {
		t.withheld[g.ID] = true
		t.counted = append(t.counted, g)
	}
}

// answerWithFewestUses brings in the counted grants only if the call is not
// allowed without them.
func (t *trial) answerWithFewestUses() []answer {
	answers := t.answerAll()
	if countAllowed(answers) == len(answers) || len(t.counted) == 0 {
		return answers
	}
	clear(t.withheld)
	return t.answerAll()
}

// keepNeededUses withholds each counted grant without which as many requests
// pass, the longest-lived first, and returns the ids of the rest.
func (t *trial) keepNeededUses(answerAll func() []answer) []string {
	inUse := slices.DeleteFunc(slices.Clone(t.counted), func(g *grants.Grant) bool { return t.withheld[g.ID] })
	if len(inUse) == 0 {
		return nil
	}
	slices.SortFunc(inUse, func(a, b *grants.Grant) int { return cmp.Or(b.Expires.Compare(a.Expires), cmp.Compare(a.ID, b.ID)) })
	passing := countAllowed(answerAll())
	var needed []string
	for _, g := range inUse {
		t.withheld[g.ID] = true
		if countAllowed(answerAll()) < passing {
			t.withheld[g.ID] = false
			needed = append(needed, g.ID)
		}
	}
	return needed
}

func countAllowed(answers []answer) int {
	n := 0
	for _, a := range answers {
		if a.Allow {
			n++
		}
	}
	return n
}

// credit names the grants that an allowed call owes its answer to.
func (t *trial) credit(spent []string) []string {
	ids := slices.Clone(spent)
	for _, q := range t.questions {
		held := t.grantsFor(q)
		if len(held) == 0 || t.ask(q, nil).Allow {
			continue
		}
		suffices := func(g *grants.Grant) bool { return t.ask(q, []*grants.Grant{g}).Allow }
		if one := slices.IndexFunc(held, suffices); one >= 0 {
			held = held[one : one+1]
		}
		for _, g := range held {
			ids = append(ids, g.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// grantsFor returns the grants that count for a question, with any imagined ones.
func (t *trial) grantsFor(q *question, imagined ...*grants.Grant) []*grants.Grant {
	var held []*grants.Grant
	for _, g := range q.matched {
		if !t.withheld[g.ID] {
			held = append(held, g)
		}
	}
	return append(held, imagined...)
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

// verdict lists each request with its answer, and explains those that were refused.
func (t *trial) verdict(answers []answer) Verdict {
	v := Verdict{Identity: t.caller, Outcome: audit.Allow, Subject: t.subject, CallHash: t.callHash}
	v.Requests = make([]audit.Request, len(t.subject.Effects))
	for _, a := range slices.Backward(answers) { // the project's own rules have the last word
		v.Requests[a.place] = a.report()
	}
	if countAllowed(answers) < len(answers) {
		t.refuse(&v, answers)
	}
	return v
}

// report returns the request as a record shows it if it is allowed.
func (a answer) report() audit.Request {
	resource := a.request.Resource
	report := audit.Request{
		Action:   redact.Excerpt(string(a.request.Action), 2*MaxName),
		Resource: audit.Entity{Type: string(resource.Type), ID: redact.Bounded(string(resource.ID), MaxMessage)},
		Outcome:  audit.Allow,
		Labels:   model.Strings(a.request.Labels),
	}
	nameDeciders(&report, a.Policies)
	return report
}

func nameDeciders(report *audit.Request, policies []*cedar.Policy) {
	report.Policies = make([]string, len(policies))
	for i, p := range policies {
		report.Policies[i] = p.ID
	}
	if len(policies) > 0 {
		report.Layer = policies[0].Layer
	}
}
