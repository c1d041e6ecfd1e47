// Package gate decides calls and changes authority. Every door is a thin layer
// over one [Gate], and the root package is its face for embedding hosts.
//
// A door translates a call into a [Request] and does what [Decision.Next] says.
// It can reach neither the log nor a configuration that is not trusted.
//
// A decision resolves the call, then under the log's lock reads the state,
// judges and appends one record. Only after that may the call run.
package gate

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// ErrNotFound reports an id that names no decision, grant or held call.
var ErrNotFound = errors.New("not found")

// Identity says who is calling.
type Identity = judge.Identity

// Options says what a gate guards, and for whom.
type Options struct {
	// Path is what [config.Find] gave. The gate watches the files of every layer.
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
	// DryRun judges on the files as they are, trusted or not, and on a copy of the state.
	DryRun bool
	// Decided, if set, hears of each answer of Decide and Refuse, and how long it took.
	Decided func(*Decision, time.Duration)
}

// Gate judges calls. It is safe for concurrent use.
type Gate struct {
	opts Options
	// opened is the configuration that chose the log. It may be untrusted, and
	// only names things: no call is judged by it.
	opened *config.Project
	place  logPlace
	// store holds the decisions and local the trust records. They differ only
	// with PostgreSQL, since a configuration cannot vouch for itself. A gate in
	// memory has no local log.
	store, local *store.Store
	source       ruleSource
	// accepted is the digest that Options.Trust covers.
	accepted string
	// retained is the snapshot whose retention the log has.
	retained  atomic.Pointer[judge.Rules]
	key       localKey
	notifying sync.WaitGroup
}

// Open returns a gate. An untrusted configuration opens and denies every call,
// unless it names a database.
func Open(ctx context.Context, opts Options) (*Gate, error) {
	g := &Gate{opts: opts}
	open := g.openOnDisk
	if opts.Project != nil {
		open = g.openInMemory
	}
	if err := open(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	if err := opts.Identity.Check(g.opened.Config); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gate) openInMemory(context.Context) (err error) {
	g.opened, g.store = g.opts.Project, store.Memory()
	g.source.fix(g.opened)
	_, g.key.private, err = ed25519.GenerateKey(nil)
	return err
}

func (g *Gate) openOnDisk(ctx context.Context) error {
	working, err := g.source.open(g.opts.Path)
	if working == nil || err != nil && (!g.opts.Broken || working.Store != "") {
		return err
	}
	g.opened, g.key.folder = working, working.State
	if g.opts.Trust {
		g.accepted, g.source.given = working.Files.Digest(), working.Files.All()
	}
	if g.opts.DryRun {
		return g.openForDryRun(ctx, working)
	}
	if g.place, err = placeLog(ctx, working, g.opts.Trust); err != nil {
		return err
	}
	if g.local, err = store.Open(ctx, g.place.options(working)); err != nil {
		return err
	}
	g.store = g.local
	rules, unusable := g.buildRules(ctx)
	switch {
	case unusable == nil:
		g.opened = rules.Project
	case working.Store != "":
		return fmt.Errorf("store: %w", unusable)
	}
	if g.opened.Durability != working.Durability { // an unreviewed one must not hold
		if err := g.reopenLocal(ctx); err != nil {
			return err
		}
	}
	if g.opened.Store == "" {
		return nil
	}
	database, err := openDatabase(ctx, g.opened, g.place.options(g.opened))
	if err == nil {
		g.store = database
	}
	return err
}

func (g *Gate) reopenLocal(ctx context.Context) error {
	log, err := store.Open(ctx, g.place.options(g.opened))
	if err != nil {
		return err
	}
	earlier := g.local
	g.local, g.store = log, log
	return earlier.Close()
}

// openForDryRun copies the state into memory. Dry runs need no trust, so without
// it they do without the database.
func (g *Gate) openForDryRun(ctx context.Context, working *config.Project) error {
	log, err := OpenStore(ctx, working, true)
	if errors.Is(err, ErrUntrusted) {
		log, err = openLocal(ctx, working, true)
	}
	if err != nil {
		return err
	}
	defer log.Close()
	if working.Set == nil {
		return working.Files.Gone
	}
	g.source.fix(working)
	g.store, err = log.Fork(ctx)
	return err
}

// Close writes the results that are still waiting and releases the log.
func (g *Gate) Close() error {
	g.awaitNotifications()
	var err error
	if g.store != nil {
		err = g.store.Close()
	}
	if g.local != nil && g.local != g.store {
		err = errors.Join(err, g.local.Close())
	}
	return err
}

// Workspace returns the folder that the gate guards.
func (g *Gate) Workspace() string { return g.opened.Dir }

// ProjectID returns the id that the gate's grants and permits are bound to.
func (g *Gate) ProjectID() string { return g.opened.Project }

// Ready returns nil if the log can be used.
func (g *Gate) Ready(ctx context.Context) error {
	return g.store.View(ctx, func(*state.State) error { return nil })
}

// NewID returns a random id of 80 bits that is easy to type.
func NewID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:16]) }
