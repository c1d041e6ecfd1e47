package shell

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// keepFirst is the hint for a command that would discard uncommitted work.
const keepFirst = "commit or stash that work first, or remove files one by one, by name"

// removal is a command that destroys what lies at or below paths that it does not name one by one.
type removal struct {
	words []word
	paths []string
}

// discard records that the command would destroy something that git cannot restore.
func (c *call) discard(why, hint string) {
	command := effectOf(classDiscard, c.words)
	command.Why = why
	command.Hint = hint
	c.command(command)
}

// discardEdits records a discard if any of the chosen tracked files holds uncommitted work.
func (c *call) discardEdits(chosen func(gitrepo.Status) bool) {
	r := c.repository()
	statuses, err := r.changed()
	c.unchecked(err)
	var names []string
	for _, s := range statuses {
		if chosen(s) && exists(r.Path(s.Name)) {
			names = append(names, s.Name)
		}
	}
	if len(names) > 0 && !c.isScratch(r.Top) {
		c.discard("it discards uncommitted changes to "+summary(names), "git stash sets them aside and loses nothing")
	}
}

// destroys notes paths that the command removes or overwrites whole. They are
// looked into at the end, when it is known what the line moves there.
func (c *call) destroys(paths ...string) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	if len(paths) > 0 {
		c.removals = append(c.removals, removal{c.words, paths})
	}
}

// removes notes the operands of rm or truncate that may hold more than the line shows: a
// folder, or what a pattern or another program found.
func (c *call) removes(operands []word) {
	var paths []string
	for _, operand := range operands {
		values, _ := operand.values()
		for _, value := range values {
			path := c.w.path(value)
			folder := isDir(path) && (!isLink(path) || value[len(value)-1] == '/') || !exists(path)
			if value != "" && (folder && c.recursive != "" || !folder && (operand.kind == choice || c.matched[path])) {
				paths = append(paths, path)
			}
		}
	}
	c.destroys(paths...)
}

// judgeRemovals asks git what the line's removals would lose.
func (l *line) judgeRemovals() {
	for _, file := range l.set.Files {
		// To put a stored version in the file's own place is to restore it.
		if len(l.printed) > 0 && isWrite(file) && slices.Contains(l.printed, realPath(file.Path)) {
			words := []word{literal(">"), literal(filepath.Base(file.Path))}
			l.removals = append(l.removals, removal{words, []string{realPath(file.Path)}})
		}
	}
	if len(l.removals) > maxQueries {
		rest := l.removals[maxQueries]
		for _, more := range l.removals[maxQueries+1:] {
			rest.paths = append(rest.paths, more.paths...)
		}
		l.removals = append(l.removals[:maxQueries], rest)
	}
	for _, r := range l.removals {
		c := &call{line: l, words: r.words, name: r.words[0].text}
		lost, err := l.unrestorable(append(r.paths, l.movedInto(r.paths)...))
		c.unchecked(err)
		if len(lost) > 0 {
			c.discard("it destroys "+summary(lost)+", which git cannot restore", keepFirst)
		}
	}
}

// movedInto returns what the line moves to or below the paths.
func (l *line) movedInto(paths []string) (sources []string) {
	for _, c := range l.copies {
		if c.moved && l.spend(len(paths)) && slices.ContainsFunc(paths, func(path string) bool {
			return within(realPath(c.to.Path), realPath(path))
		}) {
			sources = append(sources, c.from)
		}
	}
	return sources
}

// unrestorable names the work at or below the paths that is in no commit. What
// git ignores, and what lies in temp, is no such work.
func (l *line) unrestorable(paths []string) (names []string, err error) {
	var targets []string
	for _, path := range paths {
		if exists(path) {
			targets = append(targets, reachable(path))
		}
		if last := path[len(path)-1]; (last == '/' || last == '.') && isDir(path) {
			targets = append(targets, realPath(path)) // through a link
		}
	}
	unsaved, err := gitrepo.Unrestorable(targets)
	for _, u := range unsaved {
		rest, inside := below(u.Path, l.env.Workspace)
		switch {
		case u.Kind == gitrepo.Ignored:
		case inside && l.env.Workspace != "":
			names = append(names, filepath.ToSlash(filepath.Clean("."+rest)))
		case u.Kind != gitrepo.Outside && !l.isScratch(filepath.Dir(u.Path)):
			names = append(names, u.Path)
		}
	}
	return names, err
}

// summary names the first few files.
func summary(names []string) string {
	switch len(names) {
	case 1:
		return names[0]
	case 2:
		return names[0] + " and " + names[1]
	}
	return fmt.Sprintf("%s, %s and %d more", names[0], names[1], len(names)-2)
}
