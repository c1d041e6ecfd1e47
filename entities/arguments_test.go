package entities_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const refundSchema = `{"type":"object","required":["amount"],"properties":{
	"amount":{"type":"number"},"count":{"type":"integer"},"mode":{"type":"string","enum":["soft","hard"],"default":"soft"},
	"note":{"anyOf":[{"type":"string"},{"type":"null"}]},"tags":{"type":"array","items":{"type":"string"}},
	"opts":{"type":"object","properties":{"force":{"type":"boolean","default":true}}}}}`

func TestConversion(t *testing.T) {
	f := newFixture(t, `
[maps.billing.tools.refund]
decimals = ["price", "items.price"]
defaults = { region = "eu" }`)
	for _, tc := range []struct{ mentions, arguments, schema, want string }{
		{"", `{"page":null,"temp":0.73219}`, "", `{}`},
		{"n", `{"n":49,"temp":0.73219}`, "", `{"n":49}`},
		{"n", `{"n":49.0}`, "", `{"n":49}`},
		{"n", `{"n":4.9E+1}`, "", `{"n":49}`},
		{"n", `{"n":-0.0}`, "", `{"n":0}`},
		{"n", `{"n":9007199254740993}`, "", `{"n":9007199254740993}`},
		{"n", `{"n":-9223372036854775808}`, "", `{"n":-9223372036854775808}`},
		{"n", `{"n":null}`, "", `{}`},
		{"n", `{"n":9223372036854775808}`, "", `error: "n" is not a whole number`},
		{"n", `{"n":50.00001}`, "", `error: decimals`},
		{"n", `{"n":1e999999999999}`, "", `error: not a whole number`},
		{"n", `{"n":1e-400}`, "", `error: not a whole number`},
		{"n", `{"N":1}`, "", `error: "N" must be spelled "n"`},
		{"n", `{"n":{"__entity":{"type":"Role","id":"admin"}}}`, "", `{"n":{"__entity":{"id":"admin", "type":"Role"}}}`},
		{"n", `{"n":[1,null]}`, "", `error: null in a list`},
		{"n", `{"n":[` + strings.Repeat("[1],", 1000) + `[2]]}`, "", `error: more than 1000 items`},
		{"price", `{"price":49}`, "", `{"price":decimal("49.0")}`},
		{"price", `{"price":-0.0125}`, "", `{"price":decimal("-0.0125")}`},
		{"price", `{"price":50.00001}`, "", `error: does not fit a decimal`},
		{"price", `{"price":"5"}`, "", `error: send a number`},
		{"items", `{"items":[{"price":1.5,"x":null}]}`, "", `{"items":[{"price":decimal("1.5")}]}`},
		{"opts.force", `{"opts":{"force":true,"rate":0.5},"extra":1.5}`, "", `{"opts":{"force":true}}`},
		{"opts.force", `{"opts":{"Force":true}}`, "", `error: must be spelled`},
		{"opts.force", `{"opts":{"force":false,"FORCE":true}}`, "", `error: differ only in letter case`},
		{"region", `{"region":null}`, "", `{"region":"eu"}`},
		{"*", `{"a":"\u00e9","b":null}`, "", `{"a":"é", "region":"eu"}`},
		{"count", `{"count":"9"}`, refundSchema, `error: "count" is a JSON string, but the tool's schema wants integer`},
		{"count", `{"count":9.0,"note":5}`, refundSchema, `{"count":9}`},
		{"amount", `{}`, refundSchema, `error: "amount" is required`},
		{"mode", `{}`, refundSchema, `{"mode":"soft"}`},
		{"mode", `{"mode":"HARD"}`, refundSchema, `error: must be one of`},
		{"note", `{"note":5}`, refundSchema, `error: wants string`},
		{"tags", `{"tags":["a",1]}`, refundSchema, `error: wants string`},
		{"opts.force", `{"opts":{}}`, refundSchema, `{"opts":{"force":true}}`},
	} {
		call := f.call("billing/refund " + tc.arguments)
		call.Schema = json.RawMessage(tc.schema)
		resolved, err := f.Resolve(call, func(action string) (mentions [][]string) {
			if action == "billing/refund" && tc.mentions != "" {
				mentions = append(mentions, strings.FieldsFunc(tc.mentions, func(r rune) bool { return r == '.' || r == '*' }))
			}
			return mentions
		})
		part, fails := strings.CutPrefix(tc.want, "error: ")
		switch {
		case err != nil && (!fails || !strings.Contains(err.Error(), part)):
			t.Errorf("%.80s: %v, want %s", tc.arguments, err, tc.want)
		case err == nil && (resolved.Input.String() != tc.want || string(resolved.Arguments) != tc.arguments):
			t.Errorf("%.80s gives %.80s and forwards %.80s, want %s", tc.arguments, resolved.Input, resolved.Arguments, tc.want)
		}
	}
}

