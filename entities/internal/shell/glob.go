package shell

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/pattern"
)

// Past these bounds a glob or a walk is unresolved.
const (
	maxNames   = 4_000
	maxEntries = 200_000
)

// glob expands one field against the files that exist now.
func (l *line) glob(w world, field []piece) []word {
	text := join(field).text
	if !slices.ContainsFunc(field, func(p piece) bool { return p.bare && p.contains(wildcards) }) {
		return []word{literal(text)}
	}
	var b strings.Builder
	unknown := []word{{text: text, loose: true}}
	for _, p := range field {
		switch {
		case !p.bare:
			b.WriteString(pattern.QuoteMeta(p.text, 0))
		case p.contains(`\`):
			return unknown
		default:
			b.WriteString(p.text)
		}
		// A quoted character inside brackets has lost its special meaning.
		sofar := b.String()
		inBrackets := !p.bare && strings.LastIndexByte(sofar, '[') > strings.LastIndexByte(sofar[:len(sofar)-len(p.text)], ']')
		if inBrackets && p.contains("!^-]") {
			return unknown
		}
	}
	if !pattern.HasMeta(b.String(), 0) {
		return []word{literal(text)}
	}
	names, ok := l.matches(w, b.String())
	switch {
	case !ok:
		return unknown
	case len(names) == 0:
		return []word{literal(text)}
	}
	words := make([]word, len(names))
	for i, name := range names {
		words[i] = literal(name)
		l.matched[w.path(name)] = true
	}
	return words
}

// matches returns what a pattern matches in any common shell: ** descends as in
// zsh, and .* takes in .. as in dash.
func (l *line) matches(w world, glob string) ([]string, bool) {
	if w.dir == "" && !strings.HasPrefix(glob, "/") || len(glob) > 4096 {
		return nil, false
	}
	// What a wildcard matches may be made by the line, and .. leads out of it.
	if at := strings.IndexAny(glob, wildcards); at >= 0 && slices.Contains(strings.Split(glob[at:], "/")[1:], "..") {
		return nil, false
	}
	l.listed = true
	names := []string{""}
	parts := strings.Split(glob, "/")
	for i, part := range parts {
		slash := "/"
		if i == len(parts)-1 {
			slash = ""
		}
		var next []string
		match, ok := matcher(part)
		for _, name := range names {
			switch {
			case !pattern.HasMeta(part, 0):
				next = append(next, name+join(unescape(part, "")).text+slash)
			case part == "**" && slash != "":
				next = append(next, name)
				ok = ok && l.walk(w.path(name), func(rel string, entry fs.DirEntry) bool {
					visible := !strings.HasPrefix(entry.Name(), ".")
					if visible && !entry.Type().IsRegular() {
						next = append(next, name+rel+"/")
					}
					return visible
				})
			case ok:
				l.noteListed(w.path(name))
				entries, _ := os.ReadDir(reachable(w.path(name))) // a shell passes over what it cannot list
				ok = l.spend(1 + len(entries))
				dotted := strings.HasPrefix(part, ".") || strings.HasPrefix(part, `\.`)
				if dotted && match("..") {
					next = append(next, name+".."+slash)
				}
				for _, entry := range entries {
					if (dotted || entry.Name()[0] != '.') && match(entry.Name()) {
						next = append(next, name+entry.Name()+slash)
					}
				}
			}
			if !ok || len(next) > maxNames {
				return nil, false
			}
		}
		names = next
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !exists(w.path(name))
	}), true
}

// matcher compiles a pattern as fnmatch reads it, where * matches a slash too.
func matcher(glob string) (match func(string) bool, ok bool) {
	if !strings.ContainsAny(glob, wildcards+`\`) {
		return func(name string) bool { return name == glob }, true
	}
	source, err := pattern.Regexp(glob, pattern.EntireString)
	if err != nil {
		return nil, false
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, false
	}
	return compiled.MatchString, true
}

// walk visits what lies below a folder, without following links. visit says
// whether to descend. The result is false if there was too much.
func (l *line) walk(root string, visit func(rel string, entry fs.DirEntry) bool) bool {
	l.listed = true
	l.noteListed(root)
	count := 0
	root = reachable(root)
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		entries, _ := os.ReadDir(root + "/" + queue[0]) // nor could the program list it
		count += len(entries)
		if count > maxEntries || !l.spend(1+len(entries)) {
			return false
		}
		for _, entry := range entries {
			if rel := queue[0] + entry.Name(); visit(rel, entry) && entry.IsDir() {
				queue = append(queue, rel+"/")
			}
		}
	}
	return true
}

func (l *line) noteListed(folder string) {
	if folder != "" {
		l.set.Listed = append(l.set.Listed, realPath(folder))
	}
}

// mayMatch reports whether a program's own glob could match a file. Only the
// last names are compared, since programs differ on where the rest starts.
func mayMatch(glob, rel string) bool {
	if len(glob) > 256 || strings.Count(glob, "{") > 2 || strings.ContainsAny(glob, `(\!^`) || strings.Contains(glob, "[:") {
		return true
	}
	last := path.Base(glob)
	if strings.Count(last, "{") != strings.Count(last, "}") {
		return true
	}
	ok, err := doublestar.Match(strings.ToLower(last), strings.ToLower(path.Base(rel)))
	return ok || err != nil
}
