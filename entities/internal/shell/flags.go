package shell

import (
	"slices"
	"strings"
)

// flag is one value of a flag that was given, or with the role "none" the flag alone.
type flag struct {
	name, role string
	value      word
	// after counts the operands before it.
	after int
}

// hole stands for the unknown end of a word while its start is read as a flag.
const hole = "\x00"

// parse sorts arguments into subcommands, flags and operands.
func (c *call) parse(args []word) {
	ended := false
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		mayDescend := !ended || in("ordered", c.entry.Syntax) && !strings.HasPrefix(arg.text, "-")
		if arg.kind == exact && len(c.operands) == 0 && mayDescend && c.descend(arg.text) {
			ended = false
			continue
		}
		text := arg.text
		if arg.kind != exact {
			text = arg.prefix + hole
		}
		switch {
		case !ended && text == "--":
			ended = !in("dashes", c.entry.Syntax)
			c.dashes = len(c.operands)
		case !ended && len(text) > 1 && text[0] == '-':
			args = c.parseFlag(arg, text, args)
		default:
			if !ended && arg.kind == opaque && arg.prefix == "" {
				c.doubt(arg.text + " is not known, and could be a flag")
			}
			c.operands = append(c.operands, arg)
			ended = ended || in("ordered", c.entry.Syntax)
		}
	}
}

// descend moves on to a subcommand's entry, if there is one.
func (c *call) descend(sub string) bool {
	if strings.ContainsAny(sub, blanks) || len(sub) > 100 {
		return false
	}
	for _, name := range c.entry.names {
		if e := c.table.lookup(name + " " + sub); e != nil {
			// A flag before the subcommand keeps its role, but must not pass for one of the subcommand's.
			for i := range c.flags {
				c.flags[i].name = "^" + strings.TrimPrefix(c.flags[i].name, "^")
			}
			c.settings += " " + c.entry.Settings
			c.entry = e
			c.name = c.name + " " + sub
			c.dashes = -1
			return true
		}
	}
	return false
}

// parseFlag reads one argument that starts with a dash, and returns the arguments left.
func (c *call) parseFlag(arg word, text string, args []word) []word {
	e := c.entry
	whole := in("whole", e.Syntax)
	attached := func(value string) []word {
		if prefix, open := strings.CutSuffix(value, hole); open {
			return []word{{kind: arg.kind, text: arg.text, prefix: prefix, loose: arg.loose}}
		}
		return []word{literal(value)}
	}
	name, value, valued := strings.Cut(text, "=")
	if _, known := e.roles[name]; !known && whole && strings.HasPrefix(name, "--") {
		name = name[1:]
	}
	roles, known := e.roles[name]
	switch long := whole || len(name) > 2; {
	case known && !valued:
		return c.take(name, roles, nil, args)
	case known && long:
		return c.take(name, roles, attached(value), args)
	case text == "--help", text == "--version" && len(args) == 0,
		e.roles["-#"] != "" && (digits(text[1:]) || text == "-"+hole && arg.kind == number):
		return c.take(text, "none", nil, args)
	}
	for i := 1; i < len(text); i++ {
		rest := "-" + text[i:]
		name = rest[:2]
		value = rest[2:]
		roles, known = e.roles[name]
		if known && !whole && (roles != "none" || e.roles[name+"*"] == "") {
			if roles != "none" && roles != "ask" && value != "" {
				if value == hole && arg.kind != number {
					c.doubt(arg.text + " is not known, and could take the next word")
				}
				// Some programs drop the = in -o=file, and some keep it.
				if plain, ok := strings.CutPrefix(value, "="); ok && !strings.Contains(roles, " ") {
					c.take(name, roles, attached(plain), nil)
				}
				return c.take(name, roles, attached(value), args)
			}
			args = c.take(name, roles, nil, args)
			continue
		}
		for _, prefix := range e.open {
			if value, ok := strings.CutPrefix(rest, prefix); ok && (i == 1 || len(prefix) == 2) {
				return c.take(prefix, e.roles[prefix+"*"], attached(value), args)
			}
		}
		if whole || e.roles["-#"] == "" || !digits(name[1:]) {
			if whole || text[1] == '-' {
				name, _, _ = strings.Cut(arg.text, "=")
			}
			c.doubt("the flag " + strings.TrimSuffix(name, hole) + " of " + c.name + " is not in the command table")
			break
		}
	}
	return args
}

// take records a flag with its values: the attached one, if any, and then the next arguments.
func (c *call) take(name, roles string, values, args []word) []word {
	if roles == "ask" {
		c.doubt("the flag " + name + " lets " + c.name + " do more than its words show")
		roles = "none"
	}
	if roles == "none" && values == nil {
		values = []word{literal("")}
	}
	for role := range strings.FieldsSeq(roles) {
		if len(values) == 0 {
			if len(args) == 0 {
				c.flags = append(c.flags, flag{name, "none", literal(""), len(c.operands)})
				break
			}
			values = args[:1]
			args = args[1:]
			// Many such tools leave a flag without its value if another flag follows.
			likeFlag := values[0].dashed() && !values[0].numeric() && !values[0].is("-")
			if likeFlag && role != "options" && in(c.entry.Class, "test build lint") {
				c.doubt("the value of " + name + " could be a flag")
			}
		}
		if values[0].loose {
			c.doubt(values[0].text + " may be any number of words")
		}
		c.flags = append(c.flags, flag{name, role, values[0], len(c.operands)})
		values = nil
	}
	return args
}

// has reports whether any of the flags was given.
func (c *call) has(names string) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return in(f.name, names) })
}

// only reports whether no other flag was given.
func (c *call) only(names string) bool {
	return !slices.ContainsFunc(c.flags, func(f flag) bool { return !in(f.name, names) && !digits(f.name[1:]) })
}

// given returns the values of the flags, in order.
func (c *call) given(names string) (values []word) {
	for _, f := range c.flags {
		if in(f.name, names) {
			values = append(values, f.value)
		}
	}
	return values
}
