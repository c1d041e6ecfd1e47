package policyast

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/knotrust/knotrust/internal/model"
)

// Truth is what a condition gives whenever it gives no error. The order makes
// min "and", max "or" and negation "not".
type Truth int

// The truths.
const (
	Never Truth = iota - 1
	Sometimes
	Always
)

// A Partial request is one of which only the action and, for a tool request,
// the resource are known.
type Partial struct {
	Entities         types.EntityMap
	Action, Resource types.EntityUID
}

// ToolRequest returns what all requests for the action "SERVER/TOOL" share.
func ToolRequest(action string) *Partial {
	server, _, _ := strings.Cut(action, "/")
	r := ActionRequest(model.Action(action))
	r.Resource = types.NewEntityUID("Tool", types.String(action))
	parent := types.NewEntityUID("Server", types.String(server))
	r.Entities[r.Resource] = types.Entity{UID: r.Resource, Parents: types.NewEntityUIDSet(parent)}
	return r
}

// ActionRequest returns a request of which only the action is known.
func ActionRequest(action model.Action) *Partial {
	entity := types.Entity{UID: action.UID()}
	if group := action.Group(); group != "" {
		entity.Parents = types.NewEntityUIDSet(group.UID())
	}
	return &Partial{Entities: types.EntityMap{entity.UID: entity}, Action: entity.UID}
}

// Truth judges a condition. Sometimes is its answer when it cannot tell.
func (r *Partial) Truth(n ast.IsNode) Truth {
	switch n := n.(type) {
	case ast.NodeTypeAnd:
		return min(r.Truth(n.Left), r.Truth(n.Right))
	case ast.NodeTypeOr:
		return max(r.Truth(n.Left), r.Truth(n.Right))
	case ast.NodeTypeNot:
		return -r.Truth(n.Arg)
	}
	if !r.settles(n) {
		return Sometimes
	}
	context := types.NewRecord(types.RecordMap{"tool": r.Resource})
	value, err := eval.Eval(n, eval.Env{Entities: r.Entities, Action: r.Action, Resource: r.Resource, Context: context})
	switch {
	case err == nil && types.True.Equal(value):
		return Always
	case err == nil && types.False.Equal(value):
		return Never
	}
	return Sometimes
}

// settles reports whether n depends only on what is known.
func (r *Partial) settles(n ast.IsNode) bool {
	switch n := n.(type) {
	case ast.NodeTypeVariable, ast.NodeTypeAccess:
		return r.knows(n)
	case ast.NodeTypeHas, ast.NodeTypeHasTag, ast.NodeTypeGetTag:
		return false
	case ast.NodeTypeIn:
		return r.knows(n.Left) && r.settles(n.Right)
	case ast.NodeTypeIsIn:
		return r.knows(n.Left) && r.settles(n.Entity)
	}
	return !slices.ContainsFunc(Children(n), func(child ast.IsNode) bool { return !r.settles(child) })
}

// knows reports whether n is an entity whose ancestors are known.
func (r *Partial) knows(n ast.IsNode) bool {
	path := Path(n)
	return slices.Equal(path, []string{"action"}) ||
		!r.Resource.IsZero() && (slices.Equal(path, []string{"resource"}) || slices.Equal(path, []string{"context", "tool"}))
}
