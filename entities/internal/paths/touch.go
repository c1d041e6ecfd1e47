package paths

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// maxEntries bounds the walks of one call.
const maxEntries = 200_000

// Touch is one real file that a call reaches.
type Touch struct {
	// ID is relative to the workspace, with "/", or absolute outside it.
	ID     string
	Access effect.Access
	Labels []string
	// Guarded is true if self-protection forbids this access.
	Guarded bool
	// Below is the id of the folder that the call names, if it reaches the file that way.
	Below string
}

// Survey collects what one call touches.
type Survey struct {
	Touches []Touch
	// Doubt is the first thing that could not be resolved.
	Doubt string

	w              *Workspace
	state, guarded []string // folded
	entries        int
}

// Survey resolves the files of one call, and what it reaches below them.
func (w *Workspace) Survey(files []effect.File) *Survey {
	s := &Survey{w: w, state: foldAll(w.state), guarded: foldAll(w.guarded)}
	if slices.ContainsFunc(files, func(f effect.File) bool { return f.Access == effect.Write }) {
		s.guarded = foldAll(w.guardedNow())
	}
	origins := map[string][]string{}
	for _, f := range files {
		start := len(s.Touches)
		if s.add(f); f.Shelved {
			s.Touches = s.Touches[:start+len(slices.DeleteFunc(s.Touches[start:], func(t Touch) bool { return !t.Guarded }))]
		}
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

// throughMoves judges a file that the same call copies or moves into place, as
// in "mv link new && cat new", where it comes from. origins holds the sources of
// each destination.
func (s *Survey) throughMoves(f effect.File, origins map[string][]string) {
	path := s.w.locate(f.Path, route{noFollow: f.NoFollow}).real
	for to := path; to != filepath.Dir(to); to = filepath.Dir(to) {
		for _, from := range origins[to] {
			if to == path && (f.Access == effect.List || f.Tree != nil && f.Tree.From == from || f.Access == effect.Write && f.Tree == nil && f.NoFollow) {
				continue
			}
			if s.entries++; s.entries > maxEntries {
				s.doubt("the call copies or moves too many files to check")
				return
			}
			origin := s.w.locate(from, route{noFollow: true}).real + path[len(to):]
			if p := s.w.locate(origin, route{}); len(p.aliases) > 0 {
				s.doubt("%.200q is reached through a link that the same call moves", s.w.id(path))
				s.Touches = append(s.Touches, s.touch(p, f.Access))
			} else if p.dir && f.Tree != nil && f.Tree.FollowLinks {
				s.doubt("%.200q may hold links that the same call moves", s.w.id(path))
			}
		}
	}
}

func (s *Survey) add(f effect.File) {
	p := s.locate(f.Path, f.NoFollow)
	top := s.touch(p, f.Access)
	if f.NoFollow && slices.Contains(s.w.labelsOf(s.w.locate(f.Path, route{})), Secret) {
		top.Labels = with(top.Labels, Secret)
	}
	// Whoever replaces or removes a folder decides what lies in it.
	replaces := f.NoFollow && f.Tree == nil || f.Tree != nil && f.Tree.From == "" && f.Tree.Skip == nil
	if f.Access == effect.Write && (replaces || f.NoFollow && !p.exists) && holdsAny(s.guarded, p) {
		top.Guarded, top.Labels = true, with(top.Labels, Knotrust)
	}
	s.Touches = append(s.Touches, top)
	if f.Tree == nil || f.Access == effect.List || top.Guarded {
		return
	}
	source := p
	if f.Tree.From != "" {
		source = s.locate(f.Tree.From, false)
	}
	defer func(start int) {
		for i := range s.Touches[start:] {
			s.Touches[start+i].Below = top.ID
		}
	}(len(s.Touches))
	t := tree{Survey: s, Tree: f.Tree, access: f.Access, seen: map[string]bool{source.real: true}, asked: map[string]bool{p.real: true}}
	if f.Tree.Names != nil {
		t.named(p.real, top.Labels)
	} else if source.dir {
		t.state(source.real)
		t.walk(source.real, "", p, top.Labels)
	}
}

func (s *Survey) locate(path string, noFollow bool) place {
	p := s.w.locate(path, route{noFollow: noFollow})
	if p.doubt != "" {
		s.doubt("%.200q: %s", path, p.doubt)
	}
	return p
}

func (s *Survey) doubt(format string, args ...any) {
	if s.Doubt == "" {
		s.Doubt = fmt.Sprintf(format, args...)
	}
}

func (s *Survey) touch(p place, access effect.Access) Touch {
	t := Touch{ID: s.w.id(p.real), Access: access, Labels: s.w.labelsOf(p), Guarded: inAny(s.state, p)}
	if t.Guarded || inAny(s.guarded, p) {
		t.Labels = with(t.Labels, Knotrust)
	}
	t.Guarded = t.Guarded || access == effect.Write && slices.Contains(t.Labels, Knotrust)
	return t
}
