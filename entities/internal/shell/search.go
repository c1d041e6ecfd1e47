package shell

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/ignore"
)

// searched returns the operands that name files.
func (c *call) searched() []word {
	if len(c.roles) > 1 && len(c.operands) > 0 {
		return c.operands[1:]
	}
	return c.operands
}

// searchHere adds the folder as an operand, unless another is sure to be there.
func (c *call) searchHere() {
	if len(c.operands) >= len(c.roles)-1 && !slices.ContainsFunc(c.searched(), func(w word) bool { return !w.loose }) {
		c.operands = append(c.operands, literal("."))
	}
}

func (c *call) grep() {
	// Some hosts' grep is ugrep. That reads the files directly in a folder even
	// without -r, and takes -3 for a depth.
	recursive := c.recursive != "" || slices.ContainsFunc(c.flags, flag.isCount)
	if c.recursive != "" || c.stdin == nil && c.has("--include") {
		c.searchHere()
		recursive = recursive || len(c.searched()) == 1 && c.searched()[0].is(".")
	}
	folders := slices.ContainsFunc(c.searched(), func(w word) bool {
		values, _ := w.values()
		return slices.ContainsFunc(values, func(name string) bool { return isDir(c.w.path(name)) })
	})
	if c.recursive == "" && folders {
		c.recursive = "yes"
	}
	c.narrower = grepHint
	c.skip = func(string) func(string, bool) bool {
		skip := c.grepSkip()
		if recursive {
			return skip
		}
		return func(rel string, dir bool) bool { return dir || skip != nil && skip(rel, dir) }
	}
	switch {
	case len(c.searched()) == 0 && c.only("-v -E -F -i -e -w -x"):
		c.filter()
	case len(c.searched()) <= 1 && c.recursive == "" && c.has("-c") && c.only("-c -v -E -F -i -e -w -x") &&
		!slices.ContainsFunc(c.operands, func(w word) bool { return w.loose }):
		c.out = constant(word{kind: number})
	case c.has("-l -L --files-with-matches --files-without-match") && !c.has("-c --count --color --colour"):
		c.printsNames()
	}
}

// grepHint names a search that would pass over a file.
func grepHint(file string) string {
	if ignore.ByGit(file) {
		return "rg and git grep pass over the files that git ignores, such as this one"
	}
	return "grep passes over that file with --exclude=" + quoted(filepath.Base(file))
}

// grepSkip follows --include and its like: the last that matches a file decides,
// and if none does the file is read unless the first is an --include.
func (c *call) grepSkip() func(rel string, dir bool) bool {
	type rule struct {
		name  string
		match func(string) bool
	}
	var files, dirs []rule
	for _, f := range c.flags {
		if !in(f.name, "--include --exclude --exclude-dir") {
			continue
		}
		match, ok := matcher(f.value.text)
		if !ok || f.value.kind != exact || f.value.contains("/") {
			match = func(string) bool { return f.name == "--include" }
		}
		if f.name == "--exclude-dir" {
			dirs = append(dirs, rule{f.name, match})
		} else {
			files = append(files, rule{f.name, match})
		}
	}
	if files == nil && dirs == nil {
		return nil
	}
	return func(rel string, dir bool) bool {
		name := path.Base(rel)
		if dir {
			return slices.ContainsFunc(dirs, func(r rule) bool { return r.match(name) })
		}
		for _, r := range slices.Backward(files) {
			if r.match(name) {
				return r.name == "--exclude"
			}
		}
		return len(files) > 0 && files[0].name == "--include"
	}
}

func (c *call) ripgrep() {
	if c.has("--files") {
		c.roles = []string{"list..."}
	}
	if len(c.searched()) > 0 || c.has("--files -f --file") || c.stdin == nil || c.stdin.value().text == fromFile {
		c.searchHere()
		c.ignoreReaders++
		c.skip = c.ripgrepSkip
		c.narrower = func(file string) string { return "rg passes over that file with -g " + quoted("!"+filepath.Base(file)) }
	} else if c.only("-v -F -i -e -w -x") {
		c.filter()
	}
	const listing = "-l --files-with-matches --files"
	if c.has(listing) && c.only(listing+" -g --glob -t --type -i -F -w -e -0 --null --hidden -S -U") {
		c.printsNames()
	}
}

// fileTypes has the endings of ripgrep's commonest types.
const fileTypes = `go:go rust:rs py:py,pyi python:py,pyi js:js,jsx,vue,cjs,mjs ts:ts,tsx,cts,mts typescript:ts,tsx,cts,mts
	java:java,jsp,jspx,properties kotlin:kt,kts md:md,markdown,mdown,mdwn,mkd,mkdn,mdx markdown:md,markdown,mdown,mdwn,mkd,mkdn,mdx
	yaml:yaml,yml html:htm,html,ejs css:css,scss`

func mayHaveType(name word, rel string) bool {
	for item := range strings.FieldsSeq(fileTypes) {
		if endings, ok := strings.CutPrefix(item, name.text+":"); ok && name.kind == exact {
			return slices.Contains(strings.Split(endings, ","), strings.TrimPrefix(path.Ext(rel), "."))
		}
	}
	return true
}

// ripgrepSkip follows ripgrep's order: globs, then ignore files, then types, and
// last whether the name is hidden.
func (c *call) ripgrepSkip(root string) func(rel string, dir bool) bool {
	unrestricted := len(c.given("-u --unrestricted"))
	hidden := unrestricted > 1 || c.has("--hidden -.")
	globs := c.given("-g --glob --iglob")
	types := c.given("-t --type")
	ignored := func(hidden bool) func(string, bool) bool {
		switch {
		case unrestricted > 0 || c.has("--no-ignore"):
			return func(rel string, _ bool) bool { return !hidden && path.Base(rel)[0] == '.' }
		case c.has("--no-ignore-vcs"):
			return nil
		}
		return ignore.Search(reachable(root), hidden)
	}
	skipsDir := ignored(hidden)
	skipsFile := ignored(hidden || len(types) > 0)
	return func(rel string, dir bool) bool {
		chosen := false
		for _, glob := range slices.Backward(globs) {
			unwanted, negated := strings.CutPrefix(glob.text, "!")
			switch {
			case glob.kind != exact || !negated && mayMatch(glob.text, rel):
				return false
			case !negated:
				chosen = true
			case !c.has("--iglob") && surelyMatches(unwanted, rel, dir, realPath(root) == realPath(c.w.dir)):
				return true
			}
		}
		if dir {
			return skipsDir != nil && skipsDir(rel, true)
		}
		return chosen || skipsFile != nil && skipsFile(rel, false) ||
			len(types) > 0 && !slices.ContainsFunc(types, func(name word) bool { return mayHaveType(name, rel) })
	}
}

// surelyMatches reports whether a glob in the manner of .gitignore matches.
// rooted says that rel starts where the glob does.
func surelyMatches(glob, rel string, dir, rooted bool) bool {
	glob, anywhere := strings.CutPrefix(glob, "**/")
	anywhere = anywhere || !strings.Contains(strings.TrimSuffix(glob, "/"), "/")
	if inside, ok := strings.CutSuffix(glob, "/**"); ok {
		glob = inside
		rel = path.Dir(rel)
	} else if folder, ok := strings.CutSuffix(glob, "/"); ok && dir {
		glob = folder
	}
	if anywhere {
		rel = path.Base(rel)
	}
	ok, _ := path.Match(glob, rel) // a malformed glob matches nothing
	return ok && rel != "." && (anywhere || rooted) && !strings.ContainsAny(glob, "[{")
}
