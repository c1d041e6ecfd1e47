package prove

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// question asks for a request of some kind, among those of one shape.
type question struct {
	world *symbolic.World
	// goal tells the solver what is wanted, and wanted tells the same by cedar-go.
	goal   *smt.Term
	wanted func(symbolic.Request) bool
	// rules are all that wanted consults.
	rules []*rules
}

// search returns a request that cedar-go agrees is wanted, or nil if none
// exists. Whatever lies between the two is an error.
func (p *Prover) search(ctx context.Context, q question) (*symbolic.Request, error) {
	w := q.world
	found, err := p.solve(ctx, w, q.goal)
	if err != nil {
		return nil, fmt.Errorf("%w, on %s", err, brief(w.Involved))
	}
	if found == nil || q.wanted(*found) {
		return found, nil
	}
	found, err = p.solve(ctx, w, w.And(q.goal, w.Exact()))
	if err == nil && found != nil && q.wanted(*found) {
		return found, nil
	}
	if len(w.Gaps) == 0 {
		return nil, fmt.Errorf("cedar-go does not confirm the solver's example, on %s", brief(w.Involved))
	}
	gaps := make([]string, len(w.Gaps))
	for i, gap := range w.Gaps {
		gaps[i] = fmt.Sprintf("%s in %s", gap.Construct, gap.Policy)
	}
	return nil, errors.New("not supported: " + brief(gaps))
}

// solve returns the solver's candidate, or nil if there is none.
func (p *Prover) solve(ctx context.Context, w *symbolic.World, goal *smt.Term) (found *symbolic.Request, err error) {
	goal, err = w.Settle(goal)
	if err != nil {
		return nil, err
	}
	_, err = p.solver.Solve(ctx, w.Builder, goal, func(m *smt.Model) { found = new(w.Request(m)) })
	return found, err
}

// illustrate turns a wanted request into the most ordinary one that it can
// find. Each preference is tried in turn; failing to meet one loses nothing.
func (p *Prover) illustrate(ctx context.Context, q question, found symbolic.Request) *Example {
	w := q.world
	plain := []*smt.Term{q.goal, w.Plain()}
	for _, r := range q.rules {
		plain = append(plain, p.fits(w, r))
	}
	unapproved, fresh := w.Not(w.Approved()), w.Fresh()
	var best *Example
	for _, preference := range []*smt.Term{w.And(unapproved, fresh), fresh, smt.True} {
		better, err := p.solve(ctx, w, w.And(w.And(plain...), preference))
		if err != nil {
			break
		}
		if better == nil || !q.wanted(*better) {
			continue
		}
		example := p.example(q, *better)
		if example.Check != "" {
			return example
		}
		if best == nil {
			best = example
		}
	}
	if best == nil {
		best = p.example(q, found)
	}
	return best
}

// brief lists the first few of many.
func brief(items []string) string {
	const most = 5
	if len(items) > most {
		items = append(slices.Clone(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, ", ")
}
