package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

type jsonSyntax struct {
	text     string
	root     hujson.Value
	standard jsontext.Value
	// newline and unit are the file's line end and its step of indentation.
	newline, unit string
}

func parseJSON(text string) (*jsonSyntax, error) {
	s := &jsonSyntax{text: text, newline: newline(text)}
	// The parser wants a line end after a last comment; pack drops it again.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += s.newline
		}
		var blank error // nil if there was nothing but space and comments
		root, blank = hujson.Parse([]byte(text + "{}" + s.newline + "\n"))
		if blank != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
		}
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("the file must hold a JSON object")
	}
	standard := root.Clone()
	standard.Standardize()
	s.root, s.standard = root, standard.Pack()
	// Programs disagree on what a repeated key means.
	_, err = jsontext.NewDecoder(bytes.NewReader(s.standard)).ReadValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("line %d: %w at %s", 1+bytes.Count(s.standard[:bad.ByteOffset], []byte("\n")), bad.Err, bad.JSONPointer)
	}
	if len(top.Members) > 0 {
		s.unit, _ = indentOf(top.Members[0].Name.BeforeExtra)
	}
	s.unit = cmp.Or(s.unit, "  ")
	return s, err
}

func (s *jsonSyntax) plain() jsontext.Value { return s.standard }

func (s *jsonSyntax) pack() string { return strings.TrimSuffix(string(s.root.Pack()), "\n") }

// indentOf returns the indentation that ends gap, and whether gap breaks the line.
func indentOf(gap hujson.Extra) (string, bool) {
	i := bytes.LastIndexByte(gap, '\n')
	if i < 0 {
		return "", false
	}
	line := string(gap[i+1:])
	return line[:len(line)-len(strings.TrimLeft(line, space))], true
}

// item is a member of an object or an element of an array. For an element, first is value.
type item struct{ first, value *hujson.Value }

// itemsOf returns the items of an object or array, and the gap before its closing bracket.
func itemsOf(v *hujson.Value) (items []item, closing *hujson.Extra) {
	switch c := v.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			items = append(items, item{&c.Members[i].Name, &c.Members[i].Value})
		}
		return items, &c.AfterExtra
	case *hujson.Array:
		for i := range c.Elements {
			items = append(items, item{&c.Elements[i], &c.Elements[i]})
		}
		return items, &c.AfterExtra
	}
	return nil, nil
}

// place is how far a path leads.
type place struct {
	value, parent *hujson.Value
	index         int    // of value in parent
	indent        string // of the line on which value starts
	rest          Path   // the steps that do not exist
}

func (s *jsonSyntax) find(path Path) place {
	at := place{value: &s.root, rest: path}
	for ; len(at.rest) > 0; at.rest = at.rest[1:] {
		items, _ := itemsOf(at.value)
		i := -1
		if at.value.Value.Kind() == '{' {
			i = slices.IndexFunc(items, func(it item) bool { return it.first.Value.(hujson.Literal).String() == at.rest[0] })
		} else if n, err := strconv.Atoi(at.rest[0]); err == nil && n < len(items) {
			i = n
		}
		if i < 0 {
			break
		}
		at.parent = at.value
		at.value = items[i].value
		at.index = i
		if indent, broken := indentOf(items[i].first.BeforeExtra); broken {
			at.indent = indent
		}
	}
	return at
}

// render lays value out for a line with the given indentation.
func (s *jsonSyntax) render(value jsontext.Value, indent string, multiline bool) (hujson.ValueTrimmed, error) {
	options := []jsontext.Options{jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)}
	if multiline && !isFlat(value) {
		options = []jsontext.Options{jsontext.WithIndentPrefix(indent), jsontext.WithIndent(s.unit)}
	}
	if err := value.Format(options...); err != nil {
		return nil, err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(value, []byte("\n"), []byte(s.newline)))
	return parsed.Value, err
}

// isFlat reports whether value is an array of strings, which reads best on one line.
func isFlat(value jsontext.Value) bool { return bytes.HasPrefix(value, []byte(`["`)) }

