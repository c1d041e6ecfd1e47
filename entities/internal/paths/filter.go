package paths

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// nameFilter tells the names that some glob singles out from those whose labels
// follow from their folder alone. It ignores letter case.
type nameFilter struct {
	exact    map[string]bool
	patterns []namePattern
}

// namePattern is a glob of one name. Every match has its start, its end and its literal.
type namePattern struct{ pattern, start, end, literal string }

// add singles out the names with which the globs end.
func (f *nameFilter) add(sets ...globSet) {
	for _, set := range sets {
		for _, g := range set.globs {
			f.addName(path.Base(strings.TrimSuffix(inNames(g.pattern), "/**")))
		}
	}
}

// addAll singles out every name in the globs.
func (f *nameFilter) addAll(sets ...globSet) {
	for _, set := range sets {
		for _, g := range set.globs {
			for name := range strings.SplitSeq(inNames(g.pattern), "/") {
				f.addName(name)
			}
		}
	}
}

// everyName matches all names. A filter does not pass over it, as it does over "*".
const everyName = "?*"

// inNames returns a pattern whose slashes are the only ones that it matches, or else everyName.
func inNames(pattern string) string {
	if strings.Contains(pattern, "{") || strings.Contains(pattern, `\/`) { // braces are left only with too many choices
		return everyName
	}
	for _, rest := range strings.Split(pattern, "[")[1:] {
		class, _, closed := strings.Cut(rest, "]")
		if !closed || strings.ContainsAny(class, `\/`) || doublestar.MatchUnvalidated("["+class+"]", "/") {
			return everyName
		}
	}
	return pattern
}

func (f *nameFilter) addName(pattern string) {
	const special = wildcards + `]\`
	pattern = fold(pattern)
	first := strings.IndexAny(pattern, special)
	switch {
	case pattern == "*" || pattern == "**":
	case first < 0 && f.exact == nil:
		f.exact = map[string]bool{pattern: true}
	case first < 0:
		f.exact[pattern] = true
	case !slices.ContainsFunc(f.patterns, func(known namePattern) bool { return known.pattern == pattern }):
		end := pattern[strings.LastIndexAny(pattern, special)+1:]
		f.patterns = append(f.patterns, namePattern{pattern, pattern[:first], end, longestLiteral(pattern)})
	}
}

// dropExtensions removes the patterns such as *.go, for a caller that tells files apart by their extension.
func (f *nameFilter) dropExtensions() {
	f.patterns = slices.DeleteFunc(f.patterns, func(p namePattern) bool {
		extension, starred := strings.CutPrefix(p.pattern, "*.")
		return starred && !strings.ContainsAny(extension, wildcards+`\.`)
	})
}

func (f *nameFilter) singlesOut(folded string) bool {
	if f.exact[folded] {
		return true
	}
	for i := range f.patterns {
		p := &f.patterns[i]
		mayMatch := strings.HasPrefix(folded, p.start) && strings.HasSuffix(folded, p.end) && strings.Contains(folded, p.literal)
		if mayMatch && doublestar.MatchUnvalidated(p.pattern, folded) {
			return true
		}
	}
	return false
}
