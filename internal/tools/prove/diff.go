package prove

import (
	"cmp"
	"context"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// Change says how the policies now treat one action.
type Change struct {
	// Action is "tools.call" for all the tools that no policy names.
	Action  model.Action `json:"action"`
	Verdict Verdict      `json:"verdict"`
	// Widenings holds an example of each kind of move toward allow.
	Widenings []Widening `json:"widenings,omitempty"`
	// Cause says what is unknown. With widenings, there may be other changes too.
	Cause string `json:"cause,omitempty"`
}

// Widening is a request that gets a more generous answer than before.
type Widening struct {
	From    audit.Outcome `json:"from"`
	To      audit.Outcome `json:"to"`
	Example *Example      `json:"example"`
	// AllowedBy are the permits that allow it now, if need be after approval.
	AllowedBy []Place `json:"allowed_by"`
}

// Diff compares earlier policy files with the project's, action by action. An
// error is a mistake in those files.
func (p *Prover) Diff(ctx context.Context, files []config.File) ([]Change, error) {
	old, err := enforced(files)
	if err != nil {
		return nil, err
	}
	names := p.names(old, p.rules)
	for _, uid := range old.named {
		if uid.Type == "Label" { // it may have left the configuration with its policy
			names.Labels = append(names.Labels, string(uid.ID))
		}
	}
	var changes []Change
	for shapes := names.Shapes(); len(shapes) > 0; {
		c := &comparison{Prover: p, old: old, Change: Change{Action: shapes[0].Action}}
		for ; len(shapes) > 0 && shapes[0].Action == c.Action; shapes = shapes[1:] {
			c.compare(ctx, symbolic.New(shapes[0], names))
		}
		changes = append(changes, c.conclude())
	}
	return changes, nil
}

// comparison gathers what the shapes of one action show.
type comparison struct {
	*Prover
	Change
	old      *rules
	narrower bool
}

// move is a change of answer.
type move struct {
	from, to audit.Outcome
	// approved moves matter by themselves only where approvers differ: otherwise
	// they repeat a move from deny to ask.
	approved bool
}

func (c *comparison) compare(ctx context.Context, w *symbolic.World) {
	answers := map[*rules]map[audit.Outcome]*smt.Term{}
	for _, r := range []*rules{c.rules, c.old} {
		allow, ask := r.outcomes(w, c.approvers)
		answers[r] = map[audit.Outcome]*smt.Term{audit.Allow: allow, audit.Ask: ask, audit.Deny: w.Not(w.Or(allow, ask))}
	}
	if answers[c.old][audit.Allow] == answers[c.rules][audit.Allow] && answers[c.old][audit.Ask] == answers[c.rules][audit.Ask] {
		if _, err := w.Settle(smt.True); err != nil {
			c.Cause = err.Error()
		}
		return
	}
	// find looks for a request that makes any of the moves, from one set to the other.
	find := func(from, to *rules, moves ...move) (question, *symbolic.Request) {
		goals := make([]*smt.Term, len(moves))
		for i, m := range moves {
			goals[i] = w.And(answers[from][m.from], answers[to][m.to], w.Equal(w.Approved(), smt.Truth(m.approved)))
		}
		q := question{w, w.And(w.Or(goals...), c.fits(w, to)), func(r symbolic.Request) bool {
			return slices.Contains(moves, move{from.outcome(r, c.approvers), to.outcome(r, c.approvers), approved(r)})
		}, []*rules{from, to}}
		found, err := c.search(ctx, q)
		if err != nil {
			c.Cause = cmp.Or(c.Cause, err.Error())
		}
		return q, found
	}
	moves := []move{{audit.Deny, audit.Allow, false}, {audit.Ask, audit.Allow, false}, {audit.Deny, audit.Ask, false}, {audit.Deny, audit.Allow, true}}
	if !c.narrower {
		_, found := find(c.rules, c.old, moves...)
		c.narrower = found != nil
	}
	for _, m := range moves {
		if slices.ContainsFunc(c.Widenings, func(seen Widening) bool { return m.approved || seen.From == m.from && seen.To == m.to }) {
			continue
		}
		if q, found := find(c.old, c.rules, m); found != nil {
			example := c.illustrate(ctx, q, *found)
			c.Widenings = append(c.Widenings, Widening{m.from, m.to, example, c.permits(example.request)})
		}
	}
}

// permits names the policies that allow a request, if need be after approval.
func (p *Prover) permits(r symbolic.Request) []Place {
	for i := 0; i < len(p.approvers) && !p.rules.set.Decide(r.Cedar()).Allow; i++ {
		r = r.Approving(p.approvers[i])
	}
	return p.rules.deciding(r)
}

func (c *comparison) conclude() Change {
	switch wider := len(c.Widenings) > 0; {
	case wider && c.narrower:
		c.Verdict = Both
	case wider:
		c.Verdict = Wider
	case c.Cause != "":
		c.Verdict = Unknown
	case c.narrower:
		c.Verdict = Narrower
	default:
		c.Verdict = Equal
	}
	return c.Change
}
