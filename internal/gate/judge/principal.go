package judge

import (
	"slices"
	"sync/atomic"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
)

// principal returns the agent's entity, with what the grants give it.
func principal(who *Identity, held []*grants.Grant) types.Entity {
	roles := roleUIDs(who.Roles)
	var tasks, grantedBy, approvedBy []types.Value
	for _, g := range held {
		roles = append(roles, roleUIDs(g.Roles)...)
		issuer := types.NewEntityUID("Issuer", types.String(g.Issuer))
		if len(g.Scopes) > 0 {
			grantedBy = append(grantedBy, issuer)
		}
		if isApproval(g) {
			approvedBy = append(approvedBy, issuer)
		}
		if g.ApproveTask != "" {
			tasks = append(tasks, types.String(g.ApproveTask))
		}
	}
	return types.Entity{
		UID:     types.NewEntityUID("Agent", types.String(who.Agent)),
		Parents: types.NewEntityUIDSet(roles...),
		Tags:    claimTags(held),
		Attributes: types.NewRecord(types.RecordMap{
			"granted":           types.Boolean(len(grantedBy) > 0),
			"granted_by":        types.NewSet(grantedBy...),
			"approved":          types.Boolean(len(approvedBy) > 0),
			"approved_by":       types.NewSet(approvedBy...),
			"approved_task_ids": types.NewSet(tasks...),
		}),
	}
}

func isApproval(g *grants.Grant) bool { return g.CallHash != "" && g.Uses == 1 }

func roleUIDs(names []string) []types.EntityUID {
	uids := make([]types.EntityUID, len(names))
	for i, name := range names {
		uids[i] = types.NewEntityUID("Role", types.String(name))
	}
	return uids
}

func claimTags(held []*grants.Grant) types.Record {
	claims := map[string][]types.Value{}
	for _, g := range held {
		for name, texts := range g.Claims {
			values := claims[name]
			for _, text := range texts {
				values = append(values, types.String(text))
			}
			claims[name] = values
		}
	}
	tags := make(types.RecordMap, len(claims))
	for name, values := range claims {
		tags[types.String(name)] = types.NewSet(values...)
	}
	return types.NewRecord(tags)
}

// principalCache remembers the last principal without grants, which most requests share.
type principalCache struct {
	last atomic.Pointer[cachedPrincipal]
}

type cachedPrincipal struct {
	agent  string
	roles  []string
	entity types.Entity
}

func (c *principalCache) get(who *Identity) types.Entity {
	last := c.last.Load()
	if last == nil || last.agent != who.Agent || !slices.Equal(last.roles, who.Roles) {
		last = &cachedPrincipal{who.Agent, slices.Clone(who.Roles), principal(who, nil)}
		c.last.Store(last)
	}
	return last.entity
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
