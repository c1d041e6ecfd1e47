package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// aftermath gathers the ways in which one part of a line may change the files
// that another part is judged on, which is before either runs.
type aftermath struct {
	// copies are the copies, moves and links made. Those in otherwise are made
	// instead if their target has become a folder, or has ceased to be one.
	copies, otherwise []copied
	// reshapes counts the commands that make, move or remove files.
	reshapes int
	// linkMaker is the first command that makes or moves a link, and linked the
	// range of its own effects.
	linkMaker []string
	linked    [2]int
	// listed says that a glob or a walk has looked at a folder.
	listed bool
	// matched holds the paths that a glob stood for.
	matched map[string]bool
	// ignoreReaders counts the runs of git, and of searches that read ignore files.
	ignoreReaders int
	// nestedInit is a command that makes a repository inside another.
	nestedInit []string

	removals []removal
	arrivals []arrival
	// printed are the paths of the files of which git prints a stored version.
	printed []string
	// moves counts the git commands that bring other commits' files.
	moves int
	// staged are the files that the line gives git, and pushesCommits says that it commits and pushes.
	staged        []effect.File
	pushesCommits bool
}

type copied struct {
	from  string
	to    effect.File
	moved bool
}

// judgeTogether judges what the parts of the line do to one another, in any order.
func (l *line) judgeTogether() {
	if l.linkMaker != nil {
		others := slices.Concat(l.set.Files[:l.linked[0]], l.set.Files[l.linked[1]:])
		if l.listed || slices.ContainsFunc(others, func(f effect.File) bool { return f.Access != effect.List || !exists(f.Path) }) {
			l.ask("the line makes or moves a link, so its other paths may lead elsewhere", l.linkMaker...)
		}
	}
	if l.reshapes > 1 {
		for _, c := range l.otherwise {
			l.file(c.to)
		}
		l.copies = append(l.copies, l.otherwise...)
	}
	l.followCopies()
	if l.nestedInit != nil && l.ignoreReaders > 1 {
		l.ask("a new repository inside another changes what the line's other commands ignore", l.nestedInit...)
	}
	written := map[string]bool{}
	for _, f := range l.set.Files {
		if isWrite(f) {
			written[filepath.Base(f.Path)] = true
			l.judgeName(f)
		}
	}
	l.judgeRemovals()
	l.judgeArrivals()
	l.judgeStagedPushes()
	l.judgeLeavingSandbox()
	// A script that the line writes is as unseen as one on standard input.
	for i, c := range l.set.Commands {
		if c.Class == classOther && slices.ContainsFunc(c.Words, func(text string) bool { return written[filepath.Base(text)] }) {
			l.set.Commands[i].UnseenCode = true
		}
	}
}

func isWrite(f effect.File) bool { return f.Access == effect.Write && !f.Shelved && !f.Pushed }

// judgeName judges a written file whose name matters to the line's other commands.
func (l *line) judgeName(f effect.File) {
	if name := filepath.Base(f.Path); l.ignoreReaders > 0 && in(name, ".gitignore .ignore .rgignore HEAD") {
		l.ask("the line changes "+name+", which decides what its other commands read", name)
	}
	// A new name can come back through a glob or a listing as a flag, or as several words.
	for path := filepath.Clean(f.Path); l.listed && l.spend(1) && !exists(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		name := filepath.Base(path)
		globs := strings.ContainsAny(name, wildcards) && len(l.set.Commands) > 1 && !f.NoFollow
		if name[0] == '-' || strings.ContainsAny(name, blanks+`'"\`) || globs {
			l.ask("the line makes a file whose name its other commands may misread", name)
		}
	}
}

// followCopies judges, at a copy's destination, what the line itself puts in its source.
func (l *line) followCopies() {
	folders := slices.DeleteFunc(slices.Clone(l.copies), func(c copied) bool { return c.to.Tree == nil })
	if len(folders) == 0 {
		return
	}
	resolved := map[string]string{}
	resolve := func(path string) string {
		if resolved[path] == "" && l.spend(len(path)) { // it asks the system about each part
			resolved[path] = realPath(path)
		}
		return resolved[path]
	}
	// A file goes through each copy at most once.
	for round, start := 0, 0; round < len(folders) && l.err == nil; round++ {
		files := l.set.Files[start:]
		start = len(l.set.Files)
		for _, c := range folders {
			from := resolve(c.from)
			for _, f := range files {
				if f.Access != effect.Write || f == c.to || !l.spend(10) {
					continue
				}
				path := resolve(f.Path)
				arrives := f.Tree != nil && f.Tree.From != ""
				if rest, ok := below(path, from); ok && (rest != "" || arrives) {
					f.Path = c.to.Path + rest
					l.file(f)
				} else if rest, ok := below(from, path); ok && arrives {
					l.file(effect.File{Path: c.to.Path, Access: effect.Write, Tree: &effect.Tree{From: f.Tree.From + rest}})
				}
			}
		}
	}
}
