package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const (
	maxArguments = 8 << 10
	maxPointers  = 32
	maxPointer   = 256
)

// Arguments returns a call's arguments as they may be recorded: without
// secrets, and in about 8 KiB. Changed holds a JSON pointer to each value that
// differs. What is not strict JSON becomes one string, with the pointer "".
func Arguments(raw json.RawMessage) (out json.RawMessage, changed []string) {
	if len(raw) == 0 {
		return raw, nil
	}
	w := newWalker(raw)
	if err := w.document(); err != nil {
		text, _ := Text(string(raw))
		return asString(text), []string{""}
	}
	out = w.result()
	if len(out) <= maxArguments {
		return out, w.pointers
	}
	// Ever tighter bounds, so that a long value does not crowd out the short ones.
	for _, b := range [...]bounds{{6 << 10, 1024}, {1 << 10, 128}, {256, 32}, {64, 8}} {
		small := newWalker(out, jsontext.AllowDuplicateNames(true)) // they were looked for once
		small.bounds = b
		small.pointers = slices.Clone(w.pointers)
		if small.document() == nil && len(small.result()) <= maxArguments {
			return small.result(), small.pointers
		}
	}
	return asString(string(out)), []string{""}
}

// JSON redacts a value and keeps its shape: a string stays a string, and a
// number a number. With nothing to redact, it returns raw itself.
func JSON(raw []byte) (out []byte, count int, err error) {
	return rewrite(raw, bounds{})
}

// Shorten cuts each string in a JSON value to n bytes and a notice, and counts
// the bytes left out.
func Shorten(raw []byte, n int) (out []byte, cut int, err error) {
	return rewrite(raw, bounds{text: n})
}

func rewrite(raw []byte, b bounds) (out []byte, count int, err error) {
	w := newWalker(raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	w.bounds = b
	if err := w.document(); err != nil {
		return nil, 0, err
	}
	return w.result(), w.count, nil
}

// Cut returns at most the first n bytes of s, in whole characters.
func Cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

func asString(text string) json.RawMessage {
	return rawjson.Quote(shorten(strings.ToValidUTF8(text, "\ufffd"), maxArguments/4))
}

func shorten(s string, n int) string {
	if len(s) <= n {
		return s
	}
	kept := Cut(s, n)
	return kept + "…[" + strconv.Itoa(len(s)-len(kept)) + " more bytes]"
}

// bounds limit the bytes of a string, and the items of an array or object.
type bounds struct{ text, items int }

// walker copies JSON, replacing some values. With bounds it shortens; without,
// it redacts.
type walker struct {
	bounds
	dec      *jsontext.Decoder
	in, out  []byte
	copied   int
	path     []string
	pointers []string
	count    int // secrets found, or bytes cut
}

func newWalker(raw []byte, options ...jsontext.Options) *walker {
	return &walker{in: raw, dec: jsontext.NewDecoder(bytes.NewBuffer(raw), options...)}
}

func (w *walker) document() error {
	if _, err := w.value(false, nil); err != nil {
		return err
	}
	if _, err := w.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON value")
	}
	return nil
}

func (w *walker) result() []byte {
	if w.out == nil {
		return w.in
	}
	w.out = append(w.out, w.in[w.copied:]...)
	w.copied = len(w.in)
	return w.out
}

// replace puts text in place of the last n bytes read.
func (w *walker) replace(n int, text []byte) {
	end := int(w.dec.InputOffset())
	w.out = append(append(w.out, w.in[w.copied:end-n]...), text...)
	w.copied = end
	if slices.Contains(w.pointers, "") {
		return
	}
	var pointer jsontext.Pointer
	for _, name := range w.path[:min(len(w.path), maxPointer)] {
		pointer = pointer.AppendToken(name)
	}
	switch {
	case slices.Contains(w.pointers, string(pointer)):
	case len(w.pointers) == maxPointers || len(pointer) >= maxPointer:
		w.pointers = []string{""}
	default:
		w.pointers = append(w.pointers, string(pointer))
	}
}

// value walks one value, and returns its text if it is a string. In an array, words
// has the strings before it.
func (w *walker) value(secret bool, words *argv) (string, error) {
	if kind := w.dec.PeekKind(); kind == '{' || kind == '[' {
		return "", w.container(kind == '{', secret)
	}
	raw, err := w.dec.ReadValue()
	if err != nil {
		return "", err
	}
	if raw.Kind() == '0' && secret && w.text == 0 && passwordName(w.path[len(w.path)-1]) && string(raw) != "0" {
		w.count++
		w.replace(len(raw), []byte("0"))
	}
	if raw.Kind() != '"' {
		return "", nil
	}
	text := rawjson.Unquote(raw)
	safe, count := w.clean(text, secret, words)
	if safe != text {
		w.count += count
		w.replace(len(raw), rawjson.Quote(safe))
	}
	return text, nil
}

// clean returns a string as it may be shown, and what that adds to the count.
func (w *walker) clean(text string, secret bool, words *argv) (string, int) {
	if w.text > 0 {
		return shorten(text, w.text), len(text) - len(Cut(text, w.text))
	}
	if secret && text != "" {
		return Mark, 1
	}
	if words != nil {
		if from := words.next(text, true); from >= 0 {
			shown, count := Text(text[:from])
			return shown + Mark, count + 1
		}
	}
	return Text(text)
}

func (w *walker) container(object, secret bool) error {
	if _, err := w.dec.ReadToken(); err != nil {
		return err
	}
	// announced is set by ["--password", …] and by {"name": "DB_PASSWORD", "value": …}.
	announced := false
	var words *argv
	if !object {
		words = new(argv)
	}
	for n := 0; w.dec.PeekKind() != '}' && w.dec.PeekKind() != ']'; n++ {
		if w.items > 0 && n == w.items {
			return w.dropRest()
		}
		name, err := w.name(object, n)
		if err != nil {
			return err
		}
		w.path = append(w.path, name)
		text, err := w.value(secret || object && secretName(name) || announced && (!object || isValueName(name)), words)
		if err != nil {
			return err
		}
		w.path = w.path[:len(w.path)-1]
		if !object {
			announced = secretFlag(text)
		} else if isKeyName(name) {
			announced = secretName(text)
		}
	}
	_, err := w.dec.ReadToken()
	return err
}

// name returns the name, or the index, of the nth item. A name can be a token too.
func (w *walker) name(object bool, n int) (string, error) {
	if !object {
		return strconv.Itoa(n), nil
	}
	raw, err := w.dec.ReadValue()
	if err != nil {
		return "", err
	}
	name, count := Text(rawjson.Unquote(raw))
	if count > 0 && w.text == 0 {
		name += "#" + strconv.Itoa(n) // names must stay distinct
		w.count += count
		w.replace(len(raw), rawjson.Quote(name))
	}
	return name, nil
}

// dropRest leaves out the remaining items of the open array or object.
func (w *walker) dropRest() error {
	from := w.dec.InputOffset()
	for w.dec.PeekKind() != '}' && w.dec.PeekKind() != ']' {
		if err := w.dec.SkipValue(); err != nil {
			return err
		}
	}
	w.replace(int(w.dec.InputOffset()-from), nil)
	_, err := w.dec.ReadToken()
	return err
}
