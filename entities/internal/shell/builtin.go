package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// simple follows a command with its leading assignments.
func (l *line) simple(w world, cmd *syntax.CallExpr, stdin stream) outcome {
	words := l.fields(&w, cmd.Args)
	if len(words) == 0 {
		for _, a := range cmd.Assigns {
			l.assign(&w, a.Name.Value, l.assigned(&w, a))
		}
		return either(w)
	}
	doubt := ""
	inner := w
	for _, a := range cmd.Assigns {
		value := l.assigned(&inner, a)
		if a.Name.Value != "IFS" || !words[0].is("read") || !value.is("") {
			doubt = cmp.Or(doubt, l.exportOnce(w, a.Name.Value, value))
		}
		inner.set(a.Name.Value, value)
	}
	if len(cmd.Assigns) > 0 {
		w = w.merge(inner) // before some built-ins, an assignment lasts
	}
	for len(words) > 1 && (words[0].is("command") || words[0].is("builtin")) && !strings.HasPrefix(words[1].text, "-") {
		words = words[1:]
	}
	c := &call{line: l, w: w, words: words, stdin: stdin, class: classInspect, why: doubt}
	if result, ok := c.builtin(); ok {
		c.emit()
		return result
	}
	result := either(w)
	result.out = l.launch(w, words, stdin, doubt)
	return result
}

// builtin follows the commands that change the shell itself.
func (c *call) builtin() (outcome, bool) {
	if c.words[0].kind != exact {
		return outcome{}, false
	}
	args := c.words[1:]
	switch name := c.words[0].text; name {
	case "cd", "pushd", "popd":
		return c.changeDir(name, args), true
	case "exit":
		if len(args) == 0 || len(args) == 1 && args[0].numeric() {
			return outcome{}, true
		}
	case "break", "continue":
		c.jumps = append(c.jumps, c.w)
	case "read":
		c.read(args)
	case "set":
		for _, arg := range args {
			options := len(arg.text) > 1 && strings.Trim(arg.text[1:], "euxvoE") == "" && strings.ContainsAny(arg.text[:1], "+-")
			if arg.kind != exact || !options && !in(arg.text, "pipefail errexit nounset xtrace") {
				c.doubt("this setting changes how the shell reads the line")
			}
		}
		if len(args) == 0 {
			c.doubt("set prints the environment, which may hold credentials")
		} else if !strings.ContainsAny(args[0].text[:min(1, len(args[0].text))], "+-") {
			c.doubt("this sets the shell's arguments")
		}
	case "unset":
		for _, arg := range args {
			if arg.kind != exact || !syntax.ValidName(arg.text) || in(arg.text, "PATH HOME PWD IFS") {
				c.doubt("unsetting this changes how the shell reads the line")
			}
			c.w.set(arg.text, word{})
		}
	case "eval", "trap":
		c.doubt(name + " runs text as code")
		c.script(c.w, strings.Join(texts(args), " "), syntax.LangBash)
	case "source", ".":
		if len(args) == 1 && args[0].kind == exact && in(strings.TrimPrefix(args[0].text, "./"), ".venv/bin/activate venv/bin/activate") {
			c.class = classBuild
		} else {
			c.doubt("a sourced file runs as code")
		}
		if len(args) > 0 {
			c.use(args[0], effect.Read)
		}
	default:
		return outcome{}, false
	}
	return either(c.w), true
}

func (c *call) changeDir(name string, args []word) outcome {
	if name == "cd" {
		args = slices.DeleteFunc(slices.Clone(args), func(arg word) bool { return arg.is("-P") || arg.is("-L") || arg.is("--") })
	}
	from := c.w
	next := c.w
	target := word{}
	switch {
	case name == "popd":
		if len(args) == 0 && len(from.stack) > 0 {
			target = literal(from.stack[0])
			next.stack = from.stack[1:]
		}
	case len(args) == 0 && name == "cd":
		target = variable(c.env, from, "HOME")
	case len(args) != 1:
	case args[0].is("-"):
		target = literal(from.previous)
	case !strings.HasPrefix(args[0].text, "-") && !strings.HasPrefix(args[0].text, "+"):
		target = args[0]
	}
	next.previous = from.dir
	if name == "pushd" {
		next.stack = append([]string{from.dir}, from.stack...)
	}
	if target.kind != exact || target.text == "" || from.path(target.text) == "" {
		c.doubt("the folder is not known")
		next.dir = ""
		return outcome{ok: []world{next}, failed: []world{from}}
	}
	// A shell takes .. by the text or through the links, by its options and by what exists.
	path := from.path(target.text)
	dirs := []string{filepath.Clean(path)}
	if resolved := realPath(path); resolved != realPath(dirs[0]) || len(args) < len(c.words)-1 {
		dirs = append(dirs, resolved)
	}
	var result outcome
	for _, dir := range dirs {
		c.file(effect.File{Path: dir, Access: effect.List})
		next.dir = dir
		result.ok = append(result.ok, next)
	}
	if !c.enterable(path) {
		result.failed = []world{from}
	}
	return result
}

