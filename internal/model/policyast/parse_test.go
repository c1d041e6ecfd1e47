package policyast

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const all = "(principal, action, resource)"

func when(condition string) string { return "permit " + all + " when { " + condition + " };" }

func summary(text string) []string {
	policies, err := Parse("p", []byte(text))
	var lines []string
	for _, p := range policies {
		lines = append(lines, fmt.Sprintf("%s at %d:%d %q", p.ID, p.Line, p.Column, p.Text))
	}
	for _, e := range Errors(err) {
		lines = append(lines, e.Error())
	}
	return lines
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "// café; \"\n@id(\"é;//\")\npermit " + all + ";\n\n  // next\n  forbid\n" + all + "; forbid " + all + ";\n"
	want := []string{
		`é;// at 2:1 "@id(\"é;//\")\npermit ` + all + `;"`,
		`p:6 at 6:3 "forbid\n` + all + `;"`,
		`p:7 at 7:32 "forbid ` + all + `;"`,
	}
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "UTF-16": string(utf16), "no last newline": strings.TrimSpace(clean),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
	} {
		if diff := cmp.Diff(want, summary(text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"\n/* a; b */ permit " + all + ";":                     "p:2:1: Cedar has no /* */ comments; start each line with //",
		"permit (principal == ?principal, action, resource);":  "p:1:22: templates (?principal, ?resource) are not supported; name the entity, or issue a grant",
		when("\nresource in Path::\"e\u0301\""):                "p:2:19: this path has an accent apart from its letter, and so would match nothing; write Path::\"\u00e9\" (Unicode form NFC)",
		"// caf\xe9\n":                                         "p:1:7: this is not UTF-8 text; save the file as UTF-8",
		"permit " + all:                                        "p:1:37: expected `;` here",
		"\n\n  permt " + all + ";":                             "p:3:3: expected `permit` or `forbid`, found `permt`; did you mean \"permit\"?",
		"permit " + all + "\nwhenn { true };":                  "p:2:1: expected `;`, found `whenn`; did you mean \"when\"?",
		`forbid (principal, action == Tool::"a/b", resource);`: `p:1:30: Tool::"a/b" is not an action; write Action::"a/b"`,
		`permit (principal in "admin", action, resource);`:     "p:1:22: expected a name, found `\"admin\"`",
		when("\n  resorce.x"):                                  "p:2:3: expected a value, found `resorce`; did you mean \"resource\"?",
		when("\n1 = 2"):                                        "p:2:3: expected `}`, found `=`; compare with ==",
		when("\n1 < 2.5"):                                      `p:2:7: Cedar has no fractions; write decimal("1.5")`,
		when("\n[1 2]"):                                        "p:2:4: expected `,` or a closing bracket",
		when("\n1 < 99999999999999999999"):                     "p:2:5: the number does not fit in 64 bits",
		when("\n[1].contain(1)"):                               "p:2:5: `contain` is not a method; did you mean \"contains\"?",
		when("\n\"é\" == \"a\\q\""):                            `p:2:8: the string has an unknown escape; write \\ for a backslash`,
		when("\n\"abc\n"):                                      "p:2:1: the string has no closing quote on this line",
		when("\n!!!!!true"):                                    "p:2:5: more than 4 of ! in a row",
		"@id(\"a\")\n@id(\"b\") permit " + all + ";":           "p:2:2: duplicate annotation: @id",
	} {
		if diff := cmp.Diff([]string{want}, summary(text)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func TestOneMistakeHidesNoOther(t *testing.T) {
	got := summary("permit " + all + "\n@id(\"a\") forbid " + all + ";\n" + when("(") + "\nforbid " + all + ";forbid " + all + ";")
	want := []string{
		`a at 2:1 "@id(\"a\") forbid ` + all + `;"`, `p:4 at 4:1 "forbid ` + all + `;"`, `p:4:38 at 4:38 "forbid ` + all + `;"`,
		"p:1:37: expected `;` here", "p:3:47: expected a value, found `}`",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for _, tc := range []struct{ name, text, want string }{
		{"parentheses", when(repeat("(", 1e6) + "true" + repeat(")", 1e6)), "limit of 200"},
		{"else if", when(repeat("if true then true else ", 1e5) + "true"), "limit of 200"},
		{"if in sets", when(repeat("if [1, 2].isEmpty() then true else ", 1e4) + "true"), "limit of 200"},
		{"has path", when("context has a" + repeat(".a", 4000)), "limit of 200"},
		{"has doubling", when(repeat("(", 100) + "context" + repeat(" has a.b)", 100)), "`has` path"},
		{"chain", when("1" + repeat(" + 1", 1e5) + " > 0"), "operators in a row"},
		{"conditions", "permit " + all + repeat(" when { true }", 2e4) + ";", "conditions"},
		{"pairs", when("[" + repeat("[1, 2], ", 4000) + "].isEmpty()"), "sets or records"},
		{"size", repeat(" ", MaxFile+1), "limit of 16 MiB"},
		{"within: nesting", when(repeat("(", 199) + "true" + repeat(")", 199)), ""},
		{"within: alternatives", when("false" + repeat(" || context.input.a == 1", 2000)), ""},
		{"within: many ifs", when("[" + repeat("if true then 1 else 2, ", 500) + "].isEmpty()"), ""},
	} {
		_, err := Parse("p", []byte(tc.text))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.name, err, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(when(`context.input has a.b && [1, -2].contains(3) || resource.name like "a\*"`))
	f.Add("@id(\"a\")\r/* */ forbid (principal in Role::\"x\", action, resource is Path) unless { if 1 then {a: 2} else . }")
	f.Fuzz(func(t *testing.T, text string) {
		policies, err := Parse("p", []byte(text))
		if err != nil && len(Errors(err)) == 0 {
			t.Errorf("an error with no position: %v", err)
		}
		for _, p := range policies {
			again, err := Parse("p", []byte(p.Text))
			if err != nil || len(again) != 1 || again[0].Text != p.Text {
				t.Errorf("%q does not stand alone: %v", p.Text, err)
			}
		}
	})
}
