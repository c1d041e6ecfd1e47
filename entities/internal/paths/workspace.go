// Package paths finds the files that a call would really touch, and labels them.
//
// The labels secret, protected and knotrust only ever restrict, so they are
// given generously: in any letter case, under any name that a file has on the
// way through links, and outside the workspace too. Every other label may
// permit something, and is given only for the file's real path.
package paths

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// The labels with a meaning of their own.
const (
	Secret    = "secret"
	Knotrust  = "knotrust"
	protected = "protected"
	writable  = "writable"
)

// Options describes a workspace. Paths are absolute; Home and State may be empty.
type Options struct {
	Root, Home, State string
	// Guarded are files and folders under self-protection, beside the built-in ones.
	Guarded []string
	// Labels has globs that passed [CheckGlob].
	Labels map[string][]string
	// Named reports whether a policy on such access names the "Path" or "Label".
	Named func(access effect.Access, kind, id string) bool
}

// Workspace resolves and labels paths. It is safe for concurrent use.
type Workspace struct {
	root, home string
	caseless   bool
	labels     []label
	named      func(access effect.Access, kind, id string) bool
	// state and guarded are the names, as given and as resolved, of the state
	// folder and of Options.Guarded.
	state, guarded []string
}

// New returns the workspace.
func New(o Options) (*Workspace, error) {
	if !filepath.IsAbs(o.Root) {
		return nil, fmt.Errorf("the workspace %q is not an absolute path", o.Root)
	}
	w := &Workspace{caseless: ignoresCase(o.Root), named: o.Named}
	w.root = w.locate(o.Root, route{}).real
	if o.Home != "" {
		w.home = w.locate(w.Abs(w.root, o.Home), route{}).real
	}
	if o.State != "" {
		w.state = w.locate(w.Abs(w.root, o.State), route{}).names()
	}
	for _, path := range o.Guarded {
		w.guarded = append(w.guarded, w.locate(w.Abs(w.root, path), route{noFollow: true}).real)
	}
	globs := map[string][]string{}
	maps.Copy(globs, o.Labels)
	globs[Knotrust] = append(settingGlobs(), globs[Knotrust]...)
	for _, name := range slices.Sorted(maps.Keys(globs)) {
		w.labels = append(w.labels, newLabel(name, globs[name]))
	}
	return w, nil
}

func (p place) names() []string { return append(slices.Clip(p.aliases), p.real) }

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

// id returns the Cedar id of a real path.
func (w *Workspace) id(path string) string {
	if rel, ok := below(w.root, path); ok {
		path = rel
	}
	return norm.NFC.String(filepath.ToSlash(path))
}
