package judge

import (
	"cmp"
	"slices"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/state"
)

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
