package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// tree is one recursive reach.
type tree struct {
	*Survey
	*effect.Tree
	access effect.Access
	seen   map[string]bool // real folders, against cycles of links
	// asked holds the top, and the real folders that were looked up in the policies.
	asked map[string]bool
}

// state adds the state folder if it lies in dir, even where a walk would give up first.
func (t *tree) state(dir string) {
	for _, path := range t.w.state {
		if t.From == "" && t.Skip == nil && within(dir, path) && t.w.Exists(path) {
			t.Touches = append(t.Touches, t.touch(place{real: path}, t.access))
		}
	}
}

// named visits the files of a list in place of those on disk.
func (t *tree) named(dir string, judged []string) {
	for _, rel := range t.Names {
		if t.entries++; t.entries > maxEntries || len(t.Touches) > effect.Max/4 {
			t.doubt("%.200q holds too many files to check; name a smaller folder", t.w.id(dir))
			return
		}
		if t.Skip != nil && t.Skip(rel, false) {
			continue
		}
		file := child(dir, filepath.FromSlash(rel))
		if touch := t.touch(place{real: file}, t.access); t.matters(touch, false, judged) {
			t.Touches = append(t.Touches, touch)
		}
		t.reached(file)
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
		if !source.dir || t.access == effect.Write && t.Skip == nil {
			t.reached(p.real)
		}
		if linked := len(p.aliases) > len(at.aliases); linked || t.matters(touch, source.dir, judged) {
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

// reached adds the file and each folder above it, up to the top, that a policy names.
func (t *tree) reached(file string) {
	for at := file; !t.asked[at] && at != filepath.Dir(at) && at != t.w.root; at = filepath.Dir(at) {
		if t.w.named(t.access, "Path", t.w.id(at)) {
			t.Touches = append(t.Touches, t.touch(place{real: at, dir: at != file}, t.access))
		}
		if at != file {
			t.asked[at] = true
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
	// Losing a label, or gaining one of the common ones, counts only if a policy names it.
	differs := func(l string) bool {
		return slices.Contains(judged, l) != slices.Contains(touch.Labels, l) && t.w.named(t.access, "Label", l)
	}
	return !dir && (touch.Guarded || gains(touch, judged, writable, protected, Knotrust) ||
		slices.ContainsFunc(touch.Labels, differs) || slices.ContainsFunc(judged, differs))
}

func gains(touch Touch, judged []string, except ...string) bool {
	return slices.ContainsFunc(touch.Labels, func(l string) bool { return !slices.Contains(judged, l) && !slices.Contains(except, l) })
}
