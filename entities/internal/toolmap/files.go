package toolmap

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/ignore"
	"github.com/knotrust/knotrust/entities/internal/patch"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/weburl"
)

// locations returns the absolute paths that an argument may stand for: one for
// each path if it can be rewritten, and else every reading.
func (x *expansion) locations(name string, e *Effect) (all []string) {
	texts := x.texts(name, e.Optional)
	member := strings.TrimSuffix(name, "[]")
	value, _ := x.Arguments.Get(member) // texts has reported the error
	rewrite := x.Rewrite && !e.Glob && value != nil && !strings.Contains(name, ".") && x.Doubt == ""
	var pinned []string
	for _, text := range texts {
		if err := paths.Check(text); err != nil {
			x.fail(err)
			return nil
		}
		if rewrite {
			reading, target := x.Workspace.Pin(text, x.Dirs, e.NoFollow)
			all, pinned = append(all, reading), append(pinned, target)
		} else {
			all = append(all, x.readings(text)...)
		}
	}
	if len(pinned) > 0 && !slices.Equal(pinned, texts) {
		var err error
		if value.Kind() == '[' {
			value, err = json.Marshal(pinned)
		} else {
			value, err = json.Marshal(pinned[0])
		}
		x.fail(err)
		x.Rewritten = x.Rewritten.With(member, value)
	}
	return all
}

func (x *expansion) readings(text string) (all []string) {
	for _, name := range append([]string{text}, weburl.Files(text)...) {
		all = append(all, x.Workspace.Readings(name, x.Dirs)...)
	}
	return all
}

func (x *expansion) files(e *Effect) {
	access := effect.List
	if e.Read != "" {
		access = effect.Read
	} else if e.Write != "" {
		access = effect.Write
	}
	for _, at := range x.locations(e.subject(), e) {
		if e.Glob && strings.ContainsAny(at, "*?") && !x.Workspace.Exists(at) {
			continue // it is only a pattern
		}
		f := effect.File{Path: at, Access: access, NoFollow: e.NoFollow}
		switch {
		case e.Chdir != "" && !x.Workspace.Same(at, x.Dirs[0]):
			x.doubt("later calls would run in a folder that knotrust cannot follow")
		case e.From != "":
			for _, from := range x.locations(e.From, e) {
				x.Files = append(x.Files, effect.File{Path: at, Access: access, NoFollow: e.NoFollow, Tree: &effect.Tree{From: from}})
			}
			if e.Tree {
				f.Tree = &effect.Tree{}
			} else if x.Doubt == "" {
				continue
			}
		case e.Tree || e.Search:
			f.Tree = &effect.Tree{Skip: x.filter(e, at)}
		}
		x.Files = append(x.Files, f)
	}
	if e.Glob {
		for _, pattern := range x.texts(e.subject(), true) {
			x.glob(pattern, access)
		}
	}
}

// glob adds the tree that a pattern reaches, from the folder before its first wildcard.
func (x *expansion) glob(pattern string, access effect.Access) {
	i := strings.IndexAny(pattern, `*?[{(\`)
	if i < 0 {
		return
	}
	i = strings.LastIndexByte(pattern[:i], '/') + 1
	base, rest := pattern[:i], pattern[i:]
	if strings.Contains(rest, "..") || strings.Contains(rest, `\`) || i == 0 && (strings.Contains(rest, "{/") || strings.Contains(rest, ",/")) {
		x.doubt("the glob %.80q may leave its folder", pattern)
	}
	tree := &effect.Tree{FollowLinks: true}
	if rest = strings.ToLower(path.Clean(rest)); plainGlob(rest) {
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
	var names []string
	if e.Only != "" {
		for _, value := range x.values(e.Only) {
			for _, glob := range splitGlobs(strings.ToLower(args.Text(value))) {
				if strings.HasPrefix(glob, "!") {
					continue
				}
				// Only the last name counts, since programs differ on where the rest starts.
				if glob = path.Base(glob); value.Kind() != '"' || !plainGlob(glob) || len(names) > 100 {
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
	for field := range strings.FieldsFuncSeq(text, unicode.IsSpace) {
		if strings.Contains(field, "{") {
			globs = append(globs, field)
		} else {
			globs = slices.AppendSeq(globs, strings.FieldsFuncSeq(field, func(r rune) bool { return r == ',' }))
		}
	}
	return globs
}

func (x *expansion) patch(text string) {
	files, err := patch.Parse(text)
	if err != nil {
		x.doubt("%v", err)
	}
	if len(files) > effect.Max {
		x.fail(ErrTooMany)
		return
	}
	for _, f := range files {
		if err := paths.Check(f.Path); err != nil {
			x.fail(err)
			return
		}
		for _, f.Path = range x.readings(f.Path) {
			x.Files = append(x.Files, f)
		}
	}
}
