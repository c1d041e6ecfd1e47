package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/links"
)

// outside holds the built-in globs of a label that opens something outside the workspace.
type outside struct {
	// system does not hold in the home folder, even if that lies in /opt or /tmp.
	system, personal globSet
}

// openings are the built-in globs of readable and scratch.
type openings struct {
	readable, scratch outside
	systemData        globSet
}

func (w *Workspace) newOpenings(roots []string) *openings {
	own := w.machine.Own(roots...)
	var toolchains []string
	for _, variable := range toolchainVariables {
		if dir := w.folderIn(variable); dir != "" && !within(dir, w.home) {
			toolchains = append(toolchains, dir)
		}
	}
	readable := slices.Concat(BuiltIn(model.Readable), folderGlobs(toolchains), own.Skills, own.Output)
	for _, dir := range w.temp {
		readable = append(readable, literalGlob(dir))
	}
	return &openings{
		readable:   w.newOutside(readable),
		scratch:    w.newOutside(slices.Concat(folderGlobs(w.temp), userTemp(), own.Notes)),
		systemData: style{}.compile(systemData...),
	}
}

func (w *Workspace) newOutside(globs []string) outside {
	var o outside
	for _, g := range (style{}).compile(w.fromHome(globs)...).globs {
		if g.anchor == atHome {
			o.personal.globs = append(o.personal.globs, g)
		} else {
			o.system.globs = append(o.system.globs, g)
		}
	}
	return o
}

func (o *openings) of(name model.Label) *outside {
	if name == model.Readable {
		return &o.readable
	}
	return &o.scratch
}

// surelyHasBuiltIn reports whether the name n makes a file readable or scratch.
func (s *Survey) surelyHasBuiltIn(label model.Label, file, n *name) bool {
	if label != model.Readable && label != model.Scratch || file.exact[atWorkspace] != "" {
		return false
	}
	all := s.checkouts.openings()
	globs := all.of(label)
	if s.w.surelyMatches(&globs.personal, n) {
		return true
	}
	return !s.w.inHome(file.path) && s.w.surelyMatches(&globs.system, n) && !all.systemData.matches(n)
}

// inHome is false on a machine whose home folder is the top, where it would mean nothing.
func (w *Workspace) inHome(path string) bool {
	return within(w.home, path) && w.home != filepath.Dir(w.home)
}

// Temp returns the real paths of the temporary folders. Neither the top nor the real home folder is one.
func Temp(home string) (temp []string) {
	for _, dir := range append([]string{os.TempDir()}, tempFolders...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		dir = links.Real(dir)
		if dir != home && dir != filepath.Dir(dir) && !slices.Contains(temp, dir) {
			temp = append(temp, dir)
		}
	}
	return temp
}

// inTemp reports whether a path lies where anyone may have made it.
func (w *Workspace) inTemp(path string) bool {
	return slices.ContainsFunc(w.temp, func(dir string) bool { return within(dir, path) && (!w.inHome(path) || w.inHome(dir)) })
}

// folderIn returns the clean, absolute path that a variable holds, or "".
func (w *Workspace) folderIn(variable string) string {
	dir := w.machine.Getenv(variable)
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Clean(dir)
}

// fromHome returns the globs, with "~/" for the home folder in absolute ones.
func (w *Workspace) fromHome(globs []string) []string {
	globs = slices.Clone(globs)
	home := literalGlob(w.home) + "/"
	for i, text := range globs {
		if rest, ok := strings.CutPrefix(text, home); ok && w.home != "" {
			globs[i] = "~/" + rest
		}
	}
	return globs
}

func literalGlob(path string) string { return model.LiteralGlob(filepath.ToSlash(path)) }

func folderGlobs(dirs []string) (globs []string) {
	for _, dir := range dirs {
		globs = append(globs, literalGlob(dir)+"/**")
	}
	return globs
}

// startsOutside returns where a label's globs start, but for those that start in the workspace.
func (s *Survey) startsOutside(l *label) []string {
	sets := []globSet{l.own, l.fixed}
	if l.name == model.Readable || l.name == model.Scratch {
		globs := s.checkouts.openings().of(l.name)
		sets = append(sets, globs.system, globs.personal)
	}
	return s.w.startsOf(sets...)
}

func (w *Workspace) startsOf(sets ...globSet) (starts []string) {
	for _, set := range sets {
		for i := range set.globs {
			if start := w.startOf(&set.globs[i]); start != "" {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// holdsAStart reports whether a glob that may permit something starts at or in
// a place. Whoever put a link there would choose what that glob covers.
func (s *Survey) holdsAStart(names []name) bool {
	if names[0].exact[atWorkspace] != "" {
		return false // no link in the workspace is followed for such a glob
	}
	for i := range s.w.labels {
		if s.w.labels[i].leaning == restricts {
			continue
		}
		for _, start := range s.startsOutside(&s.w.labels[i]) {
			linkIsIgnored := s.w.inTemp(filepath.Dir(start))
			if !linkIsIgnored && slices.ContainsFunc(names, func(n name) bool { return within(n.path, start) }) {
				return true
			}
		}
	}
	return false
}
