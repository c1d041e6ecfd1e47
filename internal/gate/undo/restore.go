package undo

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// Status says what bringing a copy back would do to the file that is there now.
type Status string

// The statuses of a copy.
const (
	// Missing brings back a file that is gone.
	Missing Status = "missing"
	// Replaced overwrites the call's own work, or what git can restore.
	Replaced Status = "replaced"
	// Newer would overwrite work that came after the call, or may have.
	Newer Status = "newer"
	// Unchanged has nothing to bring back.
	Unchanged Status = "unchanged"
	// Blocked cannot be brought back, since a folder or a link is now in the way.
	Blocked Status = "blocked"
)

// Step is one file of a plan.
type Step struct {
	Copy
	Status Status `json:"status"`
}

// Digest names a text in [Call.Wrote].
func Digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// Plan compares each copy with the file as it is now. It changes nothing.
func (p *Pack) Plan() ([]Step, error) {
	var steps []Step
	err := p.eachCopy(func(h *tar.Header, content io.Reader) error {
		status, err := p.statusOf(h, content)
		steps = append(steps, Step{Copy{pathOf(h), h.Size}, status})
		return err
	})
	if err != nil {
		return nil, err
	}
	markRestorable(steps)
	return steps, nil
}

func (p *Pack) eachCopy(visit func(*tar.Header, io.Reader) error) error {
	return eachEntry(p.path, func(h *tar.Header, content io.Reader) error {
		if h.Name == callEntry || h.Name == afterEntry {
			return nil
		}
		return visit(h, content)
	})
}

func (p *Pack) statusOf(h *tar.Header, content io.Reader) (Status, error) {
	path := pathOf(h)
	info, err := os.Lstat(path)
	switch {
	case !liesWhereItDid(path), err == nil && !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
		return Blocked, nil
	case errors.Is(err, fs.ErrNotExist):
		return Missing, nil
	case err != nil:
		return Blocked, err
	}
	kept, err := digestOf(content, h.Linkname)
	if err != nil {
		return Blocked, err
	}
	now, err := digestOfFile(path, info)
	switch {
	case err != nil:
		return Blocked, err
	case now == kept:
		return Unchanged, nil
	case p.after[path] == stampOf(path), slices.Contains(p.Wrote, now), info.Size() == 0:
		return Replaced, nil
	}
	return Newer, nil
}

// liesWhereItDid is false if a file or a link has taken the place of a folder on the way.
func liesWhereItDid(path string) bool {
	dir := filepath.Dir(path)
	info, err := os.Lstat(dir)
	if err != nil {
		return dir != path && liesWhereItDid(dir)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && resolved == dir && info.IsDir()
}

func digestOf(content io.Reader, linkTarget string) (string, error) {
	if linkTarget != "" {
		return "link to " + linkTarget, nil
	}
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func digestOfFile(path string, info fs.FileInfo) (string, error) {
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		return digestOf(nil, target)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digestOf(file, "")
}

// markRestorable lets a copy replace a newer file that is in a commit.
func markRestorable(steps []Step) {
	var newer []string
	for _, step := range steps {
		if step.Status == Newer {
			newer = append(newer, step.Path)
		}
	}
	unsaved, err := gitrepo.Unrestorable(newer)
	if err != nil {
		return
	}
	atRisk := map[string]bool{}
	for _, u := range unsaved {
		atRisk[u.Path] = true
	}
	isAtRisk := func(path string) bool {
		for !atRisk[path] && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
		return atRisk[path]
	}
	for i, step := range steps {
		if step.Status == Newer && !isAtRisk(step.Path) {
			steps[i].Status = Replaced
		}
	}
}

var errNotCommitted = errors.New("it is in no commit")

// isAllCommitted reports a pack of a few files that are all as HEAD has them.
// Such files are copied only because that is quicker than asking git.
func (p *Pack) isAllCommitted() bool {
	if len(p.Files) > quickFiles {
		return false
	}
	err := p.eachCopy(func(h *tar.Header, content io.Reader) error {
		repo, found := gitrepo.Find(filepath.Dir(pathOf(h)))
		name, inside := repo.Name(pathOf(h))
		if !found || !inside {
			return errNotCommitted
		}
		committed, err := repo.Run("cat-file", "blob", "HEAD:"+name)
		if kept, _ := digestOf(content, h.Linkname); err != nil || kept != Digest(committed) {
			return errNotCommitted
		}
		return nil
	})
	return err == nil
}

// Restore brings back the copies of these paths. It first gives the keeper each
// file that it overwrites, so that an undo can be undone.
func (p *Pack) Restore(paths []string, keeper *Keeper) error {
	wanted := map[string]bool{}
	for _, path := range paths {
		wanted[path] = true
		if err := keeper.Before(path); err != nil {
			return err
		}
	}
	return p.eachCopy(func(h *tar.Header, content io.Reader) error {
		if !wanted[pathOf(h)] {
			return nil
		}
		return restore(h, content)
	})
}

func restore(h *tar.Header, content io.Reader) error {
	path := pathOf(h)
	if !liesWhereItDid(path) {
		return fmt.Errorf("a link or a file is in the way of %s", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if h.Typeflag == tar.TypeSymlink {
		os.Remove(path)
		return os.Symlink(h.Linkname, path)
	}
	if err := atomic.WriteFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, fs.FileMode(h.Mode).Perm())
}
