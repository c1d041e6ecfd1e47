// Package backend says what the store needs of a place that holds a log.
//
// A database's back end registers itself here, as a driver does with
// database/sql, so that only a program that imports it links it.
package backend

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/knotrust/knotrust/internal/chain"
)

// Mark is a place in the chain: a record's number and hash.
type Mark struct {
	Seq  uint64 `json:"size"`
	Head string `json:"head"`
}

// Empty is the end of a log with no records.
var Empty = Mark{Head: chain.Start}

// Tip is the end of a log.
type Tip struct {
	Mark
	// Torn holds any bytes that a writer left unfinished.
	Torn []byte
	// Unread is set if there may be new lines, even though the mark is as it was.
	Unread bool
}

// Backend holds a log, and blobs beside it.
type Backend interface {
	Writer
	Reader
	Blobs
	// Sync makes what was committed survive a power cut.
	Sync() error
	Close() error
}

// Writer changes the log. One goroutine at a time calls it: Lock, then at most
// one of Commit, Cut and Drop, then Unlock.
type Writer interface {
	// Lock keeps other writers out until Unlock, which follows it even on failure.
	Lock(ctx context.Context) (Tip, error)
	// Commit adds whole lines, which start at record first and lead to end, in
	// place of any torn bytes. It adds all or none.
	Commit(ctx context.Context, lines []byte, first uint64, end Mark) error
	// Cut sets aside, under the given name, all that follows a record, and puts
	// lines in its place as Commit does.
	Cut(ctx context.Context, after uint64, name string, lines []byte, end Mark) error
	// Drop removes some of the oldest records, but none past last, which is not
	// the log's last. What remains has no gap, even after a crash.
	Drop(ctx context.Context, last uint64) error
	Unlock(ctx context.Context)
}

// Reader reads the log. It is safe for concurrent use, and needs no lock.
type Reader interface {
	// Read returns the lines from a record on, each with its newline. If the log
	// starts later, so do they.
	Read(ctx context.Context, from uint64) (io.ReadCloser, error)
	// First returns the number of the first record, or of the next if there is none.
	First(ctx context.Context) (uint64, error)
	End(ctx context.Context) (Tip, error)
}

// Blobs holds data by name, with at most one level of folders for List. It is
// safe for concurrent use, and needs no lock.
type Blobs interface {
	// Put replaces a blob, which Sweep removes once it has expired.
	Put(ctx context.Context, name string, data []byte, expires time.Time) error
	// Get fails with fs.ErrNotExist if there is no such blob.
	Get(ctx context.Context, name string) ([]byte, error)
	// List returns the whole names of the blobs in a folder, sorted.
	List(ctx context.Context, folder string) ([]string, error)
	Remove(ctx context.Context, name string) error
	Sweep(ctx context.Context, now time.Time) error
}

// Database says where in a database a log is.
type Database struct {
	URL      string
	Project  string
	ReadOnly bool
	// Patience bounds the wait for a connection or for the lock.
	Patience time.Duration
}

// Opener opens a log in a database, and connects only when the log is used.
type Opener func(context.Context, Database) (Backend, error)

// ErrNotLinked means that the program was built without PostgreSQL's back end.
var ErrNotLinked = errors.New(`this program was built without PostgreSQL; add: import _ "github.com/knotrust/knotrust/postgres"`)

var postgres Opener

// RegisterPostgres is called by the back end's init function.
func RegisterPostgres(open Opener) { postgres = open }

// OpenPostgres opens a log with the registered back end.
func OpenPostgres(ctx context.Context, db Database) (Backend, error) {
	if postgres == nil {
		return nil, ErrNotLinked
	}
	return postgres(ctx, db)
}
