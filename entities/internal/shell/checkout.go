package shell

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// Git refuses to overwrite uncommitted work when it switches or merges, but it
// overwrites what it ignores without a word. So these commands are judged on the
// ignored files that lie where they would put a tracked one.

// gitCheckout handles checkout and switch.
func (c *call) gitCheckout(action string) {
	var revisions, paths []word
	if action == "switch" {
		revisions = c.takeOperands()
	} else {
		revisions, paths = c.revisionsAndPaths()
	}
	creates := c.has("-b -B -c -C --create --force-create")
	if len(revisions) > 1 {
		paths = append(paths, revisions[1:]...)
		revisions = revisions[:1]
	}
	if len(paths) > 0 && !creates {
		c.restore(revisions, paths)
		return
	}
	c.branches = true
	// With -b, what looks like a path is the start point.
	for _, target := range slices.Concat(revisions, paths) {
		if action == "checkout" && !creates && target.kind == opaque {
			c.restore(nil, []word{target}) // it may be a path
		}
		c.switchTo(target, creates)
	}
}

func (c *call) switchTo(target word, creates bool) {
	c.moveHead()
	r := c.repository()
	if !r.found() {
		return
	}
	if target.is("-") {
		target = literal("@{-1}")
	}
	config, _ := r.Config() // the questions below report the error
	remotes := config.Subsections("remote")
	tracks := (creates || c.has("-t --track")) &&
		slices.ContainsFunc(remotes, func(remote string) bool { return strings.HasPrefix(target.text, remote+"/") })
	if target.kind == exact && !fromHead(target.text) && !c.knows(target.text) {
		// Git makes a branch that does not exist from a remote's of the same name.
		for _, remote := range remotes {
			if c.knows(remote + "/" + target.text) {
				target = literal(remote + "/" + target.text)
				tracks = true
				break
			}
		}
	}
	if tracks && !c.has("--no-track") {
		c.changesSetup()
	}
	c.arriveAt(target)
}

// knows reports whether a revision names an object.
func (c *call) knows(revision string) bool {
	named, _ := c.repository().object(c.w.dir, revision)
	return named.kind != ""
}

// onlyFetchBrings reports a revision that does not exist yet, and that nothing but a remote can supply.
func (c *call) onlyFetchBrings(revision word) bool {
	return revision.kind == exact && !c.refs && !c.knows(revision.text)
}

const unknownFiles = "write files that are not known"

// arriveAt judges a change from the index to a revision's files.
func (c *call) arriveAt(revision word) {
	changes, sure := c.differences(revision)
	if sure {
		c.rewritesAll(changes, oldSide)
	} else if !c.onlyFetchBrings(revision) {
		c.restores(unknownFiles)
	}
	c.overwrite(changes, oldSide)
}

// rewritesAll notes the tracked files that git would change.
func (c *call) rewritesAll(changes []gitrepo.Change, arriving side) {
	r := c.repository()
	for _, change := range changes {
		c.rewrites(r.Path(change.Name))
		if !holdsGuard(r, change.Name) {
			continue
		}
		texts, _ := r.Blobs([]string{arriving(change)}, effect.MaxVersion) // with none, the guard is taken to go
		if !slices.ContainsFunc(texts, startsKnotrust().Match) {
			c.unguards("it would take knotrust's hook out of " + change.Name)
		}
	}
}

// moveHead notes a command that changes the checkout's files.
func (c *call) moveHead() {
	c.checkout = true
	c.moves++
	c.movesAgain = c.movesAgain || c.moves > 1
}

// side returns the content that a change puts in place, or "" if it removes the file.
type side func(gitrepo.Change) string

func oldSide(change gitrepo.Change) string { return change.Old }
func newSide(change gitrepo.Change) string { return change.New }

// gitReset handles reset, whose --hard is a switch that spares nothing.
func (c *call) gitReset() {
	revisions, _ := c.revisionsAndPaths()
	for _, target := range revisions {
		if c.class == classDiscard && c.repository().found() {
			c.arriveAt(target)
		}
	}
	if slices.ContainsFunc(revisions, func(w word) bool { return !w.is("HEAD") }) {
		c.restages = true
		if slices.ContainsFunc(revisions, func(w word) bool { return !fromHead(w.text) }) {
			c.movesRefs()
		}
		c.checkout = c.checkout || c.class == classDiscard
	}
}

// integrate handles merge, rebase, cherry-pick, revert and the return of a stash.
func (c *call) integrate(action string) {
	revisions := c.takeOperands()
	c.moveHead()
	r := c.repository()
	if c.has("--abort --skip --continue") {
		c.restores("take its next steps")
	}
	switch {
	case !r.found() || c.has("--quit"):
		return
	case c.has("--abort --skip"):
		// If nothing was edited since the conflict, the same merge gives the same files again.
		if !r.Matches("AUTO_MERGE") {
			c.discardEdits(func(gitrepo.Status) bool { return true })
		}
		return
	case c.has("--continue"):
		return
	}
	if len(revisions) == 0 && in(action, "merge rebase") {
		revisions = []word{literal("@{upstream}")}
	}
	switch action {
	case "merge":
		for _, revision := range revisions {
			c.merge(revision)
		}
	case "rebase":
		c.rebase(revisions)
	case "cherry-pick":
		c.replay(c.picked(revisions), newSide)
	case "revert":
		c.replay(c.picked(revisions), oldSide)
	case "unstash":
		// A stash that the line makes holds files that lie here now.
		if len(revisions) > 0 || c.knows("refs/stash") {
			c.replay(func() ([]gitrepo.Change, error) { return c.stashed(revisions, true) }, newSide)
		}
	}
}

