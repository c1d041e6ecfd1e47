package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// dependencyFolders hold a folder for each package that was installed.
var dependencyFolders = []string{"node_modules", "bower_components", "site-packages", "dist-packages", ".terraform/modules"}

// vendorFolders do so only beside one of these files, since people use their names for other things.
var vendorFolders = map[string][]string{
	"vendor": {"go.mod", "composer.json", "Gemfile", "Cargo.toml"},
	"deps":   {"mix.exs"},
	"Pods":   {"Podfile"},
}

// inDependency reports whether a name lies in a package of other people's code.
func (s *Survey) inDependency(n *name) bool {
	view := "/" + n.exact[anywhere]
	for _, folder := range dependencyFolders {
		_, rest, found := strings.Cut(view, "/"+folder+"/")
		if found && strings.Contains(rest, "/") {
			return true
		}
	}
	for folder, manifests := range vendorFolders {
		_, rest, found := strings.Cut(view, "/"+folder+"/")
		if found && strings.Contains(rest, "/") && holdsAny(above(n.path, strings.Count(rest, "/")+2), manifests) {
			return true
		}
	}
	return n.exact[atWorkspace] == "" && s.w.caches().matches(n)
}

func above(path string, levels int) string {
	for range levels {
		path = filepath.Dir(path)
	}
	return path
}

func holdsAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(child(dir, name))
		return err == nil
	})
}

// isPlainDependency reports whether a real folder is other people's code, in
// which neither the config nor a policy singles anything out.
func (s *Survey) isPlainDependency(dir string) bool {
	inside := s.name(child(dir, anyName))
	if !s.inDependency(&inside) || s.holdsGuarded(dir) {
		return false
	}
	folder := s.name(dir)
	for _, l := range s.w.labels {
		sets := []globSet{l.own, l.fixed}
		if l.leaning != restricts {
			sets = append(sets, l.except, l.fixedExcept)
		}
		if slices.ContainsFunc(sets, func(set globSet) bool { return set.mayDifferBelow(&folder) }) {
			return false
		}
	}
	id := s.id(dir) + "/"
	concerns := func(forbidden string) bool {
		return strings.HasPrefix(forbidden+"/", id) || strings.HasPrefix(id, forbidden+"/")
	}
	linked := func(l link) bool { return within(dir, l.real) || within(l.real, dir) && l.purpose == forPolicy }
	return !slices.ContainsFunc(s.w.forbidden, concerns) && !slices.ContainsFunc(s.links, linked)
}
