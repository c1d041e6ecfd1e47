package cedar

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// RestrictedPaths returns the sorted ids of the Paths that a forbid names, or
// that a permit leaves out with "unless", "!" or "!=". A nil set has none.
func (s *Set) RestrictedPaths() []string {
	if s == nil {
		return nil
	}
	var ids []string
	add := func(entity types.EntityUID) {
		if entity.Type == "Path" {
			ids = append(ids, string(entity.ID))
		}
	}
	for _, p := range s.policies {
		if p.Forbid {
			for _, entity := range policyast.ScopeEntities(p.tree.Resource) {
				add(entity)
			}
		}
		for _, condition := range p.tree.Conditions {
			negated := p.Forbid || condition.Condition == ast.ConditionUnless
			eachNegated(condition.Body, negated, add)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// eachNegated calls visit for the entities that stand under a negation, or for all if negated is true.
func eachNegated(body ast.IsNode, negated bool, visit func(types.EntityUID)) {
	ast.Inspect(ast.NewNode(body), func(n ast.IsNode) bool {
		switch n := n.(type) {
		case ast.NodeTypeNot, ast.NodeTypeNotEquals:
			if !negated {
				eachNegated(n, true, visit)
				return false
			}
		case ast.NodeValue:
			if entity, isEntity := n.Value.(types.EntityUID); isEntity && negated {
				visit(entity)
			}
		}
		return true
	})
}
