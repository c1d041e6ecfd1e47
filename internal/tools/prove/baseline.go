package prove

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// Baseline is the earlier policies that a diff starts from.
type Baseline struct {
	Policies []config.File
	// Notes say what else differs, which a diff does not weigh.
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
		return &Baseline{old.Files.Policies, unweighed(old.Config, old.Lock, now)}, nil
	}
	policies, err := config.ReadPolicies(name, filepath.ToSlash(name))
	if err == nil && len(policies) == 0 {
		err = fmt.Errorf("the folder %s holds no .cedar file; for a git revision of that name, write %[1]s~0", name)
	}
	return &Baseline{Policies: policies}, err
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
		return &Baseline{Notes: []string{fmt.Sprintf("%s has no %s, so it counts as denying everything.", name, now.Files.Config.Name)}}, nil
	}
	old, err := config.Parse(found[0])
	if err != nil {
		return nil, err
	}
	lock := config.NewLock()
	if found, err = r.read(ctx, config.LockName, nil); err == nil && len(found) > 0 {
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
	b := &Baseline{policies, unweighed(old, lock, now)}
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

// unweighed names the changes that can alter an answer with no change to a policy.
func unweighed(old *config.Config, lock *config.Lock, now *config.Project) []string {
	changed := slices.Concat(
		changedKeys("labels", old.Labels, now.Labels), changedKeys("profiles", old.Profiles, now.Profiles),
		changedKeys("maps", old.Maps, now.Maps), changedKeys("commands", old.Commands, now.Commands),
		changedKeys("issuers", old.Issuers, now.Issuers), changedKeys("servers", old.Servers, now.Servers),
	)
	for name, same := range map[string]bool{
		"agent": old.Agent == now.Agent, "profile": old.Profile == now.Profile, "trust_local": old.TrustLocal == now.TrustLocal,
		"serve": reflect.DeepEqual(old.Serve, now.Serve), config.LockName: sameLock(lock, now.Lock),
	} {
		if !same {
			changed = append(changed, name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	slices.Sort(changed)
	return []string{"Only the policies are compared. These changed too, and may allow more: " + strings.Join(changed, ", ") + "."}
}

func changedKeys[V any](table string, old, now map[string]V) (keys []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !reflect.DeepEqual(old[name], now[name]) {
			keys = append(keys, table+"."+name)
		}
	}
	return keys
}

func sameLock(a, b *config.Lock) bool {
	x, errX := a.Marshal()
	y, errY := b.Marshal()
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
