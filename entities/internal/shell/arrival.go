package shell

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// arrival is the files that a git command puts on disk, where the rest of the
// line may read them although they are not there yet.
type arrival struct {
	from *repository
	// top is the real path of the checkout that gets them.
	top string
	// files asks git, so it is called only if the line reads there.
	files func() contents
}

// brings notes the changes that the command would make in its checkout.
func (c *call) brings(changes []gitrepo.Change, arriving side) {
	r := c.repository()
	c.arrivals = append(c.arrivals, arrival{r, r.Top, func() contents {
		all := contents{}
		for _, change := range changes {
			if !change.Submodule {
				all.stored(change.Name, arriving(change))
			}
		}
		return all
	}})
}

// checksOut notes a new worktree at a real path, with the files of a revision.
func (c *call) checksOut(top string, revision word) {
	r := c.repository()
	dir := c.w.dir
	c.arrivals = append(c.arrivals, arrival{r, top, func() contents {
		if !areRevisions([]word{revision}) {
			return c.anyContents()
		}
		files, err := r.tree(dir, revision.text)
		if err != nil {
			return c.anyContents()
		}
		all := contents{}
		for _, f := range files {
			if !f.Submodule {
				all.stored(f.Name, f.Object)
			}
		}
		return all
	}})
}

var errNewWorktree = errors.New("the same line makes its worktree; run the two apart")

// inNewWorktree reports whether the command runs in a worktree that the line has yet to make.
func (c *call) inNewWorktree() bool {
	return slices.ContainsFunc(c.arrivals, func(a arrival) bool { return a.top != a.from.Top && within(realPath(c.w.dir), a.top) })
}

// judgeArrivals judges, as reads of their stored versions, the arriving files that the line would read.
func (l *line) judgeArrivals() {
	if len(l.arrivals) == 0 {
		return
	}
	var reads []effect.File
	for _, f := range l.set.Files {
		if f.Access == effect.Read && (f.Tree == nil || f.Tree.Names == nil) {
			f.Path = realPath(f.Path)
			reads = append(reads, f)
		}
	}
	for _, a := range l.arrivals {
		near := slices.DeleteFunc(slices.Clone(reads), func(f effect.File) bool { return !within(f.Path, a.top) && !within(a.top, f.Path) })
		if len(near) == 0 {
			continue
		}
		tree := a.files().tree(a.from, "", func(name string) bool {
			file := filepath.Join(a.top, filepath.FromSlash(name))
			return l.spend(1+len(near)/16) && slices.ContainsFunc(near, func(f effect.File) bool { return wouldRead(f, file) })
		})
		if len(tree.Names) > 0 {
			l.file(effect.File{Path: a.from.Top, Shelved: true, Tree: tree})
		}
	}
}

// wouldRead reports whether a read would reach a file, once that exists. A pattern that matches nothing yet is still in its path.
func wouldRead(f effect.File, file string) bool {
	for at := file; at != filepath.Dir(at); at = filepath.Dir(at) {
		matches, _ := filepath.Match(f.Path, at) // what is no pattern can still be the name
		switch {
		case !matches && f.Path != at:
		case at == file:
			return true
		default:
			return f.Tree != nil && !skips(f.Tree, filepath.ToSlash(file[len(at)+1:]))
		}
	}
	return false
}

// skips reports whether a walk leaves out a file, or a folder above it.
func skips(tree *effect.Tree, rel string) bool {
	if tree.Skip == nil {
		return false
	}
	for i := range len(rel) {
		if rel[i] == '/' && tree.Skip(rel[:i], true) {
			return true
		}
	}
	return tree.Skip(rel, false)
}
