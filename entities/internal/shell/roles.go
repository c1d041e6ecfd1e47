package shell

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// roleNames are the things that an operand or a flag's value can be.
const roleNames = `none ask unknown text list read write edit remove output source format dir url upload
	command script task setting options revision package module sed awk jq`

// applyOperands gives each operand its role.
func (c *call) applyOperands() {
	roles := c.roles
	operands := c.operands
	for len(roles) > 0 && !strings.HasSuffix(roles[0], "...") && len(operands) > 0 {
		if operands[0].loose {
			c.doubt(operands[0].text + " may be any number of words")
		}
		if roles[0] == "command" {
			c.run(operands, c.stdin)
			c.hidden = len(operands)
			return
		}
		c.apply(roles[0], operands[0])
		roles = roles[1:]
		operands = operands[1:]
	}
	at := slices.IndexFunc(roles, func(role string) bool { return strings.HasSuffix(role, "...") })
	if at < 0 {
		if len(operands) > 0 {
			c.doubt(c.name + " has more operands than the command table knows")
		}
		return
	}
	for _, role := range slices.Backward(roles[at+1:]) {
		if len(operands) == 0 {
			break
		}
		last := operands[len(operands)-1]
		operands = operands[:len(operands)-1]
		if last.loose {
			c.doubt("the last operand is not known")
		}
		c.apply(role, last)
	}
	if c.entry.Default != "" && !slices.ContainsFunc(operands, func(w word) bool { return !w.loose }) {
		operands = append(slices.Clone(operands), literal(c.entry.Default))
	}
	for _, operand := range operands {
		c.apply(strings.TrimSuffix(roles[at], "..."), operand)
	}
}

func (c *call) apply(role string, value word) {
	switch role {
	case "none", "text", "dir":
	case "list":
		c.use(value, effect.List)
	case "read":
		c.use(value, effect.Read)
	case "write":
		c.use(value, effect.Write)
	case "edit":
		c.use(value, effect.Read)
		c.use(value, effect.Write)
	case "remove":
		c.reach(value, effect.File{Access: effect.Write, NoFollow: true}, c.recursive)
	case "output":
		c.reach(value, effect.File{Access: effect.Write}, "yes")
	case "source":
		c.source(value)
	case "format":
		c.format(value)
	case "url":
		c.fetch(value)
	case "upload":
		c.upload(value)
	case "task":
		c.task(value)
	case "setting":
		c.setting(value)
	case "options":
		c.options(value)
	case "revision":
		c.revision(value)
	case "package":
		c.dependency(value)
	case "module":
		c.module(value)
	case "script":
		c.shellCode(value, nil)
	case "sed":
		c.program(value, c.sed)
	case "awk":
		c.program(value, c.awk)
	case "jq":
		c.program(value, c.jq)
	default:
		c.doubt(c.name + " with these arguments can do more than its words show")
	}
}

// program judges code in a small language, such as sed's.
func (c *call) program(code word, judge func(string)) {
	if code.kind != exact {
		c.doubt("the script " + code.text + " is not known")
	} else if c.spend(len(code.text) / 16) {
		judge(code.text)
	}
}

// run notes a command that this one runs.
func (c *call) run(words []word, stdin stream) {
	w := c.w
	c.inner = append(c.inner, func() { c.launch(w, words, stdin, "") })
}

// use judges a path, and what lies below it if the program descends.
func (c *call) use(name word, access effect.Access) {
	c.reach(name, effect.File{Access: access}, c.recursive)
}

func (c *call) reach(name word, f effect.File, recursive string) {
	values, known := name.values()
	if !known {
		c.doubt(c.touch(c.w, name, f))
	}
	for _, value := range values {
		path := c.w.path(value)
		if value == "-" && f.Access != effect.List && !exists(path) {
			continue
		}
		// What is no folder now may be one by then, if the line puts it there.
		f.Tree = nil
		if recursive != "" && f.Access != effect.List && path != "" && (isDir(path) || !exists(path)) {
			f.Tree = &effect.Tree{FollowLinks: recursive == "links"}
			if c.skip != nil {
				f.Tree.Skip = c.skip(path)
			}
			f.Tree.Hint = c.narrower
		}
		if f.Access != effect.Write && value != "/dev/stdin" {
			c.inputs = append(c.inputs, value)
		}
		c.doubt(c.touch(c.w, literal(value), f))
	}
}

