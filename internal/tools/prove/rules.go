package prove

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// selfProtection is the part of the gate's built-in forbid that a request shows.
const selfProtection = `forbid (principal, action in [Action::"repo.write.files", Action::"shell.run"], resource in Label::"knotrust");`

// rules is a set of policies, both for cedar-go and for the solver.
type rules struct {
	set      *cedar.Set
	policies []policyast.Policy
	named    []types.EntityUID
}

func load(files []config.File) (*rules, error) {
	set, err := cedar.Load(config.Sources(files)...)
	if err != nil {
		return nil, err
	}
	r := &rules{set: set}
	for _, f := range files {
		policies, err := policyast.Parse(f.Name, f.Text)
		if err != nil {
			return nil, err
		}
		r.policies = append(r.policies, policies...)
	}
	for _, p := range r.policies {
		r.named = append(r.named, named(p.AST)...)
	}
	return r, nil
}

// enforced returns what the gate would enforce with these policy files.
func enforced(files []config.File) (*rules, error) {
	return load(append(slices.Clip(files), config.File{Name: "self-protection", Text: []byte(selfProtection)}))
}

// named returns the entities that a policy writes out.
func named(p *ast.Policy) (uids []types.EntityUID) {
	var fromValue func(types.Value)
	fromValue = func(v types.Value) {
		switch v := v.(type) {
		case types.EntityUID:
			uids = append(uids, v)
		case types.Set:
			for element := range v.All() {
				fromValue(element)
			}
		}
	}
	var fromNode func(ast.IsNode)
	fromNode = func(n ast.IsNode) {
		if literal, ok := n.(ast.NodeValue); ok {
			fromValue(literal.Value)
		}
		for _, child := range policyast.Children(n) {
			fromNode(child)
		}
	}
	for _, clause := range policyast.Clauses(p) {
		fromNode(clause)
	}
	return uids
}

// outcome is the gate's answer, by cedar-go. A request that is approved already
// is allowed or denied.
func (r *rules) outcome(request symbolic.Request, approvers []types.Set) audit.Outcome {
	d := r.set.Decide(request.Cedar())
	suffices := func(issuers types.Set) bool { return r.set.Decide(request.Approving(issuers).Cedar()).Allow }
	switch {
	case d.Allow:
		return audit.Allow
	case !d.Failed && !approved(request) && slices.ContainsFunc(approvers, suffices):
		return audit.Ask
	}
	return audit.Deny
}

// outcomes is [rules.outcome] for every request of a world. Elsewhere it is deny.
func (r *rules) outcomes(w *symbolic.World, approvers []types.Set) (allow, ask *smt.Term) {
	allow, failed := w.Allows(r.policies)
	suffices := make([]*smt.Term, len(approvers))
	for i, issuers := range approvers {
		suffices[i], _ = w.Approving(issuers).Allows(r.policies)
	}
	return allow, w.And(w.Not(allow), w.Not(failed), w.Not(w.Approved()), w.Or(suffices...))
}

func approved(r symbolic.Request) bool {
	return bool(symbolic.Field[types.Boolean](r.Principal.Attributes, "approved"))
}

// deciding names the policies that answer a request.
func (r *rules) deciding(request symbolic.Request) []Place {
	places := []Place{}
	for _, p := range r.set.Decide(request.Cedar()).Policies {
		places = append(places, Place{p.ID, p.File, p.Line})
	}
	return places
}
