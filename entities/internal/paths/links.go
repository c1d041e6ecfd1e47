package paths

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
)

// maxListed is the most entries of a folder that are read to spare a look at each name.
const maxListed = 2000

// link says that a path in a glob or a policy is not where its files really
// are, because of a symbolic link or a variable that moves it.
type link struct {
	written, real string
	// trusted is true if the agent cannot have made it.
	trusted bool
	purpose purpose
}

// purpose is why a path is looked up.
type purpose int

const (
	forLabel purpose = iota
	forGuard
	forPolicy
)

// nameOf returns the name that a real path in l.real has through the link.
func (l link) nameOf(path string) string {
	rest, _ := below(l.real, path)
	return filepath.Join(l.written, rest)
}

// linksTo returns the links that give a real path another name.
func (s *Survey) linksTo(path string) (links []link) {
	s.loadLinks(s.checkouts.rootOf(path))
	for _, l := range s.links {
		if within(l.real, path) {
			links = append(links, l)
		}
	}
	return links
}

// loadLinks adds the links of a root, or for "" those that matter only outside the workspace.
func (s *Survey) loadLinks(root string) {
	if slices.Contains(s.loaded, root) {
		return
	}
	s.loaded = append(s.loaded, root)
	kept := &s.checkouts.openingLinks
	find := s.findOpeningLinks
	if root != "" {
		kept = s.checkouts.links[root]
		find = func(_ []link, watch watched) []link { return s.findRootLinks(root, watch) }
	}
	s.links = append(slices.Clip(s.links), kept.get(find)...)
}

func (s *Survey) findRootLinks(root string, watch watched) []link {
	f := s.newLinkFinder(watch)
	f.list(root)
	for _, l := range s.w.labels {
		for _, set := range s.w.restrictingSets(&l) {
			for _, g := range set.globs {
				if (g.anchor == atWorkspace || g.anchor == anywhere) && f.mayLeadElsewhere(g.start) {
					f.look(child(root, filepath.FromSlash(g.start)), purposeOf(l.name))
				}
			}
		}
	}
	for _, rel := range s.w.guard.inRoot {
		f.lookInside(child(root, rel))
	}
	for _, id := range s.w.forbidden {
		if !filepath.IsAbs(id) && id != "." {
			f.look(filepath.Join(root, id), forPolicy)
		}
	}
	return f.links
}

func (s *Survey) findOutsideLinks(_ []link, watch watched) []link {
	w := s.w
	f := s.newLinkFinder(watch)
	f.list(w.home)
	for _, l := range w.labels {
		for _, set := range append(w.restrictingSets(&l), l.own, l.fixed, l.except, l.fixedExcept) {
			for _, g := range set.globs {
				if g.anchor == anywhere {
					g.anchor = atHome
				}
				f.lookAtStart(&g, purposeOf(l.name))
			}
		}
	}
	for _, path := range w.guard.outside {
		f.look(path, forGuard)
		f.lookInside(path)
	}
	for _, id := range w.forbidden {
		if filepath.IsAbs(id) {
			f.look(filepath.Clean(id), forPolicy)
		}
	}
	return f.links
}

func (s *Survey) findOpeningLinks(_ []link, watch watched) []link {
	f := s.newLinkFinder(watch)
	f.list(s.w.home)
	all := s.checkouts.openings()
	for _, set := range []globSet{all.readable.system, all.readable.personal, all.scratch.system, all.scratch.personal} {
		for i := range set.globs {
			f.lookAtStart(&set.globs[i], forLabel)
		}
	}
	return f.links
}

// restrictingSets returns the globs of a label that hold under any name of a file.
func (w *Workspace) restrictingSets(l *label) []globSet {
	switch {
	case l.leaning == permits:
		return []globSet{l.except, l.fixedExcept}
	case l.name == model.Secret:
		return []globSet{l.own, l.fixed, w.secrets.files, w.secrets.folders, w.secrets.lists, w.secrets.secretsFolder, w.secrets.settings}
	}
	return []globSet{l.own, l.fixed, l.builtIn, l.inDependencies}
}

func purposeOf(name model.Label) purpose {
	if name == model.Knotrust {
		return forGuard
	}
	return forLabel
}

// linkFinder looks up many paths, most of them missing, with few system calls.
type linkFinder struct {
	*Survey
	watch watched
	// leading holds the folded names of the links and folders in the one folder that
	// was listed. It is nil if that could not be read whole.
	leading map[string]bool
	// types holds what was found at each path that was looked up.
	types map[string]fs.FileMode
	links []link
}

func (s *Survey) newLinkFinder(watch watched) *linkFinder {
	return &linkFinder{Survey: s, watch: watch, types: map[string]fs.FileMode{}}
}

