package paths

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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
}

// Survey collects what one call touches.
type Survey struct {
	Touches []Touch
	// Doubt is the first thing that could not be resolved.
	Doubt string

	w              *Workspace
	state, guarded []string // folded
	current        []string // guardedNow, once the call writes
	entries        int
}

// Survey starts on a call.
func (w *Workspace) Survey() *Survey {
	return &Survey{w: w, state: foldAll(w.state), guarded: foldAll(w.guarded)}
}

// Add resolves a file and what the call reaches below it.
func (s *Survey) Add(f effect.File) {
	if f.Access == effect.Write && s.current == nil {
		s.current = s.w.guardedNow()
		s.guarded = foldAll(s.current)
	}
	p := s.locate(f.Path, f.NoFollow)
	top := s.touch(p, f.Access)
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
	if !source.dir {
		return
	}
	t := tree{Survey: s, Tree: f.Tree, access: f.Access, seen: map[string]bool{source.real: true}}
	t.state(source.real)
	t.walk(source.real, "", p, top.Labels)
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

// tree is one recursive reach.
type tree struct {
	*Survey
	*effect.Tree
	access effect.Access
	seen   map[string]bool // real folders, against cycles of links
}

// state adds the state folder if it lies in dir, even where a walk would give up first.
func (t *tree) state(dir string) {
	for _, path := range t.w.state {
		if t.From == "" && t.Skip == nil && within(dir, path) && t.w.Exists(path) {
			t.Touches = append(t.Touches, t.touch(place{real: path}, t.access))
		}
	}
}

// walk visits the entries of dir, which the call touches in the folder at.
// The two differ for the destination of a copy. judged holds the labels of the
// nearest folder above that has a request of its own.
func (t *tree) walk(dir, prefix string, at place, judged []string) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		t.doubt("%v", err)
	}
	for _, e := range entries {
		if t.entries++; t.entries > maxEntries || len(t.Touches) > effect.Max/4 {
			t.doubt("%.200q holds too many files to check; name a smaller folder", t.w.id(dir))
			return
		}
		rel := prefix + e.Name()
		source := place{real: child(dir, e.Name()), dir: e.IsDir()}
		link := e.Type()&fs.ModeSymlink != 0
		if link && t.FollowLinks {
			source = t.locate(source.real, false)
		}
		if t.Skip != nil && t.Skip(rel, source.dir) {
			continue
		}
		p := source
		if t.From != "" {
			if p = (place{real: child(at.real, e.Name())}); at.dir {
				p = t.locate(p.real, false)
			}
		}
		for _, alias := range at.aliases {
			p.aliases = append(p.aliases, child(alias, e.Name()))
		}
		touch, labels := t.touch(p, t.access), judged
		escapes := len(p.aliases) > len(at.aliases) && !within(t.w.root, p.real)
		if escapes || t.matters(touch, source.dir, judged) {
			t.Touches, labels = append(t.Touches, touch), touch.Labels
			if touch.Guarded {
				continue
			}
		}
		if source.dir && (!link || !t.seen[source.real]) {
			if link {
				t.seen[source.real] = true
			}
			t.walk(source.real, rel+"/", p, labels)
		}
	}
}

// matters reports whether an entry needs a request of its own.
func (t *tree) matters(touch Touch, dir bool, judged []string) bool {
	if t.access == effect.Write {
		if dir && t.Skip != nil && t.From == "" {
			// A filter keeps a folder in order to look into it, not to change it.
			return false
		}
		lost := slices.ContainsFunc(judged, func(l string) bool { return !slices.Contains(touch.Labels, l) })
		return touch.Guarded || lost || gains(touch, judged, writable)
	}
	return !dir && (touch.Guarded || gains(touch, judged, writable, protected, Knotrust))
}

func gains(touch Touch, judged []string, except ...string) bool {
	return slices.ContainsFunc(touch.Labels, func(l string) bool { return !slices.Contains(judged, l) && !slices.Contains(except, l) })
}
