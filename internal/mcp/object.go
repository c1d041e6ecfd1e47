package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMembers bounds the members of an object that the relay itself looks into.
const maxMembers = 10000

var errNotObject = errors.New("not a JSON object")

// member is a member of an object: key and value as written, and name decoded.
type member struct{ key, name, value []byte }

// object is one level of a JSON object. It points into the text that it came
// from, so an edit leaves every other value as it was written.
type object []member

// get returns a member's value, or nil.
func (o object) get(name string) []byte {
	for i := range o {
		if string(o[i].name) == name {
			return o[i].value
		}
	}
	return nil
}

// text returns a member that is a string, or "".
func (o object) text(name string) string { return string(unquote(o.get(name))) }

// child returns a member that is an object, or nil.
func (o object) child(name string) object {
	child, _ := parseObject(o.get(name))
	return child
}

// with returns a copy in which the member has the value.
func (o object) with(name string, value []byte) object {
	o = slices.Clone(o)
	for i := range o {
		if string(o[i].name) == name {
			o[i].value = value
			return o
		}
	}
	return append(o, member{quote(name), []byte(name), value})
}

// without returns a copy that lacks the members.
func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(names, string(m.name)) })
}

// unambiguous refuses an object in which two parsers could disagree about one
// of the names: it is there twice, or in other letter case.
func (o object) unambiguous(names ...string) error {
	for _, name := range names {
		seen := false
		for i := range o {
			switch {
			case len(o[i].name) < len(name) || !bytes.EqualFold(o[i].name, []byte(name)):
			case string(o[i].name) != name:
				return fmt.Errorf("the member %q could be taken for %q", o[i].name, name)
			case seen:
				return fmt.Errorf("the member %q is there twice", name)
			default:
				seen = true
			}
		}
	}
	return nil
}

func (o object) bytes() []byte {
	size := 2
	for _, m := range o {
		size += len(m.key) + len(m.value) + 2
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, m.key...), ':'), m.value...)
	}
	return append(out, '}')
}

func quote(s string) []byte {
	out, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return out
}

// unquote decodes a valid JSON string; any other value gives nil.
func unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	out, _ := jsontext.AppendUnquote(nil, value) // half a surrogate pair is replaced
	return out
}

// absent reports a value that is missing or null.
func absent(value []byte) bool { return len(value) == 0 || string(value) == "null" }

// scanner checks the syntax of a text in one pass, without copying it. Below the
// levels that it splits it is lenient: the gate is strict about what it judges,
// and a result with half a surrogate pair is not the relay's to refuse.
type scanner struct {
	data []byte
	buf  bytes.Buffer
	dec  jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(data)
	return s
}

func (s *scanner) reset(data []byte) {
	s.data, s.buf = data, *bytes.NewBuffer(data)
	s.dec.Reset(&s.buf, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

// object appends the next value's members to o. If inner is not nil, it may name
// a place for the members of a member.
func (s *scanner) object(o object, inner func(name []byte) *object) (object, error) {
	if token, err := s.dec.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '{' {
		return nil, errNotObject
	}
	for s.dec.PeekKind() != '}' {
		if len(o) == maxMembers {
			return nil, fmt.Errorf("an object has more than %d members", maxMembers)
		}
		key, err := s.dec.ReadValue()
		if err != nil {
			return nil, err
		}
		m := member{key: key, name: unquote(key)}
		var into *object
		if inner != nil {
			into = inner(m.name)
		}
		if into != nil && s.dec.PeekKind() == '{' {
			start := s.dec.InputOffset()
			*into, err = s.object(make(object, 0, 4), nil)
			m.value = bytes.TrimLeft(s.data[start:s.dec.InputOffset()], ": \t\r\n")
		} else {
			m.value, err = s.dec.ReadValue()
		}
		if err != nil {
			return nil, err
		}
		m.value = slices.Clip(m.value)
		o = append(o, m)
	}
	_, err := s.dec.ReadToken()
	return o, err
}

// whole is [scanner.object] for a text that must hold nothing else.
func (s *scanner) whole(inner func(name []byte) *object) (object, error) {
	o, err := s.object(make(object, 0, 4), inner)
	if errors.Is(err, io.EOF) {
		return nil, errNotObject
	}
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (s *scanner) end() error {
	if len(bytes.Trim(s.data[s.dec.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("text follows the JSON value")
	}
	return nil
}

func parseObject(data []byte) (object, error) {
	if len(data) == 0 {
		return nil, errNotObject
	}
	s := newScanner(data)
	defer s.release()
	return s.whole(nil)
}

// parseArray returns the elements of a JSON array as they were written.
func parseArray(data []byte) ([][]byte, error) {
	s := newScanner(data)
	defer s.release()
	if token, err := s.dec.ReadToken(); err != nil || token.Kind() != '[' {
		return nil, errors.New("not a JSON array")
	}
	var items [][]byte
	for s.dec.PeekKind() != ']' {
		item, err := s.dec.ReadValue()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return nil, err
	}
	return items, s.end()
}
