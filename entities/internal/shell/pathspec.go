package shell

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// pathspecs is what git's patterns select.
type pathspecs struct {
	wanted []pathspec
	// unwanted match names from the top of the checkout.
	unwanted []func(name string) bool
}

// pathspec is one pattern that selects files.
type pathspec struct {
	// root is the file or folder before any wildcard, and name what the checkout calls it.
	root, name string
	// match takes a name below the root.
	match func(rel string) bool
	// sample is a path that a pattern with wildcards would match.
	sample string
}

// prefix returns the start of the names below the root.
func (p pathspec) prefix() string { return folderPrefix(p.name) }

func folderPrefix(name string) string {
	if name == "." {
		return ""
	}
	return name + "/"
}

func (s pathspecs) excludes(name string) bool {
	return slices.ContainsFunc(s.unwanted, func(matches func(string) bool) bool { return matches(name) })
}

// covers reports whether the patterns select a file.
func (s pathspecs) covers(name string) bool {
	return !s.excludes(name) && slices.ContainsFunc(s.wanted, func(p pathspec) bool {
		rel, inside := strings.CutPrefix(name, p.prefix())
		return name == p.name || inside && p.match(rel)
	})
}

// magic is what the start of a pattern such as ":!x" or ":(top)x" says.
type magic struct {
	exclude, top bool
	// other changes how the pattern matches, in a way that is not followed.
	other bool
}

func cutMagic(spec string) (m magic, pattern string) {
	if long, ok := strings.CutPrefix(spec, ":("); ok {
		list, pattern, _ := strings.Cut(long, ")")
		for name := range strings.SplitSeq(list, ",") {
			m.exclude = m.exclude || name == "exclude"
			m.top = m.top || name == "top"
			m.other = m.other || !in(name, "exclude top")
		}
		return m, pattern
	}
	short, ok := strings.CutPrefix(spec, ":")
	if !ok {
		return m, spec
	}
	pattern = strings.TrimLeft(short, "!^/")
	signs := short[:len(short)-len(pattern)]
	return magic{exclude: strings.ContainsAny(signs, "!^"), top: strings.Contains(signs, "/")}, strings.TrimPrefix(pattern, ":")
}

func excludes(spec string) bool {
	m, _ := cutMagic(spec)
	return m.exclude
}

// pathspecMatcher matches a name, or a folder above it, as git does.
func pathspecMatcher(spec string) func(name string) bool {
	spec = path.Clean(spec)
	match, ok := matcher(spec)
	return func(name string) bool {
		return !ok || spec == "." || name == spec || strings.HasPrefix(name, spec+"/") || match(name)
	}
}

