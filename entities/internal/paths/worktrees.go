package paths

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// checkouts is the workspace in each worktree of its repository.
type checkouts struct {
	// roots are real paths; the first is the workspace that was opened.
	roots    []string
	openings func() *openings
	// links holds, for each root, the links in it that globs and policies start at.
	links map[string]*cache[[]link]
	// openingLinks are the links that the built-in globs of readable and scratch start at.
	openingLinks cache[[]link]
	viewerGlobs  viewerGlobs
}

func (w *Workspace) currentCheckouts() *checkouts {
	return w.checkouts.get(func(last *checkouts, watch watched) *checkouts {
		roots := w.findRoots(watch)
		if last != nil && slices.Equal(last.roots, roots) {
			return last
		}
		c := &checkouts{roots: roots, links: map[string]*cache[[]link]{}}
		c.openings = sync.OnceValue(func() *openings { return w.newOpenings(roots) })
		for _, root := range roots {
			c.links[root] = new(cache[[]link])
		}
		return c
	})
}

func (w *Workspace) findRoots(watch watched) []string {
	roots := []string{w.root}
	repo, found := gitrepo.Find(w.root)
	if !found {
		return roots
	}
	folder, inside := below(repo.Top, w.root)
	if !inside {
		return roots
	}
	watch.add(filepath.Join(repo.Common(), "worktrees"))
	for _, top := range repo.Worktrees() {
		root := filepath.Join(top, folder)
		// A repository of dotfiles must not turn the whole home folder into a workspace.
		if root != w.root && !within(root, w.home) {
			roots = append(roots, root)
		}
	}
	return roots
}

// rootOf returns the innermost root that holds a path, or "".
func (c *checkouts) rootOf(path string) (innermost string) {
	for _, root := range c.roots {
		if len(root) > len(innermost) && within(root, path) {
			innermost = root
		}
	}
	return innermost
}

// Roots returns the workspace's real path, and then its place in each other worktree.
func (w *Workspace) Roots() []string { return slices.Clone(w.currentCheckouts().roots) }

// RootOf returns the root of the worktree that holds a folder, or else [Workspace.Root].
func (w *Workspace) RootOf(dir string) string {
	c := w.currentCheckouts()
	if len(c.roots) == 1 {
		return w.root
	}
	if root := c.rootOf(w.locate(dir, route{}).real); root != "" {
		return root
	}
	return w.root
}
