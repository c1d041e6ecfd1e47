package shell

import (
	"runtime"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// inPlace handles sed -i, whose suffix is attached in GNU's and the next word in BSD's.
func (c *call) inPlace() {
	suffixes := c.given("-i --in-place")
	if len(suffixes) == 0 {
		return
	}
	if len(c.operands) > 0 && c.operands[0].is("") {
		c.operands = c.operands[1:]
		if len(c.roles) > 1 && len(c.operands) > 0 && exists(c.w.path(c.operands[0].text)) {
			c.apply("edit", c.operands[0])
		}
	} else if files := c.searched(); runtime.GOOS != "linux" && suffixes[0].is("") && len(files) > 1 && !exists(c.w.path(files[0].text)) {
		c.doubt("the sed of BSD takes " + files[0].text + " for its script")
	}
	for _, suffix := range suffixes {
		if suffix.kind != exact || suffix.contains("/*") {
			c.doubt("it is not known where sed puts the backup")
		}
		for _, file := range c.searched() {
			// The file is replaced, even if it is a link.
			backup := file.mapped(func(name string) string { return name + suffix.text })
			c.reach(backup, effect.File{Access: effect.Write, NoFollow: true}, "")
		}
	}
}

// sed judges a script, whose commands r, w and e read, write and run.
func (c *call) sed(script string) {
	s := sedScript{script}
	for s.skip(blanks + ";"); s.rest != ""; s.skip(blanks + ";") {
		command, ok := s.command()
		switch {
		case !ok:
		case strings.IndexByte("{}=dDgGhHnNpPxzF", command) >= 0:
		case strings.IndexByte("lqQ", command) >= 0:
			s.skip(" 0123456789")
		case strings.IndexByte(":btT", command) >= 0:
			s.skip(" \t")
			s.until(blanks + ";}#")
		case command == '#':
			s.until("\n")
		case strings.IndexByte("aic", command) >= 0:
			s.delimited('\n', false)
		case command == 's' || command == 'y':
			ok = c.substitution(&s, command)
		default:
			ok = c.sedEffect(&s, command)
		}
		if !ok {
			c.doubt("the sed script is not understood")
			return
		}
	}
}

func (c *call) substitution(s *sedScript, command byte) bool {
	delimiter, ok := s.delimiter()
	if !ok || !s.delimited(delimiter, command == 's') || !s.delimited(delimiter, false) {
		return false
	}
	for s.skip("gpiImM0123456789 \t"); strings.HasPrefix(s.rest, "e"); s.skip("gpiImM0123456789 \t") {
		c.doubt("the flag e of sed's s command runs the text as a command")
		s.rest = s.rest[1:]
	}
	return s.rest == "" || strings.IndexByte(";\n}#w", s.rest[0]) >= 0
}

func (c *call) sedEffect(s *sedScript, command byte) bool {
	s.skip(" \t")
	switch argument := literal(s.until("\n")); command {
	case 'r', 'R':
		c.use(argument, effect.Read)
	case 'w', 'W':
		c.use(argument, effect.Write)
	case 'e':
		c.doubt("sed's command e runs a command")
		c.shellCode(argument, nil)
	default:
		return false
	}
	return true
}

// sedScript is what is left of a script.
type sedScript struct{ rest string }

func (s *sedScript) skip(chars string) { s.rest = strings.TrimLeft(s.rest, chars) }

func (s *sedScript) until(chars string) (text string) {
	at := strings.IndexAny(s.rest, chars)
	if at < 0 {
		at = len(s.rest)
	}
	text = s.rest[:at]
	s.rest = s.rest[at:]
	return text
}

func (s *sedScript) delimiter() (byte, bool) {
	if s.rest == "" || s.rest[0] > '~' || strings.IndexByte("\n\\[]", s.rest[0]) >= 0 {
		return 0, false
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return b, true
}

// command passes over the addresses and returns the letter after them.
func (s *sedScript) command() (byte, bool) {
	for s.skip("0123456789$,~+! \t"); s.rest != ""; s.skip("0123456789$,~+! \tIM") {
		first := s.rest[0]
		s.rest = s.rest[1:]
		delimiter := first
		ok := true
		if first == '\\' {
			delimiter, ok = s.delimiter()
		} else if first != '/' {
			return first, true
		}
		if !ok || !s.delimited(delimiter, true) {
			break
		}
	}
	return 0, false
}

// delimited passes over text and the delimiter that ends it, which in a regular
// expression does not count between brackets.
func (s *sedScript) delimited(delimiter byte, regexp bool) bool {
	text := s.rest
	s.rest = ""
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == delimiter:
			s.rest = text[i+1:]
			return true
		case text[i] == '\n':
			return false
		case text[i] == '\\':
			i++
		case text[i] == '[' && regexp:
			i += bracketEnd(text[i:])
		}
	}
	return false
}

// bracketEnd returns the index of the ] that closes a bracket expression, or the length.
func bracketEnd(text string) int {
	i := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]"))
	for ; i < len(text) && text[i] != ']'; i++ {
		if text[i] == '[' && i+1 < len(text) && strings.IndexByte(":.=", text[i+1]) >= 0 {
			end := strings.Index(text[i+2:], text[i+1:i+2]+"]")
			if end < 0 {
				return len(text)
			}
			i += end + 3
		}
	}
	return i
}
