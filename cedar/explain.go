package cedar

import (
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// A Finding says how one policy stands in the way of a request.
type Finding struct {
	Policy *Policy
	// Clause is the first part of the scope, or side of an &&, that was false
	// or could not be evaluated. It is empty for a forbid that applied.
	Clause string
	// Error says why Clause could not be evaluated.
	Error string
}

// Explain returns the forbids that applied or could not be evaluated, and then
// the permits that name the request's action, or its group, and did not apply.
// Each part is sorted by id.
func (s *Set) Explain(entities types.EntityGetter, req types.Request) []Finding {
	if entities == nil {
		entities = types.EntityMap{}
	}
	env := eval.Env{Entities: entities, Principal: req.Principal, Action: req.Action, Resource: req.Resource, Context: req.Context}
	var findings []Finding
	for _, p := range s.index.candidates(entities, req.Principal, req.Action, req.Resource) {
		if !p.Forbid {
			continue
		}
		if f := examine(p, env); f.Clause == "" || f.Error != "" {
			findings = append(findings, f)
		}
	}
	var permits []*Policy
	for _, b := range s.naming(model.Action(req.Action.ID)) {
		permits = append(permits, b.permits...)
	}
	for _, p := range sorted(permits) {
		if f := examine(p, env); f.Clause != "" {
			findings = append(findings, f)
		}
	}
	return findings
}

func examine(p *Policy, env eval.Env) Finding {
	for _, clause := range policyast.Clauses(p.tree) {
		value, err := eval.Eval(clause, env)
		switch {
		case err != nil:
			return Finding{p, policyast.Format(clause), err.Error()}
		case types.False.Equal(value):
			return Finding{p, policyast.Format(clause), ""}
		case !types.True.Equal(value):
			return Finding{p, policyast.Format(clause), "type error: expected bool, got " + eval.TypeName(value)}
		}
	}
	return Finding{Policy: p}
}

// Names reports whether some permit's scope names the action or its group.
func (s *Set) Names(action model.Action) bool { return len(s.naming(action)) > 0 }

// naming returns the buckets with permits for the action and for its group.
func (s *Set) naming(action model.Action) []*bucket {
	var buckets []*bucket
	for _, name := range []model.Action{action, action.Group()} {
		if b := s.index.byAction[name.UID()]; name != "" && b != nil && len(b.permits) > 0 {
			buckets = append(buckets, b)
		}
	}
	return buckets
}
