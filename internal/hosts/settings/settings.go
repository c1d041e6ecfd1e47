// Package settings edits other programs' JSON and TOML settings in place.
// Whatever an edit does not touch keeps its bytes: comments, order, layout,
// line ends and a byte order mark.
package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const byteOrderMark = "\uFEFF"

// Path leads from the top of a document to a value. In JSON, a step into an
// array is a decimal index.
type Path []string

// To returns the path with more steps.
func (p Path) To(steps ...string) Path { return append(p[:len(p):len(p)], steps...) }

// syntax is one file format. Its edits return the whole new text.
type syntax interface {
	// plain returns the content as standard JSON.
	plain() jsontext.Value
	set(path Path, value jsontext.Value) (string, error)
	remove(path Path) (string, error)
	replaceHead(path Path, n int, items []string) (string, error)
}

// Document is a parsed settings file. After an edit fails, later ones do
// nothing, and [Document.Text] returns the error.
type Document struct {
	name, mark, text string
	syntax           syntax
	err              error
}

// Parse reads TOML if name ends in ".toml", and otherwise JSON in which
// comments and trailing commas may stand. Blank text is an empty document.
func Parse(name, text string) (*Document, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", name)
	}
	d := &Document{name: name}
	body, marked := strings.CutPrefix(text, byteOrderMark)
	if marked {
		d.mark = byteOrderMark
	}
	d.load(body, nil)
	return d, d.err
}

func (d *Document) load(text string, err error) {
	if err == nil && filepath.Ext(d.name) == ".toml" {
		d.syntax, err = parseTOML(text)
	} else if err == nil {
		d.syntax, err = parseJSON(text)
	}
	d.text = text
	if err != nil {
		d.err = fmt.Errorf("%s: %w", d.name, err)
	}
}

// Text returns the document as it is now.
func (d *Document) Text() (string, error) { return d.mark + d.text, d.err }

// Get decodes the value at path, which may not step into an array. A value that
// is absent or null gives T's zero value.
func Get[T any](d *Document, path Path) (T, error) {
	var result T
	if d.err != nil {
		return result, d.err
	}
	value := d.syntax.plain()
	for i, step := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal(value, &members) != nil {
			return result, fmt.Errorf("%s: %s must be an object", d.name, strings.Join(path[:i], "."))
		}
		value = members[step]
		if value == nil {
			return result, nil
		}
	}
	err := json.Unmarshal(value, &result)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		for step := range wrong.JSONPointer.Tokens() {
			path = path.To(step)
		}
		err = fmt.Errorf("%s: %s has the wrong type", d.name, strings.Join(path, "."))
	}
	return result, err
}

// Set puts value at path, and makes the objects that lead there. In JSON, the
// index just past an array's end appends.
func Set[T any](d *Document, path Path, value T) {
	if d.err != nil {
		return
	}
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		d.load(d.text, err)
		return
	}
	d.load(d.syntax.set(path, text))
}

// Remove takes out the value at path, if there is one.
func (d *Document) Remove(path Path) {
	if d.err == nil {
		d.load(d.syntax.remove(path))
	}
}

// Prune removes the value at path if it is an empty object or array.
func (d *Document) Prune(path Path) {
	value, _ := Get[jsontext.Value](d, path) // what cannot be reached is not empty
	if value.Compact() == nil && (string(value) == "{}" || string(value) == "[]") {
		d.Remove(path)
	}
}

// ReplaceHead puts items in place of the first n strings of the array at path.
// The later ones keep their layout and comments.
func (d *Document) ReplaceHead(path Path, n int, items []string) {
	old, err := Get[[]string](d, path)
	switch {
	case err != nil:
		d.err = err
	case old == nil:
		Set(d, path, items)
	default:
		d.load(d.syntax.replaceHead(path, n, items))
	}
}

// newline returns the line end that text uses.
func newline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// nest returns value inside an object for each step of path.
func nest(path Path, value jsontext.Value) (_ jsontext.Value, err error) {
	for i := len(path) - 1; i >= 0 && err == nil; i-- {
		value, err = json.Marshal(map[string]jsontext.Value{path[i]: value})
	}
	return value, err
}
