package gate

import (
	"context"
	"time"

	"github.com/knotrust/knotrust/internal/state"
)

// LastSeq returns the number of the log's last record.
func (g *Gate) LastSeq(ctx context.Context) (seq uint64, err error) {
	err = g.store.View(ctx, func(st *state.State) error {
		seq = st.Seq
		return nil
	})
	return seq, err
}

// Notes are a door's own data. They lie beside the log, where every process that
// shares it finds them, and their names cannot reach the gate's.
func noteName(name string) string { return "note-" + name }

// KeepNote stores a note until it expires.
func (g *Gate) KeepNote(ctx context.Context, name string, data []byte, expires time.Time) error {
	return g.store.Keep(ctx, noteName(name), data, expires)
}

// Note returns a note. The error is [io/fs.ErrNotExist] if there is none.
func (g *Gate) Note(ctx context.Context, name string) ([]byte, error) {
	return g.store.Fetch(ctx, noteName(name))
}

// DropNote removes a note, if there is one.
func (g *Gate) DropNote(ctx context.Context, name string) error {
	return g.store.Drop(ctx, noteName(name))
}
