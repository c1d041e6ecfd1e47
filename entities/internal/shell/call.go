package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	classInspect = "inspect"
	classFiles   = "files"
	classVCS     = "vcs"
	classTest    = "test"
	classBuild   = "build"
	classLint    = "lint"
	classNetwork = "network"
	classOther   = "other"
)

// call is one program with its arguments, in one world.
type call struct {
	*line
	w     world
	words []word
	stdin stream

	// name is the program and its subcommands.
	name  string
	entry *entry
	flags []flag
	// operands has the index dashes for the first one after --, or -1.
	operands []word
	dashes   int

	// These start as the entry's, and flags change them.
	class, recursive string
	roles            []string
	// skip returns what the program leaves out below a folder. It may be nil.
	skip func(root string) func(rel string, dir bool) bool

	// settings are those of the entries above this one, and tasks counts the tasks named.
	settings string
	tasks    int

	why string
	out stream
	// inputs are the names that the program reads or lists.
	inputs []string
	// inner are the commands that this one runs, and hidden counts their words.
	inner  []func()
	hidden int
}

// launch judges a program, and returns what it prints. doubt is a reason, already
// known, why it may do more.
func (l *line) launch(w world, words []word, stdin stream, doubt string) stream {
	if len(words) == 0 || !l.spend(len(words)) {
		return nil
	}
	if l.depth++; l.depth > maxDepth {
		l.err = errDeep
		return nil
	}
	defer func() { l.depth-- }()
	c := &call{line: l, w: w, words: words, stdin: stdin, why: doubt, dashes: -1}
	if c.identify() {
		c.interpret()
	}
	c.emit()
	for _, run := range c.inner {
		run()
	}
	if c.why != "" {
		return nil
	}
	return c.out
}

// identify finds the program's entry.
func (c *call) identify() bool {
	if c.words[0].kind != exact {
		c.doubt("the program's name is not known")
		return false
	}
	c.name = c.words[0].text
	dir, base := path.Split(c.name)
	if minor, ok := strings.CutPrefix(base, "python3."); ok && digits(minor) {
		base = "python3"
	}
	dir = strings.TrimPrefix(dir, "./")
	switch venv := in(dir, ".venv/bin/ venv/bin/"); {
	case strings.ContainsAny(c.name, blanks):
	case c.table.has(c.name):
		c.entry = c.table.lookup(c.name)
	case !strings.Contains(c.name, "/"), venv && in(base, "python python3"):
		c.entry = c.table.lookup(base)
	case venv:
		c.entry = c.table.lookup("python -m " + base)
	case dir == "node_modules/.bin/":
		c.entry = c.table.lookup("npx " + base)
	case in(dir, "/bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/"):
		c.entry = c.table.lookup(base)
	}
	if strings.Contains(c.name, "/") && (c.entry == nil || path.IsAbs(c.name) && !c.table.has(c.name)) {
		c.doubt("a program named by its path is not a known program")
	}
	if c.entry == nil {
		c.doubt(c.name + " is not in the command table")
	}
	return c.entry != nil
}

func (c *call) interpret() {
	args := c.words[1:]
	if len(args) == 1 && (args[0].is("--version") || args[0].is("--help")) {
		if c.class = classInspect; strings.Contains(c.name, "/") || in(c.entry.Class, "test build lint") {
			c.class = classBuild // it may be the project's own code
		}
		return
	}
	c.class = c.entry.Class
	args, done := c.ownSyntax(args)
	if done {
		return
	}
	c.parse(args)
	e := c.entry
	c.class, c.recursive, c.roles = e.Class, e.Recursive, strings.Fields(e.Operands)
	shift := false
	for _, when := range e.When {
		if c.has(when.Flags) {
			c.class, c.recursive, shift = cmp.Or(when.Class, c.class), cmp.Or(when.Recursive, c.recursive), shift || when.Shift
			if when.Operands != "" {
				c.roles = strings.Fields(when.Operands)
			}
		}
	}
	if shift && len(c.roles) > 0 {
		c.roles = c.roles[1:]
	}
	for _, f := range c.flags {
		if f.role == "dir" {
			c.enter(f.value)
		}
	}
	if c.class == "" {
		c.doubt(strings.Join(append([]string{c.name}, texts(c.operands[:min(1, len(c.operands))])...), " ") + " is not in the command table")
	}
	c.special()
	if c.class != classInspect {
		c.checkout, c.refs = c.checkout || e.Changes == "checkout", c.refs || e.Changes == "refs"
		c.index = c.index || c.class == classVCS
	}
	for _, f := range c.flags {
		c.apply(f.role, f.value)
	}
	c.applyOperands()
	if c.stdin == nil && len(c.inputs) == 0 && strings.Contains(e.Operands, "read") {
		c.drains++
	}
	// Such a program works on the project that it finds in its folder.
	if c.words[0].is("git") {
		c.repository()
	}
	if in(c.class, "test build lint vcs") || c.words[0].is("git") {
		if _, inside := below(c.w.dir, cmp.Or(c.env.Workspace, c.w.dir)); !inside || c.w.dir == "" {
			c.use(literal("."), effect.List)
		}
	}
}

// enter moves the program, not the shell, to another folder.
func (c *call) enter(dir word) {
	c.use(dir, effect.List)
	if c.w.dir = c.w.path(dir.text); dir.kind != exact {
		c.w.dir = ""
	}
	if c.w.dir != "" {
		c.w.dir = physical(c.w.dir)
	}
}

// doubt notes the first reason why the command may do more than was judged.
func (c *call) doubt(why string) { c.why = cmp.Or(c.why, why) }

func (c *call) emit() {
	words := texts(c.words)
	if c.class == classOther {
		c.doubt(c.name + " " + cmp.Or(c.entry.Why, "can do more than its words show"))
	}
	if c.why != "" {
		c.command(unresolved(words, c.why))
	}
	action := model.RunLocal
	switch c.class {
	case "", classOther:
		return
	case classTest, classBuild, classLint:
		action = model.RunTests
	case classNetwork:
		action = model.RunNetworked
	}
	// A wrapper is named without the command that it runs, which is judged itself.
	words = words[:max(1, len(words)-c.hidden)]
	if c.entry != nil && c.entry.Code == "env" {
		words = slices.DeleteFunc(words, func(text string) bool { return strings.Contains(text, "=") })
	}
	c.command(effect.Command{Action: action, Class: c.class, Words: words, Authority: changesAuthority(c.words)})
}
