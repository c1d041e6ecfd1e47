package shell

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// plainText matches a search that grep and ripgrep read alike, in every mode, but for its dots.
var plainText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w ./:@,='"-]+$`) })

// plainPattern returns a pattern that finds at least what the search does, or nil.
func (c *call) plainPattern() *regexp.Regexp {
	const keepsMatches = "-l --files-with-matches -r -R -n -i -w -F -E -I -S -0 -Z --null -g --glob -t --type --hidden --include --exclude-dir"
	if len(c.roles) < 2 || len(c.operands) == 0 || !c.only(keepsMatches) {
		return nil
	}
	search := c.operands[0]
	if search.kind != exact || len(search.text) > 200 || !plainText().MatchString(search.text) {
		return nil
	}
	return regexp.MustCompile("(?i)" + strings.ReplaceAll(search.text, ".", ".{0,4}"))
}

// lacks reports whether a file is small, plain text in which the pattern finds nothing.
func lacks(path string, pattern *regexp.Regexp) bool {
	const maxSize = 64 << 10
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && bytes.IndexByte(text, 0) < 0 && !pattern.Match(text)
}

// printsNames says that the program prints names of files that it searches.
func (c *call) printsNames() {
	w := c.w
	operands := c.searched()
	recursive := c.recursive
	skip := c.skip
	pattern := c.plainPattern()
	c.out = func() word {
		var names []string
		for _, operand := range operands {
			values, known := operand.values()
			if !known || recursive == "links" || w.dir == "" {
				return word{}
			}
			for _, root := range values {
				if recursive == "" || !isDir(w.path(root)) {
					names = append(names, root)
					continue
				}
				found, ok := c.filesBelow(w.path(root), skip(w.path(root)))
				if !ok {
					return word{}
				}
				for _, rel := range found {
					names = append(names, strings.TrimPrefix(strings.TrimSuffix(root, "/")+"/"+rel, "./"))
				}
			}
		}
		if len(operands) == 0 {
			return word{}
		}
		if pattern != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return lacks(w.path(name), pattern) })
		}
		return listing(names, operands[0].text+"/…")
	}
}

// filesBelow returns the regular files below a folder. skip may be nil.
func (l *line) filesBelow(root string, skip func(rel string, dir bool) bool) (names []string, ok bool) {
	ok = l.walk(root, func(rel string, entry fs.DirEntry) bool {
		if len(names) > maxNames || skip != nil && skip(rel, entry.IsDir()) {
			return false
		}
		if entry.Type().IsRegular() {
			names = append(names, rel)
		}
		return true
	})
	return names, ok && len(names) <= maxNames
}
