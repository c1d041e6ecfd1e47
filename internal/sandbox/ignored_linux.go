package sandbox

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// ignoredFiles says what git ignores in each checkout, and does not track.
type ignoredFiles struct {
	checkouts []string

	mu    sync.Mutex
	rules map[string]*ignoreRules
}

// ignoreRules is what is known of one checkout.
type ignoreRules struct {
	repository gitrepo.Repository
	matches    func(rel string, folder bool) bool
	folders    map[string]bool
	// tracked is sorted, and read when the index had the time indexed.
	tracked []string
	indexed time.Time
}

func newIgnoredFiles(checkouts []string) *ignoredFiles {
	return &ignoredFiles{checkouts: checkouts, rules: map[string]*ignoreRules{}}
}

// has takes a real path, which need not exist.
func (f *ignoredFiles) has(file string, folder bool) bool {
	checkout := ""
	for _, candidate := range f.checkouts {
		if len(candidate) > len(checkout) && within(candidate, file) {
			checkout = candidate
		}
	}
	if checkout == "" || checkout == file {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	rules, known := f.rules[checkout]
	if !known {
		if repository, found := gitrepo.Find(checkout); found {
			rules = &ignoreRules{repository: repository, matches: entities.GitIgnores(checkout), folders: map[string]bool{}}
		}
		f.rules[checkout] = rules
	}
	return rules != nil && rules.ignores(file[len(checkout)+1:], folder) && (folder || rules.isUntracked(file))
}

// forget makes the rules be read again.
func (f *ignoredFiles) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.rules)
}

func (r *ignoreRules) ignores(rel string, folder bool) bool {
	if rel == "." {
		return false
	}
	if ignored, known := r.folders[rel]; known && folder {
		return ignored
	}
	ignored := r.ignores(path.Dir(rel), true) || r.matches(rel, folder)
	if folder {
		r.folders[rel] = ignored
	}
	return ignored
}

func (r *ignoreRules) isUntracked(file string) bool {
	info, err := os.Stat(r.repository.Dir() + "/index")
	if err != nil {
		return os.IsNotExist(err)
	}
	if !info.ModTime().Equal(r.indexed) {
		if r.tracked, err = r.repository.Tracked(); err != nil {
			return false
		}
		r.indexed = info.ModTime()
	}
	_, tracked := slices.BinarySearch(r.tracked, strings.TrimPrefix(file, r.repository.Top+"/"))
	return !tracked
}
