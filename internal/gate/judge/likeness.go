package judge

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
)

// usualKey stands for the files of one kind, reached in one way.
type usualKey struct {
	action                  model.Action
	kind                    string
	exists, folder, foreign bool
}

// of returns a copy of the answer, for another file.
func (s Screening) of(id string) Screening {
	s.ID = id
	s.Objections = slices.Clone(s.Objections)
	for i := range s.Objections {
		s.Objections[i].ID = id
	}
	return s
}

// usualKey reports whether nothing in any set of rules singles the file out from its kind.
func (s *Screen) usualKey(a entities.Access, entity types.EntityUID) (usualKey, bool) {
	if s.byName[a.Action] || s.mayBeGranted([]grants.Effect{{Action: string(a.Action), ID: string(entity.ID)}}) {
		return usualKey{}, false
	}
	key := usualKey{action: a.Action, exists: a.Exists, folder: a.Folder, foreign: a.Foreign}
	for i, set := range s.rules.sets {
		kind, usual := s.viewers[i].Kind(a)
		if !usual || set.Set.Mentions(a.Action, entity) {
			return usualKey{}, false
		}
		key.kind += kind + "\x00/"
	}
	return key, true
}

// likeness returns all that the policies can see of an access: its labels, and
// those of its folders that they name. It fails if they may see more, or if the
// access has a second kind of request, as a secret has, or a second name.
func (s *Screen) likeness(action model.Action, resolved *Resolved) (string, bool) {
	id := resolved.effects[0].ID
	differs := func(e grants.Effect) bool { return e.ID != id || e.Action != string(action) }
	if s.byName[action] || action == model.ReadSecrets || slices.ContainsFunc(resolved.effects, differs) {
		return "", false
	}
	seen := []string{string(action)}
	for i, set := range s.rules.sets {
		for j := range resolved.readings[i].Requests {
			request := &resolved.readings[i].Requests[j]
			entity, _ := request.Get(request.Resource)
			if set.Set.Mentions(action, entity.UID) {
				return "", false
			}
			exists, _ := entity.Attributes.Get("exists")
			seen = append(seen, strconv.Itoa(i), exists.String(), strconv.FormatBool(request.Guarded))
			var parents []string
			for parent := range entity.Parents.All() {
				if parent.Type != entity.UID.Type || set.Set.Mentions(action, parent) {
					parents = append(parents, string(parent.Type)+":"+string(parent.ID))
				}
			}
			slices.Sort(parents)
			seen = append(seen, parents...)
		}
	}
	return strings.Join(seen, "\x00"), true
}
