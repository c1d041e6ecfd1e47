package cedar

import (
	"slices"

	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// mayApply is false if the policy's scope leaves the capability out.
func (p *Policy) mayApply(capability model.Action) bool {
	actions := policyast.ScopeEntities(p.tree.Action)
	return len(actions) == 0 || slices.Contains(actions, capability.UID()) || slices.Contains(actions, capability.Group().UID())
}

// Reads is false if no policy for the capability reads an attribute by one of the names.
func (s *Set) Reads(capability model.Action, attributes ...string) bool {
	found := false
	for _, p := range s.policies {
		if !p.mayApply(capability) {
			continue
		}
		for _, condition := range p.tree.Conditions {
			ast.Inspect(ast.NewNode(condition.Body), func(n ast.IsNode) bool {
				access, ok := n.(ast.NodeTypeAccess)
				found = found || ok && slices.Contains(attributes, string(access.Value))
				return !found
			})
		}
	}
	return found
}
