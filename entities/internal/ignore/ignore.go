// Package ignore says which files git and ripgrep leave out.
//
// Only the rules inside the repository are read. A user's global rules can but
// leave out more, so a walk without them errs on the side of judging a file.
package ignore

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/knotrust/knotrust/internal/gitrepo"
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
}

type matcher struct {
	root string
	// names are the ignore files, the strongest first.
	names []string
	mu    sync.Mutex
	files map[string][]rule
	repos map[string]gitrepo.Repository
}

func newMatcher(root string, names ...string) *matcher {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	return &matcher{root: root, names: names, files: map[string][]rule{}, repos: map[string]gitrepo.Repository{}}
}

func (m *matcher) match(rel string, dir bool) (ignored, decided bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := filepath.Join(m.root, rel)
	parent := filepath.Dir(file)
	repo, known := m.repos[parent]
	if !known {
		repo, _ = gitrepo.Find(parent)
		m.repos[parent] = repo
	}
	for _, name := range m.names {
		git := name == ".gitignore"
		if git && repo.Top == "" {
			continue
		}
		for base := parent; ; base = filepath.Dir(base) {
			ignored, decided = m.apply(filepath.Join(base, name), base, file, dir)
			if decided {
				return ignored, true
			}
			if git && base == repo.Top || base == filepath.Dir(base) {
				break
			}
		}
	}
	if repo.Top == "" {
		return false, false
	}
	return m.apply(filepath.Join(repo.Common(), "info", "exclude"), repo.Top, file, dir)
}

// apply matches a file against the rules in source, which hold below base.
func (m *matcher) apply(source, base, file string, dir bool) (ignored, decided bool) {
	rules, known := m.files[source]
	if !known {
		rules = load(source)
		m.files[source] = rules
	}
	rel := strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(file, base)), "/")
	for i := len(rules) - 1; i >= 0; i-- {
		r := rules[i]
		name := rel
		if !r.rooted {
			name = path.Base(rel)
		}
		if (dir || !r.dirOnly) && doublestar.MatchUnvalidated(r.glob, name) {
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
		// Braces are plain text to git and a choice to ripgrep: take whichever skips less.
		if (r.negated || !strings.Contains(r.glob, "{")) && doublestar.ValidatePattern(r.glob) {
			rules = append(rules, r)
		}
	}
	return rules
}
