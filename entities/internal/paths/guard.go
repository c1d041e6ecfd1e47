package paths

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/hosts/table"
)

// ownFiles are knotrust's files in whichever folder they lie.
var ownFiles = []string{"knotrust.toml", "knotrust.lock"}

// guard holds the files and folders that decide whether and how knotrust is asked.
type guard struct {
	// state has each name of the state folder, which cannot even be read.
	state []string
	// inRoot are relative to the workspace, and hold in each worktree. outside are absolute.
	inRoot, outside []string
	// settings are the names of knotrust's and the hosts' settings, wherever they lie.
	settings []string
	// onPath are the places where a program would be found in place of knotrust.
	onPath []string
}

func (w *Workspace) newGuard(o Options) guard {
	var g guard
	if o.State != "" {
		g.state = w.locate(w.Abs(w.root, o.State), route{}).names()
	}
	for _, path := range slices.Concat(o.Guarded, w.layers(), w.machine.GuardedPaths(), ownProgram()) {
		path = w.locate(w.Abs(w.root, path), route{noFollow: true}).real
		if rel, ok := below(w.root, path); ok {
			g.inRoot = append(g.inRoot, rel)
		} else {
			g.outside = append(g.outside, path)
		}
	}
	for _, name := range slices.Concat(ownFiles, table.GuardedNames()) {
		g.settings = append(g.settings, filepath.FromSlash(name))
	}
	for _, dir := range filepath.SplitList(w.machine.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			g.onPath = append(g.onPath, filepath.Join(dir, "knotrust"), filepath.Join(dir, "knotrust.exe"))
		}
	}
	return g
}

// layers returns the folders of the organisation's and the user's rules, whether or not they exist.
func (w *Workspace) layers() []string {
	dirs := []string{filepath.FromSlash("/etc/knotrust")}
	if org := w.machine.Getenv("KNOTRUST_ORG"); org != "" {
		dir, _ := filepath.Abs(org) // it fails only with no working folder
		dirs = append(dirs, dir)
	}
	if w.home != "" {
		dirs = append(dirs, filepath.Join(w.home, ".config", "knotrust"))
	}
	if dir := w.folderIn("XDG_CONFIG_HOME"); dir != "" {
		dirs = append(dirs, filepath.Join(dir, "knotrust"))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// ownProgram returns the running knotrust, and the link that started it. It
// leaves out a program that only embeds the gate.
var ownProgram = sync.OnceValue(func() (paths []string) {
	build, known := debug.ReadBuildInfo()
	if !known || !strings.HasSuffix(build.Path, "/cmd/knotrust") {
		return nil
	}
	if program, err := os.Executable(); err == nil {
		paths = append(paths, program)
	}
	if len(os.Args) > 0 && filepath.IsAbs(os.Args[0]) {
		paths = append(paths, os.Args[0])
	}
	return paths
})

func hostSettings() []string {
	globs := table.GuardedGlobs()
	for _, name := range table.GuardedNames() {
		globs = append(globs, "**/"+name+"/**")
	}
	return globs
}

// globs covers all that is guarded, but for the hosts' usual settings.
func (g *guard) globs() []string {
	globs := folderGlobs(slices.Concat(g.state, g.outside))
	for _, rel := range g.inRoot {
		globs = append(globs, "./"+strings.TrimPrefix(literalGlob(rel)+"/**", "./"))
	}
	for _, name := range ownFiles {
		globs = append(globs, "**/"+name+"/**")
	}
	return globs
}

// inState reports whether a name of a place is, or lies in, the state folder.
func (g *guard) inState(names []name) bool {
	return slices.ContainsFunc(names, func(n name) bool {
		return slices.ContainsFunc(g.state, func(dir string) bool { return within(fold(dir), fold(n.path)) })
	})
}

// shadows reports whether a place would be run for the command "knotrust".
func (g *guard) shadows(names []name) bool {
	return slices.ContainsFunc(names, func(n name) bool { return slices.Contains(g.onPath, n.path) })
}

// holdsGuarded reports whether a self-protected file lies in a real path, or would if it were made.
func (s *Survey) holdsGuarded(path string) bool {
	g := &s.w.guard
	s.loadLinks(s.checkouts.rootOf(path))
	dir := fold(path)
	holds := func(file string) bool { return within(dir, fold(file)) }
	holdsBelow := func(top string, names []string) bool {
		related := top != "" && (holds(top) || within(fold(top), dir))
		return related && slices.ContainsFunc(names, func(rel string) bool { return holds(filepath.Join(top, rel)) })
	}
	inRoot := func(root string) bool { return holdsBelow(root, g.settings) || holdsBelow(root, g.inRoot) }
	return slices.ContainsFunc(g.state, holds) || slices.ContainsFunc(g.outside, holds) ||
		slices.ContainsFunc(s.checkouts.roots, inRoot) || holdsBelow(s.w.home, g.settings) ||
		slices.ContainsFunc(s.links, func(l link) bool { return l.purpose == forGuard && holds(l.real) })
}
