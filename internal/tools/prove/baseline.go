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
		return &Baseline{Policies: old.Files.Policies, Config: old.Config, Lock: old.Lock}, nil
	}
	policies, err := config.ReadPolicies(name, filepath.ToSlash(name))
	if err == nil && len(policies) == 0 {
		err = fmt.Errorf("the folder %s holds no .cedar file; for a git revision of that name, write %[1]s~0", name)
	}
	note := fmt.Sprintf("%s has no %s, so only the policies are compared.", name, config.FileName)
	return &Baseline{Policies: policies, Notes: []string{note}}, err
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
	found, err := r.read(ctx, now.Files.Config.Name, nil)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		note := fmt.Sprintf("%s has no %s, so it counts as denying everything.", name, now.Files.Config.Name)
		return &Baseline{Notes: []string{note}}, nil
	}
	old, err := config.Parse(found[0])
	if err != nil {
		return nil, err
	}
	lock := config.NewLock()
	found, err = r.read(ctx, config.LockName, nil)
	if err == nil && len(found) > 0 {
		lock, err = config.ParseLock(found[0])
	}
	if err != nil {
		return nil, err
	}
	folder := path.Clean(filepath.ToSlash(old.Policies))
	policies, err := r.read(ctx, folder, func(file string, regular bool) bool {
		below, _ := filepath.Rel(folder, file)
		hidden := below != "." && strings.Contains("/"+filepath.ToSlash(below), "/.")
		return hidden || regular && !strings.EqualFold(path.Ext(file), ".cedar")
	})
	b := &Baseline{Policies: policies, Config: old, Lock: lock}
	if len(policies) == 0 {
		b.Notes = append(b.Notes, fmt.Sprintf("%s has no policies in %s, so it counts as denying everything.", name, folder))
	}
	return b, err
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
