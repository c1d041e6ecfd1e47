package gitrepo

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model/links"
)

// UnsavedKind says why git cannot restore something.
type UnsavedKind int

// The reasons why git cannot restore something.
const (
	// Changed is a tracked file that differs from HEAD, or may.
	Changed UnsavedKind = iota + 1
	// Untracked is a file that git does not ignore, or a whole repository inside another.
	Untracked
	// Ignored is a file, or a whole folder.
	Ignored
	// Outside is a file or a whole folder that is in no repository.
	Outside
)

// Unsaved is a file or folder that exists, and that git cannot restore.
type Unsaved struct {
	// Path is absolute, with no link in it but perhaps the last name.
	Path string
	Kind UnsavedKind
}

// maxPathspecs is how many paths git is given. With more, it is asked about the whole checkout.
const maxPathspecs = 100

// Unrestorable returns what lies at or below the absolute paths and is in no
// commit, sorted by path. It looks into submodules and worktrees, and follows no
// link in a last name.
func Unrestorable(paths []string) ([]Unsaved, error) {
	found := map[string]UnsavedKind{}
	if err := gather(paths, found); err != nil {
		return nil, err
	}
	var all []Unsaved
	for _, file := range slices.Sorted(maps.Keys(found)) {
		all = append(all, Unsaved{file, found[file]})
	}
	return all, nil
}

func gather(paths []string, found map[string]UnsavedKind) error {
	byFolder := map[string]Repository{}
	byTop := map[string]Repository{}
	names := map[string][]string{}
	for _, file := range paths {
		file = filepath.Clean(file)
		file = filepath.Join(links.Real(filepath.Dir(file)), filepath.Base(file))
		info, err := os.Lstat(file)
		if err != nil {
			continue
		}
		folder := file
		if !info.IsDir() {
			folder = filepath.Dir(file)
		}
		r, known := byFolder[folder]
		if !known {
			r, _ = Find(folder)
			byFolder[folder] = r
		}
		name, inside := r.Name(file)
		if !inside {
			found[file] = Outside
			continue
		}
		byTop[r.Top] = r
		names[r.Top] = append(names[r.Top], name)
	}
	for top, r := range byTop {
		if err := r.gather(names[top], found); err != nil {
			return err
		}
	}
	return nil
}

func (r Repository) gather(names []string, found map[string]UnsavedKind) error {
	wanted := newSelection(names)
	statuses, err := r.status(append([]string{"--untracked-files=all", "--ignored=matching", "--"}, wanted.pathspecs()...)...)
	if err != nil {
		return err
	}
	index, err := r.index(wanted.pathspecs())
	if err != nil {
		return err
	}
	var inner []string
	for _, top := range r.Worktrees() {
		if name, inside := r.Name(top); inside && top != r.Top && wanted.covers(name) {
			inner = append(inner, top)
		}
	}
	add := func(name string, kind UnsavedKind) {
		_, err := os.Lstat(r.Path(name))
		if err == nil && !slices.Contains(inner, r.Path(name)) {
			found[r.Path(name)] = kind
		}
	}
	for _, f := range index {
		switch {
		case !wanted.covers(f.Name):
		case f.Submodule:
			if module, _ := Find(r.Path(f.Name)); module.Top == r.Path(f.Name) {
				inner = append(inner, module.Top)
			}
		case f.Unwatched:
			add(f.Name, Changed)
		}
	}
	for _, s := range statuses {
		if wanted.covers(s.Name) {
			add(s.Name, s.kind())
		}
	}
	// Git says nothing sure of what lies inside an ignored folder.
	ignored, err := r.Ignored(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "." }))
	if err != nil {
		return err
	}
	for _, name := range ignored {
		add(name, Ignored)
	}
	return gather(inner, found)
}

func (s Status) kind() UnsavedKind {
	switch {
	case s.Ignored:
		return Ignored
	case s.Untracked:
		return Untracked
	}
	return Changed
}

// caseless is true where a name may be typed in any letter case.
const caseless = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

// selection is a set of files and folders of one checkout.
type selection map[string]bool

func newSelection(names []string) selection {
	s := selection{}
	for _, name := range names {
		s[foldCase(name)] = true
	}
	return s
}

func foldCase(name string) string {
	if caseless {
		return strings.ToLower(name)
	}
	return name
}

// covers reports whether a name, or a folder above it, is selected.
func (s selection) covers(name string) bool {
	for name = foldCase(name); name != "."; name = path.Dir(name) {
		if s[name] {
			return true
		}
	}
	return s["."]
}

func (s selection) pathspecs() []string {
	if len(s) > maxPathspecs || s["."] {
		return nil
	}
	magic := ":(literal)"
	if caseless {
		magic = ":(literal,icase)"
	}
	var specs []string
	for name := range s {
		specs = append(specs, magic+name)
	}
	return specs
}
