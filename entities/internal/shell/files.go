package shell

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// copy handles cp, mv and ln.
func (c *call) copy(code string) {
	sources := c.takeOperands()
	before := len(c.set.Files)
	targets := c.given("-t --target-directory")
	into := len(targets) > 0
	switch {
	case into:
	case len(sources) > 1:
		targets = sources[len(sources)-1:]
		sources = sources[:len(sources)-1]
	case code == "ln":
		targets = []word{literal(".")}
	}
	if slices.ContainsFunc(targets, func(w word) bool { return w.loose }) || len(targets) == 0 && len(sources) == 1 && sources[0].loose {
		c.doubt("the last operand is not known")
	}
	c.reshapes++
	symbolic := code == "ln" && c.has("-s --symbolic") && !c.has("-r --relative")
	links := code == "ln"
	for _, source := range sources {
		if _, known := source.values(); !symbolic || !known {
			c.use(source, effect.Read)
		}
		if code == "mv" {
			c.apply("remove", source)
		} else if code == "ln" && !symbolic {
			c.use(source, effect.Write) // the link is another way to write it
		}
		names, _ := source.values()
		for _, name := range names {
			links = links || (c.recursive != "" || c.has("-P -d")) && c.holdsLink(c.w.path(name))
		}
		for _, target := range targets {
			places, known := target.values()
			if !known {
				c.use(target, effect.Write)
			}
			for _, place := range places {
				for _, name := range names {
					if c.spend(20) {
						c.place(code, name, place, into || len(sources) > 1, symbolic)
					}
				}
			}
		}
	}
	if links && c.linkMaker == nil {
		c.linkMaker = texts(c.words)
		c.linked = [2]int{before, len(c.set.Files)}
	}
}

// place judges the arrival of one source at a target, which may be a folder.
func (c *call) place(code, source, target string, into, symbolic bool) {
	from := c.w.path(source)
	to := c.w.path(target)
	if from == "" || to == "" || path.Base(source) == ".." || strings.Contains(source+target, hole) {
		c.doubt("it is not known where " + source + " would arrive")
		return
	}
	arrival := func(to string) copied {
		f := effect.File{Path: to, Access: effect.Write, NoFollow: code != "cp"}
		if code != "ln" && c.recursive != "" && (isDir(from) || !exists(from)) {
			f.Tree = &effect.Tree{From: from, FollowLinks: c.recursive == "links"}
		}
		return copied{from: from, to: f, moved: code == "mv"}
	}
	likely := arrival(to)
	other := arrival(strings.TrimSuffix(to, "/") + "/" + path.Base(source))
	if !c.has("-T --no-target-directory") && (into || isDir(to) || strings.HasSuffix(target, "/") && !isDir(from)) {
		likely, other = other, likely
	}
	arrivals := []copied{likely}
	// ln -n replaces a link to a folder, and the cp of BSD copies what is in "folder/".
	if code == "ln" && isLink(to) || code == "cp" && strings.HasSuffix(source, "/") && isDir(to) {
		arrivals = append(arrivals, other)
	} else if !into && (target != "." || !isDir(to)) { // "." cannot cease to be a folder
		c.otherwise = append(c.otherwise, other)
	}
	for _, a := range arrivals {
		if code == "cp" && to == "/dev/null" || in(target, "/dev/stdout /dev/stderr") && code == "cp" {
			continue
		}
		c.file(a.to)
		c.copies = append(c.copies, a)
		if symbolic {
			pointee := literal(world{dir: a.to.Path[:strings.LastIndexByte(a.to.Path, '/')+1]}.path(source))
			c.reach(pointee, effect.File{}, "yes")
			c.reach(pointee, effect.File{Access: effect.Write}, "yes")
		}
	}
}

// holdsLink reports whether a path is a symbolic link, or may have one below it.
func (l *line) holdsLink(path string) bool {
	found := isLink(path)
	listed := l.listed
	complete := found || path == "" || l.walk(path, func(_ string, entry fs.DirEntry) bool {
		found = found || entry.Type()&fs.ModeSymlink != 0
		return !found
	})
	l.listed = listed
	return found || !complete
}

// reshape handles the programs that make and remove folders.
func (c *call) reshape(code string) {
	c.reshapes++
	if code == "rm" {
		c.removes(c.operands)
	}
	for _, operand := range c.operands {
		if code == "mkdir" && c.has("-p --parents") && strings.Contains(strings.TrimLeft(operand.text, "./"), "/..") {
			c.doubt("mkdir -p also makes the folders on the way")
		}
	}
}

func (c *call) chmod() {
	if c.has("-x -w -r") {
		c.roles = c.roles[1:] // the mode looks like a flag
	} else if len(c.operands) > 0 {
		mode := c.operands[0]
		if mode.kind != exact || mode.contains("s") || digits(mode.text) && len(strings.TrimLeft(mode.text, "0")) > 3 {
			c.doubt("this mode lets a file run with its owner's authority")
		}
	}
}

func (c *call) dd(args []word) {
	for _, arg := range args {
		name, value, _ := strings.Cut(arg.text, "=")
		switch {
		case arg.kind != exact || strings.Contains(value, "~"):
			c.doubt(arg.text + " is not known")
		case name == "if":
			c.use(literal(value), effect.Read)
		case name == "of":
			c.use(literal(value), effect.Write)
		}
	}
}

// bundledFlags rewrites "tar czf FILE" as "tar -c -z -f FILE".
func (c *call) bundledFlags(args []word) []word {
	if len(args) == 0 || args[0].kind != exact || args[0].dashed() {
		return args
	}
	var flags []word
	rest := args[1:]
	for _, letter := range args[0].text {
		name := "-" + string(letter)
		flags = append(flags, literal(name))
		if role := c.entry.roles[name]; role != "" && role != "none" && len(rest) > 0 {
			flags = append(flags, rest[0])
			rest = rest[1:]
		}
	}
	return append(flags, rest...)
}

func (c *call) tar() {
	creates := c.has("-c --create -r --append -u --update")
	for _, archive := range c.given("-f --file") {
		if archive.contains(":") {
			c.doubt("tar takes a name with a colon for a file on another machine")
		}
		if creates {
			c.reach(archive, effect.File{Access: effect.Write}, "")
		} else {
			c.reach(archive, effect.File{}, "")
		}
	}
	operands := c.takeOperands()
	start := c.w
	if !creates {
		return
	}
	// -C holds for the operands after it.
	for i, operand := range operands {
		for _, f := range c.flags {
			if f.after == i && in(f.name, "-C --directory") {
				c.enter(f.value)
			}
		}
		if strings.HasPrefix(operand.text, "@") {
			c.doubt("the tar of BSD copies from the archive " + operand.text[1:])
		}
		c.use(operand, effect.Read)
	}
	c.w = start
}
