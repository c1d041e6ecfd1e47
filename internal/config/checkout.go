package config

import (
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

// SameRepository reports whether two folders are in clones of one repository.
// It goes by their origins, which the person who cloned them chose and their
// files cannot change.
func SameRepository(a, b string) bool {
	names := repositoryNames(a)
	return slices.ContainsFunc(repositoryNames(b), func(name string) bool { return slices.Contains(names, name) })
}

func repositoryNames(dir string) []string {
	repo, ok := gitrepo.Find(dir)
	if !ok {
		return nil
	}
	names := []string{repo.Top, repo.Common()}
	for _, address := range repo.URLs("origin", false) {
		if hosted, ok := gitrepo.Parse(address); ok {
			address = hosted.Host + "/" + hosted.Owner + "/" + hosted.Name
		} else if resolved, err := filepath.EvalSymlinks(absolute(repo.Top, address)); err == nil {
			address = resolved
		}
		names = append(names, address)
	}
	return names
}
