package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxMembers bounds the members of each object that [Parse] and [Split] split.
const MaxMembers = 10_000

// The errors for a value of another kind.
var (
	ErrNotObject = errors.New("not a JSON object")
	ErrNotArray  = errors.New("not a JSON array")
)

// ErrAmbiguous is in each error about names that parsers would read differently.
var ErrAmbiguous = errors.New("send only one")

func repeated(name string) error {
	return fmt.Errorf("the member %.80q is given twice; %w", name, ErrAmbiguous)
}

// Parse splits a JSON object.
func Parse(data []byte) (Object, error) { return Split(data, nil) }

// Split is [Parse], and in the same pass splits each member that is an object
// into the place that inner returns for its name, if that is not nil.
func Split(data []byte, inner func(name string) *Object) (Object, error) {
	if len(data) == 0 {
		return nil, ErrNotObject
	}
	s := newScanner(data, lenient)
	defer s.release()
	return s.wholeObject(MaxMembers, inner)
}

// ParseStrict splits a JSON object that is valid Unicode, repeats no name at any
// depth, and has no two members whose names differ only in letter case.
func ParseStrict(data []byte) (Object, error) {
	if err := CheckWidth(data); err != nil {
		return nil, err
	}
	s := newScanner(data, strict)
	defer s.release()
	o, err := s.wholeObject(MaxWidth, nil)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		syntax, _ := errors.AsType[*jsontext.SyntacticError](err) // the decoder reports nothing else
		return nil, repeated(syntax.JSONPointer.LastToken())
	}
	if err != nil {
		return nil, err
	}
	if err := o.distinctInAnyCase(); err != nil {
		return nil, err
	}
	return o, nil
}

// distinctInAnyCase relies on the names being distinct as written, so it needs
// to remember only those that folding changes.
func (o Object) distinctInAnyCase() error {
	clash := func(a, b string) error {
		return fmt.Errorf("the members %.80q and %.80q differ only in letter case; %w", a, b, ErrAmbiguous)
	}
	written := map[string]string{}
	for _, m := range o {
		folded := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, m.Name)
		if folded == m.Name {
			continue
		}
		if other, seen := written[folded]; seen {
			return clash(other, m.Name)
		}
		written[folded] = m.Name
	}
	for _, m := range o {
		if other, seen := written[m.Name]; seen {
			return clash(m.Name, other)
		}
	}
	return nil
}

// Items splits a JSON array, as leniently as [Parse].
func Items(data []byte) ([]jsontext.Value, error) {
	s := newScanner(data, lenient)
	defer s.release()
	if s.decoder.PeekKind() != '[' {
		return nil, ErrNotArray
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	var items []jsontext.Value
	for s.decoder.PeekKind() != ']' {
		item, err := s.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	return items, s.end()
}

var (
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	strict  []jsontext.Options
)

type scanner struct {
	data    []byte
	buffer  bytes.Buffer // the decoder reads a bytes.Buffer in place
	decoder jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte, options []jsontext.Options) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(data, options)
	return s
}

func (s *scanner) reset(data []byte, options []jsontext.Options) {
	s.data = data
	s.buffer = *bytes.NewBuffer(data)
	s.decoder.Reset(&s.buffer, options...)
}

func (s *scanner) release() {
	s.reset(nil, nil)
	scanners.Put(s)
}

// value returns the next name or value as a part of the text.
func (s *scanner) value() (jsontext.Value, error) {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(s.decoder.InputOffset())
	return s.data[end-len(value) : end : end], nil
}

func (s *scanner) wholeObject(limit int, inner func(name string) *Object) (Object, error) {
	o, err := s.object(limit, inner)
	if errors.Is(err, io.EOF) {
		return nil, ErrNotObject
	}
	if err != nil {
		return nil, err
	}
	if err := s.end(); err != nil {
		return nil, err
	}
	return o, nil
}

func (s *scanner) object(limit int, inner func(name string) *Object) (Object, error) {
	token, err := s.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if token.Kind() != '{' {
		return nil, ErrNotObject
	}
	o := make(Object, 0, 4)
	for s.decoder.PeekKind() != '}' {
		if len(o) == limit {
			return nil, fmt.Errorf("an object has more than %d members", limit)
		}
		member, err := s.member(limit, inner)
		if err != nil {
			return nil, err
		}
		if len(o) == cap(o) {
			o = slices.Grow(o, len(o)) // append would copy a large object many more times
		}
		o = append(o, member)
	}
	_, err = s.decoder.ReadToken()
	return o, err
}

func (s *scanner) member(limit int, inner func(name string) *Object) (m Member, err error) {
	m.key, err = s.value()
	if err != nil {
		return m, err
	}
	m.Name = Unquote(m.key)
	var place *Object
	if inner != nil {
		place = inner(m.Name)
	}
	if place == nil || s.decoder.PeekKind() != '{' {
		m.Value, err = s.value()
		return m, err
	}
	start := s.decoder.InputOffset()
	*place, err = s.object(limit, nil)
	m.Value = slices.Clip(bytes.TrimLeft(s.data[start:s.decoder.InputOffset()], ": \t\r\n"))
	return m, err
}

func (s *scanner) end() error {
	if len(bytes.Trim(s.data[s.decoder.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("text follows the JSON value")
	}
	return nil
}
