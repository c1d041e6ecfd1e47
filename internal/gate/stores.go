package gate

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// logPlace says which log in the state folder a workspace uses.
type logPlace struct {
	project, folder string
	// private is true for the log of a workspace that the user's policy governs.
	private bool
}

// placeLog finds a workspace's log. A binding decides; without one the project's
// id does, unless the files only claim an id that another repository has.
// accepted says that the files are being trusted.
func placeLog(ctx context.Context, p *config.Project, accepted bool) (logPlace, error) {
	main := p.Files.Main()
	binding, err := p.Files.Binding(p.State)
	switch {
	case err != nil:
		return logPlace{}, err
	case binding != nil && (binding.Project == p.Project || !accepted || !p.Files.HasRepository()):
		return logPlace{project: binding.Project, folder: binding.Log}, nil
	case !p.Files.HasRepository():
		return privatePlace(main), nil
	}
	claimed := logPlace{project: p.Project, folder: p.Project}
	holders := claimed.trustedWorkspaces(ctx, p)
	switch {
	case slices.Contains(holders, main) || slices.Contains(holders, p.Dir):
		_ = claimed.bind(p) // a state folder that cannot be written works without
	case !accepted && p.Files.HasUserPolicy():
		return privatePlace(main), nil
	case belongsToAnother(holders, main):
		claimed.folder = config.PrivateID(p.Project, main)
	}
	return claimed, nil
}

func privatePlace(workspace string) logPlace {
	id := config.PrivateID(filepath.Base(workspace), workspace)
	return logPlace{project: id, folder: id, private: true}
}

// trustedWorkspaces returns none for a log that cannot be read, which then fails where it is used.
func (at logPlace) trustedWorkspaces(ctx context.Context, p *config.Project) (workspaces []string) {
	options := at.options(p)
	if _, err := os.Stat(options.Dir); err != nil {
		return nil
	}
	options.ReadOnly = true
	log, err := store.Open(ctx, options)
	if err != nil {
		return nil
	}
	defer log.Close()
	_ = log.View(ctx, func(st *state.State) error {
		workspaces = slices.Collect(maps.Keys(st.Trusted))
		return nil
	})
	return workspaces
}

// belongsToAnother reports whether a log's workspaces still exist, and none of
// them is a clone of the same repository as this one.
func belongsToAnother(holders []string, workspace string) bool {
	taken := false
	for _, holder := range holders {
		if _, err := os.Stat(holder); err != nil {
			continue // it has been moved or removed
		}
		if config.SameRepository(holder, workspace) {
			return false
		}
		taken = true
	}
	return taken
}

func (at logPlace) bind(p *config.Project) error {
	return p.Files.Bind(p.State, at.project, at.folder)
}

// hasMoved reports whether a person has since trusted the workspace into another log.
func (at logPlace) hasMoved(stateFolder string, files *config.Files) bool {
	binding, _ := files.Binding(stateFolder)
	return binding != nil && binding.Log != at.folder
}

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
