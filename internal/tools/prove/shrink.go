package prove

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// shrinker drops from a request what the solver put there without need. It
// takes a step only if cedar-go still finds the request wanted.
type shrinker struct {
	symbolic.Request
	wanted func(symbolic.Request) bool
}

func (p *Prover) shrink(r symbolic.Request, wanted func(symbolic.Request) bool) symbolic.Request {
	s := &shrinker{r, wanted}
	for range 2 { // a step can make way for an earlier one
		s.try(func(r *symbolic.Request) { r.Principal.UID.ID = types.String(p.project.Agent) })
		s.authority(p.approvers)
		s.try(func(r *symbolic.Request) { r.Context = symbolic.With(r.Context, "contained", types.False) })
		s.history()
		s.task()
		s.parents("Role", func(r *symbolic.Request) *types.Entity { return &r.Principal })
		s.parents("Label", func(r *symbolic.Request) *types.Entity { return &r.Resource })
		s.input()
	}
	if r.Resource.UID.Type != "Tool" {
		s.try(func(r *symbolic.Request) {
			id := types.String(r.Action)
			r.Tool = types.Entity{
				UID: types.NewEntityUID("Tool", id), Attributes: types.NewRecord(types.RecordMap{"name": id, "mapped": types.True}),
			}
		})
	}
	return s.Request
}

func (s *shrinker) try(change func(*symbolic.Request)) bool {
	r := s.Request
	change(&r)
	if !s.wanted(r) {
		return false
	}
	s.Request = r
	return true
}

func setAttribute(r *symbolic.Request, name types.String, v types.Value) {
	r.Principal.Attributes = symbolic.With(r.Principal.Attributes, name, v)
}

func (s *shrinker) authority(approvers []types.Set) {
	choices := append([]types.Set{types.NewSet()}, approvers...)
	for _, issuers := range choices {
		if s.try(func(r *symbolic.Request) { *r = r.Approving(issuers) }) {
			break
		}
	}
	for _, issuers := range choices {
		if s.try(func(r *symbolic.Request) {
			setAttribute(r, "granted", types.Boolean(issuers.Len() > 0))
			setAttribute(r, "granted_by", issuers)
		}) {
			break
		}
	}
	for _, name := range slices.Sorted(s.Principal.Tags.Keys()) {
		s.try(func(r *symbolic.Request) { r.Principal.Tags = symbolic.With(r.Principal.Tags, name, nil) })
	}
}

func (s *shrinker) history() {
	actions, _ := s.History()
	for _, count := range []types.Long{0, 1} {
		if s.try(func(r *symbolic.Request) { *r = r.After(actions, count) }) {
			break
		}
	}
	for _, action := range sorted(actions) {
		s.try(func(r *symbolic.Request) {
			actions, count := r.History()
			*r = r.After(types.NewSet(slices.DeleteFunc(actions.Slice(), action.Equal)...), count)
		})
	}
}

func (s *shrinker) task() {
	const usual = types.String("T-1")
	s.try(func(r *symbolic.Request) { setAttribute(r, "approved_task_ids", types.NewSet()) })
	for _, choice := range []struct {
		task     types.String
		approved types.Set
	}{{"", types.NewSet()}, {usual, types.NewSet()}, {usual, types.NewSet(usual)}, {"", types.NewSet(usual)}} {
		if s.try(func(r *symbolic.Request) {
			r.Context = symbolic.With(r.Context, "task_id", choice.task)
			setAttribute(r, "approved_task_ids", choice.approved)
		}) {
			return
		}
	}
}

func (s *shrinker) parents(typ types.EntityType, of func(*symbolic.Request) *types.Entity) {
	for _, id := range parents(*of(&s.Request), typ) {
		s.try(func(r *symbolic.Request) {
			e := of(r)
			drop := types.NewEntityUID(typ, types.String(id))
			kept := slices.DeleteFunc(e.Parents.Slice(), func(uid types.EntityUID) bool { return uid == drop })
			e.Parents = types.NewEntityUIDSet(kept...)
		})
	}
}

func (s *shrinker) input() {
	for _, name := range slices.Sorted(maps.Keys(symbolic.Field[types.Record](s.Context, "input").Map())) {
		s.try(func(r *symbolic.Request) {
			r.Context = symbolic.With(r.Context, "input", symbolic.With(symbolic.Field[types.Record](r.Context, "input"), name, nil))
		})
	}
}

// parents returns the sorted ids of an entity's parents of one type.
func parents(e types.Entity, typ types.EntityType) []string {
	ids := []string{}
	for uid := range e.Parents.All() {
		if uid.Type == typ {
			ids = append(ids, string(uid.ID))
		}
	}
	slices.Sort(ids)
	return ids
}

func sorted(set types.Set) []types.Value {
	return slices.SortedFunc(set.All(), func(a, b types.Value) int { return strings.Compare(a.String(), b.String()) })
}
