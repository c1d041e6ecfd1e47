package entities

import (
	"path"
	"path/filepath"
	"sync"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities/internal/weburl"
	"github.com/knotrust/knotrust/internal/model"
)

// Request is one action on one resource.
type Request struct {
	Action   model.Action
	Resource types.EntityUID
	// Labels are the sorted labels that the resource is in.
	Labels []model.Label
	// Guarded is true if self-protection forbids the request.
	Guarded bool
	// Below is the folder that a recursive call names, if it reaches the Path that way.
	Below string
	// Why says what could not be resolved, if anything.
	Why string
	// Hint tells the agent of a call that would pass, if there is one.
	Hint string
	// UnseenCode is true if a Command's id leaves out some of the code that it runs.
	UnseenCode bool
	// Asked is the path as the call spelled it, if links led from there to another.
	Asked string
	// Real is the file's own id, if Resource is a name that a policy has for it through a link.
	Real string

	resource types.Entity
	tool     *toolEntity
}

// Get returns the request's resource, what that is in, and the call's tool.
// Entities belong to a request, not to the call: a folder has its labels where
// it is the resource, and none where it is an ancestor.
func (q *Request) Get(id types.EntityUID) (types.Entity, bool) {
	switch id.Type {
	case "Tool":
		if q.tool != nil && id == q.tool.id {
			return q.tool.entity(), true
		}
	case "Label", "Server":
		return types.Entity{UID: id}, true
	}
	if id == q.Resource {
		return q.resource, true
	}
	switch id.Type {
	case "Path":
		return types.Entity{UID: id, Parents: types.NewEntityUIDSet(folders(string(id.ID))...)}, true
	case "Domain":
		if all := domains(string(id.ID)); len(all) > 0 {
			return types.Entity{UID: id, Parents: types.NewEntityUIDSet(all[1:]...)}, true
		}
	}
	return types.Entity{}, false
}

func uid(kind types.EntityType, id string) types.EntityUID {
	return types.NewEntityUID(kind, types.String(id))
}

// folders returns the ancestors of a path: up to "." in the workspace, and up to the top outside.
func folders(id string) (all []types.EntityUID) {
	for id != "." && id != "/" && len(id) > len(filepath.VolumeName(id)) {
		id = path.Dir(id)
		all = append(all, uid("Path", id))
	}
	return all
}

func domains(host string) (all []types.EntityUID) {
	for _, name := range weburl.Domains(host) {
		all = append(all, uid("Domain", name))
	}
	return all
}

// toolEntity is context.tool. Its entity is built on first use, once mapped is known.
type toolEntity struct {
	server, name string
	mapped       bool
	id           types.EntityUID
	once         sync.Once
	built        types.Entity
}

func newTool(server, name string) *toolEntity {
	t := &toolEntity{server: server, name: name, id: uid("Tool", name)}
	if server != "" {
		t.id = uid("Tool", server+"/"+name)
	}
	return t
}

func (t *toolEntity) entity() types.Entity {
	t.once.Do(func() {
		attributes := types.RecordMap{"name": types.String(t.name), "mapped": types.Boolean(t.mapped)}
		t.built = types.Entity{UID: t.id, Attributes: types.NewRecord(attributes)}
		if t.server != "" {
			t.built.Parents = types.NewEntityUIDSet(uid("Server", t.server))
		}
	})
	return t.built
}
