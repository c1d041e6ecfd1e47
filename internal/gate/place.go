package gate

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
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
	if err != nil {
		return logPlace{}, err
	}
	sameID := binding != nil && binding.Project == p.Project
	replaced := binding != nil && isReplaced(binding, main, sameID)
	switch {
	case binding != nil && !replaced && (sameID || !accepted || !p.Files.HasRepository()):
		return logPlace{project: binding.Project, folder: binding.Log}, nil
	case !p.Files.HasRepository():
		return privatePlace(main), nil
	case replaced && sameID:
		return logPlace{project: p.Project, folder: config.PrivateID(p.Project, main+binding.Log)}, nil
	}
	claimed := logPlace{project: p.Project, folder: p.Project}
	holders := claimed.trustedWorkspaces(ctx, p)
	switch {
	case isAmong(holders, p):
		_ = claimed.bind(p) // a state folder that cannot be written works without
	case !accepted && p.Files.UserPolicyStandsIn():
		if earlier, found := findUnboundLog(ctx, p); found && !replaced {
			return earlier, nil
		}
		return privatePlace(main), nil
	case belongsToAnother(holders, p):
		claimed.folder = config.PrivateID(p.Project, main)
	}
	return claimed, nil
}

// isReplaced reports whether another repository is where a trusted one was. One
// with no origin is known again by its project's id, as after a restore.
func isReplaced(binding *config.Binding, workspace string, sameID bool) bool {
	return !binding.Repository.Is(workspace) && (binding.Repository.Origin != "" || !sameID)
}

func isAmong(workspaces []string, p *config.Project) bool {
	return slices.Contains(workspaces, p.Files.Main()) || slices.Contains(workspaces, p.Dir)
}

func privatePlace(workspace string) logPlace {
	id := config.PrivateID(filepath.Base(workspace), workspace)
	return logPlace{project: id, folder: id, private: true}
}

// findUnboundLog looks for a log that trusted the workspace under another id, before it had a binding.
func findUnboundLog(ctx context.Context, p *config.Project) (logPlace, bool) {
	folders, _ := os.ReadDir(filepath.Join(p.State, "projects")) // none, no log
	for _, folder := range folders {
		at := logPlace{project: folder.Name(), folder: folder.Name()}
		hasCopy := false
		at.read(ctx, p, func(log *store.Store) {
			_, err := log.Fetch(ctx, copyName(p.Dir))
			hasCopy = err == nil
		})
		if hasCopy && isAmong(at.trustedWorkspaces(ctx, p), p) {
			return at, true
		}
	}
	return logPlace{}, false
}

// read does nothing with a log that cannot be opened, which then fails where it is used.
func (at logPlace) read(ctx context.Context, p *config.Project, use func(*store.Store)) {
	options := at.options(p)
	options.ReadOnly = true
	if _, err := os.Stat(options.Dir); err != nil {
		return
	}
	if log, err := store.Open(ctx, options); err == nil {
		defer log.Close()
		use(log)
	}
}

func (at logPlace) view(ctx context.Context, p *config.Project, look func(*state.State)) {
	at.read(ctx, p, func(log *store.Store) {
		_ = log.View(ctx, func(st *state.State) error {
			look(st)
			return nil
		})
	})
}

func (at logPlace) trustedWorkspaces(ctx context.Context, p *config.Project) (workspaces []string) {
	at.view(ctx, p, func(st *state.State) {
		for workspace, digest := range st.Trusted {
			if digest != "" {
				workspaces = append(workspaces, workspace)
			}
		}
	})
	return workspaces
}

// belongsToAnother reports whether a log has workspaces, and none of them is this repository.
func belongsToAnother(holders []string, p *config.Project) bool {
	isThisRepository := func(holder string) bool {
		binding, _ := config.ReadBinding(p.State, filepath.Join(holder, p.Files.ConfigName()))
		known := binding != nil && binding.Repository != (config.Repository{})
		switch {
		case binding != nil && binding.Project == p.Project && binding.Log != p.Project:
			return false // another repository has taken the holder's place
		case known && binding.Repository.Is(p.Files.Main()):
			return true
		case config.SameRepository(holder, p.Files.Main()):
			return !known || binding.Repository.Is(holder)
		case known:
			return false
		}
		_, err := os.Stat(holder)
		return err != nil // with nothing else known, it has been moved here
	}
	return len(holders) > 0 && !slices.ContainsFunc(holders, isThisRepository)
}

func (at logPlace) bind(p *config.Project) error {
	return p.Files.Bind(p.State, at.project, at.folder)
}

// hasMoved reports whether a person has since trusted the workspace into another log.
func (at logPlace) hasMoved(stateFolder string, files *config.Files) bool {
	binding, _ := files.Binding(stateFolder)
	return binding != nil && binding.Log != at.folder
}
