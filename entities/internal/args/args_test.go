package args_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/internal/model/argtype"
)

const schema = `{"$defs": {
	"options": {"type": "object", "required": ["id"],
		"properties": {"id": {"type": "integer"}, "force": {"type": "boolean", "default": true}}},
	"mode": {"enum": ["soft", "hard"]}},
  "properties": {
	"options": {"anyOf": [{"$ref": "#/$defs/options"}, {"type": "null"}]},
	"mode": {"allOf": [{"$ref": "#/$defs/mode"}], "default": "soft"},
	"size": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
	"target": {"oneOf": [
		{"required": ["kind", "path"], "properties": {"kind": {"const": "file"}, "depth": {"type": "integer", "default": 1}}},
		{"required": ["kind"], "properties": {"kind": {"const": "url"}, "depth": {"type": "integer", "default": 2}}}]}}}`

func TestConversionFollowsReferencesAndChoices(t *testing.T) {
	for _, tc := range []struct{ mention, arguments, want string }{
		{"options.force", `{"options":{"id":1}}`, `{"options":{"force":true}}`},
		{"options.force", `{"options":null}`, `{}`},
		{"options.id", `{"options":{}}`, `"options.id" is required`},
		{"options.id", `{"options":{"id":"1"}}`, `wants integer`},
		{"mode", `{}`, `{"mode":"soft"}`},
		{"mode", `{"mode":"other"}`, `must be one of`},
		{"size", `{"size":"big"}`, `{"size":"big"}`},
		{"size", `{"size":true}`, `wants integer or string`},
		{"target.kind", `{"target":{"kind":"url"}}`, `{"target":{"kind":"url"}}`},
		{"target.kind", `{"target":{"kind":"other"}}`, `must be one of ["file" "url"]`},
		{"target.path", `{"target":{"kind":"url"}}`, `{"target":{}}`},
		{"target.depth", `{"target":{"kind":"url"}}`, `{"target":{}}`},
	} {
		arguments, err := args.Parse([]byte(tc.arguments))
		if err != nil {
			t.Fatal(err)
		}
		record, err := args.Convert(arguments, [][]string{strings.Split(tc.mention, ".")}, args.ParseSchema([]byte(schema)), nil)
		if err == nil && record.String() != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s of %s: got %s, %v, want %s", tc.mention, tc.arguments, record, err, tc.want)
		}
	}
}

// Lint lets a policy read a member without "has" only where conversion always gives it.
func TestAMemberIsOptionalUnlessConversionGivesIt(t *testing.T) {
	input, err := argtype.Of([]byte(schema), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	optional := map[string]bool{"mode": false, "options": true, "options.force": false, "target.kind": false, "target.depth": true}
	for path, want := range optional {
		member := input
		for name := range strings.SplitSeq(path, ".") {
			member = member.Fields[name]
		}
		if member.Optional != want {
			t.Errorf("%s: optional is %v", path, member.Optional)
		}
	}
}
