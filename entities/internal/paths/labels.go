package paths

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/knotrust/knotrust/internal/model"
)

// leaning is what a policy can do with a label.
type leaning int

const (
	// restricts is for labels that only ever forbid.
	restricts leaning = iota
	// permits is for the built-in labels that allow.
	permits
	// eitherWay is for a project's own labels.
	eitherWay
)

type label struct {
	name    model.Label
	leaning leaning
	// builtIn holds outside dependencies, and inDependencies in them too.
	builtIn, inDependencies globSet
	// own and except are the config's.
	own, except globSet
	// If isFixed, what the built-in globs and fixed give holds whatever except says.
	isFixed            bool
	fixed, fixedExcept globSet
}

func leaningOf(name model.Label) leaning {
	switch name {
	case model.Secret, model.Protected, model.Sensitive, model.Knotrust:
		return restricts
	case model.Writable, model.Readable, model.Scratch:
		return permits
	}
	return eitherWay
}

// newLabels returns the built-in labels and the project's own, sorted by name.
func (w *Workspace) newLabels(o Options) []label {
	names := slices.Concat(model.Strings(model.Labels()), slices.Collect(maps.Keys(o.Labels)), slices.Collect(maps.Keys(o.Fixed)))
	slices.Sort(names)
	var labels []label
	for _, name := range slices.Compact(names) {
		l := label{name: model.Label(name), leaning: leaningOf(model.Label(name))}
		var how style
		if l.leaning == restricts {
			how = generous
		}
		l.own, l.except = how.split(withoutBuiltIn(l.name, o.Labels[name]))
		l.fixed, l.fixedExcept = how.split(withoutBuiltIn(l.name, o.Fixed[name]))
		_, l.isFixed = o.Fixed[name]
		switch l.name {
		case model.Protected:
			l.builtIn = how.compile(protectedFiles...)
			l.inDependencies = how.compile(gitFiles...)
		case model.Sensitive:
			l.builtIn = how.compile(slices.Concat(sensitiveFiles, w.fromHome(w.machine.Own().Skills))...)
		case model.Knotrust:
			l.builtIn = how.compile(hostSettings()...)
			l.inDependencies = how.compile(w.guard.globs()...)
		}
		labels = append(labels, l)
	}
	return labels
}

// withoutBuiltIn drops the globs that repeat a built-in one, which then holds
// with its exceptions and its look at the content.
func withoutBuiltIn(name model.Label, globs []string) []string {
	if len(globs) == 0 || leaningOf(name) != restricts {
		return globs
	}
	builtIn := BuiltIn(name)
	return slices.DeleteFunc(slices.Clone(globs), func(text string) bool { return slices.Contains(builtIn, text) })
}

// name is one of the names that a file has.
type name struct {
	path          string
	exact, folded views
	// real is true for the file's real path.
	real bool
	// via is the link that gives the file this name, if the agent cannot have made it.
	via string
	// outer is true for a worktree's file as it is seen from around that worktree.
	// It gives only labels that guard against writing, and not by the config's globs.
	outer bool
}

func (s *Survey) name(path string) name { return s.nameIn(s.checkouts.rootOf(path), path) }

func (s *Survey) nameIn(root, path string) name {
	n := name{path: path}
	n.exact[atWorkspace] = relative(root, path)
	n.exact[atHome] = relative(s.w.home, path)
	n.exact[atTop] = filepath.ToSlash(path)
	n.exact[anywhere] = n.exact[atWorkspace]
	if n.exact[anywhere] == "" {
		n.exact[anywhere] = strings.TrimPrefix(n.exact[atTop], "/")
	}
	for i, view := range n.exact {
		if !ascii(view) {
			n.exact[i] = norm.NFC.String(view)
		}
		n.folded[i] = fold(view)
	}
	return n
}

func relative(dir, path string) string {
	if rel, ok := below(dir, path); ok {
		return filepath.ToSlash(rel)
	}
	return ""
}

