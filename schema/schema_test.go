package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/schema"
)

// input returns the declared members of a tool's input, on one line.
func input(t *testing.T, jsonSchema string) string {
	t.Helper()
	s, err := schema.New(schema.Options{
		Tools: []schema.Tool{{Server: "s", Name: "t", Input: []byte(jsonSchema), Decimals: []string{"a.fee"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.JSON(); err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(s.Cedar()), "\n    input: ")
	return strings.Join(strings.Fields(strings.TrimSuffix(text, "  }\n};\n")), " ")
}

func TestArgumentTypes(t *testing.T) {
	const untyped = `// "a" has no single Cedar type`
	for property, want := range map[string]string{
		`{"type": "number"}`:                                                         `"a": Long,`,
		`{"type": ["integer", "number", "null"]}`:                                    `"a"?: Long,`,
		`{"type": "string", "nullable": true}`:                                       `"a"?: String,`,
		`{"type": ["string", "null"], "default": "x"}`:                               `"a": String,`,
		`{"enum": [true, null]}`:                                                     `"a"?: Bool,`,
		`{"anyOf": [{"const": "x"}, {"type": "string"}]}`:                            `"a": String,`,
		`{"type": "array", "items": {"properties": {"fee": {"type": "number"}}}}`:    `"a": Set<{ "fee"?: decimal, }>,`,
		`{"type": "array", "prefixItems": [{"type": "string"}, {"type": "string"}]}`: `"a": Set<String>,`,
		`{"$ref": "#/definitions/point", "description": "x"}`:                        `"a": { "x": Long, },`,
		`{"allOf": [{"$ref": "#/definitions/point"}, {"properties": {"y": {"type": "string"}}}]}`: `` +
			`"a": { "x": Long, "y"?: String, },`,
		`{"oneOf": [{"$ref": "#/definitions/point"}, {"properties": {"y": {"type": "string"}}, "required": ["y"]}]}`: `` +
			`"a": { "x"?: Long, "y"?: String, },`,
		`{"type": "object", "additionalProperties": {"type": "string"}}`: `"a": {},`,
		`{"type": "string", "required": true, "items": 3}`:               `"a": String,`,
		`{"type": ["string", "array"]}`:                                  untyped,
		`{"type": "array"}`:                                              untyped,
		`{"$ref": "#"}`:                                                  untyped,
		`{"$ref": "#/definitions/missing"}`:                              untyped,
		`{"$ref": "other.json"}`:                                         untyped,
		`true`:                                                           untyped,
	} {
		got := input(t, `{"properties": {"a": `+property+`}, "required": ["a"],
			"definitions": {"point": {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}}}`)
		if got != "{ "+want+" }" {
			t.Errorf("%s: got %s, want %s", property, got, want)
		}
	}
}

func TestReferencesCannotBlowUp(t *testing.T) {
	var definitions []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref": "#/$defs/%d"}`, i+1)
		definitions = append(definitions, fmt.Sprintf(`"%d": {"properties": {"a": %s, "b": %[2]s, "c": %[2]s, "d": %[2]s}}`, i, next))
	}
	if got := input(t, `{"$ref": "#/$defs/0", "$defs": {`+strings.Join(definitions, ",")+`}}`); len(got) > 1<<20 {
		t.Errorf("the input takes %d bytes", len(got))
	}
}

func TestBadTools(t *testing.T) {
	for _, tools := range [][]schema.Tool{
		{{Server: "s", Name: "t", Input: []byte("{")}}, {{Server: "s", Name: "t"}, {Server: "s", Name: "t"}},
	} {
		if _, err := schema.New(schema.Options{Tools: tools}); err == nil || !strings.Contains(err.Error(), `"s/t"`) {
			t.Errorf("%v: got %v", tools, err)
		}
	}
}

func TestModelAndProjectNames(t *testing.T) {
	s, err := schema.New(schema.Options{Roles: []string{"admin", "supervised", "support"}, Labels: []string{"é\""}})
	if err != nil {
		t.Fatal(err)
	}
	wanted := []string{`"secrets_reader", "admin", "supervised", "support"];`, `"knotrust", "readable", "sensitive", "scratch", "é\""];`}
	for _, capability := range model.Strings(model.Capabilities()) {
		wanted = append(wanted, `"`+capability+`"`)
	}
	for _, want := range wanted {
		if !strings.Contains(string(s.Cedar()), want) {
			t.Errorf("the schema lacks %s", want)
		}
	}
}