// touch records an effect on each path that a word may name, or says why it cannot.
func (l *line) touch(w world, name word, f effect.File) (why string) {
	values, known := name.values()
	if !known && name.kind != pipe {
		return "the path " + name.text + " is not known"
	}
	for _, value := range values {
		next := f
		next.Path = w.path(value)
		switch {
		case value == "" || in(value, "/dev/null /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2") && !f.NoFollow:
		case f.Access != effect.Write && in(value, "/dev/stdin /dev/zero /dev/random /dev/urandom"):
		case next.Path == "":
			why = "the folder that holds " + value + " is not known"
		case len(next.Path) > 4096 || strings.Contains(value, hole):
			why = "a path is too long, or is no path"
		default:
			next.NoFollow = f.NoFollow && !strings.HasSuffix(value, "/") && !strings.HasSuffix(value, "/.")
			if f.Access == effect.Write && isDir(next.Path) {
				l.removed = append(l.removed, realPath(next.Path))
			}
			l.file(next)
		}
	}
	return why
}

// source judges what a test, build or lint tool is pointed at: a file, a
// folder, or a name of the tool's own such as ./... or a.py::test.
func (c *call) source(name word) {
	values, known := name.values()
	if !known && name.kind != ident {
		c.doubt("the path " + name.text + " is not known")
	}
	for _, value := range values {
		value, _, _ = strings.Cut(value, "::")
		value = strings.TrimSuffix(value, "...")
		switch {
		case strings.HasPrefix(value, "@") && !strings.Contains(value, "/") || strings.HasPrefix(value, "@") && exists(c.w.path(value[1:])):
			c.doubt("more arguments are read from " + value[1:])
			c.reach(literal(value[1:]), effect.File{}, "")
		case strings.Contains(value, "://") || strings.HasPrefix(value, "data:"):
			c.doubt("code is loaded from a URL")
		case filepath.Clean(value) == ".":
		case c.w.leadsOut(value) || exists(c.w.path(value)):
			c.reach(literal(value), effect.File{}, "")
		case strings.ContainsAny(value, wildcards) && !strings.Contains(value, "**"):
			names, _ := c.matches(c.w, value) // the tool may expand it, or mean something else by it
			c.reach(word{kind: choice, choices: names}, effect.File{}, "")
		}
	}
}

// format judges what a formatter rewrites: a file, or each of its kind in a folder.
func (c *call) format(name word) {
	if name.kind != exact {
		c.apply("edit", name)
		return
	}
	root := strings.TrimSuffix(name.text, "/...")
	glob := ""
	if at := strings.IndexAny(root, wildcards+"{("); at >= 0 && !exists(c.w.path(root)) {
		at = strings.LastIndexByte(root[:at], '/') + 1
		glob = root[at:]
		root = root[:at] + "."
		if strings.Contains(glob, "..") {
			c.doubt("the pattern " + name.text + " may lead anywhere")
		}
	}
	if !isDir(c.w.path(root)) {
		c.apply("edit", literal(root))
		return
	}
	c.use(literal(root), effect.List)
	var files []string
	ok := c.walk(c.w.path(root), func(rel string, entry fs.DirEntry) bool {
		known := c.entry.Extensions == "" || in(strings.TrimPrefix(filepath.Ext(rel), "."), c.entry.Extensions)
		if !entry.IsDir() && (glob == "" && known || glob != "" && mayMatch(glob, rel)) {
			files = append(files, root+"/"+rel)
		}
		return !in(entry.Name(), ".git node_modules .venv")
	})
	if !ok || len(files) > maxNames {
		c.doubt(name.text + " holds too many files to judge")
		return
	}
	// This names the same files first, so that a refusal for one of knotrust's own has a hint.
	tree := &effect.Tree{Names: []string{}, Hint: func(string) string { return "name the folders or the files to format" }}
	for _, file := range files {
		tree.Names = append(tree.Names, strings.TrimPrefix(file, root+"/"))
	}
	c.file(effect.File{Path: c.w.path(root), Access: effect.Write, Shelved: true, Tree: tree})
	c.apply("edit", word{kind: choice, choices: files})
}
