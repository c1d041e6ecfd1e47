package shell

import (
	"errors"
	"slices"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// stage handles the commands that put files into the repository, from where they can be read.
func (c *call) stage(action string) {
	paths := c.takeOperands()
	c.commits = c.commits || action == "commit"
	c.stashes = c.stashes || action == "stash"
	if action == "commit" && len(paths) == 0 && !c.has("-a --all") {
		return
	}
	r := c.repository()
	ignoredToo := action == "add" && c.has("-f --force") || action == "stash" && c.has("-a --all")
	untrackedToo := action == "add" && !c.has("-u --update -p --patch") || action == "stash" && c.has("-u --include-untracked")
	specs := c.pathspecs(paths)
	how := gitAccess{hint: func(name string) string { return "name the files that you mean, or list " + name + " in .gitignore" }}
	if r.found() && !ignoredToo {
		how.files = contents{}
		c.addUncommitted(how.files, untrackedToo)
	}
	start := len(c.set.Files)
	c.reachFiles(specs, how)
	c.staged = append(c.staged, c.set.Files[start:]...)
	switch {
	case action == "stash":
		how.access = effect.Write
		how.shelved = len(paths) == 0
		c.reachFiles(specs, how)
		for name := range how.files {
			c.rewrites(r.Path(name))
		}
	case ignoredToo:
		c.exposeToSwitches(specs)
	}
	if action == "add" && untrackedToo && r.found() {
		c.tracksGuard(specs)
	}
}

// addUncommitted adds the files that differ from HEAD, as they are on disk.
func (c *call) addUncommitted(all contents, untrackedToo bool) {
	list := c.repository().changed
	if untrackedToo {
		list = c.repository().uncommitted
	}
	statuses, err := list()
	c.unchecked(err)
	for _, s := range statuses {
		all.present(s.Name)
	}
}

// gitRemove handles git rm, which without -f refuses to remove uncommitted work.
func (c *call) gitRemove() {
	paths := c.takeOperands()
	r := c.repository()
	c.restages = c.restages || c.has("--cached")
	if len(paths) == 0 || c.has("--cached -n --dry-run") {
		return
	}
	c.reshapes++
	specs := c.pathspecs(paths)
	c.reachFiles(specs, gitAccess{access: effect.Write, files: c.searchable(false)})
	if !c.has("-f --force") || !r.found() {
		return
	}
	named := func(name string) bool {
		return slices.ContainsFunc(paths, func(w word) bool {
			return w.kind == exact && realPath(c.w.path(w.text)) == r.Path(name) && !c.matched[c.w.path(w.text)]
		})
	}
	c.discardEdits(func(s gitrepo.Status) bool { return specs.covers(s.Name) && !named(s.Name) })
}

// restore overwrites files from the index, or from a revision if there is one.
func (c *call) restore(source []word, paths []word) {
	stagedToo := len(source) > 0 || c.has("--staged -S")
	for _, name := range source {
		// A tree such as HEAD:config puts its files under other names.
		c.revision(name)
		c.restages = c.restages || !name.is("HEAD")
	}
	if len(paths) == 0 || c.has("--staged -S") && !c.has("--worktree -W") {
		return
	}
	c.reshapes++
	r := c.repository()
	specs := c.pathspecs(paths)
	if !r.found() {
		c.reachFiles(specs, gitAccess{access: effect.Write})
		return
	}
	files := contents{}
	c.addUncommitted(files, false)
	var arriving []string
	for _, name := range source {
		changes, _ := c.differences(name)
		c.brings(slices.DeleteFunc(slices.Clone(changes), func(change gitrepo.Change) bool { return !specs.covers(change.Name) }), oldSide)
		for _, change := range changes {
			files.present(change.Name)
			if change.Old != "" && change.New == "" && specs.covers(change.Name) {
				arriving = append(arriving, r.Path(change.Name))
			}
		}
	}
	c.reachFiles(specs, gitAccess{access: effect.Write, files: files})
	c.destroys(arriving...)
	// To take one side of a conflict is to resolve it.
	resolves := c.has("--ours --theirs")
	c.discardEdits(func(s gitrepo.Status) bool {
		return specs.covers(s.Name) && (s.Unstaged || stagedToo) && (!resolves || !s.Staged)
	})
}

// differences returns how a revision differs from the index: Old is the revision's
// side. If that is not sure, it returns every file that there has been.
func (c *call) differences(revision word) (changes []gitrepo.Change, sure bool) {
	r := c.repository()
	c.assumedNoChange = true
	relative := fromHead(revision.text) || revision.contains("{")
	moved := c.mayRepoint(revision) || relative && (c.movesAgain || c.commits && !revision.is("HEAD"))
	if revision.kind == exact && !revision.dashed() && !moved {
		changes, err := r.diff(c.w.dir, "--cached", revision.text, "--")
		if err == nil || errors.Is(err, gitrepo.ErrNoRevision) && !c.fetches {
			return changes, true
		}
	}
	all, err := r.everything()
	c.unchecked(err)
	for _, change := range all {
		changes = append(changes, gitrepo.Change{Name: change.Name, Old: change.New, Submodule: change.Submodule})
	}
	return changes, false
}

// gitClean judges the untracked files that git clean removes, and with -x the ignored ones.
func (c *call) gitClean() {
	paths := c.takeOperands()
	if len(paths) == 0 {
		paths = []word{literal(".")}
	}
	r := c.repository()
	if c.class == classInspect || !r.found() {
		return
	}
	specs := c.pathspecs(paths)
	unsaved, err := gitrepo.Unrestorable([]string{r.Top})
	c.unchecked(err)
	var removed []string
	for _, u := range unsaved {
		name, _ := r.Name(u.Path)
		chosen := u.Kind == gitrepo.Untracked && !c.has("-X") || u.Kind == gitrepo.Ignored && c.has("-x -X")
		if chosen && specs.covers(name) {
			removed = append(removed, u.Path)
		}
	}
	if len(removed) > maxNames {
		removed = []string{c.w.dir}
	}
	c.reach(word{kind: choice, choices: removed}, effect.File{Access: effect.Write, NoFollow: true}, "yes")
}
