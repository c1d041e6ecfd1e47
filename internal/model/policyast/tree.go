package policyast

import (
	"strings"

	cedarast "github.com/cedar-policy/cedar-go/ast"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"
)

// Children returns a node's operands, in the order of the text.
func Children(n ast.IsNode) []ast.IsNode {
	var children []ast.IsNode
	root := true
	ast.Inspect(ast.NewNode(n), func(child ast.IsNode) bool {
		if root {
			root = false
			return true
		}
		children = append(children, child)
		return false
	})
	return children
}

// ScopeEntities returns the entities that one part of a scope names.
func ScopeEntities(scope ast.IsScopeNode) []types.EntityUID {
	switch s := scope.(type) {
	case ast.ScopeTypeEq:
		return []types.EntityUID{s.Entity}
	case ast.ScopeTypeIn:
		return []types.EntityUID{s.Entity}
	case ast.ScopeTypeIsIn:
		return []types.EntityUID{s.Entity}
	case ast.ScopeTypeInSet:
		return s.Entities
	}
	return nil
}

// Clauses returns what must all be true for a policy to apply, in the order of
// evaluation: the parts of its scope, each side of each && in a when, and each
// unless negated.
func Clauses(p *ast.Policy) []ast.IsNode {
	var clauses []ast.IsNode
	var add func(ast.IsNode)
	add = func(n ast.IsNode) {
		if and, ok := n.(ast.NodeTypeAnd); ok {
			add(and.Left)
			add(and.Right)
		} else if v, ok := n.(ast.NodeValue); !ok || !types.True.Equal(v.Value) {
			clauses = append(clauses, n)
		}
	}
	add(eval.PolicyToNode(p).AsIsNode())
	return clauses
}

// Path returns a variable and the attributes read from it, such as
// [context input amount], or nil if n is anything else.
func Path(n ast.IsNode) []string {
	switch n := n.(type) {
	case ast.NodeTypeVariable:
		return []string{string(n.Name)}
	case ast.NodeTypeAccess:
		if path := Path(n.Arg); path != nil {
			return append(path, string(n.Value))
		}
	}
	return nil
}

// Format returns an expression as Cedar text.
func Format(n ast.IsNode) string {
	text := string((*cedarast.Policy)(ast.Permit().When(ast.NewNode(n))).MarshalCedar())
	_, text, _ = strings.Cut(text, "when { ")
	return strings.TrimSuffix(text, " };")
}

// Quote returns s as a Cedar string.
func Quote(s string) string { return string(types.String(s).MarshalCedar()) }