// pathspecs reads git's patterns. With none that surely selects, that is the whole checkout.
func (c *call) pathspecs(specs []word) pathspecs {
	r := c.repository()
	top := cmp.Or(r.Top, c.w.dir)
	var s pathspecs
	sure := false
	vague := false
	for _, spec := range specs {
		values, known := spec.values()
		if !known {
			c.doubt("the path " + spec.text + " is not known")
		}
		for _, value := range values {
			m, pattern := cutMagic(value)
			base := c.w
			if m.top {
				base.dir = top
			}
			switch {
			case m.exclude:
				if spec.kind == exact && !m.other {
					s.exclude(r, base, pattern)
				}
			case m.other || strings.Contains(pattern, `\`):
				vague = true
			default:
				s.wanted = append(s.wanted, c.pathspec(r, base, pattern)...)
				sure = sure || !spec.loose
			}
		}
	}
	if vague || !sure {
		s.wanted = append(s.wanted, c.pathspec(r, world{dir: top}, ".")...)
	}
	return s
}

// exclude adds a pattern that leaves files out, if it is sure what that matches.
func (s *pathspecs) exclude(r *repository, base world, pattern string) {
	if pattern == "" || base.dir == "" || filepath.IsAbs(pattern) || strings.ContainsAny(pattern, `[\`) {
		return
	}
	folder, inside := r.Name(realPath(base.dir))
	glob := folderPrefix(folder) + pattern
	if _, ok := matcher(glob); ok && inside && !strings.ContainsAny(folder, wildcards) {
		s.unwanted = append(s.unwanted, pathspecMatcher(glob))
	}
}

// pathspec reads one pattern, unless the folder that it starts from is unknown.
func (c *call) pathspec(r *repository, base world, pattern string) []pathspec {
	if base.path(pattern) == "" || !c.spend(20) {
		c.doubt("the folder that holds " + pattern + " is not known")
		return nil
	}
	// Git takes .. by the text.
	base.dir = realPath(base.dir)
	p := pathspec{root: filepath.Clean(base.path(pattern)), match: anyName}
	if at := strings.IndexAny(pattern, wildcards); at >= 0 && !isDir(p.root) {
		if slices.Contains(strings.Split(pattern[at:], "/"), "..") {
			c.doubt("the pattern " + pattern + " may lead anywhere")
		}
		at = strings.LastIndexByte(pattern[:at], '/') + 1
		p.sample = strings.ReplaceAll(p.root, "*", "")
		p.root = filepath.Clean(base.path(pattern[:at] + "."))
		p.match = pathspecMatcher(pattern[at:])
	}
	// Git stores a link, not what it leads to.
	var inside bool
	p.name, inside = r.Name(filepath.Join(realPath(filepath.Dir(p.root)), filepath.Base(p.root)))
	if !inside {
		p.name, _ = r.Name(realPath(p.root))
	}
	return []pathspec{p}
}

// gitAccess says how a git command touches the files that its patterns select.
type gitAccess struct {
	access effect.Access
	// files are those that it may touch. If it is nil, they are all that lie on disk.
	files contents
	// shelved says that a write below a folder loses nothing.
	shelved bool
	// hint takes a file's name in the checkout.
	hint func(name string) string
}

// reachFiles judges each path that the patterns name, and the files that they select.
func (c *call) reachFiles(specs pathspecs, how gitAccess) {
	r := c.repository()
	for _, p := range specs.wanted {
		f := effect.File{Access: how.access, NoFollow: how.access == effect.Write}
		if p.sample != "" {
			c.doubt(c.touch(c.w, literal(p.sample), effect.File{Access: how.access}))
		}
		if v := how.files[p.name]; how.access == effect.Read && len(v.objects) > 0 {
			// An earlier version may hold a credential that the file on disk does not.
			tree := how.files.tree(r, folderPrefix(path.Dir(p.name)), func(name string) bool { return name == p.name })
			c.file(effect.File{Path: filepath.Dir(p.root), Shelved: true, Tree: tree})
		}
		if exists(p.root) && (isLink(p.root) || !isDir(p.root)) {
			c.doubt(c.touch(c.w, literal(p.root), f))
			continue
		}
		selected := func(name string) bool { return p.match(strings.TrimPrefix(name, p.prefix())) && !specs.excludes(name) }
		if how.files == nil || !r.found() {
			f.Tree = &effect.Tree{Skip: func(rel string, dir bool) bool {
				return path.Base(rel) == ".git" || !dir && !selected(p.prefix()+rel)
			}}
		} else {
			f.Tree = how.files.tree(r, p.prefix(), selected)
			c.spend(len(how.files) / 16)
		}
		f.Tree.Hint = r.hintFor(how.hint)
		f.Shelved = how.shelved
		c.doubt(c.touch(c.w, literal(p.root), f))
	}
}

// hintFor turns a hint on a name in the checkout into one on an absolute path.
func (r *repository) hintFor(hint func(name string) string) func(file string) string {
	return func(file string) string {
		if name, inside := r.Name(file); inside && hint != nil {
			return hint(name)
		}
		return ""
	}
}

func leaveOut(name string) string {
	return "the same command passes over that file if it ends in -- " + quoted(":(top,exclude)"+name)
}
