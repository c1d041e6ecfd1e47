package cedar

import (
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// Mentions reports whether a policy that may apply to the capability names the entity.
// One that asks what lies in the resource may mean any.
func (s *Set) Mentions(capability model.Action, entity types.EntityUID) bool {
	names := s.names()
	for _, action := range []model.Action{capability, ""} {
		if names[naming{action, entity}] || names[naming{action, anyEntity}] {
			return true
		}
	}
	return false
}

var anyEntity types.EntityUID

// A naming has no action if the policy's scope has none.
type naming struct {
	action model.Action
	entity types.EntityUID
}

func (s *Set) collectNames() map[naming]bool {
	names := map[naming]bool{}
	for _, p := range s.policies {
		actions := policyast.ScopeEntities(p.tree.Action)
		if len(actions) == 0 {
			actions = []types.EntityUID{{}}
		}
		entities := policyast.ScopeEntities(p.tree.Resource)
		for _, condition := range p.tree.Conditions {
			ast.Inspect(ast.NewNode(condition.Body), func(n ast.IsNode) bool {
				value, _ := n.(ast.NodeValue)
				if entity, ok := value.Value.(types.EntityUID); ok {
					entities = append(entities, entity)
				}
				if looksInsideResource(n) {
					entities = append(entities, anyEntity)
				}
				return true
			})
		}
		for _, action := range actions {
			for _, entity := range entities {
				names[naming{model.Action(action.ID), entity}] = true
			}
		}
	}
	return names
}

// looksInsideResource reports whether a node has the resource on the right of an "in".
func looksInsideResource(n ast.IsNode) bool {
	var holder ast.IsNode
	switch test := n.(type) {
	case ast.NodeTypeIn:
		holder = test.Right
	case ast.NodeTypeIsIn:
		holder = test.Entity
	default:
		return false
	}
	found := false
	ast.Inspect(ast.NewNode(holder), func(n ast.IsNode) bool {
		variable, ok := n.(ast.NodeTypeVariable)
		found = found || ok && variable.Name == "resource"
		return !found
	})
	return found
}
