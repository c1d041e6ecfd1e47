// Package argtype gives the Cedar type that a tool's arguments have once they
// are converted, from the tool's JSON Schema.
package argtype

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
}

// Declarable reports whether a Cedar schema can state the type.
func (t *Type) Declarable() bool {
	return t.Kind != Untyped && (t.Kind != Set || t.Element.Declarable())
}

// Past these bounds a value is Untyped; references can make a short schema
// recursive or exponentially large.
const maxDepth, maxNodes = 24, 20_000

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

// keywords are those that decide a type. Each is decoded by itself, so that one
// in an unexpected form loses only what it would have said.
type keywords map[string]jsontext.Value

func decode[T any](text jsontext.Value) T {
	var value T
	if len(text) == 0 || json.Unmarshal(text, &value) != nil {
		var zero T
		return zero
	}
	return value
}

type reader struct {
	root                jsontext.Value
	decimals, defaulted []string
	targets             map[string]jsontext.Value
	following           []string // the references being expanded
	nodes               int
	indirect            int // the references and unions around this place; defaults there are not filled in
}

// read returns nil for a schema that allows only null.
func (r *reader) read(schema jsontext.Value, path []string, depth int) *Type {
	if r.nodes++; depth > maxDepth || r.nodes > maxNodes {
		return &Type{Optional: true}
	}
	k := decode[keywords](schema)
	t := r.own(k, path, depth)
	r.indirect++
	defer func() { r.indirect-- }()
	if ref := decode[string](k["$ref"]); ref != "" && !slices.Contains(r.following, ref) {
		r.following = append(r.following, ref)
		t = both(t, r.read(r.target(ref), path, depth+1))
		r.following = r.following[:len(r.following)-1]
	}
	for _, part := range decode[[]jsontext.Value](k["allOf"]) {
		t = both(t, r.read(part, path, depth+1))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := decode[[]jsontext.Value](k[keyword]); len(choices) > 0 {
			t = both(t, r.union(choices, path, depth))
		}
	}
	if t != nil && decode[bool](k["nullable"]) {
		t.Optional = true
	}
	return t
}

func (r *reader) union(choices []jsontext.Value, path []string, depth int) *Type {
	t := r.read(choices[0], path, depth+1)
	for _, choice := range choices[1:] {
		t = either(t, r.read(choice, path, depth+1))
	}
	return t
}

// own returns the type that a schema states without references and unions.
func (r *reader) own(k keywords, path []string, depth int) *Type {
	var t *Type
	for i, name := range typeNames(k) {
		var choice *Type
		switch name {
		case "null":
		case "string":
			choice = &Type{Kind: String}
		case "boolean":
			choice = &Type{Kind: Bool}
		case "integer", "number":
			if choice = (&Type{Kind: Long}); slices.Contains(r.decimals, strings.Join(path, ".")) {
				choice.Kind = Decimal
			}
		case "array":
			choice = &Type{Kind: Set, Element: r.element(k, path, depth)}
		case "object":
			choice = r.record(k, path, depth)
		default:
			choice = &Type{Optional: true}
		}
		if i > 0 {
			choice = either(t, choice)
		}
		t = choice
	}
	return t
}

// typeNames returns the JSON types that a schema allows, or [""] for any.
func typeNames(k keywords) []string {
	names := decode[[]string](k["type"])
	if name := decode[string](k["type"]); name != "" {
		names = []string{name}
	}
	if len(names) == 0 {
		byKind := map[jsontext.Kind]string{'n': "null", '"': "string", 't': "boolean", 'f': "boolean", '0': "number"}
		for _, value := range decode[[]jsontext.Value](k["enum"]) {
			names = append(names, byKind[value.Kind()])
		}
		if k["const"] != nil {
			names = []string{byKind[k["const"].Kind()]}
		}
	}
	switch {
	case len(names) > 0:
		return slices.Compact(slices.Sorted(slices.Values(names)))
	case k["properties"] != nil:
		return []string{"object"}
	}
	return []string{""}
}

func (r *reader) element(k keywords, path []string, depth int) *Type {
	items := append(decode[[]jsontext.Value](k["prefixItems"]), decode[[]jsontext.Value](k["items"])...)
	if k["items"].Kind() == '{' || len(items) == 0 {
		items = append(items, k["items"])
	}
	if t := r.union(items, path, depth); t != nil {
		return t
	}
	return &Type{}
}

func (r *reader) record(k keywords, path []string, depth int) *Type {
	more := k["additionalProperties"].Kind()
	t := &Type{Kind: Record, Fields: map[string]*Type{}}
	t.Open = more == '{' || more == 't' || k["patternProperties"] != nil || more != 'f' && k["properties"] == nil && len(path) > 0
	properties, required := decode[keywords](k["properties"]), decode[[]string](k["required"])
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		field := r.read(properties[name], append(slices.Clip(path), name), depth+1)
		if field == nil {
			continue
		}
		preset := decode[keywords](properties[name])["default"]
		filled := r.indirect == 0 && preset != nil && preset.Kind() != 'n' || len(path) == 0 && slices.Contains(r.defaulted, name)
		field.Optional = !filled && (field.Optional || !slices.Contains(required, name))
		t.Fields[name] = field
	}
	return t
}

// target follows a JSON pointer within the schema; any other reference is nil.
func (r *reader) target(ref string) jsontext.Value {
	if value, ok := r.targets[ref]; ok {
		return value
	}
	pointer, err := url.PathUnescape(ref)
	if err != nil || !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	value := r.root
	for token := range jsontext.Pointer(pointer[1:]).Tokens() {
		items := decode[[]jsontext.Value](value)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			value = decode[keywords](value)[token]
		}
	}
	r.targets[ref] = value
	return value
}