func (s *jsonSyntax) set(path Path, value jsontext.Value) (_ string, err error) {
	at := s.find(path)
	items, closing := itemsOf(at.value)
	if len(at.rest) == 0 || closing == nil {
		value, err = nest(at.rest, value)
		if err == nil {
			at.value.Value, err = s.render(value, at.indent, true)
		}
		if err != nil {
			return "", err
		}
		return s.pack(), nil
	}

	var added hujson.Value
	indent, multiline := at.indent+s.unit, true
	n := len(items)
	if n > 0 {
		indent, multiline = indentOf(items[n-1].first.BeforeExtra)
		if items[n-1].value.AfterExtra != nil {
			added.AfterExtra = hujson.Extra{} // a trailing comma stays one
		}
	}
	value, err = nest(at.rest[1:], value)
	if err == nil {
		added.Value, err = s.render(value, indent, multiline)
	}
	if err != nil {
		return "", err
	}
	// Comments before the closing bracket belong to the item that was last.
	comments := string(bytes.TrimRight(*closing, space))
	tail := string((*closing)[len(comments):])
	gap := " "
	if multiline || strings.Contains(comments, "//") {
		gap = s.newline + indent
	}
	if len(items) == 0 {
		tail = s.newline + at.indent
	}
	*closing = hujson.Extra(tail)
	switch c := at.value.Value.(type) {
	case *hujson.Object:
		added.BeforeExtra = hujson.Extra(" ")
		name := hujson.Value{BeforeExtra: hujson.Extra(comments + gap), Value: hujson.String(at.rest[0])}
		c.Members = append(c.Members, hujson.ObjectMember{Name: name, Value: added})
	case *hujson.Array:
		added.BeforeExtra = hujson.Extra(comments + gap)
		c.Elements = append(c.Elements, added)
	}
	return s.pack(), nil
}

func (s *jsonSyntax) remove(path Path) (string, error) {
	at := s.find(path)
	if len(at.rest) > 0 {
		return s.text, nil
	}
	removeItem(at.parent, at.index)
	return s.pack(), nil
}

// removeItem takes an item out of an object or array, and keeps the comments around it.
func removeItem(parent *hujson.Value, i int) {
	items, next := itemsOf(parent)
	last := i == len(items)-1
	switch {
	case !last:
		next = &items[i+1].first.BeforeExtra
	case i > 0 && items[i].value.AfterExtra == nil:
		*next = slices.Concat(items[i-1].value.AfterExtra, *next)
		items[i-1].value.AfterExtra = nil
	case i > 0 && items[i-1].value.AfterExtra == nil:
		items[i-1].value.AfterExtra = hujson.Extra{}
	}
	before := items[i].first.BeforeExtra
	comments := bytes.TrimRight(before, space)
	_, broken := indentOf(*next)
	blank := len(bytes.Trim(*next, space)) == 0
	switch {
	case len(items) == 1 && blank && len(comments) == 0:
		*next = nil
	case broken || last && len(comments) == 0:
		*next = slices.Concat(comments, *next)
	default:
		*next = slices.Concat(before, bytes.TrimLeft(*next, space))
	}
	switch c := parent.Value.(type) {
	case *hujson.Object:
		c.Members = slices.Delete(c.Members, i, i+1)
	case *hujson.Array:
		c.Elements = slices.Delete(c.Elements, i, i+1)
	}
}

func (s *jsonSyntax) replaceHead(path Path, n int, items []string) (string, error) {
	at := s.find(path)
	array := at.value.Value.(*hujson.Array)
	head := make([]hujson.Value, len(items))
	for i, text := range items {
		head[i] = hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.String(text)}
	}
	switch {
	case len(head) == 0:
		for range n {
			removeItem(at.value, 0)
		}
		return s.pack(), nil
	case len(array.Elements) == 0:
		head[0].BeforeExtra = nil
	case n > 0:
		head[0].BeforeExtra = array.Elements[0].BeforeExtra
	default:
		first := &array.Elements[0]
		if indent, broken := indentOf(first.BeforeExtra); broken {
			head[0].BeforeExtra = hujson.Extra(s.newline + indent)
		} else {
			head[0].BeforeExtra = first.BeforeExtra
			first.BeforeExtra = hujson.Extra(" ")
		}
	}
	array.Elements = append(head, array.Elements[n:]...)
	return s.pack(), nil
}
