package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// MainCheckout returns the folder that stands for dir in its repository's main
// checkout. That is dir itself unless it lies in a linked worktree.
func MainCheckout(dir string) string {
	repo, ok := gitrepo.Find(dir)
	if !ok || repo.Main() == "" || repo.Main() == repo.Top || !slices.Contains(repo.Worktrees(), repo.Top) {
		return dir
	}
	rel, err := filepath.Rel(repo.Top, dir)
	if err != nil || !filepath.IsLocal(rel) {
		return dir
	}
	return filepath.Join(repo.Main(), rel)
}

// Repository identifies a repository by what its files cannot change.
type Repository struct {
	// Made is when git made it, which a move keeps. It is 0 for a folder without git.
	Made int64 `json:"made,omitempty"`
	// Origin is where the person cloned it from.
	Origin string `json:"origin,omitempty"`
}

func repositoryAt(dir string) Repository {
	repo, ok := gitrepo.Find(dir)
	if !ok {
		return Repository{}
	}
	return Repository{Made: madeAt(repo), Origin: originOf(repo)}
}

// madeAt reads the time of a file that git writes once.
func madeAt(repo gitrepo.Repository) int64 {
	info, err := os.Stat(filepath.Join(repo.Common(), "description"))
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}

func originOf(repo gitrepo.Repository) string {
	address := cmp.Or(repo.URLs("origin", false)...)
	if address == "" {
		return ""
	}
	if hosted, ok := gitrepo.Parse(address); ok {
		return hosted.Host + "/" + hosted.Owner + "/" + hosted.Name
	}
	if resolved, err := filepath.EvalSymlinks(absolute(repo.Top, address)); err == nil {
		return resolved
	}
	return pathDigest(address) // it may hold a credential
}

// Is reports whether a folder is in this repository, or in a clone of the same
// origin. It is true if nothing is known of this one.
func (r Repository) Is(dir string) bool {
	if r == (Repository{}) {
		return true
	}
	repo, ok := gitrepo.Find(dir)
	if !ok {
		return r.Origin == ""
	}
	return madeAt(repo) == r.Made && r.Made != 0 || r.Origin != "" && originOf(repo) == r.Origin
}

// SameRepository reports whether two folders are in one repository, in clones of
// one origin, or one in a clone of the other's.
func SameRepository(a, b string) bool {
	names := repositoryNames(a)
	return slices.ContainsFunc(repositoryNames(b), func(name string) bool { return name != "" && slices.Contains(names, name) })
}

func repositoryNames(dir string) []string {
	repo, ok := gitrepo.Find(dir)
	if !ok {
		return nil
	}
	return []string{repo.Top, repo.Common(), originOf(repo)}
}
