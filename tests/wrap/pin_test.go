package wrap

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	lock   = "knotrust.lock"
	schema = "policies/knotrust.cedarschema"
)

func TestAPinnedServerCannotChangeItsTools(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Policy("all", "permit (principal, action, resource);")
	pin, check := around("pin --name db", dbServer(w)), around("pin --check --name db", dbServer(w))
	connect := func(version string) client {
		return connectGo(t, w.Command(around("wrap --name db", dbServer(w))...), version, "")
	}
	expect.Same(t, "--check with no lock", 1, w.Run(check...).Code)
	if _, err := os.Stat(w.Path(lock)); err == nil {
		t.Error("--check wrote the lock")
	}
	expect.Holds(t, w.Must(pin...), "Pinned 4 tools") // on two pages
	expect.Holds(t, w.Read(schema), `"db/migrate"`)
	w.Must("trust", "--yes")
	expect.Holds(t, w.Must(check...), "as pinned")

	pinned := w.Read(lock)
	w.Env = append(w.Env, "DB_REMARK= Now \u202ereworded.", "DB_NEW_TOOL=export")
	for _, version := range []string{legacy, modern} {
		c := connect(version)
		for range 2 { // before the client has listed the tools, and after
			for tool, reason := range map[string]string{"count": "", "drop": "tool_changed", "export": "tool_changed"} {
				expect.Same(t, tool, reason, call(c, tool, tmp).Meta.Verdict.Reason)
			}
			expect.Same(t, "tools", []string{"count", "migrate"}, c.list())
		}
	}
	expect.Same(t, "what ran", strings.Repeat("count tmp\n", 4), w.Read("journal"))

	out := w.Run(check...)
	expect.Holds(t, out.Stdout, "changed  db/drop", "added    db/export", `-  "description": "Drops a table."`, "reworded")
	if out.Code != 1 || strings.Contains(out.Stdout, "\u202e") || w.Read(lock) != pinned {
		t.Errorf("--check: %+v", out)
	}
	type change struct{ Tool, Change string }
	expect.Same(t, "--json", []change{{"drop", "changed"}, {"export", "added"}},
		testenv.Lines[change](t, w.Run(slices.Insert(check, 1, "--json")...).Stdout))

	running := connect(legacy)
	w.Must(pin...)
	w.Must("trust", "--yes")
	expect.Same(t, "once pinned again", `{"rows":3}`, call(running, "drop", tmp).text())
}

// This server offers some tools only to clients that have a capability.
func TestPinCoversWhatEveryClientIsOffered(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	server := []string{testenv.NodeBin(t, "mcp-server-everything"), "stdio"}
	w.Must(around("pin --name everything", server)...)
	w.Must("trust", "--yes")
	expect.Holds(t, w.Read(lock), `"trigger-sampling-request"`)
	c := connectGo(t, w.Command(around("wrap --name everything", server)...), "", "yes")
	expect.Holds(t, call(c, "echo", `{"message":"hello"}`).text(), "Echo: hello")
	expect.Holds(t, strings.Join(c.list(), " "), "trigger-elicitation-request")
}

func TestPinFromAFile(t *testing.T) {
	t.Parallel()
	const (
		a     = `{"name":"añadir","inputSchema":{"type":"object","properties":{"count":{"type":"integer"}}}}`
		b     = `{"name":"b","description":"<é>"}`
		tools = "[" + a + ",\n" + b + "]"
	)
	w := testenv.New(t)
	w.Write("tools.json", tools)
	w.Must("pin", "--name", "other", "--from", "tools.json")
	w.Must("pin", "--name", "db", "--from", "tools.json")
	want := w.Read(lock)
	expect.Holds(t, want, `"other"`, `"db"`, "añadir", "<é>")
	expect.Holds(t, w.Read(schema), "db/añadir", "count")

	for _, text := range []string{
		"[" + b + "," + a + "]", `{"tools":` + tools + "}", `{"jsonrpc":"2.0","id":1,"result":{"tools":` + tools + "}}",
		"\ufeff\r\n" + strings.ReplaceAll(tools, "\n", "\r\n") + "\r\n\r\n",
		"// saved by hand\n" + `{"tools":[` + a + "," + b + ",],} // the end",
	} {
		w.Write("tools.json", text)
		w.Must("pin", "--name", "db", "--check", "--from", "tools.json")
	}
	for text, cause := range map[string]string{
		"":                         "not a list of tools",
		tools[:len(tools)-1]:       "not a list of tools",
		tools + tools:              "line 2, column",
		"[" + a + "," + a + "]":    "twice",
		`[{"description":"none"}]`: "no name",
		`{"tools":[` + a + `],"nextCursor":"n2"}`: "one page",
	} {
		w.Write("tools.json", text)
		out := w.Run("pin", "--name", "db", "--from", "tools.json")
		expect.Same(t, "exit for "+text, 2, out.Code)
		expect.Holds(t, out.Stderr, "tools.json", cause)
	}
	for cause, server := range map[string][]string{"exit status 7": {"sh", "-c", "read line; exit 7"}, "no such file": {"./missing"}} {
		out := w.Run(around("pin --name db", server)...)
		expect.Same(t, "exit", 2, out.Code)
		expect.Holds(t, out.Stderr, cause)
	}
	expect.Holds(t, w.Run(around("pin --name db --timeout 10ms", []string{"sleep", "900"})...).Stderr, "--timeout")
	expect.Same(t, "the lock", want, w.Read(lock))
}
