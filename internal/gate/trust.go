package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

var errUntrusted = errors.New(`a person must review it by running "knotrust trust"`)

func checkTrust(st *state.State, workspace, digest string) error {
	switch st.Trusted[workspace] {
	case digest:
		return nil
	case "":
		return fmt.Errorf("the configuration in %s has not been trusted; %w", workspace, errUntrusted)
	}
	return fmt.Errorf("the configuration, policies or lock in %s changed since they were trusted; %w", workspace, errUntrusted)
}

// trusted reports whether the rules may be used, given the state of g.store.
func (g *Gate) trusted(ctx context.Context, r *rules, st *state.State) error {
	switch {
	case g.local == nil || r.digest == g.accepted || r.vouched.Load():
		return nil
	case g.local == g.store:
		return checkTrust(st, r.Dir, r.digest)
	}
	err := g.local.View(ctx, func(local *state.State) error { return checkTrust(local, r.Dir, r.digest) })
	r.vouched.Store(err == nil)
	return err
}

// trustedRules returns the rules if calls can be judged on them now.
func (g *Gate) trustedRules(ctx context.Context) (*rules, error) {
	r, err := g.rules()
	if err != nil {
		return nil, err
	}
	if g.local != g.store {
		return r, g.trusted(ctx, r, nil)
	}
	return r, g.store.View(ctx, func(st *state.State) error { return g.trusted(ctx, r, st) })
}

// Trusted returns nil, or why the configuration cannot be acted on.
func (g *Gate) Trusted(ctx context.Context) error {
	_, err := g.trustedRules(ctx)
	return err
}

// Change is a file that differs from when it was trusted. Old or New is empty
// for a file that came or went.
type Change struct{ Name, Old, New string }

// trustedCopy is kept beside the log only to show changes; the digest in the
// log is what counts.
type trustedCopy struct {
	V     int           `json:"v"`
	Files []config.File `json:"files"`
}

func copyName(workspace string) string {
	return fmt.Sprintf("trusted-%x", sha256.Sum256([]byte(workspace)))
}

// Changes reports whether the project's files are trusted, and if not how they
// differ from those that were.
func Changes(ctx context.Context, p *config.Project) (changes []Change, trusted bool, err error) {
	log, err := store.Open(ctx, localOptions(p, true))
	if err != nil {
		return nil, false, err
	}
	defer log.Close()
	var digest string
	if err := log.View(ctx, func(st *state.State) error { digest = st.Trusted[p.Dir]; return nil }); err != nil {
		return nil, false, err
	}
	if digest == p.Files.Digest() {
		return nil, true, nil
	}
	// Without a copy that matches the digest, every file shows as new.
	var kept trustedCopy
	if data, err := log.Fetch(ctx, copyName(p.Dir)); err != nil || json.Unmarshal(data, &kept) != nil || config.Digest(kept.Files) != digest {
		kept.Files = nil
	}
	byName := map[string]Change{}
	for _, f := range kept.Files {
		byName[f.Name] = Change{Name: f.Name, Old: string(f.Text)}
	}
	for _, f := range p.Files.All() {
		byName[f.Name] = Change{f.Name, byName[f.Name].Old, string(f.Text)}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if c := byName[name]; c.Old != c.New {
			changes = append(changes, c)
		}
	}
	return changes, false, nil
}

// Trust records the project's files, as they were read, as trusted.
func Trust(ctx context.Context, p *config.Project, by string) (err error) {
	log, err := store.Open(ctx, localOptions(p, false))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	data, err := json.Marshal(trustedCopy{1, p.Files.All()})
	if err == nil {
		err = log.Keep(ctx, copyName(p.Dir), data, time.Time{})
	}
	if err != nil {
		return err
	}
	return appendRecord(ctx, log, &audit.Record{Kind: audit.KindTrust, Workspace: p.Dir, Digest: p.Files.Digest(), PolicySet: p.Set.Hash(), By: by})
}

func appendRecord(ctx context.Context, log *store.Store, r *audit.Record) error {
	return log.Update(ctx, func(*state.State) ([]*audit.Record, error) { return []*audit.Record{r}, nil })
}
