package cedar

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// An index files policies by the action that their scope names, and then by its
// resource or else its principal. It only leaves out policies whose scope is false; Cedar judges the rest.
type index struct {
	anyAction bucket
	byAction  map[types.EntityUID]*bucket
}

type bucket struct {
	general                 []*Policy
	byResource, byPrincipal map[types.EntityUID][]*Policy
	permits                 []*Policy
}

func (x *index) add(p *Policy) {
	if _, all := p.tree.Action.(ast.ScopeTypeAll); all {
		x.anyAction.add(p)
	}
	for _, action := range policyast.ScopeEntities(p.tree.Action) {
		if x.byAction == nil {
			x.byAction = map[types.EntityUID]*bucket{}
		}
		if x.byAction[action] == nil {
			x.byAction[action] = &bucket{}
		}
		x.byAction[action].add(p)
	}
}

func (b *bucket) add(p *Policy) {
	if !p.Forbid {
		b.permits = append(b.permits, p)
	}
	if named := policyast.ScopeEntities(p.tree.Resource); len(named) > 0 {
		file(&b.byResource, named[0], p)
	} else if named := policyast.ScopeEntities(p.tree.Principal); len(named) > 0 {
		file(&b.byPrincipal, named[0], p)
	} else {
		b.general = append(b.general, p)
	}
}

func file(under *map[types.EntityUID][]*Policy, key types.EntityUID, p *Policy) {
	if *under == nil {
		*under = map[types.EntityUID][]*Policy{}
	}
	(*under)[key] = append((*under)[key], p)
}

// candidates returns the policies whose scope may hold, sorted by id. A zero
// principal stands for any.
func (x *index) candidates(entities types.EntityGetter, principal, action, resource types.EntityUID) []*Policy {
	var actionSpace, resourceSpace, principalSpace [8]types.EntityUID
	var bucketSpace [4]*bucket
	buckets := append(bucketSpace[:0], &x.anyAction)
	for _, uid := range lineage(actionSpace[:0], entities, action) {
		if b := x.byAction[uid]; b != nil {
			buckets = append(buckets, b)
		}
	}
	found := make([]*Policy, 0, 8)
	var resources, principals []types.EntityUID
	for _, b := range buckets {
		found = append(found, b.general...)
		if resources == nil && len(b.byResource) > 0 {
			resources = lineage(resourceSpace[:0], entities, resource)
		}
		if principals == nil && len(b.byPrincipal) > 0 {
			principals = lineage(principalSpace[:0], entities, principal)
		}
		for _, uid := range resources {
			found = append(found, b.byResource[uid]...)
		}
		if principal.IsZero() {
			for _, policies := range b.byPrincipal {
				found = append(found, policies...)
			}
		}
		for _, uid := range principals {
			found = append(found, b.byPrincipal[uid]...)
		}
	}
	return sorted(found)
}

// lineage appends uid and all that it is in to the empty slice all.
func lineage(all []types.EntityUID, entities types.EntityGetter, uid types.EntityUID) []types.EntityUID {
	all = append(all, uid)
	for i := 0; i < len(all); i++ {
		entity, _ := entities.Get(all[i])
		for parent := range entity.Parents.All() {
			if !slices.Contains(all, parent) {
				all = append(all, parent)
			}
		}
	}
	return all
}

// sorted sorts policies by id, in place, and drops repeats.
func sorted(policies []*Policy) []*Policy {
	slices.SortFunc(policies, func(a, b *Policy) int { return strings.Compare(a.ID, b.ID) })
	return slices.Compact(policies)
}
