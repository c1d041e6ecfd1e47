package objects

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// stampOf returns a text that changes when an index does, or "" if there is none.
func stampOf(index string) string {
	info, err := os.Stat(index)
	if err != nil {
		return ""
	}
	return fmt.Sprint(index, info.Size(), info.ModTime().UnixNano())
}

func (s *Store) ownStampFile() string { return filepath.Join(s.dir, "own-index") }

// NoteOwnIndex remembers that a sandbox wrote an index, and so staged no secret on the way.
func (s *Store) NoteOwnIndex(index string) {
	_ = os.WriteFile(s.ownStampFile(), []byte(stampOf(index)), 0o600) // without it, the next look takes longer
}

// addStaged looks at the index of each worktree, if that has changed.
func (u *update) addStaged() error {
	dirs := []string{u.Repository.Common()}
	linked, _ := os.ReadDir(filepath.Join(dirs[0], "worktrees")) // most repositories have none
	for _, entry := range linked {
		dirs = append(dirs, filepath.Join(dirs[0], "worktrees", entry.Name()))
	}
	ownStamp, _ := os.ReadFile(u.ownStampFile()) // a sandbox may have written none
	changedOutside := false
	for _, dir := range dirs {
		stamp := stampOf(filepath.Join(dir, "index"))
		if stamp == "" || u.Indexes[dir] == stamp {
			continue
		}
		if err := u.addIndex(dir); err != nil {
			return err
		}
		u.Indexes[dir] = stamp
		u.changed = true
		changedOutside = changedOutside || stamp != string(ownStamp)
	}
	if !changedOutside {
		return nil
	}
	return u.addUnstaged()
}

func (u *update) addIndex(dir string) error {
	changes, err := gitrepo.At(dir, u.Repository.Top).Diff("--cached")
	if err != nil && !errors.Is(err, gitrepo.ErrTooLarge) && dir != u.Repository.Dir() {
		return u.addBrokenWorktree(dir)
	}
	for _, change := range changes {
		if !change.Submodule {
			err = errors.Join(err, u.add(change.New, change.Name))
		}
	}
	return err
}

// addBrokenWorktree reads the index of a worktree that git no longer opens.
func (u *update) addBrokenWorktree(dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, "index"))
	if err != nil {
		return err
	}
	index, err := ReadIndex(data, u.Repository.IDSize())
	if err != nil {
		return fmt.Errorf(`git cannot open the worktree of %s, so run "git worktree prune" or remove that folder: %w`, dir, err)
	}
	for _, f := range index.Files {
		err = errors.Join(err, u.add(f.Object, f.Name))
	}
	return err
}

// addUnstaged finds the secrets on disk that were staged and taken out again. Git keeps those under no name.
func (u *update) addUnstaged() error {
	candidates := slices.DeleteFunc(u.judge.OnDisk(), func(blob Blob) bool {
		isKnown := u.Named[blob.ID] || slices.ContainsFunc(u.Versions, func(version Blob) bool { return version.ID == blob.ID })
		return isKnown || len(blob.ID) != 2*u.Repository.IDSize()
	})
	if len(candidates) == 0 {
		return nil
	}
	var ids []string
	for _, blob := range candidates {
		ids = append(ids, blob.ID)
	}
	nameless, err := u.nameless(ids)
	for _, blob := range candidates {
		if slices.Contains(nameless, blob.ID) {
			err = errors.Join(err, u.add(blob.ID, blob.Name))
		}
	}
	return err
}

// nameless returns those of the blobs that git keeps, but in no commit and not in the index.
func (u *update) nameless(ids []string) ([]string, error) {
	kept, err := u.Repository.Sizes(ids)
	if err != nil || len(kept) == 0 {
		return nil, err
	}
	found := func(id, _ string) error {
		if _, isKept := kept[id]; isKept {
			u.Named[id] = true
			delete(kept, id)
		}
		return nil
	}
	staged, err := u.Repository.Index()
	for _, f := range staged {
		_ = found(f.Object, f.Name)
	}
	if err == nil && len(kept) > 0 {
		err = u.Repository.EachPresentBlob(found)
	}
	return slices.Collect(maps.Keys(kept)), err
}
