package shell

import (
	"errors"
	"slices"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

func (c *call) gitGrep() {
	if len(c.roles) > 1 && len(c.operands) > 0 {
		if c.operands[0].loose {
			c.doubt(c.operands[0].text + " may be any number of words")
		}
		c.operands = c.operands[1:]
		if c.dashes > 0 {
			c.dashes--
		}
	}
	revisions, paths := c.revisionsAndPaths()
	if !slices.ContainsFunc(paths, func(w word) bool { return !w.loose && !excludes(w.text) }) {
		paths = append(paths, literal("."))
	}
	if len(revisions) > 0 || c.has("--cached") {
		c.printsStored()
	}
	how := gitAccess{hint: leaveOut}
	switch {
	case len(revisions) > 0:
		how.files = c.committed(revisions)
	case !c.has("--no-index --no-exclude-standard"):
		how.files = c.searchable(c.has("--untracked"))
	}
	if how.files != nil && (c.has("--recurse-submodules") || c.setTo("submodule.recurse")) {
		c.submodules(c.repository(), "", how.files, nil, func(module *repository, inner contents, _ []gitrepo.Change) []gitrepo.Change {
			c.addTracked(module, inner)
			if len(revisions) > 0 {
				changes, err := module.everything()
				c.unchecked(err)
				inner.patches(changes)
			}
			return nil
		})
	}
	c.reachFiles(c.pathspecs(paths), how)
}

// committed returns the files of revisions.
func (c *call) committed(revisions []word) contents {
	r := c.repository()
	all := contents{}
	c.assumedNoChange = true
	for _, name := range revisions {
		if c.revision(name) || !r.found() {
			continue
		}
		if name.kind != exact || c.movesHistory() || c.commits {
			return c.anyContents()
		}
		files, err := r.tree(c.w.dir, name.text)
		if err != nil && (!errors.Is(err, gitrepo.ErrNoRevision) || c.fetches || c.branches) {
			return c.anyContents()
		}
		for _, f := range files {
			all.stored(f.Name, f.Object)
		}
	}
	return all
}

// searchable returns the tracked files and perhaps the untracked ones, or nil outside a repository.
func (c *call) searchable(untracked bool) contents {
	r := c.repository()
	if !r.found() {
		return nil
	}
	all := contents{}
	c.assumedNoChange = true
	if c.checkout || c.restages {
		all = c.anyContents()
	}
	c.addTracked(r, all)
	if untracked {
		c.addUncommitted(all, true)
	}
	return all
}

func (c *call) addTracked(r *repository, all contents) {
	index, err := r.index()
	c.unchecked(err)
	for _, f := range index {
		all.present(f.Name)
		if c.has("--cached") {
			all.stored(f.Name, f.Object)
		}
	}
}