func (c *call) merge(revision word) {
	c.assumedNoChange = true
	if c.movesAgain || revision.kind != exact || revision.dashed() {
		c.arriveAt(revision)
		return
	}
	c.replay(func() ([]gitrepo.Change, error) {
		return c.repository().diff(c.w.dir, "HEAD..."+revision.text, "--")
	}, newSide)
}

// rebase switches to the new base, and then replays each commit of the branch.
func (c *call) rebase(revisions []word) {
	for _, target := range slices.Concat(revisions, c.given("--onto")) {
		c.arriveAt(target)
	}
	c.replay(func() ([]gitrepo.Change, error) {
		if !areRevisions(revisions) {
			return nil, errUnsure
		}
		tip := "HEAD"
		if len(revisions) > 1 {
			tip = revisions[1].text
		}
		return c.repository().log(c.w.dir, revisions[0].text+".."+tip, "--")
	}, newSide)
}

// picked returns a question for the changes in the commits that are named.
func (c *call) picked(revisions []word) func() ([]gitrepo.Change, error) {
	return func() ([]gitrepo.Change, error) {
		c.assumedNoChange = true
		moved := c.movesAgain || c.commits || c.restages
		relative := slices.ContainsFunc(revisions, func(w word) bool { return fromHead(w.text) || w.contains("~^{") })
		if !areRevisions(revisions) || moved && relative {
			return nil, errUnsure
		}
		return c.repository().log(c.w.dir, slices.Concat([]string{"--no-walk", "-m"}, texts(revisions), []string{"--"})...)
	}
}

// replay judges the changes that git would apply, or all that there are if it cannot say which.
func (c *call) replay(ask func() ([]gitrepo.Change, error), arriving side) {
	c.assumedNoChange = true
	changes, err := ask()
	c.rewritesAll(changes, arriving)
	if err != nil && (!errors.Is(err, gitrepo.ErrNoRevision) || c.refs) {
		c.restores(unknownFiles)
	}
	if err != nil && (!errors.Is(err, gitrepo.ErrNoRevision) || c.fetches || c.refs) {
		changes, err = c.repository().everything()
		c.unchecked(err)
		arriving = newSide
	}
	c.overwrite(changes, arriving)
}

// pull judges the merge that follows the fetch, on what was fetched before.
func (c *call) pull(operands []word) {
	c.moveHead()
	r := c.repository()
	if !r.found() {
		return
	}
	upstream := "@{upstream}"
	if len(operands) > 1 {
		branch, _, _ := strings.Cut(strings.TrimPrefix(operands[1].text, "+"), ":")
		upstream = operands[0].text + "/" + branch
	}
	c.assumedNoChange = true
	changes, err := r.diff(c.w.dir, "HEAD..."+upstream, "--")
	if err != nil || c.movesAgain {
		changes, err = r.log(c.w.dir, "-c", "--remotes", "--not", "--branches", "--")
	}
	if !errors.Is(err, gitrepo.ErrNoRevision) {
		c.unchecked(err)
	}
	c.overwrite(changes, newSide)
}

// overwrite judges the ignored files that lie where changes would put others.
func (c *call) overwrite(changes []gitrepo.Change, arriving side) {
	c.brings(changes, arriving)
	r := c.repository()
	obstacles := map[string]bool{}
	var names []string
	for _, change := range changes {
		if change.Submodule || arriving(change) == "" || !c.spend(2) {
			continue
		}
		if name := obstacle(r, change.Name); name != "" && !obstacles[name] {
			obstacles[name] = true
			names = append(names, name)
		}
	}
	ignored, err := remember(r, "ignored\x00"+strings.Join(names, "\x00"), func() ([]string, error) { return r.Ignored(names) })
	c.unchecked(err)
	for _, name := range ignored {
		c.reach(literal(r.Path(name)), effect.File{Access: effect.Write, NoFollow: true}, "yes")
	}
	if len(ignored) > 0 {
		c.discard("git would overwrite "+summary(ignored)+", which it ignores and cannot restore", "")
	}
}

// obstacle returns what lies on disk where a file is to go: the file, or a file in place of a folder above it.
func obstacle(r *repository, name string) string {
	found := ""
	for at := name; at != "."; at = path.Dir(at) {
		file := r.Path(at)
		if exists(file) && (at == name || isLink(file) || !isDir(file)) {
			found = at
		}
	}
	return found
}
