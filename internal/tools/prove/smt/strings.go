package smt

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/cedar-policy/cedar-go/types"
)

// A string is given to the solver as its UTF-8 bytes, one character each, since
// the solver's alphabet ends below the last code point. Equality, joining and
// wildcards mean the same on bytes.

// Str returns a string constant.
func (b *Builder) Str(text string) *Term {
	op := quote(text)
	return b.intern(op, Term{sort: String, op: op, constant: true, text: text})
}

// Concat joins two or more strings.
func (b *Builder) Concat(parts ...*Term) *Term {
	var joined strings.Builder
	for _, part := range parts {
		if !part.constant {
			return b.apply(String, "str.++", "", parts...)
		}
		joined.WriteString(part.text)
	}
	return b.Str(joined.String())
}

// HasPrefix reports whether s starts with prefix.
func (b *Builder) HasPrefix(s, prefix *Term) *Term {
	if prefix.constant {
		return b.Like(s, prefix.text, "")
	}
	return b.apply(Bool, "str.prefixof", "", prefix, s)
}

// Like reports whether s is the literals in order, with any text between each two.
func (b *Builder) Like(s *Term, literals ...string) *Term {
	if len(literals) == 1 {
		return b.Equal(s, b.Str(literals[0]))
	}
	if s.constant {
		pattern := []any{literals[0]}
		for _, literal := range literals[1:] {
			pattern = append(pattern, types.Wildcard{}, literal)
		}
		return Truth(types.NewPattern(pattern...).Match(types.String(s.text)))
	}
	var parts []string
	for i, literal := range literals {
		if i > 0 {
			parts = append(parts, "re.all")
		}
		if literal != "" {
			parts = append(parts, "(str.to_re "+quote(literal)+")")
		}
	}
	if len(parts) == len(literals)-1 {
		return True
	}
	return b.apply(Bool, "str.in_re", " (re.++ "+strings.Join(parts, " ")+")", s)
}

func quote(text string) string {
	out := []byte{'"'}
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			out = fmt.Appendf(out, `\u{%x}`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, '"'))
}

var escape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\u\{[0-9a-fA-F]{1,5}\}|""`) })

// unquote reads the inside of a string that the solver printed.
func unquote(text string) string {
	return escape().ReplaceAllStringFunc(text, func(code string) string {
		if code == `""` {
			return `"`
		}
		n, _ := strconv.ParseUint(code[3:len(code)-1], 16, 32) // the pattern admits only numbers
		if n > 0xff {
			return string(rune(n))
		}
		return string([]byte{byte(n)})
	})
}
