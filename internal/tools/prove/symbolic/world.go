// Package symbolic encodes what Cedar policies say about every request of
// knotrust's model, as formulas for a solver.
//
// The encoding errs on one side only: each request that the gate can make has a
// model that agrees with cedar-go, so "no model" is a proof. A model need not be
// such a request, so callers replay it. docs/prove.md lists what is assumed.
package symbolic

import (
	"fmt"
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// Shape is the requests with one action and one type of resource. The action
// [model.ToolsCall] stands for every tool that is not among [Names].Tools.
type Shape struct {
	Action   model.Action
	Resource types.EntityType
}

// Names is what a project adds to the model.
type Names struct {
	Labels []string
	// Tools have a shape of their own. They are "SERVER/TOOL", sorted.
	Tools []string
	// Mapped are the tools that some map describes, without a server: a door may
	// give any server any map.
	Mapped []string
}

// Shapes returns shapes that cover every request, without overlap.
func (n Names) Shapes() []Shape {
	var shapes []Shape
	for _, action := range slices.Concat(model.Capabilities(), model.Typed[model.Action](n.Tools), []model.Action{model.ToolsCall}) {
		for _, resource := range resourceTypes(action) {
			shapes = append(shapes, Shape{action, resource})
		}
	}
	return shapes
}

// ShapeOf returns the action of the shapes that cover an action.
func (n Names) ShapeOf(action model.Action) model.Action {
	if _, named := slices.BinarySearch(n.Tools, string(action)); !named && action.IsTool() {
		return model.ToolsCall
	}
	return action
}

func resourceTypes(action model.Action) []types.EntityType {
	if action.OnFiles() {
		return []types.EntityType{"Path"}
	}
	switch action {
	case model.RunLocal, model.RunTests, model.RunNetworked, model.RunOther:
		return []types.EntityType{"Command"}
	case model.Fetch:
		return []types.EntityType{"Url"}
	case model.Push, model.CreatePR, model.MergePR:
		return []types.EntityType{"Repo"}
	case model.ReadRemote, model.WriteRemote:
		return []types.EntityType{"Repo", "Server"}
	case model.ReadResources:
		return []types.EntityType{"Resource"}
	case model.GetPrompt:
		return []types.EntityType{"Prompt"}
	case model.CreateSampling:
		return []types.EntityType{"Server"}
	}
	return []types.EntityType{"Tool"}
}

// Gap is a construct in a policy that the encoding leaves open.
type Gap struct{ Policy, Construct string }

// World is any one request of a shape.
type World struct {
	*shared
	variables map[types.String]value
}

type shared struct {
	*smt.Builder
	Shape Shape
	// Gaps says why a model may not be a true example.
	Gaps []Gap
	// Involved names the policies whose scope can hold here.
	Involved []string

	names                             Names
	principal, action, resource, tool *entity
	context                           value
	input                             *record // nil unless this is a tool request

	literals     map[types.EntityUID]*entity
	sets         []*set
	records      []*record
	setByName    map[string]*set
	recordByName map[string]*record
	shortNames   map[string]string
	involved     map[string]bool

	inexact []*smt.Term // where a gap matters
	plain   []*smt.Term // what makes an example easy to read
	policy  string      // the one being encoded
	err     error
}

// A plain example lies between these times, in milliseconds.
const year2030, year2100 = 1893456000000, 4102444800000

// New returns the world of a shape.
func New(shape Shape, names Names) *World {
	w := &World{shared: &shared{
		Builder: smt.NewBuilder(), Shape: shape, names: names, literals: map[types.EntityUID]*entity{},
		setByName: map[string]*set{}, recordByName: map[string]*record{}, shortNames: map[string]string{}, involved: map[string]bool{},
	}}
	w.principal = w.newEntity("Agent", "principal", nil)
	w.action = w.named(shape.Action.UID())
	if shape.Action == model.ToolsCall {
		w.action = w.otherTool()
	}
	count := w.variable(kindLong, "count")
	w.Assume(w.Not(w.Less(count[0].term, w.Int(0))))
	done := w.stringSet("history")
	now := w.variable(kindDatetime, "now")
	w.Assume(w.Equal(w.contains(done[0].set, scalar(kindString, w.action.id)[0]), w.Less(w.Int(0), count[0].term)))
	w.plain = append(w.plain, w.Between(year2030, now[0].term, year2100))
	context := map[string]value{
		"task_id": w.variable(kindString, "task"), "now": now, "contained": w.variable(kindBool, "contained"),
		"history": w.recordOf(map[string]value{"actions": done, "count": count}),
	}
	if shape.Resource == "Tool" {
		w.resource = w.newEntity("Tool", "resource", w.action.id)
		w.tool, context["input"] = w.resource, w.openRecord("input", false)
		w.input = context["input"][0].record
	} else {
		w.resource = w.newEntity(shape.Resource, "resource", nil)
		w.tool = w.newEntity("Tool", "tool", nil)
	}
	context["tool"] = entityValue(w.tool)
	w.context = w.recordOf(context)
	w.assumeModel()
	return w.as(w.principal)
}

func (w *World) as(principal *entity) *World {
	return &World{w.shared, map[types.String]value{
		"principal": entityValue(principal), "action": entityValue(w.action), "resource": entityValue(w.resource), "context": w.context,
	}}
}

// Approving returns the same request, approved by these issuers and no others.
func (w *World) Approving(issuers types.Set) *World {
	principal := *w.principal
	principal.fixed = map[string]value{"approved": boolean(smt.True), "approved_by": w.literal(issuers)}
	return w.as(&principal)
}

// Covers reports whether the world's shape has an action's requests.
func (w *World) Covers(action model.Action) bool { return w.names.ShapeOf(action) == w.Shape.Action }

// short returns a brief name for a long one, since names are built from names.
func (w *World) short(name string) string {
	if w.shortNames[name] == "" {
		w.shortNames[name] = fmt.Sprintf("#%d", len(w.shortNames))
	}
	return w.shortNames[name]
}

// Policy returns where a policy applies, and where it is an error.
func (w *World) Policy(p *policyast.Policy) (applies, fails *smt.Term) {
	// The scope is never an error, so the action may be tried first.
	if _, all := p.AST.Action.(ast.ScopeTypeAll); !all && !slices.ContainsFunc(policyast.ScopeEntities(p.AST.Action), w.mayBeAction) {
		return smt.False, smt.False
	}
	w.policy = fmt.Sprintf("%q (%s:%d)", p.ID, p.File, p.Line)
	if !w.involved[w.policy] {
		w.involved[w.policy] = true
		w.Involved = append(w.Involved, w.policy)
	}
	result := boolean(smt.True)
	for _, clause := range policyast.Clauses(p.AST) {
		result = w.andThen(result, func() value { return w.eval(clause) })
	}
	ok, term := truth(result)
	return w.And(ok, term), w.Not(ok)
}

func (w *World) mayBeAction(uid types.EntityUID) bool {
	if text, ok := w.action.id.Text(); ok {
		action := model.Action(text)
		return uid.ID == action.UID().ID || uid.ID == action.Group().UID().ID
	}
	return true
}

// Allows returns where the gate allows, which is where a permit applies and no
// forbid applies or fails; and where a forbid fails.
func (w *World) Allows(policies []policyast.Policy) (allows, failed *smt.Term) {
	var permits, forbids, failures []*smt.Term
	for i := range policies {
		switch applies, fails := w.Policy(&policies[i]); {
		case policies[i].AST.Effect == ast.EffectForbid:
			forbids = append(forbids, applies)
			failures = append(failures, fails)
		case applies != smt.False:
			permits = append(permits, applies)
		}
	}
	failed = w.Or(failures...)
	return w.And(w.Or(permits...), w.Not(w.Or(forbids...)), w.Not(failed)), failed
}

// Approved returns where a person has approved the call.
func (w *World) Approved() *smt.Term { return w.attribute(w.principal, "approved")[0].term }

// Fresh returns where the agent has no history, and no grant for the request or a task.
func (w *World) Fresh() *smt.Term {
	history := w.context[0].record.fields["history"][0].record.fields
	return w.And(w.Not(w.attribute(w.principal, "granted")[0].term), w.empty(w.attribute(w.principal, "approved_task_ids")[0].set),
		w.empty(history["actions"][0].set), w.Equal(history["count"][0].term, w.Int(0)))
}

// Plain returns where a request is easy to read, and surely a true example.
func (w *World) Plain() *smt.Term { return w.And(w.And(w.plain...), w.Exact()) }

// Exact returns where the comparisons that are left open do not matter.
func (w *World) Exact() *smt.Term { return w.Not(w.Or(w.inexact...)) }

// Settle returns goal with all that the policies encoded so far imply about
// sets and records. Each question to the solver must go through it.
func (w *World) Settle(goal *smt.Term) (*smt.Term, error) {
	w.settleSets()
	return w.And(goal, w.settleRecords()), w.err
}
