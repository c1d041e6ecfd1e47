package gate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
)

// Up to eagerFiles, every call looks for changed files; with more, one call in
// each lazyInterval does. Until then the trusted text stays in force.
const (
	eagerFiles   = 16
	lazyInterval = 100 * time.Millisecond
)

// With more effects than maxReachEffects, indexing every grant is the quicker way.
const maxReachEffects = 256

// rules is one reading of the configuration, with what is derived from it.
type rules struct {
	*config.Project
	digest string
	// vouched is set once the local log has been seen to trust digest, for a
	// gate that decides on another log.
	vouched atomic.Bool
	pins    sync.Map // "SERVER/TOOL" → *pin

	// The log's lock guards these. indexed is the State.LastGrant that index reflects.
	index    *grants.Index
	indexed  string
	hasLocal bool
	// bare is the principal of the last call before any grant, and bareRoles its roles.
	bare      types.Entity
	bareRoles []string
}

// barePrincipal runs under the log's lock.
func (r *rules) barePrincipal(agent string, roles []string) types.Entity {
	if r.bare.UID != types.NewEntityUID("Agent", types.String(agent)) || !slices.Equal(r.bareRoles, roles) {
		r.bare, r.bareRoles = standing{roles: roles}.principal(agent), slices.Clone(roles)
	}
	return r.bare
}

func newRules(p *config.Project) *rules { return &rules{Project: p, digest: p.Files.Digest()} }

type watcher struct {
	mu      sync.Mutex
	current *rules
	// broken is why the files that replaced current cannot be used, and seen
	// is those files, if they could be read.
	broken error
	seen   *config.Files
	looked time.Time
}

// rules returns the latest usable configuration, and an error if the files
// have since changed into something else.
func (g *Gate) rules() (*rules, error) {
	w := &g.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if g.opts.Project == nil && w.stale() {
		w.reload()
	}
	return w.current, w.broken
}

// load reads the files for the first time. If they are broken and may be, it
// returns the configuration with no policies.
func (w *watcher) load(path string, mayBeBroken bool) (*config.Project, error) {
	files, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	p, broken := config.Build(files)
	if broken == nil || !mayBeBroken {
		return p, broken
	}
	bare := *files
	bare.Policies, bare.Lock = nil, nil
	if p, err = config.Build(&bare); err != nil || p.Store != "" { // trust cannot vouch for the database
		return nil, broken
	}
	w.seen, w.broken = files, broken
	return p, nil
}

func (w *watcher) stale() bool {
	files := w.seen
	if files == nil && w.broken != nil {
		return true
	} else if files == nil {
		files = w.current.Files
	}
	if files.Watched() > eagerFiles {
		if time.Since(w.looked) < lazyInterval {
			return false
		}
		w.looked = time.Now()
	}
	return files.Changed()
}

func (w *watcher) reload() {
	old := w.current
	if w.seen, w.broken = config.Read(old.Files.Path); w.broken != nil || w.seen.Digest() == old.digest {
		return
	}
	p, err := config.BuildIn(w.seen, old.State)
	switch {
	case err != nil:
		w.broken = err
	case p.Project != old.Project.Project || p.Store != old.Store || p.Durability != old.Durability:
		w.broken = errors.New("project, store or durability changed in knotrust.toml; restart this knotrust process")
	default:
		w.current = newRules(p)
	}
}

// issuers returns the trusted keys. The local one comes first, if it has been made.
func (g *Gate) issuers(r *rules) ([]grants.Issuer, error) {
	var all []grants.Issuer
	if r.TrustLocal {
		key, err := g.memoryKey, error(nil)
		if key == nil {
			key, err = keys.LoadLocal(r.State)
		}
		if err == nil {
			all = append(all, grants.Issuer{Name: config.LocalIssuer, Key: keys.Public(key), Unlimited: true})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Issuers)) {
		issuer := r.Issuers[name]
		key, err := keys.ParsePublic(issuer.Key)
		if err != nil {
			return nil, fmt.Errorf("issuers.%s.key: %w", name, err)
		}
		all = append(all, grants.Issuer{Name: name, Key: key, Roles: issuer.Roles, Actions: issuer.Actions})
	}
	return all, nil
}

// indexGrants makes the index ready for a call. It runs under the log's lock.
func (g *Gate) indexGrants(r *rules, st *state.State, callHash string, effects []grants.Effect) error {
	if r.index != nil && r.indexed == st.LastGrant {
		return nil
	}
	// A hook's first call is its last, so that call gets only the grants in reach.
	whole := r.index != nil || len(effects) > maxReachEffects
	if r.index == nil || !r.hasLocal {
		var issuers []grants.Issuer
		if len(st.Grants) > 0 {
			var err error
			if issuers, err = g.issuers(r); err != nil {
				return err
			}
			r.hasLocal = !r.TrustLocal || len(issuers) > len(r.Issuers)
		}
		r.index = grants.NewIndex(r.Project.Project, issuers)
	}
	r.index.Set(func(yield func(id, token string) bool) {
		for id, held := range st.Grants {
			if held.Dead == "" && (whole || held.Reach.Covers(callHash, effects)) && !yield(id, held.Token) {
				return
			}
		}
	})
	if whole {
		r.indexed = st.LastGrant
	}
	return nil
}
