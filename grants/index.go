package grants

import (
	"encoding/base64"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/knotrust/knotrust/internal/model"
)

// Index finds the grants that bear on a request without looking at the others.
// Each signature is checked once, when its grant first matches. An Index is not
// safe for concurrent use.
type Index struct {
	project string
	issuers []Issuer
	byID    map[string]*entry
	shelves map[shelf][]*entry
	// starts holds, for each action, the lengths of the globs' literal starts.
	starts map[string][]int
}

type entry struct {
	token string
	// claimed is what the token says, unverified; it only picks the shelf.
	claimed *Grant
	checked bool
	// whole is the verified grant. roles is what is left of it for an action
	// above the issuer's ceiling.
	whole, roles *Grant
	issuer       *Issuer
}

type shelf struct{ agent, task, callHash, action, start string }

// NewIndex returns an empty index for grants that these issuers signed.
func NewIndex(project string, issuers []Issuer) *Index {
	return &Index{project: project, issuers: issuers}
}

// Set replaces the index's content with the tokens, which are given by id.
func (x *Index) Set(tokens iter.Seq2[string, string]) {
	old := x.byID
	x.byID, x.shelves, x.starts = make(map[string]*entry, len(old)), make(map[shelf][]*entry, len(x.shelves)), map[string][]int{}
	for id, token := range tokens {
		e := old[id]
		if e == nil || e.token != token {
			e = &entry{token: token, claimed: peek(token)}
		}
		x.byID[id] = e
		if e.claimed != nil && e.claimed.ID == id {
			x.shelve(e)
		}
	}
}

func peek(token string) *Grant {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	data, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return nil
	}
	g, err := decode(data)
	if err != nil {
		return nil
	}
	return g
}

func (x *Index) shelve(e *entry) {
	g := e.claimed
	at := shelf{agent: g.Agent, task: g.Task, callHash: g.CallHash}
	if g.CallHash != "" || len(g.Scopes) == 0 {
		x.shelves[at] = append(x.shelves[at], e)
		return
	}
	for _, s := range g.Scopes {
		at.start = model.GlobStart(s.Resource)
		for _, at.action = range s.Actions {
			x.shelves[at] = append(x.shelves[at], e)
			if !slices.Contains(x.starts[at.action], len(at.start)) {
				x.starts[at.action] = append(x.starts[at.action], len(at.start))
			}
		}
	}
}

// Match returns the verified grants, sorted by id, that hold at now for one
// effect of a call. It knows nothing of uses or revocation.
func (x *Index) Match(call *Subject, callHash string, effect Effect, now time.Time) []*Grant {
	if len(x.shelves) == 0 {
		return nil
	}
	var found map[string]*Grant
	look := func(at shelf) {
		for _, e := range x.shelves[at] {
			if g := x.match(e, effect, now); g != nil {
				if found == nil {
					found = map[string]*Grant{}
				}
				found[g.ID] = g
			}
		}
	}
	for _, task := range slices.Compact([]string{"", call.Task}) {
		look(shelf{agent: call.Agent, task: task})
		look(shelf{agent: call.Agent, task: task, callHash: callHash})
		for _, action := range []string{effect.Action, string(model.Action(effect.Action).Group())} {
			for _, n := range x.starts[action] {
				if n <= len(effect.ID) {
					look(shelf{agent: call.Agent, task: task, action: action, start: effect.ID[:n]})
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *Grant) int { return strings.Compare(a.ID, b.ID) })
}

func (x *Index) match(e *entry, effect Effect, now time.Time) *Grant {
	scopes := e.claimed.Scopes
	if len(scopes) > 0 && !slices.ContainsFunc(scopes, func(s Scope) bool { return s.covers(effect) }) || e.claimed.validAt(now) != nil {
		return nil
	}
	if !e.checked {
		e.checked = true
		if g, issuer, err := verify(e.token, x.project, x.issuers); err == nil {
			e.claimed, e.whole, e.issuer = g, g, issuer
			if len(g.Roles) > 0 {
				e.roles = &Grant{ID: g.ID, Issuer: g.Issuer, Expires: g.Expires, Uses: g.Uses, Roles: g.Roles}
			}
		}
	}
	if e.whole != nil && (e.issuer.Unlimited || lists(e.issuer.Actions, effect.Action)) {
		return e.whole
	}
	return e.roles
}

func (s Scope) covers(e Effect) bool {
	if !lists(s.Actions, e.Action) {
		return false
	}
	glob, id := s.Resource, e.ID
	switch {
	case e.Type == "Path":
		if absolute(glob) != absolute(id) {
			return false
		}
	case glob == "*" || glob == "**":
		return true
	case e.Type != "Url" && e.Type != "Repo":
		// Here "/" is a character like any other.
		glob, id = strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(id, "/", "\x00")
	}
	return doublestar.MatchUnvalidated(glob, id)
}

func absolute(path string) bool { return strings.HasPrefix(path, "/") || filepath.IsAbs(path) }
