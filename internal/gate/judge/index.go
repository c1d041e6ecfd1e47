package judge

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

// With more effects than maxReachEffects, indexing every grant is the quicker way.
const maxReachEffects = 256

// grantIndex finds the grants that bear on a request without looking at the
// others. It checks each signature once, when its grant first matches. It is
// only a memory of the state, and changes no answer.
type grantIndex struct {
	project string
	issuers []grants.Issuer

	mu sync.Mutex
	// used is set by the first call, and whole is the State.LastGrant of the
	// last time that every grant was indexed.
	used    bool
	whole   string
	byID    map[string]*indexEntry
	shelves map[shelf][]*indexEntry
	// starts holds, for each action, the lengths of the globs' literal starts.
	starts map[string][]int
}

type indexEntry struct {
	token string
	// claimed only picks the shelves.
	claimed claims
	checked bool
	// verified is nil for a token that does not verify. rolesOnly is what is left
	// of it for an action above the issuer's ceiling.
	verified, rolesOnly *grants.Grant
}

// claims is what a token says, unverified.
type claims struct {
	ID       string         `json:"jti"`
	Agent    string         `json:"sub"`
	IssuedAt int64          `json:"iat"`
	Task     string         `json:"task"`
	CallHash string         `json:"call_hash"`
	Scopes   []grants.Scope `json:"scopes"`
}

type shelf struct{ agent, task, callHash, action, start string }

func newGrantIndex(project string, issuers []grants.Issuer) *grantIndex {
	return &grantIndex{project: project, issuers: issuers}
}

// refresh makes the index ready for a call.
func (x *grantIndex) refresh(st *state.State, callHash string, effects []grants.Effect) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.whole != "" && x.whole == st.LastGrant {
		return
	}
	// A hook's first call is its last, so that call gets only the grants in reach.
	all := x.used || len(effects) > maxReachEffects
	old := x.byID
	x.byID = make(map[string]*indexEntry, len(old))
	x.shelves = make(map[shelf][]*indexEntry, len(x.shelves))
	x.starts = map[string][]int{}
	for id, held := range st.Grants {
		if held.Dead == "" && (all || held.Reach.Covers(callHash, effects)) {
			x.add(id, held.Token, old[id])
		}
	}
	x.used = true
	if all {
		x.whole = st.LastGrant
	}
}

func (x *grantIndex) add(id, token string, e *indexEntry) {
	if e == nil || e.token != token {
		e = &indexEntry{token: token}
		if json.Unmarshal(keys.UnverifiedPayload(token), &e.claimed) != nil {
			return
		}
	}
	if e.claimed.ID != id {
		return
	}
	x.byID[id] = e
	at := shelf{agent: e.claimed.Agent, task: e.claimed.Task, callHash: e.claimed.CallHash}
	if at.callHash != "" || len(e.claimed.Scopes) == 0 {
		x.shelves[at] = append(x.shelves[at], e)
		return
	}
	for _, scope := range e.claimed.Scopes {
		at.start = model.GlobStart(scope.Resource)
		for _, at.action = range scope.Actions {
			x.shelves[at] = append(x.shelves[at], e)
			if !slices.Contains(x.starts[at.action], len(at.start)) {
				x.starts[at.action] = append(x.starts[at.action], len(at.start))
			}
		}
	}
}

// match returns the verified grants, sorted by id, that hold at now for one
// effect of a call. It knows nothing of uses or revocation.
func (x *grantIndex) match(call *grants.Subject, callHash string, effect grants.Effect, now time.Time) []*grants.Grant {
	x.mu.Lock()
	defer x.mu.Unlock()
	found := map[string]*grants.Grant{}
	look := func(at shelf) {
		for _, e := range x.shelves[at] {
			if g := x.grantFor(e, call.Person, effect, now); g != nil {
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
	if len(found) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *grants.Grant) int { return strings.Compare(a.ID, b.ID) })
}

// grantFor returns as much of an entry's grant as counts for the effect.
func (x *grantIndex) grantFor(e *indexEntry, person string, effect grants.Effect, now time.Time) *grants.Grant {
	scopes := e.claimed.Scopes
	if len(scopes) > 0 && !slices.ContainsFunc(scopes, func(s grants.Scope) bool { return covers(s, effect) }) {
		return nil
	}
	x.verify(e)
	g := e.verified
	if g == nil || g.ValidAt(now) != nil || g.Person != "" && g.Person != person {
		return nil
	}
	if withinCeiling(x.issuers, g, model.Action(effect.Action)) {
		return g
	}
	return e.rolesOnly
}

func (x *grantIndex) verify(e *indexEntry) {
	if e.checked {
		return
	}
	e.checked = true
	g, err := grants.Open(e.token, x.project, x.issuers, time.Unix(e.claimed.IssuedAt, 0))
	if err != nil {
		return
	}
	e.verified = g
	if len(g.Roles) > 0 {
		e.rolesOnly = &grants.Grant{ID: g.ID, Issuer: g.Issuer, Expires: g.Expires, Uses: g.Uses, FileState: g.FileState, Roles: g.Roles}
	}
}

func covers(s grants.Scope, e grants.Effect) bool {
	if !model.Action(e.Action).In(s.Actions) {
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
		glob = strings.ReplaceAll(glob, "/", "\x00")
		id = strings.ReplaceAll(id, "/", "\x00")
	}
	return doublestar.MatchUnvalidated(glob, id)
}

func absolute(path string) bool { return strings.HasPrefix(path, "/") || filepath.IsAbs(path) }