// enterable reports whether cd to a folder is sure to succeed.
func (l *line) enterable(path string) bool {
	if _, err := os.Stat(path + "/."); err != nil {
		return false
	}
	l.assumedNoChange = true
	return !l.checkout && !l.stashes && (len(l.removed) == 0 || !strings.Contains(path, "..") && realPath(path) == filepath.Clean(path) &&
		!slices.ContainsFunc(l.removed, func(gone string) bool {
			_, inside := below(filepath.Clean(path), gone)
			return inside
		}))
}

func (c *call) read(args []word) {
	if c.stdin == nil {
		c.inputReaders++
	}
	for len(args) > 0 && args[0].is("-r") {
		args = args[1:]
	}
	value := word{}
	if len(args) > 2 && args[0].is("-d") && args[1].is("") {
		args = args[2:]
	} else if lines := c.stdin.value().lines(); len(args) == 1 && lines.kind == choice && !lines.contains(" \t\\") {
		value = lines
		value.loose = false
	}
	if len(args) == 0 {
		args = []word{literal("REPLY")}
	}
	for _, arg := range args {
		if arg.kind == exact && syntax.ValidName(arg.text) {
			c.assign(&c.w, arg.text, value)
		} else {
			c.doubt("this use of read is not followed")
		}
	}
}

// lines returns a stream's text as a choice among its lines, if it is known.
func (w word) lines() word {
	if w.kind == exact {
		return oneOf(strings.Split(strings.TrimRight(w.text, "\n"), "\n"))
	}
	return w
}

const fileTests = "-e -f -d -s -r -w -x -L -h -p -S -b -c -g -u -k -O -G -N"

// test judges the arguments of test and [, where -v evaluates an array index.
func (c *call) test(args []word) {
	for i, arg := range args {
		more := i+1 < len(args) && !args[i+1].is("]")
		indexFollows := more && (args[i+1].kind != exact || args[i+1].contains("["))
		switch {
		case arg.is("-v") || arg.is("-R") || arg.kind == opaque && (arg.loose || indexFollows):
			c.doubt("test can run code when it is given an unknown operator")
		case arg.kind == exact && more && in(arg.text, fileTests):
			c.use(args[i+1], effect.List)
		case arg.kind == exact && more && i > 0 && in(arg.text, "-nt -ot -ef"):
			c.use(args[i-1], effect.List)
			c.use(args[i+1], effect.List)
		}
	}
}

// condition judges [[ … ]].
func (l *line) condition(w *world, expr syntax.TestExpr) {
	operand := func(op string, expr syntax.TestExpr) {
		raw, ok := expr.(*syntax.Word)
		switch {
		case !ok:
			l.condition(w, expr)
		case in(op, "-eq -ne -lt -le -gt -ge"):
			l.arithmetic(w, raw)
		case in(op, "-v -R") && !syntax.ValidName(raw.Lit()):
			l.scalar(w, raw)
			l.ask("this test can run code", "[[", op, written(raw.Parts), "]]")
		case in(op, fileTests+" -a -nt -ot -ef"):
			if why := l.touch(*w, l.scalar(w, raw), effect.File{Access: effect.List}); why != "" {
				l.ask(why, "[[", op, written(raw.Parts), "]]")
			}
		default:
			l.scalar(w, raw)
		}
	}
	switch expr := expr.(type) {
	case *syntax.Word:
		l.scalar(w, expr)
	case *syntax.ParenTest:
		l.condition(w, expr.X)
	case *syntax.UnaryTest:
		operand(expr.Op.String(), expr.X)
	case *syntax.BinaryTest:
		operand(expr.Op.String(), expr.X)
		before := *w
		operand(expr.Op.String(), expr.Y)
		*w = w.merge(before)
	}
}
