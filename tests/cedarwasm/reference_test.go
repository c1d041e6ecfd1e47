// Package cedarwasm_test compares knotrust with Cedar's reference implementation.
package cedarwasm_test

import (
	"bytes"
	"encoding/json"
	"path"
	"testing"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/testenv"
)

type questions struct {
	Schema   any               `json:"schema"` // text, or the JSON form
	Policies map[string]string `json:"policies,omitempty"`
	Requests []request         `json:"requests,omitempty"`
	Validate []string          `json:"validate,omitempty"`
}

type request struct {
	types.Request
	Entities types.EntityMap `json:"entities"`
}

type answers struct {
	Decisions []decision
	Problems  []string // for each of Validate; empty if it is valid
	Schema    string
}

type decision struct {
	Allow    bool
	Policies []string
	Errors   int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ask(t *testing.T, q questions) answers {
	t.Helper()
	cmd := testenv.Node(t, "reference.mjs")
	var stderr bytes.Buffer
	cmd.Stdin = bytes.NewReader(must(json.Marshal(q)))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("cedar-wasm: %v\n%.3000s", err, &stderr)
	}
	return testenv.Lines[answers](t, string(out))[0]
}

// A standing is an agent's roles and what its grants give it.
type standing struct {
	roles                   []string
	granted, approved, task bool
}

func uid(kind types.EntityType, id string) types.EntityUID {
	return types.NewEntityUID(kind, types.String(id))
}

// build writes out one request of a call with all its entities.
func build(call *entities.Resolved, req *entities.Request, s standing, done ...types.Value) request {
	r := request{Entities: types.EntityMap{}}
	r.Principal = uid("Agent", "coder")
	r.Action = uid("Action", string(req.Action))
	r.Resource = req.Resource
	for todo := []types.EntityUID{req.Resource, call.Tool}; len(todo) > 0; todo = todo[1:] {
		if entity, ok := req.Get(todo[0]); ok && r.Entities[todo[0]].UID.IsZero() {
			if entity.UID.Type == "Path" && entity.UID != req.Resource { // an ancestor goes without, which the schema has no way to say
				entity.Attributes = types.NewRecord(types.RecordMap{
					"path": entity.UID.ID, "name": types.String(path.Base(string(entity.UID.ID))), "exists": types.True,
				})
			}
			r.Entities[todo[0]] = entity
			todo = append(todo, entity.Parents.Slice()...)
		}
	}
	action := types.Entity{UID: r.Action}
	if group := req.Action.Group(); group != "" {
		action.Parents = types.NewEntityUIDSet(uid("Action", string(group)))
	}
	var roles []types.EntityUID
	for _, role := range s.roles {
		roles = append(roles, uid("Role", role))
	}
	tasks := types.NewSet(types.String("T-0"))
	if s.task {
		tasks = types.NewSet(types.String("T-1"))
	}
	r.Entities[r.Action] = action
	r.Entities[r.Principal] = types.Entity{UID: r.Principal, Parents: types.NewEntityUIDSet(roles...),
		Attributes: types.NewRecord(types.RecordMap{
			"granted": types.Boolean(s.granted), "approved": types.Boolean(s.approved), "approved_task_ids": tasks,
			"granted_by": types.NewSet(), "approved_by": types.NewSet(),
		})}
	context := types.RecordMap{
		"tool": call.Tool, "task_id": types.String("T-1"), "now": types.NewDatetimeFromMillis(1e12),
		"contained": types.Boolean(call.Contained),
		"history":   types.NewRecord(types.RecordMap{"actions": types.NewSet(done...), "count": types.Long(0)}),
	}
	if req.Action.IsTool() {
		context["input"] = call.Input
	}
	r.Context = types.NewRecord(context)
	return r
}
