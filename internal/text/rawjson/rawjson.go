// Package rawjson splits JSON one level at a time, without copying it, so that
// an edit leaves every other value as it was written.
//
// [Parse] is for a relay. It checks the syntax, but lets through repeated names
// and broken Unicode, which are not a relay's to refuse. [ParseStrict] is for
// what is judged, and accepts only text that every parser reads the same way.
// Both take time in proportion to the text.
package rawjson

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is one name and its value.
type Member struct {
	Name  string
	Value jsontext.Value
	// key is the name as it was written, or nil in a member that was added.
	key []byte
}

// Object is one level of a JSON object. Its methods never change it.
type Object []Member

// Value returns a member's value as it was written, or nil.
func (o Object) Value(name string) jsontext.Value {
	for i := range o {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return nil
}

// Get returns a member's value, or nil if it is absent or null. It fails where
// [Object.Unambiguous] does.
func (o Object) Get(name string) (jsontext.Value, error) {
	var value jsontext.Value
	for i := range o {
		switch {
		case len(o[i].Name) < len(name) || !strings.EqualFold(o[i].Name, name):
		case o[i].Name != name:
			return nil, fmt.Errorf("the member %.80q must be spelled %q", o[i].Name, name)
		case value != nil:
			return nil, repeated(name)
		default:
			value = o[i].Value
		}
	}
	if Absent(value) {
		return nil, nil
	}
	return value, nil
}

// Unambiguous refuses an object in which two parsers could disagree about one
// of the names: it is there twice, or in another letter case.
func (o Object) Unambiguous(names ...string) error {
	for _, name := range names {
		if _, err := o.Get(name); err != nil {
			return err
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return Unquote(o.Value(name)) }

// Child returns a member that is an object, or nil.
func (o Object) Child(name string) Object {
	child, _ := Parse(o.Value(name)) // any other value has no members
	return child
}

// With returns a copy in which the member has the value.
func (o Object) With(name string, value []byte) Object {
	i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return append(slices.Clip(o), Member{Name: name, Value: value})
	}
	o = slices.Clone(o)
	o[i].Value = value
	return o
}

// Without returns a copy that lacks the members.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

// Fill returns the object with defaults in place of absent and null members.
func (o Object) Fill(defaults Object) (Object, error) {
	for _, member := range defaults {
		value, err := o.Get(member.Name)
		if err != nil {
			return nil, err
		}
		if value == nil {
			o = o.With(member.Name, member.Value)
		}
	}
	return o, nil
}

// JSON returns the object, with every name and value as it was written.
func (o Object) JSON() []byte {
	size := len("{}")
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		if m.key != nil {
			out = append(out, m.key...)
		} else {
			out, _ = jsontext.AppendQuote(out, m.Name) // invalid UTF-8 is replaced
		}
		out = append(out, ':')
		out = append(out, m.Value...)
	}
	return append(out, '}')
}

// Quote returns text as a JSON string. Invalid UTF-8 is replaced.
func Quote(text string) []byte {
	out, _ := jsontext.AppendQuote(nil, text)
	return out
}

// Unquote decodes a valid JSON string, and gives "" for any other value. Half a
// surrogate pair is replaced.
func Unquote(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// Absent reports whether a value is missing or null.
func Absent(value []byte) bool { return len(value) == 0 || string(value) == "null" }
