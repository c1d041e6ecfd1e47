// Package store keeps a project's audit log and the [state.State] that it folds to.
//
// A [Store] does the chaining, folding, batching and snapshots. A backend only
// holds lines and blobs: in files, in PostgreSQL, or in memory.
package store

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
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

// mark is a place in the chain: a record's number and hash.
type mark struct {
	Seq  uint64 `json:"size"`
	Head string `json:"head"`
}

// tip is the end of a log, with any bytes that a writer left unfinished.
type tip struct {
	mark
	torn []byte
	// unread is set if there may be new lines, even though the mark is as it was.
	unread bool
}

var emptyLog = mark{0, chain.Start}

// backend holds lines and blobs. One goroutine at a time calls lock, commit, cut
// and unlock; the other methods are safe for concurrent use and need no lock.
type backend interface {
	// lock keeps other writers out until unlock, which follows it even on failure.
	lock(ctx context.Context) (tip, error)
	// commit adds whole lines, which start at record first and lead to end, in
	// place of any torn bytes. It adds all or none.
	commit(ctx context.Context, lines []byte, first uint64, end mark) error
	// cut sets aside, under the given name, all that follows a record, and puts
	// lines in its place as commit does.
	cut(ctx context.Context, after uint64, name string, lines []byte, end mark) error
	unlock(ctx context.Context)
	// sync makes what was committed survive a power cut.
	sync() error

	// read returns the lines from a record on, each with its newline.
	read(ctx context.Context, from uint64) (io.ReadCloser, error)
	// size returns the number of the last record.
	size(ctx context.Context) (uint64, error)

	// put replaces a blob, which sweep removes once it has expired.
	put(ctx context.Context, name string, data []byte, expires time.Time) error
	get(ctx context.Context, name string) ([]byte, error)
	remove(ctx context.Context, name string) error
	sweep(ctx context.Context, now time.Time) error
	close() error
}

// Store is one process's handle on a log. It is safe for concurrent use.
type Store struct {
	opts Options
	log  backend

	// mu guards the queues and timers, and is never held during IO.
	mu      sync.Mutex
	waiting []*job
	leading bool
	later   []*audit.Record
	flusher *time.Timer
	swept   time.Time
	closed  bool
	saver   saver

	// The rest belongs to whichever goroutine leads.
	state *state.State // nil until loaded, and after a failed commit
	// seen is the furthest that the log is known to have reached, as of seenReset.
	seen      mark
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
	open := openFiles
	if opts.URL != "" {
		open = openPostgres
	}
	log, err := open(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	return &Store{opts: opts, log: log}, nil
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
func (s *Store) Close() error {
	ctx := context.Background()
	err := s.flush()
	s.saver.stop()
	s.save(ctx)
	// The last turn: nobody is using the backend's lock, or will.
	closing := s.run(&job{ctx: ctx, alone: func() error {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		return s.log.close()
	}})
	if errors.Is(closing, errClosed) {
		return nil
	}
	return errors.Join(err, closing)
}

func markOf(st *state.State) mark { return mark{st.Seq, st.Head} }
