// Package args reads a call's JSON arguments so that they have one meaning,
// and converts those that policies mention to Cedar values.
package args

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const (
	maxBytes = 64 << 20
	maxDepth = 200
)

// Object holds a call's arguments, or an object among them. No two of its names
// differ only in letter case.
type Object = rawjson.Object

// Parse checks a call's arguments. Nothing and null are the empty object.
func Parse(raw []byte) (Object, error) {
	if len(raw) > maxBytes {
		return nil, errors.New("the arguments are larger than 64 MiB; send less in one call")
	}
	raw = bytes.Trim(raw, " \t\r\n")
	switch {
	case rawjson.Absent(raw):
		return nil, nil
	case raw[0] != '{':
		return nil, errors.New("the arguments must be a JSON object")
	case tooDeep(raw):
		return nil, fmt.Errorf("the arguments nest deeper than %d levels; flatten them", maxDepth)
	}
	arguments, err := rawjson.ParseStrict(raw)
	if err != nil && !errors.Is(err, rawjson.ErrAmbiguous) {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return arguments, err
}

func tooDeep(raw []byte) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= maxDepth {
		return false
	}
	depth := 0
	quoted := false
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

// Text returns the content of a JSON string, or any other value as written.
func Text(raw jsontext.Value) string {
	if raw.Kind() != '"' {
		return string(raw)
	}
	return rawjson.Unquote(raw)
}
