package argtype

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// Past these bounds a value is Untyped; references can make a short schema
// recursive or exponentially large.
const maxDepth, maxNodes = 24, 20_000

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
}

// read returns nil for a schema that allows only null.
func (r *reader) read(schema jsontext.Value, path []string, depth int) *Type {
	r.nodes++
	if depth > maxDepth || r.nodes > maxNodes {
		return &Type{Optional: true}
	}
	k := decode[keywords](schema)
	t := r.own(k, path, depth)
	if ref := decode[string](k["$ref"]); ref != "" && !slices.Contains(r.following, ref) {
		r.following = append(r.following, ref)
		t = both(t, r.read(r.target(ref), path, depth+1))
		r.following = r.following[:len(r.following)-1]
	}
	for _, part := range decode[[]jsontext.Value](k["allOf"]) {
		t = both(t, r.read(part, path, depth+1))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if options := decode[[]jsontext.Value](k[keyword]); len(options) > 0 {
			t = both(t, r.union(options, path, depth))
		}
	}
	if t != nil && decode[bool](k["nullable"]) {
		t.Optional = true
	}
	if t != nil && !rawjson.Absent(k["default"]) {
		t.Default = k["default"]
	}
	return t
}

func (r *reader) union(options []jsontext.Value, path []string, depth int) *Type {
	t := r.read(options[0], path, depth+1)
	for _, option := range options[1:] {
		t = either(t, r.read(option, path, depth+1))
	}
	return t
}

// own returns the type that a schema states without references and unions.
func (r *reader) own(k keywords, path []string, depth int) *Type {
	var t *Type
	for i, name := range typeNames(k) {
		choice := r.named(name, k, path, depth)
		if i > 0 {
			choice = either(t, choice)
		}
		t = choice
	}
	return t
}

// named returns the type of the values that have one JSON type.
func (r *reader) named(name string, k keywords, path []string, depth int) *Type {
	var t *Type
	switch name {
	case "null":
		return nil
	case "string":
		t = &Type{Kind: String, Choices: choices(k)}
	case "boolean":
		t = &Type{Kind: Bool}
	case "integer", "number":
		t = &Type{Kind: Long}
		if slices.Contains(r.decimals, strings.Join(path, ".")) {
			t.Kind = Decimal
		}
	case "array":
		t = &Type{Kind: Set, Element: r.element(k, path, depth)}
	case "object":
		t = r.record(k, path, depth)
	default:
		return &Type{Optional: true}
	}
	t.JSONTypes = []string{name}
	return t
}

func choices(k keywords) (texts []string) {
	for _, value := range append(decode[[]jsontext.Value](k["enum"]), k["const"]) {
		if value.Kind() == '"' {
			texts = append(texts, rawjson.Unquote(value))
		}
	}
	return texts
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
	t := &Type{Kind: Record, Fields: map[string]*Type{}, Required: decode[[]string](k["required"])}
	t.Open = more == '{' || more == 't' || k["patternProperties"] != nil || more != 'f' && k["properties"] == nil && len(path) > 0
	properties := decode[keywords](k["properties"])
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		field := r.read(properties[name], append(slices.Clip(path), name), depth+1)
		if field == nil {
			continue
		}
		filled := field.Default != nil || len(path) == 0 && slices.Contains(r.defaulted, name)
		field.Optional = !filled && (field.Optional || !slices.Contains(t.Required, name))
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
