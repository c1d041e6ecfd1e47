package prove

import (
	"context"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// move is a change of answer.
type move struct {
	from, to audit.Outcome
	// approved moves matter by themselves only where approvers differ: otherwise
	// they repeat a move from deny to ask.
	approved bool
}

var wideningMoves = []move{
	{from: audit.Deny, to: audit.Allow},
	{from: audit.Ask, to: audit.Allow},
	{from: audit.Deny, to: audit.Ask},
	{from: audit.Deny, to: audit.Allow, approved: true},
}

// contrast sets two sets of rules side by side, for the requests of one shape.
type contrast struct {
	prover   *Prover
	world    *symbolic.World
	from, to side
}

// side is a set of rules, and where it gives each answer.
type side struct {
	rules *rules
	gives map[audit.Outcome]*smt.Term
}

func (p *Prover) contrast(w *symbolic.World, from, to *rules) contrast {
	encode := func(r *rules) side {
		allow, ask := r.outcomes(w, p.approvers)
		return side{r, map[audit.Outcome]*smt.Term{audit.Allow: allow, audit.Ask: ask, audit.Deny: w.Not(w.Or(allow, ask))}}
	}
	return contrast{prover: p, world: w, to: encode(to), from: encode(from)}
}

func (c contrast) reversed() contrast {
	c.from, c.to = c.to, c.from
	return c
}

// find looks for a request that makes any of the moves. It returns nil if there is none.
func (c contrast) find(ctx context.Context, moves ...move) (question, *symbolic.Request, error) {
	w, approvers := c.world, c.prover.approvers
	if c.from.gives[audit.Allow] == c.to.gives[audit.Allow] && c.from.gives[audit.Ask] == c.to.gives[audit.Ask] {
		_, err := w.Settle(smt.True)
		return question{}, nil, err
	}
	goals := make([]*smt.Term, len(moves))
	for i, m := range moves {
		goals[i] = w.And(c.from.gives[m.from], c.to.gives[m.to], w.Equal(w.Approved(), smt.Truth(m.approved)))
	}
	q := question{
		world: w,
		goal:  w.And(w.Or(goals...), c.prover.fits(w, c.to.rules)),
		rules: []*rules{c.from.rules, c.to.rules},
		wanted: func(r symbolic.Request) bool {
			return slices.Contains(moves, move{c.from.rules.outcome(r, approvers), c.to.rules.outcome(r, approvers), approved(r)})
		},
	}
	found, err := c.prover.search(ctx, q)
	return q, found, err
}

// mayWiden is false only if it is proved that no request gets a more generous answer.
func (c contrast) mayWiden(ctx context.Context) bool {
	_, found, err := c.find(ctx, wideningMoves...)
	return found != nil || err != nil
}
