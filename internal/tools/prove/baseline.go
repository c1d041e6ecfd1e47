package prove

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// Baseline is the earlier files that a diff starts from.
type Baseline struct {
	Policies []config.File
	// Config and Lock are nil if there are only policies to compare.
	Config *config.Config
	Lock   *config.Lock
	// Notes say what the baseline lacks.
	Notes []string
}

// ReadBaseline reads a folder of policies, another workspace, or else the git
// revision of that name.
func ReadBaseline(ctx context.Context, name string, now *config.Project) (*Baseline, error) {
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return readRevision(ctx, name, now)
	}
	if _, err := os.Stat(filepath.Join(name, config.FileName)); err == nil {
		old, err := config.Load(filepath.Join(name, config.FileName))
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", name, err)
		}
		return underLayers(now, old.Files.Config, old.Files.Policies, old.Lock)
	}
	policies, err := config.ReadPolicies(name, filepath.ToSlash(name))
	if err != nil {
		return nil, err
	}
	if len(policies) == 0 {
		return nil, fmt.Errorf("the folder %s holds no .cedar file; for a git revision of that name, write %[1]s~0", name)
	}
	files := *now.Files
	files.Policies = policies
	files.Config.Name = config.FileName // they stand for a repository's
	note := fmt.Sprintf("%s has no %s, so only the policies are compared.", name, config.FileName)
	return &Baseline{Policies: files.AllPolicies(), Notes: []string{note}}, nil
}

// underLayers puts a repository's earlier files under today's higher layers.
func underLayers(now *config.Project, settings config.File, policies []config.File, lock *config.Lock) (*Baseline, error) {
	files := *now.Files
	files.Config, files.Policies = settings, policies
	merged, err := files.Settings()
	if err != nil {
		return nil, err
	}
	return &Baseline{Policies: files.AllPolicies(), Config: merged, Lock: lock}, nil
}

// revision reads one commit, with paths that start at the workspace.
type revision struct{ name, commit, dir string }

func readRevision(ctx context.Context, name string, now *config.Project) (*Baseline, error) {
	r := revision{name: name, dir: now.Dir}
	commit, err := r.git(ctx, "rev-parse", "--verify", "--end-of-options", name+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("%q is not a folder, nor a git revision here (a shallow clone may have to fetch it): %w", name, err)
	}
	r.commit = string(bytes.TrimSpace(commit))
	configName := cmp.Or(now.Files.Config.Name, config.FileName)
	found, err := r.read(ctx, configName, nil)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0 && now.Files.HasUserPolicy():
		return underLayers(now, config.File{}, nil, config.NewLock())
	case len(found) == 0:
		return &Baseline{Notes: []string{fmt.Sprintf("%s has no %s, so it counts as denying everything.", name, configName)}}, nil
	}
	lock, err := r.readLock(ctx)
	if err != nil {
		return nil, err
	}
	old, err := underLayers(now, found[0], nil, lock)
	if err != nil {
		return nil, err
	}
	folder := path.Clean(filepath.ToSlash(old.Config.Policies))
	policies, err := r.read(ctx, folder, func(file string, regular bool) bool {
		below, _ := filepath.Rel(folder, file)
		hidden := below != "." && strings.Contains("/"+filepath.ToSlash(below), "/.")
		return hidden || regular && !strings.EqualFold(path.Ext(file), ".cedar")
	})
	if err != nil {
		return nil, err
	}
	if len(policies) == 0 {
		old.Notes = []string{fmt.Sprintf("%s has no policies in %s, so it counts as denying everything.", name, folder)}
		return old, nil
	}
	return underLayers(now, found[0], policies, lock)
}

func (r revision) readLock(ctx context.Context) (*config.Lock, error) {
	found, err := r.read(ctx, config.LockName, nil)
	if err != nil || len(found) == 0 {
		return config.NewLock(), err
	}
	return config.ParseLock(found[0])
}

// read returns the files at or below a path, apart from those to skip.
func (r revision) read(ctx context.Context, at string, skip func(file string, regular bool) bool) (files []config.File, err error) {
	listing, err := r.git(ctx, "--literal-pathspecs", "ls-tree", "-r", "-z", r.commit, "--", at)
	if err != nil {
		return nil, err
	}
	for entry := range strings.FieldsFuncSeq(string(listing), func(c rune) bool { return c == 0 }) {
		about, file, _ := strings.Cut(entry, "\t") // "MODE TYPE OBJECT"
		name, regular := r.name+":"+file, strings.HasPrefix(about, "100")
		if skip != nil && skip(file, regular) {
			continue
		}
		if !regular {
			return nil, fmt.Errorf("%s is a link or a submodule; check the revision out with git worktree, and name that folder", name)
		}
		text, err := r.git(ctx, "cat-file", "blob", about[strings.LastIndexByte(about, ' ')+1:])
		if err == nil {
			text, err = io.ReadAll(textfile.NewReader(bytes.NewReader(text)))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, config.File{Name: name, Text: text})
	}
	return files, nil
}

func (r revision) git(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.dir
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git: %s", cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.String()))
	}
	return out, err
}