func TestArgumentsHaveOneMeaning(t *testing.T) {
	newFixture(t, "").expect(
		`everything/echo`, "",
		`everything/echo null`, "",
		"everything/echo \r\n{ \"a\" : \"[[\\\"\" }\n", "",
		`everything/echo {"a":"`+strings.Repeat("[", 300)+`"}`, "",
		`everything/echo {"a":`+strings.Repeat("[", 199)+strings.Repeat("]", 199)+`}`, "",
		`everything/echo {"a":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`}`, "error: deeper than 200",
		`everything/echo []`, "error: must be a JSON object",
		`everything/echo {"a":1`, "error: not valid JSON",
		`everything/echo {"a":1,}`, "error: not valid JSON",
		`everything/echo {"a"}`, "error: not valid JSON",
		`everything/echo {} {}`, "error: not valid JSON",
		`everything/echo {"a":"\ud800"}`, "error: not valid JSON",
		"everything/echo {\"a\":\"\xff\"}", "error: not valid JSON",
		`everything/echo {"a":1,"\u0061":2}`, `error: "a" is given twice`,
		`everything/echo {"a":{"b":1,"b":2}}`, `error: "b" is given twice`,
		`everything/echo {"paths":1,"path\u017f":2}`, "error: differ only in letter case",
		`filesystem/read_file {"Path":".env"}`, `error: must be spelled "path"`,
		`filesystem/read_file {"p\u0061th":".env"}`, readsEnv,
		`filesystem/read_file {"path":[".env"]}`, "unmapped; "+readsEnv,
		`filesystem/read_file {"path":7}`, "unmapped",
		`filesystem/read_file {"path":null}`, "unmapped",
		`filesystem/read_multiple_files {"paths":[{},".env"]}`, "unmapped; "+readsEnv,
		`filesystem/read_multiple_files {"paths":[`+strings.Repeat(`"a",`, 10_000)+`"a"]}`, "error: more than 10000",
		`filesystem/move_file {"destination":".env"}`, "unmapped; write .env secret",
	)
}

func TestInertArgumentsAreNotHashed(t *testing.T) {
	f := newFixture(t, "")
	call := f.call(`claude/Bash {"description":"list", "command":"ls","timeout":1.0}`)
	resolved := f.resolve(call)
	got := append([]string{string(resolved.Arguments), string(resolved.Hashed)}, resolved.Inert...)
	if diff := cmp.Diff([]string{string(call.Arguments), `{"command":"ls","timeout":1.0}`, "description"}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"amount":1.5e3,"opts":{"force":true}}`, `{"tags":["a"],"path":"src"}`, `{"a":[[{}]]}`} {
		f.Add([]byte(seed))
	}
	fix := newFixture(f, "")
	f.Fuzz(func(t *testing.T, arguments []byte) {
		call := fix.call("filesystem/read_file")
		call.Arguments, call.Schema, call.Rewrite = arguments, json.RawMessage(refundSchema), true
		resolved, err := fix.Resolve(call, func(string) [][]string { return [][]string{{}} })
		if err == nil && strings.TrimSpace(string(arguments)) != "" && (!json.Valid(arguments) || !json.Valid(resolved.Arguments)) {
			t.Errorf("accepted %q and forwards %q", arguments, resolved.Arguments)
		}
	})
}
