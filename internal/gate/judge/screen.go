package judge

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

// Screen judges the accesses of one contained call, of which there can be many
// thousands a second. It puts the same questions as [Rules.Judge] does, to the
// state as it was when the screen was made. It is not safe for concurrent use.
type Screen struct {
	rules   *Rules
	call    Call
	now     time.Time
	viewers []*entities.Viewer
	// caller is the completed identity, and views holds what each set makes of it.
	caller Identity
	views  []Identity
	counts map[string]int64
	// reaches outlines the live grants. An access that one may cover needs the state itself.
	reaches []state.Reach

	// byName holds the actions whose policies can tell the files of one folder apart by their attributes.
	byName map[model.Action]bool
	usual  map[usualKey]Screening
	alike  map[string]Screening
}

// Screening is the answer to an access.
type Screening struct {
	// ID and Labels are those of the file itself.
	ID     string
	Labels []string
	// Objections is empty if the access is allowed.
	Objections []Objection
}

// Has reports whether the file has a label.
func (s *Screening) Has(label model.Label) bool { return slices.Contains(s.Labels, string(label)) }

// Objection is a request that is not allowed.
type Objection struct {
	Action model.Action
	ID     string
	// Forbidden is false if only a permit is missing.
	Forbidden bool
}

// Screen returns a screen for the caller and tool of a call. last, unless nil, is the one that it replaces.
func (r *Rules) Screen(st *state.State, call Call, now time.Time, last *Screen) (*Screen, error) {
	caller, err := call.Caller.Complete(r.Project, st)
	if err != nil {
		return nil, err
	}
	s := &Screen{rules: r, call: call, now: now, caller: caller, usual: map[usualKey]Screening{}, alike: map[string]Screening{}}
	s.counts = st.History.Counts(caller.Agent, caller.By, caller.Task, now)
	if s.views, err = r.viewsOf(call.Caller, caller, st); err != nil {
		return nil, err
	}
	for _, held := range st.Grants {
		if held.Dead == "" {
			s.reaches = append(s.reaches, held.Reach)
		}
	}
	if last != nil && last.rules == r {
		s.byName = last.byName
	}
	return s, nil
}

// Look reads the file system for a new screen. It should not run under a lock.
func (s *Screen) Look() {
	if s.byName == nil {
		s.byName = map[model.Action]bool{}
		for _, action := range []model.Action{model.ReadFiles, model.WriteFiles} {
			s.byName[action] = slices.ContainsFunc(s.rules.sets, func(set *ruleSet) bool { return set.Set.Reads(action, "path", "name") })
		}
	}
	for _, set := range s.rules.sets {
		s.viewers = append(s.viewers, set.Resolver.View())
	}
}

// Viewer returns the viewer of the project's own rules.
func (s *Screen) Viewer() *entities.Viewer { return s.viewers[0] }

// Resolve returns an access as a call that [Rules.Judge] can answer too.
func (s *Screen) Resolve(a entities.Access) *Resolved {
	resolved := &Resolved{Call: s.call}
	for _, viewer := range s.viewers {
		resolved.add(viewer.Resolve(s.call.Server, s.call.Tool, a))
	}
	resolved.Reading = resolved.readings[0]
	return resolved
}

// Access answers an access. If a grant may bear on it, it returns the resolved call in place of an answer, for [Screen.With].
func (s *Screen) Access(a entities.Access) (Screening, *Resolved) {
	entity := s.Viewer().Entity(a.Path)
	key, usual := s.usualKey(a, entity)
	if known, ok := s.usual[key]; ok && usual {
		return known.of(string(entity.ID)), nil
	}
	resolved := s.Resolve(a)
	if s.mayBeGranted(resolved.effects) {
		return Screening{}, resolved
	}
	likeness, hasLikes := s.likeness(a.Action, resolved)
	if !hasLikes {
		return s.With(nil, resolved), nil
	}
	answer, known := s.alike[likeness]
	if !known {
		answer = s.With(nil, resolved)
		s.alike[likeness] = answer
	}
	if usual && !answer.Has(model.Secret) {
		s.usual[key] = answer
	}
	return answer.of(resolved.effects[0].ID), nil
}

func (s *Screen) mayBeGranted(effects []grants.Effect) bool {
	return slices.ContainsFunc(s.reaches, func(r state.Reach) bool { return r.Covers("", effects) })
}

// With answers a resolved call with the grants of a state, which may be nil. Grants
// that count their uses are left out: only a recorded decision may spend one.
func (s *Screen) With(st *state.State, call *Resolved) Screening {
	t := &trial{rules: s.rules, call: call, caller: s.caller, now: s.now, contexts: map[contextKey]types.Record{}}
	t.subject = grants.Subject{Project: s.rules.Project.Project, Agent: s.caller.Agent, Person: s.caller.By, Task: s.caller.Task}
	t.subject.Effects = call.effects
	t.counts = make(map[string]int64, len(s.counts)+1)
	maps.Copy(t.counts, s.counts)
	for _, effect := range call.effects {
		t.counts[effect.Action]++
	}
	t.putQuestions(s.views)
	if st != nil {
		t.matchGrants(st)
	}
	answer := Screening{ID: call.effects[0].ID}
	for _, a := range t.answerAll() {
		id := string(a.request.Resource.ID)
		if id == answer.ID {
			answer.Labels = append(answer.Labels, model.Strings(a.request.Labels)...)
		}
		if !a.Allow {
			answer.Objections = append(answer.Objections, Objection{a.request.Action, id, a.request.Guarded || len(a.Policies) > 0})
		}
	}
	return answer
}

// GrantedPaths returns the literal starts of the absolute paths that live grants may cover for an action.
func (s *Screen) GrantedPaths(action model.Action) (starts []string) {
	for _, reach := range s.reaches {
		texts := strings.Split(string(reach), "\x00")
		for i := 0; i+1 < len(texts); i += 2 {
			if texts[i] == string(action) && strings.HasPrefix(texts[i+1], "/") {
				starts = append(starts, texts[i+1])
			}
		}
	}
	return starts
}
