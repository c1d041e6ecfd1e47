package shell

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

const (
	// patchFlags make a git command show, or search, what files hold.
	patchFlags = `-p -u --patch -U --unified --patch-with-stat --patch-with-raw --word-diff --color-words --cc -c -W --function-context
		-S -G --check --binary --dd --remerge-diff --diff-merges`
	// summaryFlags turn off the patch that diff and show would print.
	summaryFlags = `--stat --numstat --shortstat --name-only --name-status --summary --compact-summary --dirstat --raw
		-s --no-patch --quiet`
	// selectingFlags choose the commits of a log, and the files in them. Git is given them again.
	selectingFlags = `-i -E -F -P -g -m -c --cc -S -G --all --branches --tags --remotes --merges --no-merges --first-parent --follow
		--topo-order --date-order --author-date-order --left-only --right-only --cherry --cherry-pick --boundary --ancestry-path
		--full-history --simplify-by-decoration --all-match --invert-grep --regexp-ignore-case --extended-regexp --fixed-strings
		--perl-regexp --no-walk --walk-reflogs --not --use-mailmap --since --after --until --before --author --committer --grep
		--max-parents --min-parents --exclude --pickaxe-regex --pickaxe-all --reflog --merge --simplify-merges --full-diff`
	countingFlags = "-n --max-count --skip"
	// siftingFlags pass over commits by what they change, so that a count reaches further back.
	siftingFlags = "-S -G -L --diff-filter"
)

// errUnsure says that what a command selects is known only when it runs.
var errUnsure = errors.New("the revisions are not known")

// history handles the commands that print patches: diff, show, log and their kin.
func (c *call) history(action string) {
	if action == "diff" && c.comparesPlainFiles() {
		c.roles = []string{"read..."}
		c.recursive = "yes"
		return
	}
	ranges := c.given("-L")
	for _, lines := range ranges {
		c.reach(lines.mapped(afterColon), effect.File{}, "")
	}
	shows := c.has(patchFlags) || len(ranges) > 0 || in(action, "diff show") && !c.has(summaryFlags) ||
		action == "stash-show" && c.setTo("stash.showpatch")
	if !shows && action != "show" {
		if action == "diff" && c.has("--name-only") {
			c.printsChangedNames()
		}
		c.takeOperands()
		return
	}
	c.printsStored()
	operands, paths := c.revisionsAndPaths()
	var revisions []word
	for _, name := range operands {
		if !c.revision(name) {
			revisions = append(revisions, name)
		}
	}
	onlyFiles := len(operands) > 0 && len(revisions) == 0 && len(paths) == 0
	if !shows || onlyFiles {
		return
	}
	for _, lines := range ranges {
		paths = append(paths, lines.mapped(afterColon))
	}
	files := c.patched(action, revisions, paths, len(revisions) == len(operands))
	c.reachFiles(c.pathspecs(paths), gitAccess{files: files, hint: leaveOut})
	follows := c.has("--follow -L --full-diff") || len(paths) == 1 && action == "log" && c.setTo("log.follow")
	if follows {
		c.reveal(files) // under their earlier names, or beside the paths
	}
}

func afterColon(text string) string { return text[strings.LastIndexByte(text, ':')+1:] }

// comparesPlainFiles reports whether git diff works as diff does, outside any repository.
func (c *call) comparesPlainFiles() bool {
	r := c.repository()
	return c.has("--no-index") || !r.found() || slices.ContainsFunc(c.operands, func(w word) bool {
		return w.kind == exact && !within(realPath(c.w.path(w.text)), r.Top)
	})
}

// setTo reports whether git's configuration turns a setting on.
func (c *call) setTo(key string) bool {
	config, _ := c.repository().Config() // the command's other questions report the error
	return config.True(key)
}

// patched returns the files whose patches a command would print, or nil outside a repository.
func (c *call) patched(action string, revisions, paths []word, plain bool) contents {
	r := c.repository()
	if c.inNewWorktree() {
		c.unchecked(errNewWorktree)
	}
	if !r.found() {
		return nil
	}
	c.assumedNoChange = true
	var changes []gitrepo.Change
	err := errUnsure
	if plain && c.why == "" && !c.has("^--no-replace-objects") && !c.movesHistory() {
		changes, err = c.selected(action, revisions, paths)
	}
	all := contents{}
	switch {
	case errors.Is(err, gitrepo.ErrNoRevision) && !c.fetches && !c.branches && !c.commits:
		return all // the command fails in the same way
	case errors.Is(err, gitrepo.ErrTooLarge):
		c.unchecked(err)
		return all
	case err != nil:
		changes, _ = r.everything()
		all = c.anyContents()
	}
	if c.commits {
		changes = append(slices.Clone(changes), c.shifted(revisions)...)
	}
	all.patches(changes)
	cached := c.has("--cached --staged")
	if worktree := action == "diff" && !cached && !betweenCommits(revisions); worktree || c.index {
		statuses, err := r.changed()
		c.unchecked(err)
		all.edits(statuses, c.index)
	}
	c.submodulePatches(all, changes)
	return all
}

// movesHistory reports whether the line changes what revisions or the index hold, past telling how.
func (c *call) movesHistory() bool { return c.checkout || c.refs || c.restages }

