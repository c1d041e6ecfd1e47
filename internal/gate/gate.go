// Package gate decides calls and changes authority. Every door is a thin layer
// over one [Gate], and the root package is its face for embedding hosts.
//
// A decision resolves the call, then under the log's lock reads the state,
// judges and appends one record. Only after that may the call run.
package gate

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/store"
)

// ErrNotFound reports an id that names no decision, grant or held call.
var ErrNotFound = errors.New("not found")

// Options says what a gate guards, and for whom.
type Options struct {
	// Path is knotrust.toml. The gate watches it, the policies and the lock.
	Path string
	// Project, instead of Path, makes a gate wholly in memory, with a fresh key.
	Project *config.Project
	// Door names the way in, for the records.
	Door     string
	Identity Identity
	// Trust accepts the files as they are now. Observe lets refused calls run.
	Trust, Observe bool
	// Broken opens the gate even if a policy or the lock has a mistake, so that
	// denials are recorded and authority can be taken back.
	Broken bool
	// DryRun needs no trust and decides on a copy of the state.
	DryRun bool
	// Decided, if set, hears of each answer of Decide and Refuse, and how long it took.
	Decided func(*Decision, time.Duration)
}

// Gate judges calls. It is safe for concurrent use.
type Gate struct {
	opts Options
	// store holds the decisions and local the trust records. They differ only
	// with PostgreSQL, since a configuration cannot vouch for itself.
	store, local *store.Store
	watch        watcher
	// accepted is the digest that Options.Trust covers.
	accepted  string
	memoryKey ed25519.PrivateKey
	notifying sync.WaitGroup
}

// Open returns a gate. An untrusted configuration opens and denies every call,
// unless it names a database.
func Open(ctx context.Context, opts Options) (*Gate, error) {
	g, p := &Gate{opts: opts}, opts.Project
	var err error
	if p == nil {
		if p, err = g.watch.load(opts.Path, opts.Broken); err != nil {
			return nil, err
		}
	}
	g.watch.current = newRules(p)
	if err := opts.Identity.check(p.Config); err != nil {
		return nil, err
	}
	if opts.Trust {
		g.accepted = g.watch.current.digest
	}
	switch {
	case opts.Project != nil:
		g.store = store.Memory()
		_, g.memoryKey, err = ed25519.GenerateKey(nil)
	case opts.DryRun:
		g.store, err = forkStore(ctx, p)
	default:
		g.store, g.local, err = openStores(ctx, p, false, opts.Trust)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Close writes the results that are still waiting and releases the log.
func (g *Gate) Close() error {
	g.awaitNotifications()
	err := g.store.Close()
	if g.local != nil && g.local != g.store {
		err = errors.Join(err, g.local.Close())
	}
	return err
}

// Project returns the latest configuration that could be read, trusted or not.
func (g *Gate) Project() *config.Project {
	r, _ := g.rules()
	return r.Project
}

// Store returns the log.
func (g *Gate) Store() *store.Store { return g.store }

// Key returns the local key, and makes it on first use.
func (g *Gate) Key() (crypto.Signer, error) {
	if g.memoryKey != nil {
		return g.memoryKey, nil
	}
	return keys.Local(g.Project().State)
}

// newID returns a random id of 80 bits that is easy to type.
func newID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:16]) }
