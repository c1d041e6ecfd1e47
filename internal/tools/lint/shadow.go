package lint

import (
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// An outline is a policy as the texts of its tests, apart from its action.
type outline struct {
	*policy
	order int
	// needs must all hold for it to apply; gives all hold when it does.
	needs []string
	gives map[string]bool
}

// checkShadows reports each policy that applies only when another does that is a
// forbid, or has the same effect. Comparing texts misses some; "knotrust diff"
// is exact.
func checkShadows(policies []*policy) {
	var outlines []*outline
	uses := map[string]int{}
	for i, p := range policies {
		if !p.broken {
			o := newOutline(p, i)
			outlines = append(outlines, o)
			for _, need := range o.needs {
				uses[need]++
			}
		}
	}
	// Filing each under its actions and rarest need keeps this near linear.
	type key struct{ action, need string }
	filed := map[key][]*outline{}
	for _, o := range outlines {
		rarest := slices.MinFunc(o.needs, func(a, b string) int { return uses[a] - uses[b] })
		for _, action := range o.actions() {
			filed[key{action, rarest}] = append(filed[key{action, rarest}], o)
		}
	}
	for _, o := range outlines {
		var by *outline
		first := o.actions()[0]
		for _, action := range []string{first, string(groupOf(model.Action(first))), ""} {
			for given := range o.gives {
				others := filed[key{action, given}]
				if i := slices.IndexFunc(others, o.shadowedBy); i >= 0 && (by == nil || others[i].order < by.order) {
					by = others[i]
				}
			}
		}
		switch {
		case by == nil:
		case by.AST.Effect != o.AST.Effect:
			o.reportf(ruleShadowed, o.effect(),
				"this permit allows nothing: the forbid %q (%s:%d) applies whenever it does, and wins; give that forbid an unless", by.ID,
				by.File, by.Line)
		default:
			o.reportf(ruleShadowed, o.effect(),
				"this policy changes no outcome: %q (%s:%d) applies whenever it does; remove one, or narrow that one", by.ID, by.File,
				by.Line)
		}
	}
}

func newOutline(p *policy, order int) *outline {
	o := &outline{policy: p, order: order, needs: []string{"true"}, gives: map[string]bool{"true": true}}
	withoutAction := &ast.Policy{
		Principal: anyAgent(p.AST.Principal), Action: ast.ScopeTypeAll{}, Resource: p.AST.Resource, Conditions: p.AST.Conditions,
	}
	for _, clause := range policyast.Clauses(withoutAction) {
		o.needs = append(o.needs, policyast.Format(clause))
		o.gives[policyast.Format(clause)] = true
		var operands ast.BinaryNode
		switch n := clause.(type) {
		case ast.NodeTypeEquals:
			operands = n.BinaryNode
		case ast.NodeTypeIn:
			operands = n.BinaryNode
		case ast.NodeTypeIsIn:
			operands = ast.BinaryNode{Left: n.Left, Right: n.Entity}
		}
		for uid, ok := literal[types.EntityUID](operands.Right); ok; uid, ok = parentOf(uid) {
			o.gives[policyast.Format(ast.NewNode(operands.Left).In(ast.Value(uid)).AsIsNode())] = true
		}
	}
	return o
}

// parentOf returns an entity that uid is always in.
func parentOf(uid types.EntityUID) (types.EntityUID, bool) {
	id := string(uid.ID)
	switch uid.Type {
	case "Path":
		return types.NewEntityUID("Path", types.String(path.Dir(id))), path.Dir(id) != id
	case "Tool":
		server, _, ok := strings.Cut(id, "/")
		return types.NewEntityUID("Server", types.String(server)), ok
	}
	return uid, false
}

// actions returns the actions that the scope names, or "" for all.
func (o *outline) actions() []string {
	var names []string
	for _, uid := range policyast.ScopeEntities(o.AST.Action) {
		names = append(names, string(uid.ID))
	}
	if names == nil {
		return []string{""}
	}
	return names
}

// covers reports whether o applies whenever other does.
func (o *outline) covers(other *outline) bool {
	return !slices.ContainsFunc(o.needs, func(need string) bool { return !other.gives[need] }) &&
		!slices.ContainsFunc(other.actions(), func(action string) bool { return !o.inScope(model.Action(action)) })
}

func (o *outline) shadowedBy(other *outline) bool {
	// A rule that another layer repeats is still needed where that layer is absent.
	if o.layer != other.layer && o.AST.Effect == other.AST.Effect {
		return false
	}
	switch {
	case other == o || !other.covers(o):
		return false
	case o.AST.Effect != other.AST.Effect:
		return other.AST.Effect == ast.EffectForbid
	}
	return other.order < o.order || !o.covers(other) // of two alike, only the later
}
