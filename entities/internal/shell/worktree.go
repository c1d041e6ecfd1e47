package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// gitInit handles git init, which starts from nothing that the agent wrote.
func (c *call) gitInit() {
	folder := literal(".")
	if operands := c.takeOperands(); len(operands) > 0 {
		folder = operands[0]
	}
	path := c.w.path(folder.text)
	if folder.kind != exact || path == "" {
		c.use(folder, effect.Write)
		return
	}
	c.writesIn(path, nil)
	c.host = !c.isScratch(path)
	if outer := c.checkoutAt(path); outer.found() && outer.Top != realPath(path) {
		c.nestedInit = texts(c.words)
	}
}

// writesIn judges a write to a folder that changes none of its files but these.
func (c *call) writesIn(folder string, files []gitrepo.Status) {
	names := []string{}
	for _, s := range files {
		names = append(names, s.Name)
	}
	c.file(effect.File{Path: folder, Access: effect.Write, Tree: &effect.Tree{Names: names}})
}

// addWorktree handles git worktree add. A new worktree is the workspace once
// more, so where it lies beside the checkout, it is judged as a write to that.
func (c *call) addWorktree() {
	operands := c.takeOperands()
	if len(operands) == 0 {
		return
	}
	c.changesSetup()
	r := c.repository()
	place := operands[0]
	path := c.w.path(place.text)
	if r.found() && path != "" {
		c.branches = true
		start := c.startOfWorktree(operands)
		c.checksOut(realPath(path), start)
		c.rewritesInWorktree(start)
	}
	if place.kind != exact || path == "" || !r.found() || !c.isPlaceForWorktree(r, realPath(path)) {
		c.apply("output", place)
		return
	}
	c.writesIn(r.Top, nil)
	c.file(effect.File{Path: path, Access: effect.Write, Shelved: true})
}

// startOfWorktree returns the revision that git worktree add checks out.
func (c *call) startOfWorktree(operands []word) word {
	if len(operands) > 1 {
		c.mention(operands[1:2])
		return operands[1]
	}
	namesake := "refs/heads/" + filepath.Base(operands[0].text)
	if !c.has("-b -B -d --detach") && c.knows(namesake) {
		return literal(namesake)
	}
	return literal("HEAD")
}

// rewritesInWorktree notes the files in which a new worktree would differ from this one, since it is the workspace too.
func (c *call) rewritesInWorktree(start word) {
	if !c.env.Sandbox || c.onlyFetchBrings(start) {
		return
	}
	changes, _ := c.differences(start) // if they are not sure, they are all that there has been
	for _, change := range changes {
		if change.Old != "" {
			c.rewrites(c.repository().Path(change.Name))
		}
	}
	c.rewritesUnlikeDisk()
}

// rewritesUnlikeDisk notes the shielded files whose entry in the index is not what lies
// on disk. A program in the sandbox can write the index, and what git remembers in it.
func (c *call) rewritesUnlikeDisk() {
	r := c.repository()
	files, err := r.index()
	c.unchecked(err)
	isPlain := func(f gitrepo.File) bool {
		return f.Submodule || c.env.Shielded == nil || !c.env.Shielded(r.Path(f.Name))
	}
	unlike, err := r.UnlikeDisk(slices.DeleteFunc(slices.Clone(files), isPlain))
	c.unchecked(err)
	for _, name := range unlike {
		c.rewrites(r.Path(name))
	}
}

// searchedNames are folders in which other programs look for code, if they lie above a project.
const searchedNames = "node_modules bin lib vendor packages plugins policies target"

// isPlaceForWorktree reports whether a new folder is one that only the
// repository's worktrees use: beside its main checkout, or in a folder for them.
func (c *call) isPlaceForWorktree(r *repository, path string) bool {
	main := r.Main()
	if main == "" || exists(path) {
		return false
	}
	if rest, inside := below(path, main); inside {
		return in(filepath.ToSlash(filepath.Dir(rest)), "/.worktrees /.claude/worktrees /.codex/worktrees /.gemini/worktrees")
	}
	parent := filepath.Dir(main)
	rest, beside := below(path, parent)
	if !beside || c.checkoutAt(path).found() {
		return false
	}
	names := strings.Split(filepath.ToSlash(rest[1:]), "/")
	if slices.ContainsFunc(names, func(name string) bool { return name[0] == '.' || in(name, searchedNames) }) {
		return false
	}
	if strings.HasPrefix(names[0], filepath.Base(main)) || strings.Contains(names[0], "worktree") {
		return true
	}
	// The home folder and the system's have names with a meaning of their own.
	shared := parent == realPath(c.env.Home) || parent == filepath.Dir(parent)
	return !shared && !exists(filepath.Join(parent, names[0]))
}

// removeWorktree handles git worktree remove, which without --force refuses to remove uncommitted work.
func (c *call) removeWorktree() {
	c.changesSetup()
	r := c.repository()
	for _, place := range c.takeOperands() {
		path := realPath(c.w.path(place.text))
		if c.namesNoWorktree(place) && !c.has("-f --force") {
			// Git fails, unless the line itself adds that worktree.
			c.writesIn(r.Top, nil)
			c.removed = append(c.removed, path)
			c.destroys(path)
			continue
		}
		if place.kind != exact || !slices.Contains(r.Worktrees(), path) {
			c.doubt(place.text + " is not the path of a worktree")
			continue
		}
		c.writesIn(r.Top, nil)
		c.removed = append(c.removed, path)
		c.set.Swept = append(c.set.Swept, path)
		if c.has("-f --force") {
			c.destroys(path)
			statuses, err := c.checkoutAt(path).uncommitted()
			c.unchecked(err)
			c.writesIn(path, statuses)
		}
	}
}

// namesNoWorktree reports a place at which nothing lies, and which git cannot take for the end of a worktree's path either.
func (c *call) namesNoWorktree(place word) bool {
	r := c.repository()
	path := c.w.path(place.text)
	if place.kind != exact || path == "" || !r.found() || exists(path) {
		return false
	}
	return !slices.ContainsFunc(r.Worktrees(), func(worktree string) bool {
		return strings.EqualFold(filepath.Base(worktree), filepath.Base(path))
	})
}
