// Package gitrepo answers questions about a git repository.
//
// [Find] and [Repository.Worktrees] follow the one-line files that link a
// checkout to its repository, and start no process. Every other answer comes from
// git itself, run so that no setting of the repository can start a program,
// reach the network or change a file.
//
// Names of files are relative to the top of the checkout, with "/".
package gitrepo

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/model/links"
)

// Repository is one checkout. It remembers git's configuration, so find it afresh for each call.
type Repository struct {
	// Top is the real path of the top of the working tree.
	Top string
	// Embedded is true if git may take a folder on the way to Top for a bare
	// repository, whose configuration is then an ordinary file.
	Embedded bool

	// dir holds this checkout's HEAD; common holds what linked worktrees share.
	dir, common string
	// start is the folder that git is run in.
	start string
	// named is true if git is told of dir, and does not look for it.
	named  bool
	config func() (Config, error)
	git    func() (string, error)
}

// Find returns the checkout that holds a path, which need not exist.
func Find(path string) (Repository, bool) {
	embedded := false
	for top := links.Real(path); ; top = filepath.Dir(top) {
		if filepath.Base(top) != ".git" && readLine(filepath.Join(top, "HEAD")) != "" {
			embedded = true
		}
		dir := filepath.Join(top, ".git")
		info, err := os.Stat(dir)
		if err == nil {
			if !info.IsDir() {
				dir = follow(top, strings.TrimPrefix(readLine(dir), "gitdir: "))
			}
			common := follow(dir, readLine(filepath.Join(dir, "commondir")))
			r := Repository{Top: top, Embedded: embedded, dir: dir, common: common, start: top}
			return r.remembering(), true
		}
		if top == filepath.Dir(top) {
			return Repository{Embedded: embedded}, false
		}
	}
}

// remembering has the checkout look for its program and its configuration only once.
func (r Repository) remembering() Repository {
	r.git = sync.OnceValues(r.findProgram)
	r.config = sync.OnceValues(r.loadConfig)
	return r
}

// In returns the checkout with git started in one of its folders, where relative arguments begin.
func (r Repository) In(dir string) Repository {
	r.start = dir
	return r
}

// Dir returns the folder with this checkout's HEAD and index.
func (r Repository) Dir() string { return r.dir }

// Common returns the real path of the folder with the configuration and
// objects. It is the same for all worktrees of a repository.
func (r Repository) Common() string { return r.common }

// Main returns the top of the repository's main checkout, or "" if it is bare.
func (r Repository) Main() string {
	switch {
	case r.common == "":
		return ""
	case filepath.Base(r.common) == ".git":
		return filepath.Dir(r.common)
	case r.common == links.Real(r.dir):
		return r.Top // a submodule, or a checkout whose git folder lies elsewhere
	}
	return ""
}

// Worktrees returns the real tops of the repository's checkouts, the main one
// first. A linked one counts only if the repository lists it and it points back.
func (r Repository) Worktrees() []string {
	if r.common == "" {
		return nil
	}
	var tops []string
	if main := r.Main(); main != "" {
		tops = append(tops, main)
	}
	entries, _ := os.ReadDir(filepath.Join(r.common, "worktrees")) // most repositories have none
	for _, entry := range entries {
		dir := filepath.Join(r.common, "worktrees", entry.Name())
		link := follow(dir, readLine(filepath.Join(dir, "gitdir")))
		top := filepath.Dir(link)
		back, linked := strings.CutPrefix(readLine(link), "gitdir: ")
		if linked && filepath.Base(link) == ".git" && follow(top, back) == dir {
			tops = append(tops, top)
		}
	}
	return tops
}

// Path returns the absolute path of a file of the checkout.
func (r Repository) Path(name string) string { return filepath.Join(r.Top, filepath.FromSlash(name)) }

// follow returns the real path of what a file in dir points to.
func follow(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return links.Real(path)
}

// maxLine is far more than a file that holds one path needs.
const maxLine = 64 << 10

// readLine returns the trimmed text of a small regular file, or "".
func readLine(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxLine {
		return ""
	}
	text, _ := os.ReadFile(path) // an unreadable file says as little as a missing one
	return strings.TrimSpace(string(text))
}
