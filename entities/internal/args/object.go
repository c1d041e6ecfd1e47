// Package args reads a call's JSON arguments so that they have one meaning,
// and converts those that policies mention to Cedar values.
package args

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxBytes = 64 << 20
	maxDepth = 200
)

// Member is one name and its value, as written.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Object is a JSON object in which no two names differ only in letter case.
type Object []Member

// Parse checks a call's arguments. Nothing and null are the empty object.
func Parse(raw []byte) (Object, error) {
	if len(raw) > maxBytes {
		return nil, errors.New("the arguments are larger than 64 MiB; send less in one call")
	}
	if raw = bytes.Trim(raw, " \t\r\n"); len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	if raw[0] != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	if tooDeep(raw) {
		return nil, fmt.Errorf("the arguments nest deeper than %d levels; flatten them", maxDepth)
	}
	return Members(raw)
}

func tooDeep(raw []byte) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(raw) && depth <= maxDepth; i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

type reader struct {
	jsontext.Decoder
	buf bytes.Buffer // the decoder reads a bytes.Buffer in place
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// split calls each with the parts of an array or object (names and values in
// turn), as slices of raw.
func split(raw []byte, each func(jsontext.Value)) error {
	r := readers.Get().(*reader)
	defer func() {
		r.buf = bytes.Buffer{}
		r.Reset(&r.buf)
		readers.Put(r)
	}()
	r.buf = *bytes.NewBuffer(raw)
	r.Reset(&r.buf)
	_, err := r.ReadToken()
	for err == nil && r.PeekKind() != '}' && r.PeekKind() != ']' {
		var part jsontext.Value
		if part, err = r.ReadValue(); err == nil {
			end := int(r.InputOffset())
			each(raw[end-len(part) : end : end])
		}
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	if err == nil && int(r.InputOffset()) != len(raw) {
		err = errors.New("text follows the closing brace")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("the argument %.80q is given twice; send it once", syntax.JSONPointer.LastToken())
	}
	if err != nil {
		return fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return nil
}

// Members splits a JSON object.
func Members(raw jsontext.Value) (Object, error) {
	o := make(Object, 0, 4)
	named := false
	err := split(raw, func(part jsontext.Value) {
		if named = !named; named {
			o = append(o, Member{Name: Text(part)})
		} else {
			o[len(o)-1].Value = part
		}
	})
	if err != nil || len(o) < 2 {
		return o, err
	}
	seen := make(map[string]string, 8)
	for _, m := range o {
		key := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, m.Name)
		if other, ok := seen[key]; ok {
			return nil, fmt.Errorf("the arguments %.80q and %.80q differ only in letter case; send one", other, m.Name)
		}
		seen[key] = m.Name
	}
	return o, nil
}

// Items splits a JSON array.
func Items(raw jsontext.Value) (items []jsontext.Value, err error) {
	err = split(raw, func(part jsontext.Value) { items = append(items, part) })
	return items, err
}

// Text returns the content of a valid JSON string, or any other value as written.
func Text(raw jsontext.Value) string {
	if raw.Kind() != '"' {
		return string(raw)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // the decoder has checked it
	return string(text)
}

// Get returns a member's value, or nil if it is absent or null. A member in
// another letter case is an error: some servers would read it and some not.
func (o Object) Get(name string) (jsontext.Value, error) {
	for _, m := range o {
		switch {
		case !strings.EqualFold(m.Name, name):
		case m.Name != name:
			return nil, fmt.Errorf("the argument %q must be spelled %q", m.Name, name)
		case m.Value.Kind() != 'n':
			return m.Value, nil
		}
	}
	return nil, nil
}

// With returns a copy in which the member has the value.
func (o Object) With(name string, value jsontext.Value) Object {
	i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return append(slices.Clip(o), Member{name, value})
	}
	o = slices.Clone(o)
	o[i].Value = value
	return o
}

// Without returns a copy that lacks the names, and those of them that it had.
func (o Object) Without(names []string) (rest Object, removed []string) {
	for _, m := range o {
		if slices.Contains(names, m.Name) {
			removed = append(removed, m.Name)
		} else {
			rest = append(rest, m)
		}
	}
	return rest, removed
}

// JSON returns the object with every value as it was written.
func (o Object) JSON() []byte {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.Name) // names are valid UTF-8
		out = append(append(out, ':'), m.Value...)
	}
	return append(out, '}')
}

// Fill returns the object with defaults in place of absent and null members.
func (o Object) Fill(defaults Object) (Object, error) {
	for _, d := range defaults {
		value, err := o.Get(d.Name)
		if err != nil {
			return nil, err
		}
		if value == nil {
			o = o.With(d.Name, d.Value)
		}
	}
	return o, nil
}
