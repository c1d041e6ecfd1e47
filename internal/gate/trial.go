package gate

import (
	"cmp"
	"slices"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

// trial puts one call's requests to the policies, and writes what comes of it
// into the record.
type trial struct {
	rules  *rules
	call   *entities.Resolved
	record *audit.Record
	// counts is the history by action, with all of this call's requests in it.
	counts   map[string]int64
	contexts map[[2]string]types.Record // by action and task
	// bare is the principal with no grants, which most requests share.
	bare types.Entity

	// matched holds each request's live grants. counted are those among them
	// that lose a use if they are needed, and are left out while set aside.
	matched  [][]*grants.Grant
	counted  []*grants.Grant
	setAside map[string]bool
	// chain is the earlier round that this call continues.
	chain        *state.Chain
	continuation string
}

func newTrial(r *rules, call *entities.Resolved, rec *audit.Record, st *state.State, continuation string) *trial {
	t := &trial{
		rules: r, call: call, record: rec, counts: st.History.Counts(rec.Agent, rec.Task, rec.Time),
		contexts: map[[2]string]types.Record{}, matched: make([][]*grants.Grant, len(call.Requests)),
		bare: r.barePrincipal(rec.Agent, rec.Roles),
	}
	if c, ok := st.Chains[continuation]; ok && c.CallHash == rec.CallHash && rec.Time.Before(c.Expires) {
		t.chain, t.continuation = &c, continuation
	}
	for _, req := range call.Requests {
		if t.chain == nil || t.counts[string(req.Action)] == 0 { // a chain's first round has been counted
			t.counts[string(req.Action)]++
		}
	}
	return t
}

// admit finds the live grants of each request.
func (t *trial) admit(st *state.State, subject *grants.Subject) {
	for i, effect := range subject.Effects {
		for _, g := range t.rules.index.Match(subject, t.record.CallHash, effect, t.record.Time) {
			paid := t.chain != nil && slices.Contains(t.chain.Grants, g.ID)
			if state := grantState(st, g); state != stateLive && (state != stateUsed || !paid) {
				continue
			}
			t.matched[i] = append(t.matched[i], g)
			if g.Uses > 0 && !paid && !t.setAside[g.ID] {
				if t.setAside == nil {
					t.setAside = map[string]bool{}
				}
				t.setAside[g.ID], t.counted = true, append(t.counted, g)
			}
		}
	}
}

// judge decides the call. Counted grants come in only if it is not allowed
// without them, and then only those that it cannot do without.
func (t *trial) judge() {
	answers, allowed := t.answerAll()
	if !allowed && len(t.counted) > 0 {
		clear(t.setAside)
		if answers, allowed = t.answerAll(); allowed {
			answers = t.spend()
		}
	}
	rec := t.record
	rec.Requests = make([]audit.Request, len(answers))
	for i, req := range t.call.Requests {
		rec.Requests[i] = audit.Request{
			Action: cut(string(req.Action), 2*maxName), Resource: audit.Entity{Type: string(req.Resource.Type), ID: bounded(string(req.Resource.ID), maxMessage)},
			Outcome: audit.Allow, Policies: policyIDs(answers[i].Policies), Labels: req.Labels,
		}
	}
	if !allowed {
		t.refuse(answers)
		return
	}
	rec.Outcome, rec.Continuation, rec.Grants = audit.Allow, t.continuation, t.credit()
}

func (t *trial) spend() []cedar.Decision {
	slices.SortFunc(t.counted, func(a, b *grants.Grant) int { return cmp.Or(b.Expires.Compare(a.Expires), cmp.Compare(a.ID, b.ID)) })
	for _, g := range t.counted {
		t.setAside[g.ID] = true
		if _, allowed := t.answerAll(); !allowed {
			t.setAside[g.ID] = false
			t.record.Spent = append(t.record.Spent, g.ID)
		}
	}
	answers, _ := t.answerAll()
	return answers
}

// credit names the grants that the call owes its answer to.
func (t *trial) credit() []string {
	ids := slices.Clone(t.record.Spent)
	for i := range t.matched {
		held, none := t.standing(i), standing{roles: t.record.Roles}
		if len(held.grants) == 0 || t.answer(i, none).Allow {
			continue
		}
		if one := slices.IndexFunc(held.grants, func(g *grants.Grant) bool { return t.answer(i, none.with(g)).Allow }); one >= 0 {
			held.grants = held.grants[one : one+1]
		}
		for _, g := range held.grants {
			ids = append(ids, g.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (t *trial) standing(i int) standing {
	s := standing{roles: t.record.Roles}
	for _, g := range t.matched[i] {
		if !t.setAside[g.ID] {
			s.grants = append(s.grants, g)
		}
	}
	return s
}

func (t *trial) answerAll() (answers []cedar.Decision, allowed bool) {
	answers, allowed = make([]cedar.Decision, len(t.matched)), true
	for i := range answers {
		answers[i] = t.answer(i, t.standing(i))
		allowed = allowed && answers[i].Allow
	}
	return answers, allowed
}

func (t *trial) answer(i int, s standing) cedar.Decision { return t.answerIn(i, s, t.record.Task) }

func (t *trial) answerIn(i int, s standing, task string) cedar.Decision {
	if t.call.Requests[i].Guarded {
		return cedar.Decision{}
	}
	return t.rules.Set.Decide(t.request(i, s, task))
}

func (t *trial) request(i int, s standing, task string) (types.EntityGetter, types.Request) {
	req := &t.call.Requests[i]
	w := &world{t.bare, req}
	if len(s.grants) > 0 {
		w.principal = s.principal(t.record.Agent)
	}
	return w, types.Request{Principal: w.principal.UID, Action: req.Action.UID(), Resource: req.Resource, Context: t.context(string(req.Action), task)}
}

// context leaves the request itself out of its history.
func (t *trial) context(action, task string) types.Record {
	if known, ok := t.contexts[[2]string{action, task}]; ok {
		return known
	}
	done := make([]types.Value, 0, len(t.counts))
	for name, n := range t.counts {
		if name != action || n > 1 {
			done = append(done, types.String(name))
		}
	}
	members := types.RecordMap{
		"tool": t.call.Tool, "task_id": types.String(task), "now": types.NewDatetime(t.record.Time),
		"contained": types.Boolean(t.call.Contained),
		"history":   types.NewRecord(types.RecordMap{"actions": types.NewSet(done...), "count": types.Long(t.counts[action] - 1)}),
	}
	if model.Action(action).IsTool() {
		members["input"] = t.call.Input
	}
	context := types.NewRecord(members)
	t.contexts[[2]string{action, task}] = context
	return context
}

func policyIDs(policies []*cedar.Policy) []string {
	ids := make([]string, len(policies))
	for i, p := range policies {
		ids[i] = p.ID
	}
	return ids
}