// namesOf returns the real path first, then the names on the call's way there,
// then those that the file has through links that globs start at.
func (s *Survey) namesOf(p place) []name {
	names := []name{s.name(p.real)}
	names[0].real = true
	// A worktree made at ".claude" must not turn the settings there into plain files.
	if root := s.checkouts.rootOf(p.real); root != "" && root != s.w.root {
		n := s.nameIn(s.checkouts.rootOf(filepath.Dir(root)), p.real)
		n.outer = true
		names = append(names, n)
	}
	for _, alias := range p.aliases {
		names = append(names, s.name(alias))
	}
	for _, l := range s.linksTo(p.real) {
		n := s.name(l.nameOf(p.real))
		if l.trusted {
			n.via = l.written
		}
		names = append(names, n)
	}
	return names
}

// labelsOf returns a place's sorted labels. It surely has the first. It may also
// have some of the project's own, under a name that the agent could have given it.
func (s *Survey) labelsOf(p place, names []name) (sure, maybe []model.Label) {
	for i := range s.w.labels {
		l := &s.w.labels[i]
		restricted := l.leaning != permits && s.hasAnyName(l, p, names)
		if l.leaning == restricts && restricted || l.leaning != restricts && s.surelyHas(l, names) {
			sure = append(sure, l.name)
		} else if restricted {
			maybe = append(maybe, l.name)
		}
	}
	return sure, maybe
}

// hasAnyName reports whether any of a place's names gives it the label.
func (s *Survey) hasAnyName(l *label, p place, names []name) bool {
	for i := range names {
		n := &names[i]
		own := l.own.matches(n)
		held := l.fixed.matches(n) || l.inDependencies.matches(n) || s.hasBuiltIn(l, p, n)
		if n.outer {
			own = false
			held = held && l.name != model.Secret // a worktree may well be called "secrets"
			n = &names[0]
		}
		held = held && !l.fixedExcept.matches(n)
		if held && l.isFixed || (held || own) && !l.except.matches(n) {
			return true
		}
	}
	return false
}

func (s *Survey) hasBuiltIn(l *label, p place, n *name) bool {
	if l.name == model.Secret {
		return s.isSecret(p, n)
	}
	return l.builtIn.matches(n) && !s.inDependency(n)
}

// surelyHas reports whether a label that may permit something holds for a place.
// An exception holds under any name.
func (s *Survey) surelyHas(l *label, names []name) bool {
	var held, own, heldExcepted, excepted bool
	for i := range names {
		n := &names[i]
		if n.outer {
			continue
		}
		held = held || s.w.surelyMatches(&l.fixed, n) || s.surelyHasBuiltIn(l.name, &names[0], n)
		own = own || s.w.surelyMatches(&l.own, n)
		heldExcepted = heldExcepted || l.fixedExcept.matches(n)
		excepted = excepted || l.except.matches(n)
	}
	held = held && !heldExcepted
	return held && l.isFixed || (held || own) && !excepted
}

// surelyMatches takes a name through a link only for the globs that start at or behind that link.
func (w *Workspace) surelyMatches(set *globSet, n *name) bool {
	if !n.real && n.via == "" {
		return false
	}
	for i := range set.globs {
		g := &set.globs[i]
		if set.globMatches(g, n) && (n.real || within(n.via, w.startOf(g))) {
			return true
		}
	}
	return false
}

// startOf returns where a glob starts, or "" if that depends on the worktree.
func (w *Workspace) startOf(g *glob) string {
	switch {
	case g.anchor == atTop:
		return filepath.FromSlash(g.start)
	case g.anchor == atHome && w.home != "":
		return filepath.Join(w.home, g.start)
	}
	return ""
}

func with(sorted []model.Label, more ...model.Label) []model.Label {
	all := slices.Concat(sorted, more)
	slices.Sort(all)
	return slices.Compact(all)
}