// list reads a real folder, and watches it.
func (f *linkFinder) list(dir string) {
	if dir == "" {
		return
	}
	f.watch.add(dir)
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		f.types[above] = fs.ModeDir
	}
	entries, whole := firstEntries(dir)
	if !whole {
		return
	}
	f.leading = map[string]bool{}
	for _, e := range entries {
		if !e.Type().IsRegular() {
			f.leading[fold(e.Name())] = true
			f.types[child(dir, e.Name())] = e.Type()
		}
	}
}

// mayLeadElsewhere is false for a path in the listed folder that surely has no link on it.
func (f *linkFinder) mayLeadElsewhere(rel string) bool {
	first, _, _ := strings.Cut(rel, "/")
	return rel != "" && (f.leading == nil || f.leading[fold(first)])
}

// lookAtStart looks at where a glob starts, if that is outside the workspace. The listed folder is the home.
func (f *linkFinder) lookAtStart(g *glob, why purpose) {
	moved := func(move link) bool {
		rel, _ := below(f.w.home, move.written)
		return within(rel, filepath.FromSlash(g.start))
	}
	if g.anchor != atHome || f.mayLeadElsewhere(g.start) || slices.ContainsFunc(f.w.moves, moved) {
		f.look(f.w.startOf(g), why)
	}
}

// firstEntries returns some of a folder's entries, and whether that is all of them.
func firstEntries(dir string) (entries []fs.DirEntry, whole bool) {
	folder, err := openFolder(dir)
	if err != nil {
		return nil, errors.Is(err, fs.ErrNotExist)
	}
	defer folder.Close()
	entries, err = folder.ReadDir(maxListed)
	return entries, (err == nil || errors.Is(err, io.EOF)) && len(entries) < maxListed
}

// linked reports whether a link lies on a path.
func (f *linkFinder) linked(path string) bool {
	at := filepath.VolumeName(path) + separator
	for name := range strings.SplitSeq(strings.TrimPrefix(path, at), separator) {
		at = child(at, name)
		mode, known := f.types[at]
		if !known {
			if info, err := os.Lstat(at); err == nil {
				mode = info.Mode().Type()
			}
			f.types[at] = mode
		}
		if mode&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
			return true
		}
		if !mode.IsDir() {
			return false
		}
	}
	return false
}

// look adds a link for each other place that a path stands for.
func (f *linkFinder) look(written string, why purpose) {
	if written == "" {
		return
	}
	for _, spelling := range f.w.spellings(written) {
		p := place{real: spelling}
		if f.linked(spelling) {
			p = f.w.locate(spelling, route{})
		}
		l := link{written: written, real: p.real, trusted: f.w.trusts(p, f.checkouts), purpose: why}
		if l.real != written && !slices.Contains(f.links, l) {
			f.links = append(f.links, l)
		}
	}
}

// lookInside adds the links among the files of a self-protected folder, and watches it.
func (f *linkFinder) lookInside(dir string) {
	folders := []string{dir}
	for i := 0; i < min(len(folders), maxListed); i++ {
		entries, _ := firstEntries(folders[i])
		if i == 0 && len(entries) > 0 {
			f.watch.add(dir)
		}
		for _, e := range entries {
			if e.Type()&fs.ModeSymlink != 0 {
				f.look(child(folders[i], e.Name()), forGuard)
			} else if e.IsDir() {
				folders = append(folders, child(folders[i], e.Name()))
			}
		}
	}
}

// trusts reports whether the links on the way to a place all lie where the agent does not make them.
func (w *Workspace) trusts(p place, c *checkouts) bool {
	return !slices.ContainsFunc(p.aliases, func(alias string) bool { return c.rootOf(alias) != "" || w.inTemp(alias) })
}

// spellings returns a path, and the places to which variables have moved it.
func (w *Workspace) spellings(path string) []string {
	all := []string{path}
	for _, move := range w.moves {
		if rest, ok := below(move.written, path); ok {
			all = append(all, filepath.Join(move.real, rest))
		}
	}
	return all
}

func (w *Workspace) findMoves() (moves []link) {
	for _, m := range movedBy {
		usual, _ := w.expand(m.usual)
		for _, path := range filepath.SplitList(w.machine.Getenv(m.variable)) {
			move := link{written: filepath.Clean(usual), real: filepath.Clean(path)}
			if filepath.IsAbs(usual) && filepath.IsAbs(path) && move.real != move.written && !within(move.real, w.home) {
				moves = append(moves, move)
			}
		}
	}
	return moves
}

// openFolder opens only a folder, since opening a pipe would wait for its writer.
func openFolder(dir string) (*os.File, error) { return os.Open(child(dir, ".")) }
