package gate

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

func (at logPlace) dir(p *config.Project) string {
	return filepath.Join(p.State, "projects", at.folder)
}

func (at logPlace) options(p *config.Project) store.Options {
	return store.Options{
		Dir: at.dir(p), Project: at.project, SyncAll: p.Durability == config.SyncAll,
		Witnesses: filepath.Join(p.State, "witnesses"),
		Key:       sync.OnceValues(func() (crypto.Signer, error) { return keys.Local(p.State) }),
	}
}

// OpenStore opens the project's log, for the commands that read or repair it. A
// database is only reached if the configuration that names it is trusted.
func OpenStore(ctx context.Context, p *config.Project, readOnly bool) (*store.Store, error) {
	options, err := localOptions(ctx, p, readOnly)
	if err != nil {
		return nil, err
	}
	local, err := store.Open(ctx, options)
	if err != nil || p.Store == "" {
		return local, err
	}
	err = local.View(ctx, func(st *state.State) error {
		if status := statusIn(st, p.Files); p.Files.HasRepository() && !status.trusted {
			return untrusted(p.Dir, status.last)
		}
		return nil
	})
	if err = errors.Join(err, local.Close()); err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	return openDatabase(ctx, p, options)
}

// OpenLocalStore opens the log in the state folder. With a database, that holds
// only the trust records.
func OpenLocalStore(ctx context.Context, p *config.Project) (*store.Store, error) {
	return openLocal(ctx, p, false)
}

func openLocal(ctx context.Context, p *config.Project, readOnly bool) (*store.Store, error) {
	options, err := localOptions(ctx, p, readOnly)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, options)
}

func localOptions(ctx context.Context, p *config.Project, readOnly bool) (store.Options, error) {
	at, err := placeLog(ctx, p, false)
	options := at.options(p)
	options.ReadOnly = readOnly
	return options, err
}

// openDatabase takes the options of the local log.
func openDatabase(ctx context.Context, p *config.Project, options store.Options) (*store.Store, error) {
	url, err := config.Expand(p.Store, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	options.URL, options.Dir = url, filepath.Join(options.Dir, "postgres")
	log, err := store.Open(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	return log, nil
}
