package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// environment handles env, and others that take assignments before a command.
func (c *call) environment() {
	operands := c.takeOperands()
	doubt := ""
	for ; len(operands) > 0; operands = operands[1:] {
		text := operands[0].text
		if operands[0].kind != exact {
			text = operands[0].prefix
		}
		name, rest, assigns := strings.Cut(text, "=")
		if !assigns {
			break
		}
		value := word{}
		if operands[0].kind == exact {
			value = literal(rest)
		}
		if why := c.exportOnce(c.w, name, value); why != "" {
			doubt = why
		}
	}
	if len(operands) == 0 && c.class != classOther {
		c.doubt("the environment may hold credentials")
	}
	w := c.w
	stdin := c.stdin
	c.hidden = len(operands)
	c.inner = append(c.inner, func() { c.out = c.launch(w, operands, stdin, doubt) })
}

func (c *call) xargs() {
	command := slices.Clone(c.takeOperands())
	c.hidden = len(command)
	if len(command) == 0 {
		command = []word{literal("echo")}
	}
	if c.stdin == nil {
		c.inputReaders++
	}
	marks := c.given("-I -i --replace")
	input := c.stdin.value()
	if input.kind == exact && len(marks) == 0 && !c.has("-0 --null -d --delimiter") {
		input.text = strings.Join(strings.Fields(input.text), "\n")
	}
	separators := `'"\` + blanks
	if c.has("-0 --null -d --delimiter") {
		separators = ""
	}
	otherDelimiter := slices.ContainsFunc(c.given("-d --delimiter"), func(d word) bool { return !d.is(`\n`) && !d.is("\n") })
	input = input.lines()
	if input.kind != choice && input.kind != ident || input.contains(separators) || otherDelimiter || c.has("-a --arg-file") {
		input = word{}
	}
	input.text = "…"
	input.loose = true
	for _, mark := range marks {
		if mark.is("") {
			mark = literal("{}")
		}
		// A later -n or -L can turn the mark off again.
		later := c.flags[slices.IndexFunc(c.flags, func(f flag) bool { return in(f.name, "-I -i --replace") }):]
		if mark.kind != exact || len(marks) > 1 || slices.ContainsFunc(later, func(f flag) bool { return in(f.name, "-n --max-args -L") }) {
			c.doubt("it is not known where xargs puts its input")
		}
		input.loose = false
		command = c.substitute(command, mark.text, input)
	}
	if len(marks) == 0 {
		command = append(command, input)
	}
	c.run(command, nil)
}

// substitute puts a value in place of each mark, as xargs -I and find -exec do.
func (c *call) substitute(command []word, mark string, value word) []word {
	command = slices.Clone(command)
	for i, arg := range command {
		before, _, found := strings.Cut(arg.text, mark)
		switch {
		case arg.kind != exact:
			command[i] = word{text: arg.text, loose: arg.loose} // it may hold the mark
		case !found:
		case arg.text == mark:
			command[i] = value
		case value.kind == choice && c.spend(len(value.choices)*len(arg.text)*strings.Count(arg.text, mark)/16):
			command[i] = value.mapped(func(name string) string { return strings.ReplaceAll(arg.text, mark, name) })
		default:
			command[i] = word{prefix: before}
		}
		command[i].text = arg.text
	}
	return command
}

// shell handles sh, bash and zsh.
func (c *call) shell() {
	operands := c.takeOperands()
	switch {
	case c.has("-c") && len(operands) > 0:
		c.hidden = len(operands)
		c.shellCode(operands[0], operands[1:])
		if strings.HasPrefix(operands[0].text, "+") || operands[0].is("-") {
			c.doubt("the shell takes " + operands[0].text + " for an option")
		}
	case len(operands) > 0:
		c.use(operands[0], effect.Read)
		if c.has("-n") && !strings.HasPrefix(operands[0].text, "+") {
			c.class = classLint
		} else {
			c.doubt("a script runs as code")
		}
	default:
		c.doubt("the shell runs its input as code")
		if code := c.stdin.value(); code.kind == exact {
			c.shellCode(code, nil)
		}
	}
}

// shellCode follows code in a new shell, which gets the arguments as $0, $1 and so on.
func (c *call) shellCode(code word, args []word) {
	if code.kind != exact {
		c.doubt("the script " + code.text + " is not known")
		return
	}
	w := world{dir: c.w.dir}
	var all []string
	known := true
	for i, arg := range args {
		if i > 9 || arg.loose {
			break
		}
		w.set(strconv.Itoa(i), arg)
	}
	for _, arg := range args[min(1, len(args)):] {
		values, ok := arg.values()
		all = append(all, values...)
		known = known && ok
	}
	if known && len(args) > 1 && !args[0].loose {
		w.set("@", oneOf(all))
	}
	c.inner = append(c.inner, func() {
		c.script(w, code.text, syntax.LangBash)
		// Where sh is dash, the words of bash mean other things: [[ a > b ]] writes b.
		if !in(path.Base(c.words[0].text), "bash zsh") && hasBashisms(code.text) {
			c.script(w, code.text, syntax.LangPOSIX)
		}
	})
}

func hasBashisms(code string) bool {
	marks := []string{"[[", "((", "&>", "$'", "$[", "{", "|&"}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(code, mark) })
}

// shortened handles rtk, which runs a command and shortens its output for a model.
func (c *call) shortened(args []word) {
	c.class = classInspect
	c.hidden = len(args)
	switch {
	case len(args) == 0 || args[0].kind != exact:
		c.doubt("it is not known what rtk would run")
	case in(args[0].text, "git gh go cargo pytest ruff mypy golangci-lint pnpm bun ls wc"):
		c.run(args, c.stdin)
	case in(args[0].text, "proxy test err") && len(args) > 1:
		// It may hand them to a shell as one line.
		c.run(args[1:], c.stdin)
		c.shellCode(join(spaced(args[1:])), nil)
	default:
		c.doubt("rtk " + args[0].text + " is not in the command table")
		c.run(args, c.stdin)
	}
}

func spaced(words []word) (pieces []piece) {
	for _, w := range words {
		pieces = append(pieces, piece{word: w}, piece{word: literal(" ")})
	}
	return pieces
}
