package policyast

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/knotrust/knotrust/internal/text/suggest"
)

// cedar-go gives a position only inside its message.
var positioned = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(parse error at )?<input>:(\d+):(\d+)(?: "(?:[^"\\]|\\.)*")?: (.*)$`)
})

// syntaxError places cedar-go's error at the token that caused it, and words
// it for the policy's author.
func (p *Policy) syntaxError(err error) *Error {
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		return p.errorAt(p.Find(strings.TrimPrefix(number.Num, "-")), "the number does not fit in 64 bits")
	}
	m := positioned().FindStringSubmatch(err.Error())
	if m == nil {
		return p.errorAt(p.Find(), "%v", err)
	}
	line, _ := strconv.Atoi(m[2])
	column, _ := strconv.Atoi(m[3])
	if line == 1 {
		column += p.Column - 1
	}
	at, message := Token{Line: p.Line + line - 1, Column: column}, m[4]
	if m[1] == "" {
		return p.errorAt(at, "%s", strings.NewReplacer("literal not terminated", "the string has no closing quote on this line",
			"invalid char escape", `the string has an unknown escape; write \\ for a backslash`).Replace(message))
	}
	// The parser names the token after the one that it refused, except in a list.
	var before, refused Token
	for t := range p.Tokens() {
		if t.Line > at.Line || t.Line == at.Line && t.Column >= at.Column {
			break
		}
		before, refused = refused, t
	}
	return p.reword(message, before, refused, at)
}

func (p *Policy) reword(message string, before, refused, next Token) *Error {
	if rest, ok := strings.CutPrefix(message, "exact got "); ok {
		cut := strings.LastIndex(rest, " want ")
		got, want := rest[:cut], rest[cut+len(" want "):]
		if got == "" {
			refused.Column += utf8.RuneCountInString(refused.Text)
			return p.errorAt(refused, "expected `%s` here", want)
		}
		hint := ""
		switch {
		case got == "=":
			hint = "; compare with =="
		case got == "." && strings.Trim(before.Text, "0123456789") == "":
			hint = `; write a fraction as decimal("1.5")`
		case want == ";":
			hint = suggest.Hint(got, []string{"when", "unless"})
		case got == "and" || got == "or":
			hint = "; Cedar writes && and ||"
		}
		return p.errorAt(refused, "expected `%s`, found `%s`%s", want, short(got), hint)
	}
	found := short(refused.Text)
	switch {
	case strings.HasPrefix(message, "got "):
		return p.errorAt(next, "expected `,` or a closing bracket")
	case strings.HasPrefix(message, "unexpected effect"):
		return p.errorAt(refused, "expected `permit` or `forbid`, found `%s`%s", found, suggest.Hint(found, []string{"permit", "forbid"}))
	case message == "invalid primary":
		hint := ""
		if len(found) > 2 {
			hint = suggest.Hint(found, []string{"principal", "action", "resource", "context", "true", "false"})
		} else if slices.Contains([]string{"'", "“", "”"}, found) {
			hint = `; a string takes straight double quotes (")`
		}
		return p.errorAt(refused, "expected a value, found `%s`%s", found, hint)
	case message == "expected ident" && before.Text == "." && found[0] >= '0' && found[0] <= '9':
		return p.errorAt(refused, `Cedar has no fractions; write decimal("1.5")`)
	case strings.HasPrefix(message, "expected "):
		plain := strings.NewReplacer("ident", "a name", "string literal", "a string", "string", "a string")
		return p.errorAt(refused, "%s, found `%s`", plain.Replace(message), found)
	case message == "unexpected token":
		return p.errorAt(refused, "unexpected `%s`; an entity is written Type::\"id\"", found)
	case strings.HasPrefix(message, "`"):
		name, _, _ := strings.Cut(message[1:], "`")
		known := []string{
			"contains", "containsAll", "containsAny", "isEmpty", "hasTag", "getTag",
			"lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual",
		}
		return p.errorAt(p.Find(name, "("), "%s%s", message, suggest.Hint(name, known))
	}
	return p.errorAt(refused, "%s", message)
}

func short(token string) string { return fmt.Sprintf("%.40s", token) }

// Find returns the first place where the policy has these tokens in a row, or
// else its start.
func (p *Policy) Find(texts ...string) Token {
	var window []Token
	for t := range p.Tokens() {
		window = append(window, t)
		if len(window) > len(texts) {
			window = window[1:]
		}
		if len(texts) > 0 && slices.EqualFunc(window, texts, func(t Token, text string) bool { return t.Text == text }) {
			return window[0]
		}
	}
	return Token{Line: p.Line, Column: p.Column}
}
