package shell

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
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
	// These ask as classOther does, and a sandbox does not make them safe.
	classDiscard   = "discard"
	classUnchecked = "unchecked"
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
	// byPath is true if words names a system program without the folder that the line gave.
	byPath bool
	flags  []flag
	// operands has the index dashes for the first one after --, or -1.
	operands []word
	dashes   int

	// These start as the entry's, and flags change them.
	class, recursive string
	roles            []string
	// skip returns what the program leaves out below a folder. It may be nil.
	skip func(root string) func(rel string, dir bool) bool

	// narrower, which may be nil, says how to leave out a file below a folder.
	narrower func(file string) string

	// settings are those of the entries above this one, and tasks counts the tasks named.
	settings string
	tasks    int

	// host and purpose are for [effect.Command].
	host    bool
	purpose string
	// why is the first reason for doubt, and hint may say how to avoid it.
	why, hint string
	out       stream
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
	l.depth++
	if l.depth > maxDepth {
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
	// A program named by its path may be missing, and then prints nothing.
	if c.why != "" || c.byPath {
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
	c.nameSystemProgram()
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
	case dir != "" && c.table.has(dir+base):
		c.entry = c.table.lookup(dir + base)
	case !strings.Contains(c.name, "/"), venv && in(base, "python python3"):
		c.entry = c.table.lookup(base)
	case venv:
		c.entry = c.table.lookup("python -m " + base)
	case dir == "node_modules/.bin/":
		c.entry = c.table.lookup("npx " + base)
	case in(dir, systemFolders):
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

// systemFolders hold the machine's own programs.
const systemFolders = "/bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/"

// nameSystemProgram takes /usr/bin/gh for gh, where a sandbox keeps the agent's code from replacing that file.
func (c *call) nameSystemProgram() {
	name := c.words[0].text
	dir, base := path.Split(name)
	if !c.env.Sandbox || !in(dir, systemFolders) || !c.table.has(base) || c.table.has(name) {
		return
	}
	file := realPath(name)
	if within(file, c.env.Workspace) || inTemp(file, c.env.Home) || c.isWorkspace(c.checkoutAt(filepath.Dir(file))) {
		return
	}
	c.words = slices.Concat([]word{literal(base)}, c.words[1:])
	c.byPath = true
}

func (c *call) interpret() {
	args := c.words[1:]
	if len(args) == 1 && (args[0].is("--version") || args[0].is("--help")) {
		c.class = classInspect
		if strings.Contains(c.name, "/") || in(c.entry.Class, "test build lint") {
			c.class = classBuild // it may be the project's own code
		}
		return
	}
	c.class = c.entry.Class
	c.host = c.entry.Host
	c.purpose = c.entry.Purpose
	args, done := c.ownSyntax(args)
	if done {
		return
	}
	c.parse(args)
	c.applyEntry()
	if c.keepHelpInside() {
		return
	}
	if c.class == "" {
		c.unknownSubcommand()
	}
	c.checkInstalled()
	c.special()
	c.noteChanges()
	c.noteCode()
	for _, f := range c.flags {
		c.apply(f.role, f.value)
	}
	c.applyOperands()
	if c.stdin == nil && len(c.inputs) == 0 && strings.Contains(c.entry.Operands, "read") {
		c.inputReaders++
	}
	if c.isGit() {
		c.repository()
		c.ignoreReaders++
	}
	// Such a program works on the project that it finds in its folder.
	outside := c.w.dir == "" || c.env.Workspace != "" && !within(c.w.dir, c.env.Workspace)
	if outside && (in(c.class, "test build lint vcs") || c.isGit()) {
		c.use(literal("."), effect.List)
	}
}

func (c *call) isGit() bool { return path.Base(c.words[0].text) == "git" }

// applyEntry takes on what the entry says for the flags that were given.
func (c *call) applyEntry() {
	e := c.entry
	c.class = e.Class
	c.recursive = e.Recursive
	c.roles = strings.Fields(e.Operands)
	c.host = e.Host
	c.purpose = e.Purpose
	shift := false
	for _, when := range e.When {
		if !c.has(when.Flags) {
			continue
		}
		c.class = cmp.Or(when.Class, c.class)
		c.recursive = cmp.Or(when.Recursive, c.recursive)
		c.host = c.host || when.Host
		shift = shift || when.Shift
		if when.Operands != "" {
			c.roles = strings.Fields(when.Operands)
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
}

func (c *call) unknownSubcommand() {
	name := c.name
	if len(c.operands) > 0 {
		name += " " + c.operands[0].text
	}
	if c.isGit() {
		// It may print or destroy history, which no sandbox hides.
		c.unchecked(errors.New(name + " is not in the command table"))
	}
	c.doubt(name + " is not in the command table")
}

// noteChanges notes what the entry says that the command does to a repository.
func (c *call) noteChanges() {
	if c.class == classInspect {
		return
	}
	c.checkout = c.checkout || c.entry.Changes == "checkout"
	if c.deletesMergedBranches() {
		c.refs = true
		c.deleted = append(c.deleted, texts(c.operands)...)
	} else if c.entry.Changes == "refs" {
		c.movesRefs()
	}
	c.index = c.index || c.class == classVCS && c.entry.Repo == "" && c.entry.Code != "git push"
}

// enter moves the program, not the shell, to another folder.
func (c *call) enter(dir word) {
	c.use(dir, effect.List)
	c.w.dir = c.w.path(dir.text)
	if dir.kind != exact {
		c.w.dir = ""
	}
	if c.w.dir != "" {
		c.w.dir = realPath(c.w.dir)
	}
}

// doubt notes the first reason why the command may do more than was judged.
func (c *call) doubt(why string) { c.why = cmp.Or(c.why, why) }

func (c *call) emit() {
	if c.class == classOther {
		c.doubt(c.name + " " + cmp.Or(c.entry.Why, "can do more than its words show"))
	}
	fed := c.stdin != nil || c.fed > 0
	if c.why != "" {
		command := unresolved(texts(c.words), c.why)
		command.UnseenCode = command.UnseenCode || fed || !allExact(c.words)
		command.NeedsHost = c.host
		command.Hint = c.hint
		c.command(command)
	}
	if c.class == "" || c.class == classOther {
		return
	}
	// A wrapper is named without the command that it runs, which is judged itself.
	words := c.words[:max(1, len(c.words)-c.hidden)]
	if c.entry != nil && c.entry.Code == "env" {
		words = slices.DeleteFunc(slices.Clone(words), func(w word) bool { return strings.Contains(w.text, "=") })
	}
	command := effectOf(c.class, words)
	command.Authority = changesAuthority(c.words)
	command.NeedsHost = c.host
	switch command.Action {
	case model.RunNetworked:
		command.Purpose = c.purpose
		command.UnseenCode = command.UnseenCode || fed
	case model.RunOther:
		command.Why = c.name + " " + cmp.Or(c.entry.Why, "can do what a sandbox does not undo")
	}
	c.command(command)
}
