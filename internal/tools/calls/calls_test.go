package calls_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

func TestFilesOfCalls(t *testing.T) {
	const first, second = `{"tool":"a/b","arguments":{"n":1}}`, `{"server":"c","tool":"d"}`
	both := []string{`a/b {"n":1}`, "c/d "}
	for text, want := range map[string][]string{
		first + "\n\n" + second:                                both,
		"[" + first + "," + second + "]":                       both,
		"\uFEFF\r\n[\r\n" + first + ",\r\n" + second + "\r\n]": both,
		"[]": nil,
		"[\n{\n\"tool\":\"c/d\"},\n{},\n\n7]": {
			"c/d ", `f:4: the call has no "tool"`,
			`f:6: want a JSON object with "tool" and "arguments" on one line: this is another kind of value`,
		},
		"[\n" + first + ",\n]": {"f:3: want one JSON array of calls, or one call on each line: invalid character ']' at start of value"},
		second + "\n{\n":       {"c/d ", `f:2: want a JSON object with "tool" and "arguments" on one line: unexpected EOF`},
	} {
		var got []string
		for call, err := range calls.Read(strings.NewReader(text), "f") {
			if err != nil {
				got = append(got, err.Error())
			} else {
				got = append(got, fmt.Sprintf("%s/%s %s", call.Server, call.Tool, call.Arguments))
			}
		}
		expect.Same(t, text, want, got)
	}
}

func TestMisspeltTools(t *testing.T) {
	project, err := config.BuildIn(config.StarterFiles(t.TempDir()), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	project.Lock.Servers["billing"] = config.PinnedServer{Tools: []config.Tool{{Name: "refund"}}}
	for name, want := range map[string]string{
		"filesystem/write_file":       "",
		"filesystem/wirte_file":       `the server "filesystem" has no tool "wirte_file"; did you mean "write_file"?`,
		"filesystem/something_recent": "",
		"billing/refund":              "",
		"billing/resources/read":      "",
		"billing/charge":              `the server "billing" has no tool "charge"`,
		"other/anything":              "",
		"secrets.read":                "",
	} {
		got := ""
		if err := calls.CheckTool(project, name); err != nil {
			got = err.Error()
		}
		expect.Same(t, name, want, got)
	}
}
