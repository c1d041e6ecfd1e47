package symbolic

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// pinned is a part of what the gate checks of a JSON Schema, and never more.
type pinned struct {
	Type       jsontext.Value            `json:"type"`
	Enum       []jsontext.Value          `json:"enum"`
	Properties map[string]jsontext.Value `json:"properties"`
	Default    jsontext.Value            `json:"default"`
	AnyOf      []jsontext.Value          `json:"anyOf"`
	OneOf      []jsontext.Value          `json:"oneOf"`
}

// Fits returns where the gate accepts the arguments of a pinned tool. It checks
// only those that policies mention, each a path of names below context.input.
func (w *World) Fits(inputSchema []byte, mentions [][]string) *smt.Term {
	var all []*smt.Term
	for _, path := range mentions {
		all = append(all, w.fits(w.openRecord("input", false), inputSchema, path))
	}
	return w.And(all...)
}

func (w *World) fits(v value, schema []byte, path []string) *smt.Term {
	var s pinned
	if json.Unmarshal(schema, &s) != nil || len(s.AnyOf)+len(s.OneOf) > 0 {
		return smt.True
	}
	var all []*smt.Term
	if s.Default != nil && s.Default.Kind() != 'n' {
		all = append(all, w.ok(v))
	}
	for _, c := range v {
		all = append(all, w.Implies(c.when, w.admits(&s, c)))
		if c.kind == kindRecord && len(path) > 0 {
			all = append(all, w.Implies(c.when, w.fits(w.field(c.record, path[0]), s.Properties[path[0]], path[1:])))
		}
	}
	return w.And(all...)
}

func (w *World) admits(s *pinned, c choice) *smt.Term {
	if c.record == w.input {
		return smt.True
	}
	kinds := make([]string, 1)
	if json.Unmarshal(s.Type, &kinds[0]) == nil || json.Unmarshal(s.Type, &kinds) == nil {
		names := map[kind]string{
			kindString: "string", kindBool: "boolean", kindLong: "integer number", kindDecimal: "integer number", kindSet: "array",
			kindRecord: "object",
		}
		listed := func(name string) bool { return slices.Contains(kinds, name) }
		if s.Type.Kind() != 'n' && len(kinds) > 0 && !slices.ContainsFunc(strings.Fields(names[c.kind]), listed) {
			return smt.False
		}
	}
	var choices []*smt.Term
	for _, raw := range s.Enum {
		var text string
		if c.kind == kindString && raw.Kind() == '"' && json.Unmarshal(raw, &text) == nil {
			choices = append(choices, w.Like(c.term, text))
		}
	}
	if choices == nil {
		return smt.True
	}
	return w.Or(choices...)
}
