package gate

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
)

// standing is what the agent has going for it in one request.
type standing struct {
	roles  []string
	grants []*grants.Grant
}

// with returns the standing with one more grant, real or imagined.
func (s standing) with(g *grants.Grant) standing {
	s.grants = append(slices.Clip(s.grants), g)
	return s
}

// principal turns the standing into the agent's entity.
func (s standing) principal(agent string) types.Entity {
	var roles []types.EntityUID
	var tasks, grantedBy, approvedBy []types.Value
	var claims map[string][]types.Value
	addRoles := func(names []string) {
		for _, name := range names {
			roles = append(roles, types.NewEntityUID("Role", types.String(name)))
		}
	}
	addRoles(s.roles)
	for _, g := range s.grants {
		addRoles(g.Roles)
		issuer := types.NewEntityUID("Issuer", types.String(g.Issuer))
		if len(g.Scopes) > 0 {
			grantedBy = append(grantedBy, issuer)
		}
		if g.CallHash != "" && g.Uses == 1 {
			approvedBy = append(approvedBy, issuer)
		}
		if g.ApproveTask != "" {
			tasks = append(tasks, types.String(g.ApproveTask))
		}
		for name, values := range g.Claims {
			if claims == nil {
				claims = map[string][]types.Value{}
			}
			claims[name] = append(claims[name], stringValues(values)...)
		}
	}
	tags := make(types.RecordMap, len(claims))
	for name, values := range claims {
		tags[types.String(name)] = types.NewSet(values...)
	}
	return types.Entity{
		UID:     types.NewEntityUID("Agent", types.String(agent)),
		Parents: types.NewEntityUIDSet(roles...),
		Tags:    types.NewRecord(tags),
		Attributes: types.NewRecord(types.RecordMap{
			"granted": types.Boolean(len(grantedBy) > 0), "granted_by": types.NewSet(grantedBy...),
			"approved": types.Boolean(len(approvedBy) > 0), "approved_by": types.NewSet(approvedBy...),
			"approved_task_ids": types.NewSet(tasks...),
		}),
	}
}

func stringValues(texts []string) []types.Value {
	values := make([]types.Value, len(texts))
	for i, text := range texts {
		values[i] = types.String(text)
	}
	return values
}

// world serves the entities of one request.
type world struct {
	principal types.Entity
	request   *entities.Request
}

func (w *world) Get(uid types.EntityUID) (types.Entity, bool) {
	switch {
	case uid == w.principal.UID:
		return w.principal, true
	case uid.Type != "Action":
		return w.request.Get(uid)
	}
	action := types.Entity{UID: uid}
	if group := model.Action(uid.ID).Group(); group != "" {
		action.Parents = types.NewEntityUIDSet(group.UID())
	}
	return action, true
}
