package symbolic

import (
	"maps"
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
)

// Request is one request with its entities. Each lists all its ancestors as parents.
type Request struct {
	Principal, Resource, Tool types.Entity
	Action                    model.Action
	// Context lacks "tool", which is Tool.
	Context types.Record
}

// Cedar returns the request as cedar-go takes it.
func (r Request) Cedar() (types.EntityGetter, types.Request) {
	return r, types.Request{
		Principal: r.Principal.UID, Action: types.NewEntityUID("Action", types.String(r.Action)),
		Resource: r.Resource.UID, Context: With(r.Context, "tool", r.Tool.UID),
	}
}

// Get returns the entities that the gate would serve with the request.
func (r Request) Get(uid types.EntityUID) (types.Entity, bool) {
	for _, e := range []types.Entity{r.Principal, r.Resource, r.Tool} {
		if e.UID == uid {
			return e, true
		}
	}
	if uid.Type != "Action" {
		return new(entities.Request).Get(uid)
	}
	action := types.Entity{UID: uid}
	if group := model.Action(uid.ID).Group(); group != "" {
		action.Parents = types.NewEntityUIDSet(types.NewEntityUID("Action", types.String(group)))
	}
	return action, true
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
	r.Context = With(r.Context, "contained", types.Boolean(call.Contained))
	r.Context = With(r.Context, "input", nil)
	if request.Resource == call.Tool {
		r.Context = With(r.Context, "input", call.Input)
	}
	return r
}

// History returns the actions that were allowed before, and this one's count.
func (r Request) History() (actions types.Set, count types.Long) {
	history := Field[types.Record](r.Context, "history")
	return Field[types.Set](history, "actions"), Field[types.Long](history, "count")
}

// After returns the request with another history. As in the gate, its own action
// is among the actions just when count is above zero.
func (r Request) After(actions types.Set, count types.Long) Request {
	own := types.String(r.Action)
	done := slices.DeleteFunc(actions.Slice(), own.Equal)
	if count > 0 {
		done = append(done, own)
	}
	r.Context = With(r.Context, "history", types.NewRecord(types.RecordMap{"actions": types.NewSet(done...), "count": count}))
	return r
}

// Field returns a record's field, or the zero value if it has none of that type.
func Field[T types.Value](r types.Record, name types.String) T {
	v, _ := r.Get(name)
	field, _ := v.(T)
	return field
}

// Approving returns the request approved by these issuers and no others.
func (r Request) Approving(issuers types.Set) Request {
	r.Principal.Attributes = With(With(r.Principal.Attributes, "approved", types.Boolean(issuers.Len() > 0)), "approved_by", issuers)
	return r
}

// With returns a record with one field changed, or for a nil value removed.
func With(r types.Record, name types.String, v types.Value) types.Record {
	fields := types.RecordMap{}
	maps.Insert(fields, r.All())
	fields[name] = v
	if v == nil {
		delete(fields, name)
	}
	return types.NewRecord(fields)
}
