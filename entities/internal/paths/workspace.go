// Package paths finds the files that a call would really touch, and labels them.
//
// The labels secret, protected, sensitive and knotrust only ever restrict, so
// they are given generously: in any letter case, under any name that a file has
// through links, and outside the workspace too. A label that may permit
// something is given for the file's real path, or through a link that the agent
// cannot have made. A project's own label may do either, so where the two ways
// differ the file is judged both with it and without.
package paths

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// Options describes a workspace. Paths are absolute; Home and State may be empty.
type Options struct {
	Root, Home, State string
	// Guarded are files and folders under self-protection, beside the built-in ones.
	Guarded []string
	// Labels and Fixed have globs that passed [CheckGlob]. For each label in Fixed,
	// those globs and the built-in ones hold whatever Labels excepts.
	Labels, Fixed map[string][]string
	// Named reports whether a policy on such access names the "Path" or "Label".
	Named func(access effect.Access, kind, id string) bool
	// Forbidden are the ids of the Paths that policies restrict.
	Forbidden []string
}

// Workspace resolves and labels paths. It is safe for concurrent use.
type Workspace struct {
	locator
	home    string
	machine table.Machine

	// prepare fills in the rest, which a call that touches no file does not need.
	prepare func()
	// temp are the real temporary folders, and moves what variables have moved.
	temp  []string
	moves []link

	guard     guard
	labels    []label
	secrets   secretRules
	caches    func() *globSet
	named     func(access effect.Access, kind, id string) bool
	forbidden []string

	checkouts    cache[*checkouts]
	outsideLinks cache[[]link]
}

// New returns the workspace.
func New(o Options) (*Workspace, error) {
	if !filepath.IsAbs(o.Root) {
		return nil, fmt.Errorf("the workspace %q is not an absolute path", o.Root)
	}
	w := &Workspace{locator: locator{caseless: ignoresCase(o.Root)}, named: o.Named, forbidden: o.Forbidden}
	w.root = w.locate(o.Root, route{}).real
	if o.Home != "" {
		w.home = w.locate(w.Abs(w.root, o.Home), route{}).real
	}
	w.machine = table.Local(w.home)
	w.prepare = sync.OnceFunc(func() {
		w.temp = Temp(w.home)
		w.moves = w.findMoves()
		w.guard = w.newGuard(o)
		w.labels = w.newLabels(o)
		w.secrets = w.newSecretRules()
	})
	w.caches = sync.OnceValue(func() *globSet { return new(style{}.compile(dependencyCaches...)) })
	return w, nil
}

// Root returns the workspace's real path.
func (w *Workspace) Root() string { return w.root }

// Home returns the real path of the user's home, or "".
func (w *Workspace) Home() string { return w.home }

// Abs joins a relative path to dir without cleaning it.
func (w *Workspace) Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return child(dir, path)
}

// Check reports a path that no file can have.
func Check(path string) error {
	switch {
	case strings.ContainsRune(path, 0):
		return errors.New("a path has a NUL character in it; remove that")
	case len(path) > maxLength:
		return errors.New("a path is longer than 32 KiB")
	}
	return nil
}

func (w *Workspace) expand(path string) (string, bool) {
	if w.home != "" && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		return w.home + path[1:], true
	}
	return path, false
}

// Readings returns every absolute path that a program might take path for,
// when it resolves relative paths against one of dirs.
func (w *Workspace) Readings(path string, dirs []string) []string {
	var all []string
	add := func(reading string) {
		if !slices.Contains(all, reading) {
			all = append(all, reading)
		}
	}
	for _, written := range slices.Compact([]string{path, strings.TrimSpace(path)}) {
		expanded, tilde := w.expand(written)
		for _, dir := range dirs {
			readings := []string{w.Abs(dir, expanded)}
			if tilde && w.Exists(child(dir, "~")) {
				readings = append(readings, child(dir, written))
			}
			for _, reading := range readings {
				add(reading)
				add(filepath.Clean(reading)) // ".." before links, as in Node and Python
				if !ascii(reading) || strings.ContainsAny(reading, "K;`") {
					if p := w.locate(filepath.Clean(reading), route{equivalent: true}); p.respelled {
						for _, name := range p.names() {
							add(name)
						}
					}
				}
			}
		}
	}
	return all
}

// Pin chooses one reading of path. It returns that reading, to be judged, and
// the real path, which no server can take for another file.
func (w *Workspace) Pin(path string, dirs []string, noFollow bool) (reading, pinned string) {
	path, _ = w.expand(path)
	reading = filepath.Clean(w.Abs(dirs[0], path))
	p := w.locate(reading, route{noFollow: noFollow, equivalent: true})
	if p.respelled {
		reading = p.names()[0]
	}
	return reading, p.real
}

// Exists reports whether an absolute path leads to something.
func (w *Workspace) Exists(path string) bool { return w.locate(path, route{}).exists }

// Same reports whether two absolute paths lead to one place.
func (w *Workspace) Same(a, b string) bool {
	return w.locate(a, route{}).real == w.locate(b, route{}).real
}
