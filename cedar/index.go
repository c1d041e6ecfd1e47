package cedar

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/policyast"
)

// An index files policies by the action and then the resource that their scope
// names. It only leaves out policies whose scope is false; Cedar judges the rest.
type index struct {
	anyAction bucket
	byAction  map[types.EntityUID]*bucket
}

type bucket struct {
	anyResource []*Policy
	byResource  map[types.EntityUID][]*Policy
	permits     []*Policy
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
	named := policyast.ScopeEntities(p.tree.Resource)
	if len(named) == 0 {
		b.anyResource = append(b.anyResource, p)
		return
	}
	if b.byResource == nil {
		b.byResource = map[types.EntityUID][]*Policy{}
	}
	b.byResource[named[0]] = append(b.byResource[named[0]], p)
}

// candidates returns the policies whose scope may hold, sorted by id.
func (x *index) candidates(entities types.EntityGetter, action, resource types.EntityUID) []*Policy {
	var actionSpace, resourceSpace [8]types.EntityUID
	var bucketSpace [4]*bucket
	buckets := append(bucketSpace[:0], &x.anyAction)
	for _, uid := range lineage(actionSpace[:0], entities, action) {
		if b := x.byAction[uid]; b != nil {
			buckets = append(buckets, b)
		}
	}
	found := make([]*Policy, 0, 8)
	var resources []types.EntityUID
	for _, b := range buckets {
		found = append(found, b.anyResource...)
		if len(b.byResource) == 0 {
			continue
		}
		if resources == nil {
			resources = lineage(resourceSpace[:0], entities, resource)
		}
		for _, uid := range resources {
			found = append(found, b.byResource[uid]...)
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
