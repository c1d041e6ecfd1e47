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

// OpenStore opens the project's log. A database is only reached if the
// configuration that names it is trusted.
func OpenStore(ctx context.Context, p *config.Project, readOnly bool) (*store.Store, error) {
	log, local, err := openStores(ctx, p, readOnly, false)
	if err == nil && local != log {
		err = local.Close()
	}
	return log, err
}

// OpenLocalStore opens the log in the state folder. With a database, that holds
// only the trust records.
func OpenLocalStore(ctx context.Context, p *config.Project) (*store.Store, error) {
	return store.Open(ctx, localOptions(p, false))
}

func openStores(ctx context.Context, p *config.Project, readOnly, trusted bool) (log, local *store.Store, err error) {
	opts := localOptions(p, readOnly)
	if local, err = store.Open(ctx, opts); err != nil || p.Store == "" {
		return local, local, err
	}
	if !trusted {
		err = local.View(ctx, func(st *state.State) error { return checkTrust(st, p.Dir, p.Files.Digest()) })
	}
	if err == nil {
		opts.Dir = filepath.Join(opts.Dir, "postgres")
		opts.URL, err = config.Expand(p.Store, os.LookupEnv)
	}
	if err == nil {
		log, err = store.Open(ctx, opts)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("store: %w", err), local.Close())
	}
	return log, local, nil
}

func localOptions(p *config.Project, readOnly bool) store.Options {
	return store.Options{
		Dir: filepath.Join(p.State, "projects", p.Project), Project: p.Project,
		SyncAll: p.Durability == config.SyncAll, ReadOnly: readOnly,
		Key: sync.OnceValues(func() (crypto.Signer, error) { return keys.Local(p.State) }),
	}
}

// forkStore copies the state into memory. Dry runs need no trust, so without
// it they do without the database.
func forkStore(ctx context.Context, p *config.Project) (*store.Store, error) {
	log, err := OpenStore(ctx, p, true)
	if errors.Is(err, errUntrusted) {
		log, err = store.Open(ctx, localOptions(p, true))
	}
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return log.Fork(ctx)
}
