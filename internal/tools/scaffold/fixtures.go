package scaffold

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

// Lists of words, each between spaces.
const (
	testWords = " test tests testdata testing testutil testutils testsuite fixture fixtures spec specs e2e mocks snapshots "
	// Below these, a folder named "test" is an environment, with real credentials.
	deploymentWords = " env envs environment environments overlays deploy deployment deployments infra terraform k8s helm config "
)

// TrackedSecrets returns the files that git tracks and that are secret, relative
// to the workspace. Each of them stops every search and diff that would print it.
func TrackedSecrets(p *config.Project) ([]string, error) {
	repo, found := gitrepo.Find(p.Dir)
	if !found {
		return nil, nil
	}
	tracked, err := repo.Tracked()
	if err != nil {
		return nil, err
	}
	return p.Resolver.SecretAmong(inWorkspace(repo, p.Dir, tracked)), nil
}

// inWorkspace returns those of a repository's names that lie in dir, relative to dir.
func inWorkspace(repo gitrepo.Repository, dir string, names []string) (inside []string) {
	folder, _ := repo.Name(dir)
	for _, name := range names {
		if rel, ok := strings.CutPrefix(name, folder+"/"); ok || folder == "." {
			inside = append(inside, rel)
		}
	}
	return inside
}

// fixtures returns the committed test files of the real folder dir that would
// count as secrets. It includes those that only the history has, and leaves out
// one that was changed since its commit.
func fixtures(dir string) ([]string, error) {
	repo, found := gitrepo.Find(dir)
	if !found {
		return nil, nil
	}
	committed, err := repo.Tree("HEAD")
	if err != nil {
		return nil, nil //nolint:nilerr // there is no commit yet, or no git to ask: nothing is excepted
	}
	names := map[string]bool{}
	for _, f := range committed {
		names[f.Name] = isFixture(f.Name)
	}
	earlier, _ := repo.Log("--diff-filter=D", "--max-count=2000", "HEAD") // a history that is too long only leaves more secret
	for _, change := range earlier {
		if _, known := names[change.Name]; !known && missing(repo.Path(change.Name)) {
			names[change.Name] = isFixture(change.Name)
		}
	}
	changed, err := repo.Changed()
	if err != nil {
		return nil, err
	}
	for _, status := range changed {
		names[status.Name] = false
	}
	var candidates []string
	for name, is := range names {
		if is {
			candidates = append(candidates, name)
		}
	}
	slices.Sort(candidates)
	resolver, err := entities.NewResolver(entities.Options{Workspace: dir})
	if err != nil {
		return nil, err
	}
	return resolver.SecretAmong(inWorkspace(repo, dir, candidates)), nil
}

func isFixture(name string) bool {
	folders := strings.Split(strings.ToLower(name), "/")
	for _, folder := range folders[:len(folders)-1] {
		if listed(deploymentWords, folder) {
			return false
		}
		words := strings.FieldsFunc(folder, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
		if slices.ContainsFunc(words, func(word string) bool { return listed(testWords, word) }) {
			return true
		}
	}
	return false
}

// literalGlobs returns a glob for each file that matches only that file.
func literalGlobs(names []string) (globs []string) {
	for _, name := range names {
		glob := model.LiteralGlob(filepath.ToSlash(name))
		if strings.HasPrefix(glob, "~") {
			glob = "./" + glob
		}
		globs = append(globs, glob)
	}
	return globs
}
