// Package ignore says which files git and ripgrep leave out.
//
// Only the rules inside the repository are read. A user's global rules can but
// leave out more, so a walk without them errs on the side of judging a file.
package ignore

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/knotrust/knotrust/internal/gitrepo"

	"github.com/knotrust/knotrust/internal/model/links"
)

// Search returns what ripgrep skips below root, for effect.Tree.Skip. With
// hidden, it searches names that start with a dot.
func Search(root string, hidden bool) func(rel string, dir bool) bool {
	m := sync.OnceValue(func() *matcher { return newMatcher(root, ".rgignore", ".ignore", ".gitignore") })
	return func(rel string, dir bool) bool {
		if ignored, decided := m().match(rel, dir); decided {
			return ignored // a "!" rule brings back even a hidden file
		}
		return !hidden && strings.HasPrefix(path.Base(rel), ".")
	}
}

// Git returns what git does not track below root, for effect.Tree.Skip.
func Git(root string) func(rel string, dir bool) bool {
	m := sync.OnceValue(func() *matcher { return newMatcher(root, ".gitignore") })
	return func(rel string, dir bool) bool {
		ignored, _ := m().match(rel, dir)
		return ignored || path.Base(rel) == ".git"
	}
}

// ByGit reports whether git ignores a file, or a folder above it.
func ByGit(file string) bool {
	repo, found := gitrepo.Find(filepath.Dir(file))
	name, inside := repo.Name(file)
	if !found || !inside {
		return false
	}
	skip := Git(repo.Top)
	for at := name; at != "."; at = path.Dir(at) {
		if skip(at, at != name) {
			return true
		}
	}
	return false
}

type rule struct {
	glob                     string
	negated, dirOnly, rooted bool
	// ending is the text after the glob's last wildcard, which spares most names the matcher.
	ending string
}

// folder holds the rules that start in one folder.
type folder struct {
	path   string
	parent *folder
	// rules has those of each of the matcher's ignore files.
	rules [][]rule
	// top is the nearest folder, this or one above, that is the top of a checkout.
	top *folder
	// excluded are the rules of a top's info/exclude.
	excluded []rule
}

type matcher struct {
	root string
	// names are the ignore files, the strongest first.
	names   []string
	mu      sync.Mutex
	folders map[string]*folder
}

func newMatcher(root string, names ...string) *matcher {
	return &matcher{root: links.Real(root), names: names, folders: map[string]*folder{}}
}

// folder reads a folder's rules, and those of the folders above, once.
func (m *matcher) folder(dir string) *folder {
	if known := m.folders[dir]; known != nil {
		return known
	}
	f := &folder{path: dir}
	m.folders[dir] = f
	if dir != filepath.Dir(dir) {
		f.parent = m.folder(filepath.Dir(dir))
		f.top = f.parent.top
	}
	for _, name := range m.names {
		f.rules = append(f.rules, load(filepath.Join(dir, name)))
	}
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		repo, _ := gitrepo.Find(dir)
		f.top = f
		f.excluded = load(filepath.Join(repo.Common(), "info", "exclude"))
	}
	return f
}

func (m *matcher) match(rel string, dir bool) (ignored, decided bool) {
	file := filepath.Join(m.root, rel)
	m.mu.Lock()
	parent := m.folder(filepath.Dir(file))
	m.mu.Unlock()
	for i, name := range m.names {
		git := name == ".gitignore"
		if git && parent.top == nil {
			continue
		}
		for f := parent; f != nil; f = f.parent {
			ignored, decided = apply(f.rules[i], f.path, file, dir)
			if decided {
				return ignored, true
			}
			if git && f == parent.top {
				break
			}
		}
	}
	if parent.top == nil {
		return false, false
	}
	return apply(parent.top.excluded, parent.top.path, file, dir)
}

// apply matches a file against rules that hold below base. The last that matches decides.
func apply(rules []rule, base, file string, dir bool) (ignored, decided bool) {
	if len(rules) == 0 {
		return false, false
	}
	rel := strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(file, base)), "/")
	last := path.Base(rel)
	for _, r := range slices.Backward(rules) {
		name := last
		if r.rooted {
			name = rel
		}
		if (dir || !r.dirOnly) && strings.HasSuffix(name, r.ending) && doublestar.MatchUnvalidated(r.glob, name) {
			return !r.negated, true
		}
	}
	return false, false
}

func load(source string) []rule {
	if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(source) // without its rules, more is judged
	var rules []rule
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirOnly = strings.CutSuffix(line, "/")
		r.rooted = strings.Contains(line, "/")
		r.glob = strings.TrimPrefix(line, "/")
		if strings.HasSuffix(r.glob, "/**") {
			r.glob += "/*" // what lies inside, not the folder itself
		}
		r.ending = r.glob[strings.LastIndexAny(r.glob, `*?]}\/`)+1:]
		// Braces are plain text to git and a choice to ripgrep: take whichever skips less.
		if (r.negated || !strings.Contains(r.glob, "{")) && doublestar.ValidatePattern(r.glob) {
			rules = append(rules, r)
		}
	}
	return rules
}
