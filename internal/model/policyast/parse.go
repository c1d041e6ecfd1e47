// Package policyast parses Cedar policy files into syntax trees.
//
// It stands between a file and cedar-go's parser, so that a file means the
// same here as in Cedar's reference implementation, every policy's error has a
// position, and no input exhausts the stack.
package policyast

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	cedarast "github.com/cedar-policy/cedar-go/ast"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/text/textfile"
)

// MaxFile is the size of the largest policy file, in bytes.
const MaxFile = 16 << 20

// maxErrors bounds the report on a file that is not Cedar at all.
const maxErrors = 100

// A Policy is one policy of a file.
type Policy struct {
	ID           string // its @id, or "FILE:LINE"
	File         string
	Line, Column int    // of its first annotation, or its effect
	Text         string // from there to its semicolon
	AST          *ast.Policy
}

// Annotation returns the value of @key, or "".
func (p *Policy) Annotation(key string) string {
	for _, a := range p.AST.Annotations {
		if string(a.Key) == key {
			return string(a.Value)
		}
	}
	return ""
}

// An Error is a mistake at a place in a file.
type Error struct {
	File         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors returns the mistakes that an error of [Parse] joins.
func Errors(err error) []*Error {
	var all []*Error
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			all = append(all, Errors(each)...)
		}
	} else if e, ok := errors.AsType[*Error](err); ok {
		all = append(all, e)
	}
	return all
}

// Normalize returns the text that positions refer to: UTF-8 with no byte order
// mark, and LF at the end of each line. A lone CR ends a line, as it does in
// the reference implementation; cedar-go would let a comment run on past it.
func Normalize(text []byte) string {
	decoded, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(text))) // decoding from memory replaces and never fails
	return strings.ReplaceAll(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\r", "\n")
}

// Parse returns the well-formed policies in a file, and joins an [*Error] for
// each of the others.
func Parse(name string, text []byte) ([]Policy, error) {
	if len(text) > MaxFile {
		return nil, &Error{name, 1, 1, fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFile>>20)}
	}
	source := Normalize(text)
	if err := checkEncoding(name, source); err != nil {
		return nil, err
	}
	var policies []Policy
	var errs []error
	for p := range split(name, source) {
		if err := p.parse(); err != nil {
			errs = append(errs, err)
			if len(errs) == maxErrors {
				break
			}
			continue
		}
		p.ID = p.Annotation("id")
		if p.ID == "" {
			p.ID = fmt.Sprintf("%s:%d", name, p.Line)
			if len(policies) > 0 && policies[len(policies)-1].Line == p.Line {
				p.ID += fmt.Sprintf(":%d", p.Column)
			}
		}
		policies = append(policies, p)
	}
	return policies, errors.Join(errs...)
}

func checkEncoding(name, source string) *Error {
	line, column := 1, 1
	for at, r := range source {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(source[at:], "\uFFFD") {
			return &Error{name, line, column, "this is not UTF-8 text; save the file as UTF-8"}
		}
		if column++; r == '\n' {
			line, column = line+1, 1
		}
	}
	return nil
}

// split cuts a file after each semicolon, and before a policy that follows one
// whose semicolon is missing, so that one mistake hides no other.
func split(name, source string) iter.Seq[Policy] {
	return func(yield func(Policy) bool) {
		var first, last Token
		var depth int
		var begun, effect bool
		cut := func() bool {
			begun, effect, depth = false, false, 0
			text := source[first.offset : last.offset+len(last.Text)]
			return yield(Policy{File: name, Line: first.Line, Column: first.Column, Text: text})
		}
		for t := range scan(source, 1, 1) {
			isEffect := (t.Text == "permit" || t.Text == "forbid") && last.Text != "@"
			if effect && depth == 0 && (isEffect || t.Text == "@") && !cut() {
				return
			}
			if !begun {
				first, begun = t, true
			}
			last, effect, depth = t, effect || isEffect, depth+nesting(t.Text)
			if t.Text == ";" && !cut() {
				return
			}
		}
		if begun {
			cut()
		}
	}
}

func (p *Policy) parse() *Error {
	tokens, err := p.checkTokens()
	if err != nil {
		return err
	}
	var tree cedarast.Policy
	if err := tree.UnmarshalCedar([]byte(p.Text)); err != nil {
		return p.syntaxError(err)
	}
	p.AST = (*ast.Policy)(&tree)
	p.AST.Position = ast.Position{Filename: p.File, Line: p.Line, Column: p.Column}
	return p.checkTree(tokens)
}

func (p *Policy) errorAt(t Token, format string, args ...any) *Error {
	return &Error{p.File, t.Line, t.Column, fmt.Sprintf(format, args...)}
}
