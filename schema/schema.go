// Package schema builds the Cedar schema that knotrust's requests follow: a
// fixed model, and an action for each tool.
//
// A tool's context.input is typed from its JSON Schema. A number is a Long, or
// a decimal if the tool's map says so; an array is a Set; an argument that may
// be missing or null is optional, unless it has a default. A union of objects
// is one record. Cedar cannot declare a value of several types, or the members
// of an open map, so these are left out; policies can still read them.
package schema

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	cedarschema "github.com/cedar-policy/cedar-go/x/exp/schema"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/argtype"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

//go:embed model.cedarschema
var modelText string

// Options is what a project adds to the model.
type Options struct {
	// Roles and Labels extend the built-in ones.
	Roles, Labels []string
	Tools         []Tool
}

// A Tool becomes the action "SERVER/NAME".
type Tool struct {
	Server, Name string
	// Input is the JSON Schema of its arguments, or nil if that is not known.
	Input json.RawMessage
	// Decimals are the dotted paths of the numbers that are decimals.
	Decimals []string
	// Defaulted are the arguments that the tool's map fills in.
	Defaulted []string
}

// A Schema is a whole Cedar schema.
type Schema struct{ text string }

// New builds a schema. The order of the tools does not matter.
func New(o Options) (*Schema, error) {
	var b strings.Builder
	b.WriteString(strings.NewReplacer(
		enum("Role", model.Strings(model.Roles()), nil), enum("Role", model.Strings(model.Roles()), o.Roles),
		enum("Label", model.Strings(model.Labels()), nil), enum("Label", model.Strings(model.Labels()), o.Labels),
	).Replace(modelText))

	tools := map[string]Tool{}
	for _, t := range o.Tools {
		action := t.Server + "/" + t.Name
		if _, ok := tools[action]; ok {
			return nil, fmt.Errorf("the tool %q is listed twice", action)
		}
		tools[action] = t
	}
	var untyped []string
	for _, action := range slices.Sorted(maps.Keys(tools)) {
		t := tools[action]
		if t.Input == nil {
			untyped = append(untyped, policyast.Quote(action))
			continue
		}
		input, err := argtype.Of(t.Input, t.Decimals, t.Defaulted)
		if err != nil {
			return nil, fmt.Errorf("the tool %q: %w", action, err)
		}
		fmt.Fprintf(&b, pinnedAction, policyast.Quote(action), declare(input, "    "))
	}
	if len(untyped) > 0 {
		fmt.Fprintf(&b, mappedActions, strings.Join(untyped, ",\n  "))
	}
	return &Schema{b.String()}, nil
}

const pinnedAction = `
action %s in ["tools.call"] appliesTo {
  principal: Agent,
  resource: Tool,
  context: {
    tool: Tool, task_id: String, now: datetime, history: History, contained: Bool,
    input: %s
  }
};
`

const mappedActions = `
// Tools that a map knows, and that are not pinned.
action
  %s
  in ["tools.call"] appliesTo { principal: Agent, resource: Tool, context: ToolContext };
`

func enum(name string, builtIn, more []string) string {
	var quoted []string
	for _, value := range slices.Concat(builtIn, more) {
		if q := policyast.Quote(value); !slices.Contains(quoted, q) {
			quoted = append(quoted, q)
		}
	}
	return fmt.Sprintf("entity %s enum [%s];", name, strings.Join(quoted, ", "))
}

func declare(t *argtype.Type, indent string) string {
	switch {
	case t.Kind == argtype.Set:
		return "Set<" + declare(t.Element, indent) + ">"
	case t.Kind != argtype.Record:
		return string(t.Kind)
	case len(t.Fields) == 0:
		return "{}"
	}
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		field := t.Fields[name]
		mark := ""
		if field.Optional {
			mark = "?"
		}
		if field.Declarable() {
			fmt.Fprintf(&b, "%s  %s%s: %s,\n", indent, policyast.Quote(name), mark, declare(field, indent+"  "))
		} else {
			fmt.Fprintf(&b, "%s  // %s has no single Cedar type\n", indent, policyast.Quote(name))
		}
	}
	return "{\n" + b.String() + indent + "}"
}

// Cedar returns the schema in Cedar's own syntax.
func (s *Schema) Cedar() []byte { return []byte(s.text) }

// JSON returns the schema in Cedar's JSON form, on one line.
func (s *Schema) JSON() ([]byte, error) {
	var parsed cedarschema.Schema
	if err := parsed.UnmarshalCedar(s.Cedar()); err != nil {
		return nil, err
	}
	return parsed.MarshalJSON()
}
