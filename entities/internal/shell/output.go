package shell

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// prints works out what a program prints, for $(…), xargs and read.
func (c *call) prints(code string) {
	switch operands := c.operands; code {
	case "number":
		if len(c.flags) == 0 && !slices.ContainsFunc(operands, func(w word) bool { return !w.numeric() || w.dashed() }) {
			c.out = constant(word{kind: number})
		}
	case "wc":
		if len(operands) == 0 && len(c.flags) == 1 {
			c.out = constant(word{kind: number})
		}
	case "date":
		if len(operands) > 0 && !strings.HasPrefix(operands[0].text+operands[0].prefix, "+") {
			c.doubt("this sets the clock")
		} else if len(operands) == 1 && operands[0].is("+%s") && len(c.flags) == 0 {
			c.out = constant(word{kind: number})
		}
	case "pwd":
		if dir := c.w.dir; dir != "" && realPath(dir) == dir {
			c.out = constant(literal(dir))
		}
	case "cat":
		if len(operands) == 0 && len(c.flags) == 0 {
			c.out = c.stdin
		}
	case "filter":
		if len(operands) == 0 && c.only("-n --lines -r -u -V -f") {
			c.filter()
		}
	case "dirname", "basename":
		c.pathPart(code)
	case "ls":
		c.ls()
	case "less":
		if slices.ContainsFunc(operands, func(w word) bool { return strings.HasPrefix(w.text, "+") }) {
			c.doubt("a pager's commands can run programs")
		}
	default:
		c.doubt("the command table has no code " + code)
	}
}

// filter says that the program prints some of the lines that it reads.
func (c *call) filter() {
	stdin := c.stdin
	c.out = func() word {
		if lines := stdin.value().lines(); lines.kind == choice || lines.kind == ident {
			return lines
		}
		return word{}
	}
}

func (c *call) echo(args []word) {
	if len(args) == 1 && args[0].kind == choice && !args[0].loose && !args[0].contains(`\`) {
		c.out = constant(args[0])
	} else if allExact(args) && !strings.Contains(strings.Join(texts(args), ""), `\`) && (len(args) == 0 || !args[0].dashed()) {
		c.out = constant(literal(strings.Join(texts(args), " ") + "\n"))
	}
}

func (c *call) printf(args []word) {
	if len(args) > 1 && args[0].is("--") {
		args = args[1:]
	} else if len(args) > 0 && args[0].dashed() && !strings.HasPrefix(args[0].text, "--") {
		c.doubt("printf -v sets a variable")
	}
	if len(args) == 0 {
		return
	}
	format := args[0]
	values := args[1:]
	if format.kind != exact && len(values) > 0 || format.loose {
		c.doubt("the format of printf is not known, and can set a variable")
	}
	hasIndex := slices.ContainsFunc(values, func(w word) bool { return w.contains("[") && w.contains("$`") })
	for _, verb := range strings.Split(strings.ReplaceAll(format.text, "%%", ""), "%")[1:] {
		verb = strings.TrimLeft(verb, "0123456789.-+ #'$*lhjztL")
		// zsh evaluates a number's argument as arithmetic.
		if len(values) > 0 && strings.HasPrefix(verb, "n") || !strings.HasPrefix(verb, "s") && hasIndex {
			c.doubt("this format of printf can set a variable or run code")
		}
	}
	if format.is(`%s\n`) && !slices.ContainsFunc(values, func(w word) bool { return w.kind != exact }) {
		c.out = constant(literal(strings.Join(texts(values), "\n") + "\n"))
	}
}

func (c *call) pathPart(code string) {
	oddSuffix := len(c.operands) > 1 && (code == "dirname" || c.operands[1].kind != exact)
	if len(c.flags) > 0 || len(c.operands) == 0 || c.operands[0].loose || oddSuffix {
		return
	}
	suffix := strings.Join(texts(c.operands[1:]), "")
	c.out = constant(c.operands[0].mapped(func(name string) string {
		trimmed := strings.TrimRight(name, "/")
		at := strings.LastIndexByte(trimmed, '/')
		switch {
		case trimmed == "" && name != "", code == "dirname" && at == 0:
			return "/"
		case code == "dirname" && at < 0:
			return "."
		case code == "dirname":
			return trimmed[:at]
		case trimmed[at+1:] == suffix:
			return suffix
		}
		return strings.TrimSuffix(trimmed[at+1:], suffix)
	}))
}

func (c *call) ls() {
	w := c.w
	operands := c.operands
	all := c.has("-A")
	itself := c.has("-d")
	if len(operands) == 0 {
		operands = []word{literal(".")}
	}
	if !c.only("-1 -t -r -S -d -A") {
		return
	}
	c.out = func() word {
		var names []string
		for _, operand := range operands {
			dir := w.path(operand.text)
			switch {
			case operand.kind != exact || dir == "":
				return word{}
			case exists(dir) && (itself || !isDir(dir)):
				names = append(names, operand.text)
			case !exists(dir) && operand.contains(wildcards):
				names = append(names, standIn(operand.text))
			case len(operands) > 1 || !isDir(dir) || !c.walk(dir, func(rel string, _ fs.DirEntry) bool {
				if all || rel[0] != '.' {
					names = append(names, rel)
				}
				return false
			}):
				return word{}
			}
		}
		return listing(names, "…")
	}
}

// listing returns the lines of a program that prints names. If there are none
// now, the fallback stands for those that there may be by then.
func listing(names []string, fallback string) word {
	if len(names) > maxNames {
		return word{loose: true}
	}
	if len(names) == 0 {
		names = []string{standIn(fallback)}
	}
	return oneOf(names)
}

// standIn returns a name that a glob would match.
func standIn(glob string) string {
	return strings.NewReplacer("*", "…", "?", "…").Replace(glob)
}

// makeTemp judges mktemp. The name that it prints is stood in for by its template.
func (c *call) makeTemp() {
	template := literal("tmp.XXXXXXXXXX")
	operands := c.takeOperands()
	if len(operands) > 0 {
		template = operands[0]
	}
	folder := literal("")
	if len(operands) == 0 || c.has("-t -p --tmpdir") {
		folder = literal(os.TempDir() + "/")
	}
	for _, given := range c.given("-p --tmpdir") {
		if !given.is("") {
			folder = given.mapped(func(dir string) string { return dir + "/" })
		}
	}
	name := join([]piece{{word: folder}, {word: template}})
	for _, suffix := range c.given("--suffix") {
		name = join([]piece{{word: name}, {word: suffix}})
	}
	c.use(name, effect.Write)
	if name.kind == exact && len(operands) < 2 && !exists(c.w.path(name.text)) {
		c.out = constant(name)
	}
}
