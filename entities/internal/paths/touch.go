package paths

import (
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// maxMoves bounds the work on the files that one call moves and also uses.
const maxMoves = 200_000

// Touch is one real file that a call reaches.
type Touch struct {
	// ID is relative to the workspace, with "/", or absolute outside it. Path is always absolute.
	ID, Path string
	Access   effect.Access
	Labels   []model.Label
	Exists   bool
	// Guarded is true if self-protection forbids this access.
	Guarded bool
	// Below is the id of the folder that the call names, if it reaches the file that way.
	Below string
	// Asked is the id of the path that the call names, if links lead from there to ID.
	Asked string
	// Real is the file's own id, if ID is a name that a policy has for it through a link.
	Real string
	// Hint tells the agent how to leave the file out.
	Hint string

	// maybe holds labels that the file has under a name that the agent could have given it.
	maybe []model.Label
}

// Has reports whether the file has the label.
func (t *Touch) Has(label model.Label) bool { return slices.Contains(t.Labels, label) }

// Survey collects what one call touches.
type Survey struct {
	Touches []Touch
	// Written holds the real path of each file or folder that the call changes on this machine.
	Written []string
	// Ways holds the real paths that the call passes on the way to its files. Trees
	// holds those below which it may open files that were not looked at one by one.
	Ways, Trees []string
	// Doubt is the first thing that could not be resolved.
	Doubt string

	w         *Workspace
	checkouts *checkouts
	// links are those outside the workspace, and those of each root in loaded.
	links  []link
	loaded []string
	// entries and moves count work.
	entries, moves int
}

func (w *Workspace) newSurvey() *Survey {
	w.prepare()
	s := &Survey{w: w, checkouts: w.currentCheckouts()}
	s.links = w.outsideLinks.get(s.findOutsideLinks)
	s.loadLinks(w.root)
	return s
}

// Survey resolves the files of one call, and what it reaches below them.
func (w *Workspace) Survey(files []effect.File) *Survey {
	s := w.newSurvey()
	origins := map[string][]string{}
	for _, f := range files {
		s.Touches = append(s.Touches, judgedOf(f, s.reach(f))...)
		if f.Tree != nil && f.Tree.From != "" {
			to := w.locate(f.Path, route{noFollow: true}).real
			origins[to] = append(origins[to], f.Tree.From)
		}
	}
	if len(origins) > 0 {
		for _, f := range files {
			s.throughMoves(f, origins)
		}
	}
	return s
}

// judgedOf returns the touches of a file that policies are asked about.
func judgedOf(f effect.File, touches []Touch) []Touch {
	switch {
	case f.Pushed:
		for i := range touches {
			touches[i].Guarded = false
		}
		return slices.DeleteFunc(touches, func(t Touch) bool { return !t.Has(model.Protected) })
	case f.Shelved:
		return slices.DeleteFunc(touches, func(t Touch) bool { return !t.Guarded && (f.Access != effect.Read || !t.Has(model.Secret)) })
	}
	return touches
}

// throughMoves judges a file that the same call copies or moves into place, as
// in "mv link new && cat new", where it comes from. origins holds the sources of
// each destination.
func (s *Survey) throughMoves(f effect.File, origins map[string][]string) {
	path := s.w.locate(f.Path, route{noFollow: f.NoFollow}).real
	replaces := f.Access == effect.Write && f.Tree == nil && f.NoFollow
	for to := path; to != filepath.Dir(to); to = filepath.Dir(to) {
		for _, from := range origins[to] {
			isTheMove := f.Tree != nil && f.Tree.From == from
			if to == path && (f.Access == effect.List || isTheMove || replaces) {
				continue
			}
			s.moves++
			if s.moves > maxMoves {
				s.doubt("the call copies or moves too many files to check")
				return
			}
			origin := s.w.locate(from, route{noFollow: true}).real + path[len(to):]
			if p := s.w.locate(origin, route{}); len(p.aliases) > 0 {
				s.doubt("%.200q is reached through a link that the same call moves", s.id(path))
				s.Touches = append(s.Touches, s.readings(s.touch(p, f.Access))...)
			} else if p.dir && f.Tree != nil && f.Tree.FollowLinks {
				s.doubt("%.200q may hold links that the same call moves", s.id(path))
			}
		}
	}
}

// reach returns the touches of a file, and of what the call reaches below it.
func (s *Survey) reach(f effect.File) []Touch {
	p := s.locate(f.Path, f.NoFollow)
	p.opened = f.Access == effect.Read
	source := p
	if f.Tree != nil && f.Tree.From != "" {
		source = s.locate(f.Tree.From, false)
		p.copyOf = source.real
	}
	top := s.touch(p, f.Access)
	if f.NoFollow && p.link {
		target := s.touch(s.w.locate(f.Path, route{}), f.Access)
		if target.Has(model.Secret) {
			top.Labels = with(top.Labels, model.Secret)
		}
	}
	if f.Access == effect.Write && !f.Pushed {
		s.judgeReplacing(f, p, &top)
		s.noteWritten(f, p)
	}
	touches := s.readings(top)
	if f.Tree == nil || f.Access == effect.List || top.Guarded && !f.Pushed {
		return touches
	}
	return append(touches, s.newTree(f, top).below(p, source)...)
}

func (s *Survey) noteWritten(f effect.File, p place) {
	switch {
	case f.Shelved:
	case f.Tree == nil || f.Tree.Names == nil:
		s.Written = append(s.Written, p.real)
	default:
		for _, rel := range f.Tree.Names {
			if f.Tree.Skip == nil || !f.Tree.Skip(rel, false) {
				s.Written = append(s.Written, child(p.real, filepath.FromSlash(rel)))
			}
		}
	}
}

// judgeReplacing minds that whoever replaces or removes a folder decides what lies in it.
func (s *Survey) judgeReplacing(f effect.File, p place, top *Touch) {
	whole := f.Tree != nil && f.Tree.Skip == nil && f.Tree.Names == nil
	replaces := f.NoFollow && f.Tree == nil || whole && f.Tree.From == "" || f.NoFollow && !p.exists
	if replaces && s.holdsGuarded(p.real) {
		top.Guarded = true
		top.Labels = with(top.Labels, model.Knotrust)
	}
	if (replaces || f.NoFollow || whole && !p.dir) && s.holdsAStart(s.namesOf(p)) {
		own := slices.DeleteFunc(slices.Clone(top.Labels), func(l model.Label) bool { return leaningOf(l) != eitherWay })
		top.maybe = with(top.maybe, own...)
		top.Labels = slices.DeleteFunc(top.Labels, func(l model.Label) bool { return leaningOf(l) != restricts })
	}
}

func (s *Survey) locate(path string, noFollow bool) place {
	p := s.w.locate(path, route{noFollow: noFollow, passes: s.notePassed})
	s.Ways = append(s.Ways, p.real)
	if p.doubt != "" {
		s.doubt("%.200q: %s", path, p.doubt)
	}
	return p
}

func (s *Survey) notePassed(path string, exists bool) {
	s.Ways = append(s.Ways, path)
	if !exists {
		s.Trees = append(s.Trees, path)
	}
}

func (s *Survey) doubt(format string, args ...any) {
	if s.Doubt == "" {
		s.Doubt = fmt.Sprintf(format, args...)
	}
}

func (s *Survey) touch(p place, access effect.Access) Touch {
	names := s.namesOf(p)
	t := Touch{ID: s.id(p.real), Path: p.real, Access: access, Exists: p.exists}
	t.Labels, t.maybe = s.labelsOf(p, names)
	if s.w.guard.shadows(names) {
		t.Labels = with(t.Labels, model.Knotrust)
	}
	if t.Has(model.Knotrust) {
		t.Guarded = access == effect.Write || s.w.guard.inState(names)
	}
	if len(p.aliases) > 0 && s.id(p.aliases[0]) != t.ID {
		t.Asked = s.id(p.aliases[0])
	}
	return t
}

// readings returns a touch in each way that a policy may see it, all of which
// must pass: with the labels that it may have, and by each name that a forbid
// has for it through a link.
func (s *Survey) readings(t Touch) []Touch {
	all := []Touch{t}
	if len(t.maybe) > 0 {
		t.Labels = with(t.Labels, t.maybe...)
		all = append(all, t)
	}
	for _, l := range s.linksTo(t.Path) {
		if l.purpose == forPolicy && s.w.named(t.Access, "Path", s.id(l.written)) {
			linked := t
			linked.ID = s.id(l.nameOf(t.Path))
			linked.Real = t.ID
			linked.Asked = ""
			all = append(all, linked)
		}
	}
	return all
}

// id returns the Cedar id of a path.
func (s *Survey) id(path string) string {
	if rel, ok := below(s.checkouts.rootOf(path), path); ok {
		path = rel
	}
	return norm.NFC.String(filepath.ToSlash(path))
}

// SecretAmong returns those of the files that are secret. Their names are relative to the workspace, with "/".
func (w *Workspace) SecretAmong(names []string) (secret []string) {
	s := w.newSurvey()
	for _, name := range names {
		t := s.touch(place{real: child(w.root, filepath.FromSlash(name)), exists: true}, effect.Read)
		if t.Has(model.Secret) {
			secret = append(secret, name)
		}
	}
	return secret
}
