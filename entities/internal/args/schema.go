package args

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Schema is what conversion needs of a JSON Schema: kinds, choices and
// defaults. A nil Schema admits everything.
type Schema struct {
	kinds      []string
	choices    []string // set only if every choice is a string
	required   []string
	properties map[string]*Schema
	items      *Schema
	fallback   jsontext.Value
}

// ParseSchema reads a tool's inputSchema. What it does not understand
// constrains nothing.
func ParseSchema(raw []byte) *Schema { return parseSchema(raw, 0) }

func parseSchema(raw jsontext.Value, depth int) *Schema {
	var doc struct {
		Type       jsontext.Value            `json:"type"`
		Enum       []jsontext.Value          `json:"enum"`
		Required   jsontext.Value            `json:"required"`
		Properties map[string]jsontext.Value `json:"properties"`
		Items      jsontext.Value            `json:"items"`
		Default    jsontext.Value            `json:"default"`
		AnyOf      []jsontext.Value          `json:"anyOf"`
		OneOf      []jsontext.Value          `json:"oneOf"`
	}
	if depth > maxDepth || json.Unmarshal(raw, &doc) != nil {
		return nil
	}
	s := &Schema{kinds: texts(doc.Type), required: texts(doc.Required), items: parseSchema(doc.Items, depth+1), properties: map[string]*Schema{}}
	for name, property := range doc.Properties {
		s.properties[name] = parseSchema(property, depth+1)
	}
	for _, choice := range doc.Enum {
		if choice.Kind() == '"' {
			s.choices = append(s.choices, Text(choice))
		}
	}
	if options := slices.Concat(doc.AnyOf, doc.OneOf); s.kinds == nil && doc.Properties == nil && len(options) > 0 {
		s = union(options, depth+1)
	}
	if len(doc.Default) > 0 && doc.Default.Kind() != 'n' {
		s.fallback = doc.Default
	}
	return s
}

// union keeps the whole of a nullable schema, and only the kinds of any other choice.
func union(options []jsontext.Value, depth int) *Schema {
	var parts []*Schema
	for _, option := range options {
		part := parseSchema(option, depth)
		if part == nil || part.kinds == nil {
			return &Schema{}
		}
		if !slices.Equal(part.kinds, []string{"null"}) {
			parts = append(parts, part)
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	s := &Schema{}
	for _, part := range parts {
		s.kinds = append(s.kinds, part.kinds...)
	}
	return s
}

func texts(raw jsontext.Value) (list []string) {
	if raw.Kind() == '"' {
		return []string{Text(raw)}
	}
	if json.Unmarshal(raw, &list) != nil {
		return nil
	}
	return list
}

// Defaults returns the defaults of an object's members.
func (s *Schema) Defaults() (defaults Object) {
	if s == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.properties)) {
		if p := s.properties[name]; p != nil && p.fallback != nil {
			defaults = append(defaults, Member{name, p.fallback})
		}
	}
	return defaults
}

func (s *Schema) property(name string) *Schema {
	if s == nil {
		return nil
	}
	return s.properties[name]
}

func kindOf(raw jsontext.Value) string {
	switch raw.Kind() {
	case '"':
		return "string"
	case '0':
		return "number"
	case '[':
		return "array"
	case '{':
		return "object"
	case 'n':
		return "null"
	}
	return "boolean"
}

// admits reports how a value contradicts the schema, not looking inside it.
func (s *Schema) admits(raw jsontext.Value, name string) error {
	if s == nil {
		return nil
	}
	kind := kindOf(raw)
	if s.kinds != nil && !slices.Contains(s.kinds, kind) {
		if _, whole := scaled(string(raw), 0); kind != "number" || !whole || !slices.Contains(s.kinds, "integer") {
			return fmt.Errorf("the argument %q is a JSON %s, but the tool's schema wants %s; send that", name, kind, strings.Join(s.kinds, " or "))
		}
	}
	if kind == "string" && s.choices != nil && !slices.Contains(s.choices, Text(raw)) {
		return fmt.Errorf("the argument %q must be one of %q", name, s.choices)
	}
	return nil
}
