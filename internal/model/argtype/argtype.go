// Package argtype reads a tool's JSON Schema. It says which Cedar type the
// tool's arguments have once they are converted, and what conversion must check
// and fill in for that to be true. What it does not understand constrains nothing.
package argtype

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// Kind is a type's name in a Cedar schema.
type Kind string

// The kinds. Untyped is a value that may be of several, which Cedar cannot declare.
const (
	Untyped Kind = ""
	String  Kind = "String"
	Long    Kind = "Long"
	Decimal Kind = "decimal"
	Bool    Kind = "Bool"
	Set     Kind = "Set"
	Record  Kind = "Record"
)

// A Type describes a value.
type Type struct {
	Kind     Kind
	Optional bool             // it may be missing or null
	Element  *Type            // of a Set
	Fields   map[string]*Type // of a Record
	Open     bool             // the Record invites members other than its Fields

	JSONTypes []string       // what it may be beside null, such as "integer"; nil is anything
	Choices   []string       // the values that a string may have; nil is any
	Required  []string       // the members that a Record must have
	Default   jsontext.Value // takes its place if it is missing or null
}

// Declarable reports whether a Cedar schema can state the type.
func (t *Type) Declarable() bool {
	return t.Kind != Untyped && (t.Kind != Set || t.Element.Declarable())
}

// Defaults returns the defaults of a Record's members. A nil Type has none.
func (t *Type) Defaults() (defaults rawjson.Object) {
	if t == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		if value := t.Fields[name].Default; value != nil {
			defaults = append(defaults, rawjson.Member{Name: name, Value: value})
		}
	}
	return defaults
}

// Of returns the Record type of a tool's input. decimals are the dotted paths of
// the numbers that are decimals, and defaulted the arguments that a map fills
// in. With no schema, the Record is empty and open.
func Of(schema []byte, decimals, defaulted []string) (*Type, error) {
	if len(schema) == 0 {
		return &Type{Kind: Record, Open: true}, nil
	}
	if !jsontext.Value(schema).IsValid() {
		return nil, errors.New("the input schema is not valid JSON")
	}
	r := &reader{root: schema, decimals: decimals, defaulted: defaulted, targets: map[string]jsontext.Value{}, following: []string{"#"}}
	t := r.read(schema, nil, 0)
	if t == nil || t.Kind != Record {
		return &Type{Kind: Record, Open: true}, nil
	}
	t.Optional = false
	return t, nil
}
