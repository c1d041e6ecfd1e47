package gate

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
)

// Select yields the records that the filter picks, oldest first.
func (g *Gate) Select(ctx context.Context, filter *store.Filter) iter.Seq2[*audit.Record, error] {
	return g.store.Select(ctx, filter)
}

// SelectBackward yields the records that the filter picks, newest first.
func (g *Gate) SelectBackward(ctx context.Context, filter *store.Filter) iter.Seq2[*audit.Record, error] {
	return g.store.SelectBackward(ctx, filter)
}

// LogName returns the name that [LogNames] gives the gate's own log.
func (g *Gate) LogName() string { return g.place.folder }

// LogNames returns the names of the projects' logs in a state folder, sorted.
func LogNames(stateFolder string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(stateFolder, "projects"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// ReadLog opens one of [LogNames] for reading. A project that keeps its decisions
// in a database has only its trust records there.
func ReadLog(ctx context.Context, stateFolder, name string) (*store.Store, error) {
	return store.Open(ctx, store.Options{Dir: filepath.Join(stateFolder, "projects", name), Project: name, ReadOnly: true})
}
