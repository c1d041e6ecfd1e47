// Package store keeps a project's audit log and the [state.State] that it folds to.
//
// A [Store] does the chaining, folding, batching, snapshots, look-ups and pruning.
// A backend only holds lines and blobs: in files, in PostgreSQL, or in memory.
package store

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// Options say where a log is.
type Options struct {
	// Dir is the project's folder in the state folder.
	Dir     string
	Project string
	// URL names a PostgreSQL database to use instead of Dir.
	URL string
	// SyncAll syncs every record to disk, not only those that change authority.
	SyncAll bool
	// ReadOnly changes nothing but the index, a cache. A missing log is empty.
	ReadOnly bool
	// Key, if set, gives the key for automatic checkpoints and base records.
	Key func() (crypto.Signer, error)
	// Witnesses, if set, is a folder outside Dir that notes how far each log has
	// reached, so that a log that is restored from a backup shows as damaged.
	Witnesses string

	// Tests lower these.
	segmentSize int64
	patience    time.Duration
}

// Store is one process's handle on a log. It is safe for concurrent use.
type Store struct {
	opts     Options
	log      backend.Backend
	inMemory bool

	// mu guards the queues and timers, and is never held during IO.
	mu      sync.Mutex
	waiting []*job
	leading bool
	later   []*audit.Record
	// writingLater is set while a commit holds records that were in later.
	writingLater bool
	flusher      *time.Timer
	closed       bool

	saver  saver
	keeper keeper

	// noneUnwritten is set once no results are known to wait in the state folder.
	noneUnwritten atomic.Bool

	// The rest belongs to whichever goroutine leads.
	state *state.State // nil until loaded, and after a failed commit
	// seen is the furthest that this process knows the log to have reached.
	seen witness
	// unsaved counts the bytes folded since the last snapshot.
	unsaved int
	out     lineWriter
}

var (
	errClosed   = errors.New("the audit log is closed")
	errReadOnly = errors.New("the audit log was opened read-only")
)

// Open returns a handle on the log. It reads nothing yet, so a log that is
// damaged or out of reach shows in the errors of later calls.
func Open(ctx context.Context, opts Options) (*Store, error) {
	if opts.patience == 0 {
		opts.patience = 5 * time.Second
	}
	log, err := openBackend(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	return &Store{opts: opts, log: log}, nil
}

func openBackend(ctx context.Context, opts Options) (backend.Backend, error) {
	if opts.URL == "" {
		return openFiles(opts)
	}
	db := backend.Database{URL: opts.URL, Project: opts.Project, ReadOnly: opts.ReadOnly, Patience: opts.patience}
	return backend.OpenPostgres(ctx, db)
}

// Memory returns an empty store that lives and ends with this process. Its state
// is whole, but it forgets all except its latest records.
func Memory() *Store { return MemoryAt(state.New()) }

// MemoryAt returns such a store that goes on from a state, which it takes over.
func MemoryAt(st *state.State) *Store {
	snapshot, _ := state.Encode(st) // without one, only a panic in an update does harm
	return memoryFrom(st, snapshot)
}

func memoryFrom(st *state.State, snapshot []byte) *Store {
	log := newMemory(markOf(st))
	log.blobs[snapshotBlob] = snapshot
	return &Store{log: log, inMemory: true, state: st}
}

// Fork returns an in-memory copy of the state, for dry runs. Its log holds only
// the records added to it.
func (s *Store) Fork(ctx context.Context) (*Store, error) {
	var snapshot []byte
	err := s.View(ctx, func(st *state.State) (err error) {
		snapshot, err = state.Encode(st)
		return err
	})
	if err != nil {
		return nil, err
	}
	st, err := state.Decode(snapshot)
	if err != nil {
		return nil, err
	}
	return memoryFrom(st, snapshot), nil
}

// Close writes what [Store.Later] holds, and does any upkeep that is due.
// Results that the log cannot take are saved for the next process, with an error.
func (s *Store) Close() error {
	ctx := context.Background()
	unflushed := s.flush()
	s.saver.stop()
	used := s.keeper.stop()
	if unflushed == nil && used {
		s.upkeep(ctx)
	}
	if unflushed == nil {
		s.save(ctx)
	}
	// The last turn: nobody is using the backend's lock, or will.
	var err error
	_ = s.run(&job{ctx: ctx, alone: func() error {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		err = errors.Join(s.putOff(s.takeLater(), cmp.Or(unflushed, errClosed)), s.log.Close())
		return nil
	}})
	return err
}

func markOf(st *state.State) backend.Mark { return backend.Mark{Seq: st.Seq, Head: st.Head} }
