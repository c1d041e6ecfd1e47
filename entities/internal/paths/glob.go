package paths

import (
	"errors"
	"path"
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

const (
	wildcards = `*?[{`
	// maxChoices bounds what the braces of one glob are expanded to.
	maxChoices = 256
)

type glob struct {
	pattern string
	anchor  anchor
	// literal is in every match, which spares most paths the matcher.
	literal string
	// start is the part before the first wildcard, in whole names and as it was
	// spelled. For a glob that holds anywhere, it is the part after "**/".
	start string
}

// globSet is a list of globs without exceptions.
type globSet struct {
	globs []glob
	// folded is true if letter case does not matter.
	folded bool
}

// style says how a list of globs is read.
type style struct {
	// folded is as in globSet, and everywhere lets "**/" reach outside the workspace.
	folded, everywhere bool
}

// generous is the style of the globs that can only restrict.
var generous = style{folded: true, everywhere: true}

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

func (how style) compile(texts ...string) globSet {
	set := globSet{folded: how.folded, globs: make([]glob, 0, 2*len(texts))}
	for _, text := range texts {
		if !strings.Contains(text, "{") {
			set.globs = append(set.globs, how.glob(text))
			continue
		}
		for _, choice := range choices(text) {
			set.globs = append(set.globs, how.glob(choice))
		}
	}
	return set
}

// split compiles a list that may have exceptions. Those are always exact in letter case.
func (how style) split(texts []string) (include, except globSet) {
	var included, excepted []string
	for _, text := range texts {
		if rest, isException := strings.CutPrefix(text, "!"); isException {
			excepted = append(excepted, rest)
		} else {
			included = append(included, text)
		}
	}
	return how.compile(included...), style{everywhere: how.everywhere}.compile(excepted...)
}

func (how style) glob(text string) glob {
	g := glob{pattern: strings.TrimPrefix(text, "./")}
	if !ascii(text) {
		g.pattern = norm.NFC.String(g.pattern)
	}
	if strings.HasSuffix(g.pattern, "/") {
		g.pattern += "**"
	}
	switch {
	case strings.HasPrefix(text, "~/"):
		g.anchor = atHome
		g.pattern = g.pattern[len("~/"):]
	case strings.HasPrefix(text, "/") || filepath.IsAbs(text):
		g.anchor = atTop
	case how.everywhere && strings.HasPrefix(text, "**/"):
		g.anchor = anywhere
	}
	if g.anchor == anywhere {
		g.start = literalStart(g.pattern[len("**/"):])
	} else {
		g.start = literalStart(g.pattern)
	}
	if how.folded {
		g.pattern = fold(g.pattern)
	}
	g.literal = longestLiteral(g.pattern)
	return g
}

// choices expands the braces of a glob, unless that gives too many.
func choices(text string) []string {
	all := []string{text}
	for i := 0; i < len(all); {
		expanded := expandFirstBraces(all[i])
		if expanded == nil {
			i++
			continue
		}
		all = slices.Replace(all, i, i+1, expanded...)
		if len(all) > maxChoices {
			return []string{text}
		}
	}
	return all
}

func expandFirstBraces(text string) (expanded []string) {
	var cuts []int // the opening brace, and the commas that belong to it
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(0, strings.IndexByte(text[i:], ']'))
		case c == '{' && depth > 0:
			depth++
		case c == '{' || c == ',' && depth == 1:
			depth = 1
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			for n, end := range append(cuts[1:], i) {
				expanded = append(expanded, text[:cuts[0]]+text[cuts[n]+1:end]+text[i+1:])
			}
			return expanded
		}
	}
	return nil
}

func literalStart(pattern string) string {
	first := strings.IndexAny(pattern, wildcards+`\`)
	if first < 0 {
		return pattern
	}
	if strings.HasPrefix(pattern, "/") || pattern[first] == '\\' {
		start, _ := doublestar.SplitPattern(pattern + "/*")
		if start != "." {
			return start
		}
	}
	return pattern[:max(0, strings.LastIndexByte(pattern[:first], '/'))]
}

func longestLiteral(pattern string) (longest string) {
	if i := strings.IndexAny(pattern, `{[\`); i >= 0 {
		pattern = pattern[:i]
	}
	start := 0
	for end := range len(pattern) + 1 {
		if end < len(pattern) && pattern[end] != '*' && pattern[end] != '?' {
			continue
		}
		if run := strings.Trim(pattern[start:end], "/"); len(run) > len(longest) {
			longest = run
		}
		start = end + 1
	}
	return longest
}

// views holds a path as seen from each anchor, or "" where it lies outside.
type views [anywhere + 1]string

// matches reports whether a glob covers the name.
func (set *globSet) matches(n *name) bool {
	for i := range set.globs {
		if set.globMatches(&set.globs[i], n) {
			return true
		}
	}
	return false
}

func (set *globSet) globMatches(g *glob, n *name) bool {
	view := n.exact[g.anchor]
	if set.folded {
		view = n.folded[g.anchor]
	}
	return view != "" && strings.Contains(view, g.literal) && doublestar.MatchUnvalidated(g.pattern, view)
}

// mayDifferBelow reports whether the globs may cover some of what lies in a folder, and not the rest.
func (set *globSet) mayDifferBelow(folder *name) bool {
	for _, g := range set.globs {
		view := folder.folded[g.anchor]
		start := fold(g.start)
		switch {
		case view == "":
		case g.anchor == anywhere || strings.HasPrefix(start, view+"/"):
			return true
		case start != "" && !strings.HasPrefix(view+"/", strings.TrimSuffix(start, "/")+"/"):
		case fold(g.pattern) == path.Join(start, "**"):
		case strings.Contains(g.pattern, "**") || strings.Count(g.pattern, "/") > strings.Count(view, "/"):
			return true
		}
	}
	return false
}
