package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// lsFiles works out the names that git ls-files prints.
func (c *call) lsFiles() {
	specs := c.operands
	others := c.has("-o --others")
	r := c.repository()
	plain := !slices.ContainsFunc(specs, func(w word) bool {
		return w.kind != exact || w.contains(":") || strings.Contains(w.text, "..") || filepath.IsAbs(w.text)
	})
	known := c.only("-z -c --cached -m --modified -o --others --exclude-standard") && (!others || c.has("--exclude-standard"))
	if !r.found() || !plain || !known {
		return
	}
	c.out = func() word {
		c.assumedNoChange = true
		c.listed = true
		all := contents{}
		if others || c.index {
			c.addUncommitted(all, true)
		}
		if c.has("-m --modified") {
			c.addUncommitted(all, false)
		}
		if c.has("-c --cached") || !c.has("-m --modified -o --others") {
			c.addTracked(r, all)
		}
		folder, _ := r.Name(realPath(c.w.dir))
		selected := c.pathspecs(specs)
		return listing(all.tree(r, folderPrefix(folder), selected.covers).Names, "…")
	}
}

// printsChangedNames works out the names that git diff --name-only prints.
func (c *call) printsChangedNames() {
	if !c.only("--name-only -z --cached --staged --diff-filter ^--no-pager") || c.setTo("diff.relative") {
		return
	}
	asGiven := *c
	c.out = func() word {
		later := asGiven
		c.assumedNoChange = true
		c.listed = true
		revisions, paths := later.revisionsAndPaths()
		changes, err := later.selected("diff", revisions, paths)
		statuses, statusErr := later.repository().uncommitted()
		if err != nil || statusErr != nil || c.movesHistory() || c.commits || c.fetches {
			return word{}
		}
		all := contents{}
		for _, change := range changes {
			all.present(change.Name)
		}
		for _, s := range statuses {
			if !betweenCommits(revisions) && (!s.Untracked || c.index) {
				all.present(s.Name)
			}
		}
		return listing(all.tree(later.repository(), "", later.pathspecs(paths).covers).Names, "…")
	}
}