func allExact(words []word) bool {
	return !slices.ContainsFunc(words, func(w word) bool { return w.kind != exact })
}

// areRevisions reports whether the words can be given to git, which must take none of them for a flag.
func areRevisions(words []word) bool {
	return allExact(words) && !slices.ContainsFunc(words, word.dashed)
}

// betweenCommits reports whether the revisions of a diff leave the working tree out of it.
func betweenCommits(revisions []word) bool {
	return len(revisions) > 1 || len(revisions) == 1 && slices.ContainsFunc([]string{"..", "^!", "^-", "^@"}, func(mark string) bool {
		return strings.Contains(revisions[0].text, mark) && !revisions[0].contains("{")
	})
}

// selected asks git for the stored changes that a command would print.
func (c *call) selected(action string, revisions, paths []word) ([]gitrepo.Change, error) {
	r := c.repository()
	names := texts(revisions)
	shifted := c.stashes && (action == "stash-list" || strings.Contains(strings.Join(names, " "), "stash"))
	if !areRevisions(revisions) || shifted {
		return nil, errUnsure
	}
	switch {
	case action == "stash-show":
		return c.stashed(revisions, c.has("-u --include-untracked --only-untracked") || c.setTo("stash.showincludeuntracked"))
	case action == "diff" || action == "diff-tree" && len(names) > 1:
		if len(names) == 0 && !c.has("--cached --staged") {
			return nil, nil
		}
		if c.has("--merge-base") {
			names = append([]string{"--merge-base"}, names...)
		}
		if !betweenCommits(revisions) {
			names = append([]string{"--cached"}, names...)
		}
		return r.diff(c.w.dir, append(names, "--")...)
	}
	args := map[string][]string{
		"show":       {"--no-walk", "--cc"},
		"diff-tree":  {"--no-walk"},
		"reflog":     {"--walk-reflogs"},
		"stash-list": {"--walk-reflogs", "--first-parent", "-m", "refs/stash"},
	}[action]
	selection, err := c.selection(names)
	if err != nil {
		return nil, err
	}
	args = append(append(args, selection...), "--")
	switch {
	case allExact(paths):
		args = append(args, texts(paths)...)
	case c.has(countingFlags+" --follow -L") || slices.ContainsFunc(c.flags, flag.isCount):
		return nil, errUnsure
	}
	return r.log(c.w.dir, args...)
}

func (f flag) isCount() bool { return digits(f.name[1:]) || strings.Contains(f.name, hole) }

// selection returns the revisions of a log, with the flags that choose its commits in their places.
func (c *call) selection(revisions []string) ([]string, error) {
	var args []string
	if c.has("--follow -L") {
		args = []string{"--follow", "-M"}
	}
	placed := 0
	for _, f := range c.flags {
		counts := in(f.name, countingFlags) || f.isCount()
		if counts && c.has(siftingFlags) || !counts && !in(f.name, selectingFlags) {
			continue
		}
		if f.value.kind != exact || strings.Contains(f.name, hole) {
			return nil, errUnsure
		}
		upTo := max(placed, min(f.after, len(revisions)))
		args = append(args, revisions[placed:upTo]...)
		placed = upTo
		switch {
		case f.role == "none" && f.value.text == "":
			args = append(args, f.name)
		case strings.HasPrefix(f.name, "--"):
			args = append(args, f.name+"="+f.value.text)
		default:
			args = append(args, f.name, f.value.text)
		}
	}
	return append(args, revisions[placed:]...), nil
}

// shifted returns the changes that revisions counted back from a branch may
// stand for, once the line has made commits.
func (c *call) shifted(revisions []word) []gitrepo.Change {
	depth := 0
	for _, revision := range revisions {
		at := strings.IndexAny(revision.text, "~^{")
		if at < 0 {
			continue
		}
		steps := revision.text[at:]
		depth += strings.Count(steps, "~") + strings.Count(steps, "^")
		for _, number := range strings.FieldsFunc(steps, func(r rune) bool { return !unicode.IsDigit(r) }) {
			n, _ := strconv.ParseUint(number, 10, 20) // past its range, it is the largest
			depth += int(n)
		}
	}
	if depth == 0 {
		return nil
	}
	changes, err := c.repository().log(c.w.dir, "-n", strconv.Itoa(depth), "--first-parent", "-m", "HEAD", "--")
	if !errors.Is(err, gitrepo.ErrNoRevision) {
		c.unchecked(err)
	}
	return changes
}

// stashed returns the changes in a stash, which is the newest if none is named.
func (c *call) stashed(names []word, untracked bool) ([]gitrepo.Change, error) {
	stash := "refs/stash"
	switch {
	case !areRevisions(names) || c.stashes && len(names) > 0:
		return nil, errUnsure
	case len(names) > 0 && digits(names[0].text):
		stash += "@{" + names[0].text + "}"
	case len(names) > 0:
		stash = names[0].text
	}
	r := c.repository()
	changes, err := r.diff(c.w.dir, stash+"^1", stash, "--")
	if err != nil || !untracked {
		return changes, err
	}
	more, err := r.log(c.w.dir, "--no-walk", stash+"^3", "--")
	if errors.Is(err, gitrepo.ErrNoRevision) {
		return changes, nil
	}
	return slices.Concat(changes, more), err
}
