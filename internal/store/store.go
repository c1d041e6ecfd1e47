// Package store keeps a project's audit log and the [state.State] that it folds to.
//
// A [Store] does the chaining, folding, batching and snapshots. A backend only
// holds lines and blobs: in files, in PostgreSQL, or in memory.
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
	// ReadOnly creates and changes nothing. A missing log is empty.
	ReadOnly bool
	// Key, if set, gives the key for automatic checkpoints.
	Key func() (crypto.Signer, error)

	// Tests lower these.
	segmentSize int64
	patience    time.Duration
}

// Store is one process's handle on a log. It is safe for concurrent use.
type Store struct {
	opts Options
	log  backend.Backend

	// mu guards the queues and timers, and is never held during IO.
	mu      sync.Mutex
	waiting []*job
	leading bool
	later   []*audit.Record
	// writingLater is set while a commit holds records that were in later.
	writingLater bool
	flusher      *time.Timer
	swept        time.Time
	closed       bool
	saver        saver

	// noneUnwritten is set once no results are known to wait in the state folder.
	noneUnwritten atomic.Bool

	// The rest belongs to whichever goroutine leads.
	state *state.State // nil until loaded, and after a failed commit
	// seen is the furthest that the log is known to have reached, as of seenReset.
	seen      backend.Mark
	seenReset time.Time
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
	return backend.OpenPostgres(ctx, backend.Database{URL: opts.URL, Project: opts.Project, ReadOnly: opts.ReadOnly, Patience: opts.patience})
}

// Memory returns an empty store that lives and ends with this process.
func Memory() *Store { return inMemory(state.New()) }

func inMemory(st *state.State) *Store {
	return &Store{log: newMemory(markOf(st)), state: st, saver: saver{off: true}}
}

// Fork returns an in-memory copy of the state, for dry runs. Its log holds only
// the records added to it.
func (s *Store) Fork(ctx context.Context) (*Store, error) {
	var data []byte
	err := s.View(ctx, func(st *state.State) (err error) {
		data, err = state.Encode(st)
		return err
	})
	if err != nil {
		return nil, err
	}
	st, err := state.Decode(data)
	if err != nil {
		return nil, err
	}
	return inMemory(st), nil
}

// Close writes what [Store.Later] holds, and a snapshot and checkpoint if due.
// Results that the log cannot take are saved for the next process, with an error.
func (s *Store) Close() error {
	ctx := context.Background()
	unflushed := s.flush()
	s.saver.stop()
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
