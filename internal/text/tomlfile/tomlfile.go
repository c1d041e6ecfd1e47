// Package tomlfile decodes TOML strictly: an unknown key is a mistake, and
// every mistake has a line.
package tomlfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Error is a mistake at a place in a file.
type Error struct {
	File         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Document is a decoded file that collects the mistakes found in it.
type Document struct {
	name, text string
	errs       []*Error
	keys       toml.MetaData
	// meta and top are a second, lazy parse that knows where keys stand.
	meta toml.MetaData
	top  map[string]toml.Primitive
}

// Decode fills the struct from the text. The error is for bad syntax or a value
// of the wrong type; unknown keys are in the Document's Err.
func Decode[T any](name string, text []byte, into *T) (*Document, error) {
	d := &Document{name: name, text: string(text)}
	meta, err := toml.Decode(d.text, into)
	if err != nil {
		return nil, d.placed(reflect.TypeFor[T](), err)
	}
	d.keys = meta
	reported := map[string]bool{}
	for _, key := range meta.Keys() {
		at, problem := check(reflect.TypeFor[T](), key, meta.Type(key...))
		if problem != "" && !reported[at.String()] {
			reported[at.String()] = true
			d.report(key, problem+misplaced(reflect.TypeFor[T](), at))
		}
	}
	return d, nil
}

// Has reports whether the file sets a key.
func (d *Document) Has(key ...string) bool { return d.keys.IsDefined(key...) }

func (d *Document) placed(t reflect.Type, err error) error {
	if parse, ok := errors.AsType[toml.ParseError](err); ok {
		return &Error{d.name, max(1, parse.Position.Line), max(1, parse.Position.Col), parse.Message}
	}
	// A wrong type has its line only in the text of the error.
	if m := regexp.MustCompile(`^toml: line (\d+) \(last key (".*?")\): (.*)`).FindStringSubmatch(err.Error()); m != nil {
		line, _ := strconv.Atoi(m[1])
		return &Error{d.name, line, 1, m[2] + ": " + m[3] + misplaced(t, strings.Split(strings.Trim(m[2], `"`), "."))}
	}
	return &Error{d.name, 1, 1, err.Error()}
}

// misplaced gives a hint for a top-level setting that was added below a table's header.
func misplaced(t reflect.Type, key toml.Key) string {
	field := Fields(t)[key[len(key)-1]]
	if len(key) > 1 && field != nil && (field.Kind() == reflect.Bool || field.Kind() == reflect.String) {
		return "; if the top-level key is meant, move it above the first [table]"
	}
	return ""
}

// check follows a key through the Go type, and returns the part at fault and
// what is wrong. Unlike the decoder, it minds letter case.
func check(t reflect.Type, key toml.Key, tomlType string) (toml.Key, string) {
	for i, part := range key {
		t = element(t)
		switch {
		case reflect.PointerTo(t).Implements(reflect.TypeFor[toml.Unmarshaler]()), t == reflect.TypeFor[toml.Primitive]():
			return nil, ""
		case t.Kind() == reflect.Map:
			t = t.Elem()
		case t.Kind() == reflect.Struct:
			known := Fields(t)
			t = known[part]
			if t == nil {
				return key[:i+1], fmt.Sprintf("unknown key %q%s", key[:i+1].String(), suggest.Hint(part, slices.Collect(maps.Keys(known))))
			}
		default:
			return nil, ""
		}
	}
	switch {
	case t == reflect.TypeFor[time.Duration]() && tomlType != "String":
		return key, fmt.Sprintf(`%s needs a unit, in quotes, such as "45s" or "1h"`, key)
	case t.Kind() == reflect.Map && tomlType != "Hash" && !reflect.PointerTo(t).Implements(reflect.TypeFor[toml.Unmarshaler]()):
		return key, fmt.Sprintf("%s must be a table", key) // the decoder would drop the value silently
	}
	return nil, ""
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice && t.Name() == "" {
		t = t.Elem()
	}
	return t
}

// Fields returns the types of a struct's fields by their TOML keys.
func Fields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("toml"), ",")
		if name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			maps.Copy(fields, Fields(f.Type))
		} else if name != "" && name != "-" {
			fields[name] = f.Type
		}
	}
	return fields
}

// Reportf notes a mistake at the line of a key.
func (d *Document) Reportf(key []string, format string, args ...any) {
	d.report(key, fmt.Sprintf(format, args...))
}

func (d *Document) report(key toml.Key, message string) {
	line, column := d.locate(key)
	d.errs = append(d.errs, &Error{d.name, line, column, message})
}

// Err returns all mistakes in the order of the file, or nil.
func (d *Document) Err() error {
	slices.SortStableFunc(d.errs, func(a, b *Error) int { return a.Line - b.Line })
	errs := make([]error, len(d.errs))
	for i, e := range d.errs {
		errs[i] = e
	}
	return errors.Join(errs...)
}

// probe refuses to be decoded, which makes the decoder say where a key stands.
type probe struct{}

func (*probe) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// locate returns the place of the key, or of as much of it as the file has.
func (d *Document) locate(key toml.Key) (line, column int) {
	if d.top == nil {
		d.meta, _ = toml.Decode(d.text, &d.top) // it has been decoded once
	}
	line, column = 1, 1
	table := d.top
	for _, part := range key {
		value, ok := table[part]
		if !ok {
			break
		}
		if at, ok := errors.AsType[toml.ParseError](d.meta.PrimitiveDecode(value, &probe{})); ok && at.Position.Line > 0 {
			line = at.Position.Line
		}
		var tables []map[string]toml.Primitive
		table = nil
		if d.meta.PrimitiveDecode(value, &tables) == nil {
			table = map[string]toml.Primitive{}
			for _, t := range tables {
				maps.Copy(table, t)
			}
		} else if d.meta.PrimitiveDecode(value, &table) != nil {
			break
		}
	}
	return line, column
}
