package paths

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// Found is a file that a running program has reached, and whose links are resolved.
type Found struct {
	// Path is real. Aliases are the names that the file had on the way through links.
	Path    string
	Aliases []string
	Access  effect.Access
	Exists  bool
	Folder  bool
	// Link is true for a symbolic link that is being put in place.
	Link bool
	// Foreign is true for a file of the system or of a dependency, whose content makes it no secret.
	Foreign bool
	// Stored is set for a version in git's history, in place of the file on disk.
	Stored *Stored
}

// Stored is a version of a file. Without Text, IsSecret says what the built-in rules make of it.
type Stored struct {
	Text     func() []byte
	IsSecret bool
}

// Viewer labels the files of a running program. It looks at the workspace's
// links once, so it should be replaced now and then. It is not safe for concurrent use.
type Viewer struct {
	*Survey
	*viewerGlobs
	// shapes holds what is known of each folder, with as many links loaded as shapedLinks.
	shapes      map[folderUse]shape
	shapedLinks int
}

// viewerGlobs is what viewers of one workspace share.
type viewerGlobs struct {
	once                   sync.Once
	fileNames, folderNames nameFilter
	stems                  func() []stem
}

// View returns a viewer.
func (w *Workspace) View() *Viewer {
	s := w.newSurvey()
	shared := &s.checkouts.viewerGlobs
	shared.once.Do(func() {
		shared.fileNames = s.fileFilter()
		shared.folderNames = s.folderFilter()
		shared.stems = sync.OnceValue(w.findStems)
	})
	return &Viewer{Survey: s, viewerGlobs: shared, shapes: map[folderUse]shape{}}
}

// Touches returns the touches of a file. Whoever makes a link decides what lies
// below it, so that is judged on what the globs and policies name there.
func (v *Viewer) Touches(f Found) []Touch {
	p := place{real: f.Path, aliases: f.Aliases, exists: f.Exists, dir: f.Folder, opened: f.Access == effect.Read && !f.Foreign}
	if f.Stored != nil && f.Stored.Text != nil {
		p.versions = func() ([][]byte, error) { return [][]byte{f.Stored.Text()}, nil }
	} else if f.Stored != nil {
		p.secret = &f.Stored.IsSecret
	}
	if v.w.caseless {
		p.real = v.w.locate(p.real, route{noFollow: true}).real
	}
	top := v.touch(p, f.Access)
	if !f.Link {
		return v.readings(top)
	}
	v.judgeReplacing(effect.File{NoFollow: true}, p, &top)
	touches := v.readings(top)
	for _, rest := range v.namedBelow(p) {
		touches = append(touches, v.readings(v.touch(place{real: filepath.Join(p.real, rest)}, f.Access))...)
	}
	return touches
}

// stem is the start of a restricting glob, up to a slash, and a path that matches the rest.
type stem struct {
	glob
	folded bool
	rest   string
}

func (w *Workspace) findStems() (stems []stem) {
	sample := strings.NewReplacer("**", "x", "*", "x", "?", "x", `\`, "")
	for i := range w.labels {
		for _, set := range w.restrictingSets(&w.labels[i]) {
			for _, g := range set.globs {
				for cut, c := range g.pattern {
					start, rest := g.pattern[:cut], g.pattern[cut:]
					if c != '/' || start == "" || strings.HasSuffix(start, "**") || !doublestar.ValidatePattern(start) {
						continue
					}
					s := glob{pattern: start, anchor: g.anchor, literal: longestLiteral(start)}
					stems = append(stems, stem{s, set.folded, sample.Replace(rest)})
				}
			}
		}
	}
	return stems
}

// namedBelow returns paths, relative to a place, that would be restricted because they lie in it.
func (v *Viewer) namedBelow(p place) (rests []string) {
	for _, n := range v.namesOf(p) {
		for _, s := range v.stems() {
			set := globSet{folded: s.folded}
			if set.globMatches(&s.glob, &n) {
				rests = append(rests, s.rest)
			}
		}
	}
	for _, id := range v.w.forbidden {
		if rest, ok := strings.CutPrefix(id, v.id(p.real)+"/"); ok {
			rests = append(rests, rest)
		}
	}
	slices.Sort(rests)
	return slices.Compact(rests)
}

// ID returns the Cedar id of a real path.
func (v *Viewer) ID(path string) string { return v.id(path) }

// Openings returns where the globs of each label that may permit something start
// outside the workspace, with their links unresolved. Not all of them exist.
func (v *Viewer) Openings() map[model.Label][]string {
	starts := map[model.Label][]string{}
	for i := range v.w.labels {
		l := &v.w.labels[i]
		if l.leaning == restricts {
			continue
		}
		for _, start := range v.startsOutside(l) {
			starts[l.name] = append(starts[l.name], v.w.spellings(start)...)
		}
	}
	return starts
}
