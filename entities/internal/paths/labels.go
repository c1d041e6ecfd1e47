package paths

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// anchor is the folder that a glob starts from.
type anchor int

const (
	atWorkspace anchor = iota
	atHome
	atTop
	anywhere
)

type glob struct {
	pattern string
	anchor  anchor
	// literal is in every match, which spares most paths the matcher.
	literal string
}

type label struct {
	name             string
	restricts        bool
	include, exclude []glob
}

// CheckGlob reports a label's glob that could never match as its author meant.
func CheckGlob(text string) error {
	text = strings.TrimPrefix(text, "!")
	switch {
	case text == "" || !doublestar.ValidatePattern(text):
		return errors.New("is not a valid glob")
	case slices.Contains(strings.Split(text, "/"), ".."):
		return errors.New(`has ".." in it; write an absolute path, or one that starts with "~/"`)
	}
	return nil
}

func newLabel(name string, globs []string) label {
	l := label{name: name, restricts: name == Secret || name == protected || name == Knotrust}
	for _, text := range globs {
		text, except := strings.CutPrefix(text, "!")
		g := glob{pattern: norm.NFC.String(strings.TrimPrefix(text, "./"))}
		if strings.HasSuffix(g.pattern, "/") {
			g.pattern += "**"
		}
		switch {
		case strings.HasPrefix(text, "~/"):
			g.anchor, g.pattern = atHome, g.pattern[2:]
		case strings.HasPrefix(text, "/") || filepath.IsAbs(text):
			g.anchor = atTop
		case l.restricts && strings.HasPrefix(text, "**/"):
			g.anchor = anywhere
		}
		if l.restricts && !except {
			g.pattern = fold(g.pattern)
		}
		g.literal = longestLiteral(g.pattern)
		if except {
			l.exclude = append(l.exclude, g)
		} else {
			l.include = append(l.include, g)
		}
	}
	return l
}

func longestLiteral(pattern string) (longest string) {
	if i := strings.IndexAny(pattern, `{[\`); i >= 0 {
		pattern = pattern[:i]
	}
	for run := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '*' || r == '?' }) {
		if run = strings.Trim(run, "/"); len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}

// views holds a path as seen from each anchor, or "" where it lies outside.
type views [anywhere + 1]string

func (w *Workspace) views(path string) (exact, folded views) {
	exact[atWorkspace] = relative(w.root, path)
	exact[atHome] = relative(w.home, path)
	exact[atTop] = filepath.ToSlash(path)
	if exact[anywhere] = exact[atWorkspace]; exact[anywhere] == "" {
		exact[anywhere] = strings.TrimPrefix(exact[atTop], "/")
	}
	for i, view := range exact {
		if !ascii(view) {
			exact[i] = norm.NFC.String(view)
		}
		folded[i] = fold(view)
	}
	return exact, folded
}

func relative(dir, path string) string {
	if rel, ok := below(dir, path); ok {
		return filepath.ToSlash(rel)
	}
	return ""
}

func (v *views) match(globs []glob) bool {
	for i := range globs {
		g := &globs[i]
		if view := v[g.anchor]; view != "" && strings.Contains(view, g.literal) && doublestar.MatchUnvalidated(g.pattern, view) {
			return true
		}
	}
	return false
}

// labelsOf returns the sorted labels that globs give a place.
func (w *Workspace) labelsOf(p place) (names []string) {
	for i, path := range p.names() {
		exact, folded := w.views(path)
		for _, l := range w.labels {
			var has bool
			if l.restricts {
				has = folded.match(l.include)
			} else {
				has = i == len(p.aliases) && exact.match(l.include)
			}
			if has && !exact.match(l.exclude) {
				names = with(names, l.name)
			}
		}
	}
	return names
}

func with(sorted []string, name string) []string {
	if i, found := slices.BinarySearch(sorted, name); !found {
		return slices.Insert(sorted, i, name)
	}
	return sorted
}
