package toolmap

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/ignore"
)

// glob adds the tree that a pattern reaches, from the folder before its first wildcard.
func (x *expansion) glob(pattern string, access effect.Access) {
	i := strings.IndexAny(pattern, `*?[{(\`)
	if i < 0 {
		return
	}
	i = strings.LastIndexByte(pattern[:i], '/') + 1
	base := pattern[:i]
	rest := pattern[i:]
	absoluteChoice := i == 0 && (strings.Contains(rest, "{/") || strings.Contains(rest, ",/"))
	if strings.Contains(rest, "..") || strings.Contains(rest, `\`) || absoluteChoice {
		x.doubt("the glob %.80q may leave its folder", pattern)
	}
	tree := &effect.Tree{FollowLinks: true}
	rest = strings.ToLower(path.Clean(rest))
	if plainGlob(rest) {
		tree.Skip = func(rel string, dir bool) bool {
			if dir {
				return !strings.Contains(rest, "**") && strings.Count(rel, "/") >= strings.Count(rest, "/")
			}
			return !doublestar.MatchUnvalidated(rest, strings.ToLower(rel))
		}
	}
	for _, at := range x.readings(cmp.Or(base, ".")) {
		x.Files = append(x.Files, effect.File{Path: at, Access: access, Tree: tree})
	}
}

// plainGlob reports whether every glob library reads the pattern as ours does, and quickly.
func plainGlob(pattern string) bool {
	return len(pattern) < 256 && strings.Count(pattern, "{") < 3 && !strings.ContainsAny(pattern, `([!\`) &&
		!strings.Contains(pattern, "..") && doublestar.ValidatePattern(pattern)
}

// filter returns what a search leaves out. As in ripgrep, a glob that names a
// file brings it back from the ignore files.
func (x *expansion) filter(e *Effect, root string) func(rel string, dir bool) bool {
	var ignored func(rel string, dir bool) bool
	if e.Search {
		rules := ignore.Search(root, true)
		ignored = func(rel string, dir bool) bool { return path.Base(rel) == ".git" || rules(rel, dir) }
	}
	if e.Unignored {
		ignored = ignore.Git(root)
	}
	var names []string
	if e.Only != "" {
		for _, value := range x.values(e.Only) {
			for _, glob := range splitGlobs(strings.ToLower(args.Text(value))) {
				if strings.HasPrefix(glob, "!") {
					continue
				}
				// Only the last name counts, since programs differ on where the rest starts.
				glob = path.Base(glob)
				if value.Kind() != '"' || !plainGlob(glob) || len(names) > 100 {
					return nil
				}
				names = append(names, glob)
			}
		}
	}
	if names == nil {
		return ignored
	}
	return func(rel string, dir bool) bool {
		name := strings.ToLower(path.Base(rel))
		if slices.ContainsFunc(names, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }) {
			return false
		}
		return !dir || ignored != nil && ignored(rel, dir)
	}
}

// splitGlobs returns the text, and the globs in it if a host takes it for a list.
func splitGlobs(text string) (globs []string) {
	if text != "" {
		globs = append(globs, text)
	}
	for field := range strings.FieldsFuncSeq(text, isSpace) {
		if strings.Contains(field, "{") {
			globs = append(globs, field)
		} else {
			globs = slices.AppendSeq(globs, strings.FieldsFuncSeq(field, func(r rune) bool { return r == ',' }))
		}
	}
	return globs
}
