package shell

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/gitrepo"
	"github.com/knotrust/knotrust/entities/internal/ignore"
)

// scope says which of the files below a folder a git command reaches.
type scope uint8

const (
	// changed files are tracked, and differ from the index.
	changed scope = 1 << iota
	tracked
	// untracked files are not ignored.
	untracked
	everything
)

// tracks returns a repository's index, or nil if it cannot be read.
func (l *line) tracks(repo gitrepo.Repository) *gitrepo.Index {
	index, known := l.indexes[repo.Top]
	if !known && repo.Common() != "" {
		if l.indexes == nil {
			l.indexes = map[string]*gitrepo.Index{}
		}
		index = repo.Index()
		l.indexes[repo.Top] = index
	}
	return index
}

// prefixIn returns the start of the names that the index has for a folder's files.
func prefixIn(repo gitrepo.Repository, dir string) string {
	rest, inside := below(physical(dir), repo.Top)
	if !inside {
		return "/"
	}
	return strings.TrimPrefix(filepath.ToSlash(rest)+"/", "/")
}

func (c *call) isTracked(name string) bool {
	repo, _ := c.repository()
	index, prefix := c.tracks(repo), prefixIn(repo, c.w.path(name))
	return index != nil && (index.Has(strings.TrimSuffix(prefix, "/")) || len(index.Below(prefix)) > 0)
}

func excludes(spec string) bool {
	return strings.HasPrefix(spec, ":!") || strings.HasPrefix(spec, ":^") || strings.HasPrefix(spec, ":(exclude)")
}

// pathspecMatcher matches a name, or a folder above it, as git does.
func pathspecMatcher(spec string) func(name string) bool {
	spec = path.Clean(spec)
	match, ok := matcher(spec)
	return func(name string) bool {
		return !ok || spec == "." || name == spec || strings.HasPrefix(name, spec+"/") || match(name)
	}
}

// pathspecs judges what git's patterns reach; with none, that is the whole checkout.
func (c *call) pathspecs(specs []word, access effect.Access, reach scope) {
	repo, _ := c.repository()
	top := cmp.Or(repo.Top, c.w.dir)
	var wanted []string
	var unwanted []func(string) bool
	whole := true
	for _, spec := range specs {
		values, known := spec.values()
		if !known {
			c.doubt("the path " + spec.text + " is not known")
		}
		for _, value := range values {
			switch {
			case excludes(value):
				if _, pattern, _ := strings.Cut(strings.Replace(value, "(exclude)", "!", 1), ":"); spec.kind == exact && !strings.ContainsAny(pattern[1:], `:[\`) && len(pattern) > 1 {
					if glob := prefixIn(repo, c.w.dir) + pattern[1:]; !strings.HasPrefix(pattern[1:], "/") {
						if _, ok := matcher(glob); ok {
							unwanted = append(unwanted, pathspecMatcher(glob))
						}
					}
				}
				continue
			case strings.HasPrefix(value, ":/") && !strings.ContainsAny(value[2:], ":!^/"):
				value = top + value[1:]
			case strings.HasPrefix(value, ":") || strings.Contains(value, `\`):
				c.doubt("the pattern " + value + " is not followed")
				continue
			}
			wanted, whole = append(wanted, value), whole && spec.loose
		}
	}
	if whole && top != "" {
		wanted = append(wanted, top)
	}
	for _, value := range wanted {
		c.pathspec(value, access, reach, unwanted)
	}
}

// pathspec judges one pattern. unwanted match names from the top of the checkout.
func (c *call) pathspec(spec string, access effect.Access, reach scope, unwanted []func(string) bool) {
	if c.w.path(spec) == "" || !c.spend(20) {
		c.doubt("the folder that holds " + spec + " is not known")
		return
	}
	root, match := c.w.path(spec), func(string) bool { return true }
	// Git takes .. by the text.
	if strings.Contains(spec, "..") && !filepath.IsAbs(spec) {
		root = filepath.Join(physical(c.w.dir), spec)
	}
	if at := strings.IndexAny(spec, wildcards); at >= 0 && !isDir(root) {
		if strings.Contains(spec[at:], "..") {
			c.doubt("the pattern " + spec + " may lead anywhere")
		}
		// History may hold files that are gone.
		c.doubt(c.touch(c.w, literal(strings.ReplaceAll(root, "*", "")), effect.File{Access: access}))
		at = strings.LastIndexByte(spec[:at], '/') + 1
		root, match = c.w.path(spec[:at]+"."), pathspecMatcher(spec[at:])
		if access == effect.Read && reach == tracked {
			reach |= untracked
		}
	}
	repo, _ := c.repository()
	index, prefix := c.tracks(repo), prefixIn(repo, root)
	// Git stores a link, not what it leads to.
	f := effect.File{Access: access, NoFollow: access == effect.Write}
	if exists(root) && !isDir(root) {
		c.doubt(c.touch(c.w, literal(root), f))
		return
	}
	left := func(rel string) bool {
		for _, matches := range unwanted {
			if matches(prefix + rel) {
				return true
			}
		}
		return !match(rel) || reach&(tracked|everything) == 0 && index != nil && index.Unchanged(prefix+rel)
	}
	if index != nil {
		f.Tree = &effect.Tree{Names: index.Below(prefix), Skip: func(rel string, _ bool) bool { return left(rel) }}
		c.spend(len(f.Tree.Names) / 16)
		c.doubt(c.touch(c.w, literal(root), f))
	}
	if index == nil || reach&(untracked|everything) != 0 {
		ignored := ignore.Git(reachable(root))
		f.Tree = &effect.Tree{Skip: func(rel string, dir bool) bool {
			return path.Base(rel) == ".git" || reach != everything && index != nil && ignored(rel, dir) || !dir && left(rel)
		}}
		c.doubt(c.touch(c.w, literal(root), f))
	}
}
