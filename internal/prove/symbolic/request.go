package symbolic

import (
	"maps"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
)

// Request is one request with its entities. Each lists all its ancestors as parents.
type Request struct {
	Principal, Resource, Tool types.Entity
	Action                    string
	// Context lacks "tool", which is Tool.
	Context types.Record
}

// Cedar returns the request as cedar-go takes it.
func (r Request) Cedar() (types.EntityMap, types.Request) {
	action := types.Entity{UID: types.NewEntityUID("Action", types.String(r.Action))}
	if group := model.Group(r.Action); group != "" {
		action.Parents = types.NewEntityUIDSet(types.NewEntityUID("Action", types.String(group)))
	}
	all := types.EntityMap{action.UID: action, r.Principal.UID: r.Principal, r.Tool.UID: r.Tool}
	all[r.Resource.UID] = r.Resource
	return all, types.Request{
		Principal: r.Principal.UID, Action: action.UID, Resource: r.Resource.UID, Context: With(r.Context, "tool", r.Tool.UID),
	}
}

// Evaluate reports whether a policy applies to the request, by cedar-go.
func (r Request) Evaluate(p *ast.Policy) (bool, error) {
	all, request := r.Cedar()
	result, err := eval.Eval(eval.PolicyToNode(p).AsIsNode(), eval.Env{
		Entities: all, Principal: request.Principal, Action: request.Action, Resource: request.Resource, Context: request.Context,
	})
	return result == types.True, err
}

// Resolved returns the request as the gate would make it for one request of a
// call, by the same agent at the same moment.
func (r Request) Resolved(call *entities.Resolved, request *entities.Request) Request {
	r.Action = request.Action
	r.Resource, _ = request.Get(request.Resource)
	r.Tool, _ = request.Get(call.Tool)
	if r.Context = With(r.Context, "input", nil); request.Resource == call.Tool {
		r.Context = With(r.Context, "input", call.Input)
	}
	return r
}

// Approving returns the request approved by these issuers and no others.
func (r Request) Approving(issuers types.Set) Request {
	r.Principal.Attributes = With(With(r.Principal.Attributes, "approved", types.Boolean(issuers.Len() > 0)), "approved_by", issuers)
	return r
}

// With returns a record with one field changed, or for a nil value removed.
func With(r types.Record, name types.String, v types.Value) types.Record {
	fields := types.RecordMap{name: v}
	maps.Insert(fields, r.All())
	if fields[name] = v; v == nil {
		delete(fields, name)
	}
	return types.NewRecord(fields)
}
