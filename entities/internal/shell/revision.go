package shell

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// revisionsAndPaths sorts the operands as git does: before --, a path must exist or be a pattern.
func (c *call) revisionsAndPaths() (revisions, paths []word) {
	dashes := c.dashes
	for i, operand := range c.takeOperands() {
		switch {
		case dashes >= 0 && i >= dashes, dashes < 0 && c.isPath(operand):
			paths = append(paths, operand)
		default:
			revisions = append(revisions, operand)
		}
	}
	return revisions, paths
}

// isPath reports whether git surely takes an operand for a path, and not for a revision.
func (c *call) isPath(operand word) bool {
	values, known := operand.values()
	return known && !slices.ContainsFunc(values, func(text string) bool { return !c.namesPath(text) })
}

func (c *call) namesPath(text string) bool {
	switch {
	case strings.HasPrefix(text, ":"):
		return len(text) == 1 || text == ":/" || strings.ContainsAny(text[1:2], "!^(")
	case strings.ContainsAny(text, wildcards+"…") && !strings.ContainsAny(text, ":{"):
		return true
	}
	return exists(c.w.path(text)) || !fromHead(text) && c.isTracked(text)
}

// fromHead reports whether a revision is HEAD or one of its ancestors, and so a commit.
func fromHead(revision string) bool {
	rest, ok := strings.CutPrefix(revision, "HEAD")
	return (ok || revision == "@") && strings.Trim(rest, "@~^0123456789") == ""
}

// isTracked reports whether a path that is gone from the disk is in the index, and is no revision too.
func (c *call) isTracked(text string) bool {
	r := c.repository()
	name, inside := r.Name(realPath(c.w.path(text)))
	if !inside || strings.Contains(name, "..") || c.knows(text) {
		return false
	}
	index, _ := r.index() // then it is judged as a revision, which fails in the same way
	return slices.ContainsFunc(index, func(f gitrepo.File) bool { return f.Name == name || strings.HasPrefix(f.Name, name+"/") })
}

// revision judges the files that a name such as HEAD:path, or the id of a blob
// or a tree, stands for. It reports whether the name is one of those, and so no commit.
func (c *call) revision(name word) (file bool) {
	values, known := name.values()
	if !known {
		if name.kind != ident && !name.numeric() {
			c.doubt(name.text + " is not known, and could name a file")
			c.reveal(c.anyContents())
		}
		return false
	}
	for _, value := range values {
		file = c.namedFiles(value)
		sides := strings.Split(value, "..")
		if len(sides) > 1 && file {
			sides = append(sides, value) // the dots may be a path's
		}
		for _, side := range sides {
			file = c.storedFiles(strings.Trim(side, "^.")) || file
		}
	}
	return file
}

// namedFiles judges the path after a colon by its name, whether or not git has it.
func (c *call) namedFiles(revision string) (file bool) {
	if strings.HasPrefix(revision, ":/") {
		return false
	}
	// A colon may also stand in a date, in a search, or after a stage's number.
	for rest := revision; strings.Contains(rest, ":") && c.spend(1); {
		_, rest, _ = strings.Cut(rest, ":")
		first, _, _ := strings.Cut(rest, "..")
		for _, name := range slices.Compact([]string{rest, first}) {
			if name != "" || rest == "" {
				c.doubt(c.touch(c.w, literal(c.storedPath(name)), effect.File{}))
			}
		}
		file = !strings.Contains(revision, "{")
	}
	if file {
		c.printed = append(c.printed, realPath(c.storedPath(afterColon(revision))))
	}
	return file
}

// storedPath returns the path that follows the colon of a revision.
func (c *call) storedPath(name string) string {
	r := c.repository()
	if !r.found() || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		return c.w.path(name)
	}
	return r.Path(name)
}

// storedFiles judges what is in a blob or a tree, and reports whether the revision is one.
func (c *call) storedFiles(revision string) bool {
	r := c.repository()
	if revision == "" || fromHead(revision) || !r.found() {
		return false
	}
	named, err := r.object(c.w.dir, revision)
	if errors.Is(err, errTooMany) {
		c.reveal(c.anyContents())
		return false
	}
	c.unchecked(err)
	var files []gitrepo.File
	switch {
	case named.kind == "blob":
		files = []gitrepo.File{{Object: named.id}}
	case named.kind != "tree":
		return false
	case c.name == "git cat-file" || c.name == "git show":
		return true // they list its names
	default:
		files, err = r.tree(c.w.dir, named.id)
		c.unchecked(err)
	}
	// A program in the sandbox can put any folder's tree in the place of a file.
	if folder, ok := c.nameInCommit(revision); ok && (named.kind == "blob" || !c.env.Sandbox) {
		all := contents{}
		for _, f := range files {
			all.stored(path.Join(folder, f.Name), f.Object)
		}
		c.reveal(all)
	} else {
		c.reveal(c.contentsByID(files))
	}
	return true
}

// nameInCommit returns the name in the checkout of a revision such as HEAD:path.
func (c *call) nameInCommit(revision string) (name string, ok bool) {
	r := c.repository()
	base, rest, found := strings.Cut(revision, ":")
	if !found || strings.Contains(rest, ":") {
		return "", false
	}
	if base != "" && !fromHead(base) {
		if named, _ := r.object(c.w.dir, base); named.kind != "commit" {
			return "", false
		}
	}
	file := c.storedPath(rest)
	return r.Name(filepath.Join(realPath(filepath.Dir(file)), filepath.Base(file)))
}

// contentsByID returns each name under which the repository has ever had the files' contents.
func (c *call) contentsByID(files []gitrepo.File) contents {
	wanted := map[string]bool{}
	for _, f := range files {
		wanted[f.Object] = true
	}
	r := c.repository()
	changes, err := r.everything()
	c.unchecked(err)
	index, err := r.index()
	c.unchecked(err)
	all := contents{}
	for _, change := range changes {
		if wanted[change.New] {
			all.stored(change.Name, change.New)
		}
	}
	for _, f := range index {
		if wanted[f.Object] {
			all.stored(f.Name, f.Object)
		}
	}
	return all
}

// anyContents returns all that git could print: each version of each file, committed or not.
func (c *call) anyContents() contents {
	r := c.repository()
	all := contents{}
	if !r.found() {
		return all
	}
	changes, err := r.everything()
	c.unchecked(err)
	all.patches(changes)
	statuses, err := r.changed()
	c.unchecked(err)
	all.edits(statuses, true)
	return all
}

// reveal judges files that a command prints whatever its patterns say.
func (c *call) reveal(files contents) {
	r := c.repository()
	if len(files) == 1 {
		for name := range files {
			c.reachFiles(pathspecs{wanted: c.pathspec(r, world{dir: r.Top}, name)}, gitAccess{files: files})
		}
	} else if len(files) > 0 {
		c.file(effect.File{Path: r.Top, Tree: files.tree(r, "", anyName)})
	}
}
