package args

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/model/argtype"
)

// Schema is what a tool's JSON Schema says of a value. A nil Schema admits everything.
type Schema = argtype.Type

// ParseSchema reads a tool's inputSchema.
func ParseSchema(raw []byte) *Schema {
	schema, _ := argtype.Of(raw, nil, nil) // what cannot be read constrains nothing
	return schema
}

// anything is the schema of a value that no schema describes.
var anything = &Schema{}

func jsonType(raw jsontext.Value) string {
	switch raw.Kind() {
	case '"':
		return "string"
	case '0':
		return "number"
	case '[':
		return "array"
	case '{':
		return "object"
	}
	return "boolean"
}

// admit reports how a value other than null contradicts its schema, not looking inside it.
func admit(schema *Schema, raw jsontext.Value, name string) error {
	given := jsonType(raw)
	fits := schema.JSONTypes == nil || slices.Contains(schema.JSONTypes, given)
	if !fits && given == "number" && slices.Contains(schema.JSONTypes, "integer") {
		_, fits = scaled(string(raw), 0)
	}
	if !fits {
		wanted := strings.Join(schema.JSONTypes, " or ")
		return fmt.Errorf("the argument %q is a JSON %s, but the tool's schema wants %s; send that", name, given, wanted)
	}
	if given == "string" && schema.Choices != nil && !slices.Contains(schema.Choices, Text(raw)) {
		return fmt.Errorf("the argument %q must be one of %q", name, schema.Choices)
	}
	return nil
}
