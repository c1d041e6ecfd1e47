// Package firewall takes secrets and oversized text out of MCP results before
// a model reads them.
package firewall

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/redact"
)

// Filter returns the result of a tool call, resource read or prompt, or a
// JSON-RPC error object, as it may be passed on.
//
// With redactSecrets, secrets are replaced in text, in resources (blobs too, if
// they hold text) and in structured content, which keeps its shape. With maxText
// above zero, the text blocks together, and each structured string, are cut to
// that many bytes and a notice. Every other byte stays as it was.
func Filter(result json.RawMessage, redactSecrets bool, maxText int) (out json.RawMessage, redactions, cutBytes int, err error) {
	if !redactSecrets && maxText <= 0 {
		return result, 0, 0, nil
	}
	f := &filter{redact: redactSecrets, maxText: maxText, left: maxText}
	out, err = edit(result, f.member)
	if err != nil {
		return nil, 0, 0, fmt.Errorf("the result firewall cannot read the result: %w", err)
	}
	return out, f.redactions, f.cutBytes, nil
}

type filter struct {
	redact               bool
	maxText, left        int
	redactions, cutBytes int
	depth                int
}

// member filters one member of the result. Names are folded, as some clients do.
func (f *filter) member(name string, value jsontext.Value) ([]byte, error) {
	switch strings.ToLower(name) {
	case "content", "contents", "messages":
		return f.block("", value)
	case "requeststate", "inputrequests", "_meta":
		return value, nil // for the client, which needs them intact
	}
	return f.structured(value)
}

// block filters a list of content blocks, or any part of one.
func (f *filter) block(name string, value jsontext.Value) ([]byte, error) {
	name = strings.ToLower(name)
	switch {
	case value.Kind() == '"' && name == "text":
		return f.text(value)
	case value.Kind() == '"' && name == "blob":
		return f.blob(value), nil
	case value.Kind() == '"' && (name == "data" || name == "type" || name == "mimetype" || name == "role"):
		return value, nil
	case value.Kind() == '[' || value.Kind() == '{':
		if name == "" || name == "content" || name == "resource" {
			return f.nested(value)
		}
	}
	return f.secrets(value)
}

// maxDepth is more than any MCP result has, and bounds the work: each level is read anew.
const maxDepth = 8

func (f *filter) nested(value jsontext.Value) ([]byte, error) {
	if f.depth == maxDepth {
		return f.structured(value)
	}
	f.depth++
	defer func() { f.depth-- }()
	return edit(value, f.block)
}

func (f *filter) secrets(value []byte) ([]byte, error) {
	if !f.redact {
		return value, nil
	}
	out, count, err := redact.JSON(value)
	f.redactions += count
	return out, err
}

func (f *filter) structured(value []byte) ([]byte, error) {
	value, err := f.secrets(value)
	if err != nil || f.maxText <= 0 || len(value) <= f.maxText {
		return value, err
	}
	out, cut, err := redact.Shorten(value, f.maxText)
	f.cutBytes += cut
	return out, err
}

// text redacts before it cuts: half a secret would no longer be recognised.
func (f *filter) text(value []byte) ([]byte, error) {
	value, err := f.secrets(value)
	if err != nil || f.maxText <= 0 {
		return value, err
	}
	text := unquote(value)
	kept := redact.Cut(text, f.left)
	if len(kept) == len(text) {
		f.left -= len(text)
		return value, nil
	}
	cut := len(text) - len(kept)
	f.left = 0
	f.cutBytes += cut
	notice := fmt.Sprintf("\n[knotrust cut %d bytes here: the limit is %d. Ask for a smaller part.]", cut, f.maxText)
	return jsontext.AppendQuote(nil, kept+notice)
}

func (f *filter) blob(value []byte) []byte {
	if !f.redact {
		return value
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(unquote(value), "=\r\n"))
	if err != nil || !utf8.Valid(data) {
		return value
	}
	text, count := redact.Text(string(data))
	if count == 0 {
		return value
	}
	f.redactions += count
	return []byte(`"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"`)
}

// edit returns an object or array with each item passed through change, and all
// else byte for byte. An array's items have the name "".
func edit(raw []byte, change func(name string, value jsontext.Value) ([]byte, error)) ([]byte, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	kind := dec.PeekKind()
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	if kind != '{' && kind != '[' {
		return nil, errors.New("it is not an object")
	}
	var out []byte
	copied := 0
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var name string
		if kind == '{' {
			quoted, err := dec.ReadValue()
			if err != nil {
				return nil, err
			}
			name = unquote(quoted)
		}
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		changed, err := change(name, value)
		if err != nil {
			return nil, err
		}
		if end := int(dec.InputOffset()); !bytes.Equal(changed, value) {
			out = append(append(out, raw[copied:end-len(value)]...), changed...)
			copied = end
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	if copied == 0 {
		return raw, nil
	}
	return append(out, raw[copied:]...), nil
}

func unquote(value []byte) string {
	text, _ := jsontext.AppendUnquote(nil, value) // the decoder has checked it; invalid UTF-8 is replaced
	return string(text)
}
