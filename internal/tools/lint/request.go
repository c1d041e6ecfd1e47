package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"
	"github.com/cedar-policy/cedar-go/x/exp/schema/validate"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/argtype"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// otherTools is the schema's action for every tool that it does not declare.
const otherTools model.Action = "tools.other"

// A request is a kind of request that a policy's scope admits by its types.
type request struct {
	action   model.Action
	resource types.EntityType
	// declared is the schema's context; context adds the arguments that only the
	// policy's use gives a type.
	declared, context resolved.RecordType
	// input describes a tool's arguments, and is nil for a capability.
	input *argtype.Type
	// pinned is true if input comes from the lock, and named if the policy names the tool.
	pinned, named bool
	// live is false if the ids in the policy rule the request out, though its types do not.
	live      bool
	validator *validate.Validator
}

// requests returns the requests on which the policy is validated. Tools that it
// cannot tell apart are left to otherTools.
func (p *policy) requests() []*request {
	var named []model.Action
	var servers []string
	for uid := range p.entities() {
		id := string(uid.ID)
		if (uid.Type == "Action" || uid.Type == "Tool") && strings.Contains(id, "/") {
			named = append(named, model.Action(id))
		} else if uid.Type == "Server" {
			servers = append(servers, id)
		}
	}
	actions := named
	if p.inScope(otherTools) && slices.ContainsFunc(p.nodes, mayReadInput) {
		actions = slices.Concat(named, model.Typed[model.Action](p.world.pinned))
	}
	var requests []*request
	seen := map[model.Action]bool{}
	for _, action := range slices.Concat(actions, []model.Action{otherTools}, model.Capabilities()) {
		if seen[action] || !p.inScope(action) {
			continue
		}
		seen[action] = true
		live := p.admits(action, servers, len(actions) > len(named))
		for _, resource := range p.world.appliesTo(action).Resources {
			r := p.newRequest(action, resource, slices.Contains(named, action), live)
			if !r.isFalse(p.scopeTests()) {
				requests = append(requests, r)
			}
		}
	}
	return requests
}

// mayReadInput is true of each use of context but those of its other attributes.
func mayReadInput(n *node) bool {
	if !slices.Equal(policyast.Path(n.expr), []string{"context"}) {
		return false
	}
	if n.parent == nil {
		return true
	}
	path, _ := n.parent.path()
	return path == nil || path[1] == "input"
}

func (w *world) appliesTo(action model.Action) *resolved.AppliesTo {
	if declared := w.schema.Actions[action.UID()].AppliesTo; declared != nil {
		return declared
	}
	return w.schema.Actions[otherTools.UID()].AppliesTo
}

func groupOf(action model.Action) model.Action {
	if action == otherTools {
		return model.ToolsCall
	}
	return action.Group()
}

// inScope reports whether the action part of the scope holds for the action.
func (p *policy) inScope(action model.Action) bool {
	switch scope := p.AST.Action.(type) {
	case ast.ScopeTypeAll:
		return true
	case ast.ScopeTypeEq:
		return scope.Entity == action.UID()
	}
	named := policyast.ScopeEntities(p.AST.Action)
	return slices.Contains(named, action.UID()) || groupOf(action) != "" && slices.Contains(named, groupOf(action).UID())
}

// scopeTests returns the principal and resource parts of the scope as conditions.
func (p *policy) scopeTests() []ast.IsNode {
	return policyast.Clauses(&ast.Policy{Principal: p.AST.Principal, Action: ast.ScopeTypeAll{}, Resource: p.AST.Resource})
}

// admits is false if the policy is false for the action, whatever else is asked.
// otherTools is tried as a tool of each of the servers, and of a further one; a
// pinned server has no other tools if its own are listed.
func (p *policy) admits(action model.Action, servers []string, pinnedListed bool) bool {
	tried := []*policyast.Partial{policyast.ActionRequest(action)}
	if action == otherTools {
		tried = []*policyast.Partial{policyast.ToolRequest("\x00/\x00")}
		for _, server := range servers {
			if !pinnedListed || !p.world.isPinned(server) {
				tried = append(tried, policyast.ToolRequest(server+"/\x00"))
			}
		}
	} else if action.IsTool() {
		tried = []*policyast.Partial{policyast.ToolRequest(string(action))}
	}
	clauses := policyast.Clauses(p.AST)
	return slices.ContainsFunc(tried, func(r *policyast.Partial) bool {
		return !slices.ContainsFunc(clauses, func(c ast.IsNode) bool { return r.Truth(c) == policyast.Never })
	})
}

func (p *policy) newRequest(action model.Action, resource types.EntityType, named, live bool) *request {
	w := p.world
	applies := *w.appliesTo(action)
	r := &request{action: action, resource: resource, named: named, live: live, declared: applies.Context, context: applies.Context}
	if groupOf(action) == model.ToolsCall {
		r.input, r.pinned = w.inputs[string(action)]
		if !r.pinned {
			r.input = &argtype.Type{Kind: argtype.Record, Open: true}
		}
		if live { // only then is the guess reported
			p.infer(r)
		}
	}
	applies.Resources = []types.EntityType{resource}
	applies.Context = r.context

	// A schema with this one request lets a finding name the request.
	actions := map[types.EntityUID]resolved.Action{}
	declare := func(name model.Action, applies *resolved.AppliesTo) {
		entity := types.Entity{UID: name.UID()}
		if group := groupOf(name); group != "" {
			entity.Parents = types.NewEntityUIDSet(group.UID())
		}
		actions[entity.UID] = resolved.Action{Entity: entity, AppliesTo: applies}
	}
	for _, n := range p.nodes[len(p.scope):] {
		if uid, ok := literal[types.EntityUID](n.expr); ok && uid.Type == "Action" {
			declare(model.Action(uid.ID), nil)
		}
	}
	declare(model.ToolsCall, nil)
	declare(model.ShellRun, nil)
	declare(action, &applies)
	narrowed := &resolved.Schema{Entities: w.schema.Entities, Enums: w.schema.Enums, Actions: actions}
	r.validator = validate.New(narrowed, validate.WithStrict())
	return r
}

// lookup follows a path through the schema. It returns how many of its names it
// found, and the type of the last of those.
func (w *world) lookup(r *request, context resolved.RecordType, path []string) (found int, t resolved.IsType) {
	variables := map[string]resolved.IsType{
		"principal": resolved.EntityType("Agent"), "resource": resolved.EntityType(r.resource), "context": context,
	}
	t = variables[path[0]]
	for found = 1; found < len(path); found++ {
		attribute, ok := w.attributes(t)[types.String(path[found])]
		if !ok {
			break
		}
		t = attribute.Type
	}
	return found, t
}

func (w *world) attributes(t resolved.IsType) resolved.RecordType {
	if entity, ok := t.(resolved.EntityType); ok {
		return w.schema.Entities[types.EntityType(entity)].Shape
	}
	record, _ := t.(resolved.RecordType)
	return record
}

func attributeNames(record resolved.RecordType) []string {
	var names []string
	for name := range maps.Keys(record) {
		names = append(names, string(name))
	}
	return names
}
