// Package prove answers questions about every request at once: whether a claim
// holds, and how two sets of policies differ.
//
// A proof is the solver's word that no request of a kind exists. An example is
// never the solver's word alone: cedar-go has judged it first.
package prove

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// Verdict is the answer about a claim or an action.
type Verdict string

// The verdicts on claims, those on actions, and the one that both share.
const (
	Proved  Verdict = "proved"
	Refuted Verdict = "refuted"

	Equal    Verdict = "equal"
	Narrower Verdict = "narrower"
	Wider    Verdict = "wider"
	Both     Verdict = "both"

	Unknown Verdict = "unknown"
)

// Prover answers questions about one project, one at a time.
type Prover struct {
	project *config.Project
	rules   *rules
	solver  *smt.Solver
	// mapped names the tools that any map describes.
	mapped []string
	// approvers are the approvals that the gate imagines before it answers ask.
	approvers []types.Set
}

// New returns a prover whose solver may take timeout for each question.
func New(project *config.Project, timeout time.Duration) (*Prover, error) {
	solver, err := smt.NewSolver(timeout)
	if err != nil {
		return nil, err
	}
	p := &Prover{project: project, solver: solver, approvers: approvers(project.Config)}
	if p.rules, err = enforced(project.Files.AllPolicies()); err != nil {
		return nil, err
	}
	for _, name := range project.Resolver.Maps() {
		m, _ := project.Resolver.Map(name)
		p.mapped = slices.AppendSeq(p.mapped, maps.Keys(m.Tools))
	}
	return p, nil
}

// Close ends the solver.
func (p *Prover) Close() { p.solver.Close() }

// approvers returns each trusted issuer alone, and then all of them.
func approvers(c *config.Config) (sets []types.Set) {
	names := slices.Sorted(maps.Keys(c.Issuers))
	if c.TrustLocal || len(names) == 0 {
		names = slices.Insert(names, 0, config.LocalIssuer)
	}
	var all []types.Value
	for _, name := range names {
		issuer := types.NewEntityUID("Issuer", types.String(name))
		sets, all = append(sets, types.NewSet(issuer)), append(all, issuer)
	}
	if len(all) > 1 {
		sets = append(sets, types.NewSet(all...))
	}
	return sets
}

// names gives a shape of its own to each tool that the rules single out.
func (p *Prover) names(all ...*rules) symbolic.Names {
	n := symbolic.Names{Labels: p.project.LabelNames(), Mapped: p.mapped}
	for _, r := range all {
		for _, uid := range r.named {
			if (uid.Type == "Action" || uid.Type == "Tool") && strings.Contains(string(uid.ID), "/") {
				n.Tools = append(n.Tools, string(uid.ID))
			}
		}
	}
	slices.Sort(n.Tools)
	n.Tools = slices.Compact(n.Tools)
	return n
}

// pinned returns a tool's input schema, or nil if the lock has none. Known is
// false for a tool that the gate refuses, since its server is pinned without it.
func (p *Prover) pinned(action string) (schema []byte, known bool) {
	server, name, _ := strings.Cut(action, "/")
	tool, serverPinned := p.project.Lock.Tool(server, name)
	return cmp.Or(tool, &config.Tool{}).InputSchema, tool != nil || !serverPinned
}

// fits returns where the gate accepts the arguments that the rules mention.
func (p *Prover) fits(w *symbolic.World, r *rules) *smt.Term {
	schema, _ := p.pinned(string(w.Shape.Action))
	if schema == nil {
		return smt.True
	}
	return w.Fits(schema, r.set.Inputs(string(w.Shape.Action)))
}
