package cedarwasm_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv"
)

func pinned(t *testing.T, toml string, lock *config.Lock) *config.Project {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Config.Text = []byte("project = \"p\"\n" + toml)
	files.Lock = &config.File{Name: config.LockName, Text: must(lock.Marshal())}
	return must(config.BuildIn(files, t.TempDir()))
}

// bothForms checks that the two forms of the schema are accepted and mean the
// same, and returns the answers to q.
func bothForms(t *testing.T, project *config.Project, q questions) answers {
	t.Helper()
	s := must(project.Schema())
	q.Schema = string(s.Cedar())
	fromText := ask(t, q)
	q.Schema = json.RawMessage(must(s.JSON()))
	if diff := cmp.Diff(fromText, ask(t, q)); diff != "" {
		t.Errorf("(-Cedar form +JSON form):\n%s", diff)
	}
	return fromText
}

func TestSchemaOfRealServers(t *testing.T) {
	t.Parallel()
	lock := config.NewLock()
	for name, args := range map[string][]string{"filesystem": {t.TempDir()}, "memory": nil, "everything": {"stdio"}} {
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
		session := must(client.Connect(t.Context(),
			&mcp.CommandTransport{Command: exec.Command(testenv.NodeBin(t, "mcp-server-"+name), args...)}, nil))
		var server config.PinnedServer
		for tool, err := range session.Tools(t.Context(), nil) {
			server.Tools = append(server.Tools, config.Tool{Name: must(tool, err).Name, InputSchema: must(json.Marshal(tool.InputSchema))})
		}
		_ = session.Close() // its exit status says nothing about the list
		lock.Servers[name] = server
	}
	policy := func(action, condition string) string {
		return fmt.Sprintf("permit (principal, action == Action::%q, resource) when { %s };", action, condition)
	}
	got := bothForms(t, pinned(t, "", lock), questions{Validate: []string{
		policy("filesystem/edit_file", `!context.input.dryRun && context.input.edits.contains({oldText: "a", newText: "b"})`),
		policy("filesystem/read_text_file", "context.input has head && context.input.head < 10"),
		policy("everything/get-sum", "context.input.a < context.input.b"),
		policy("memory/open_nodes", `context.input.names.contains("a")`),
		policy("filesystem/read_text_file", "context.input.head < 10"),
		policy("everything/echo", "context.input.message < 10"),
	}})
	for i, problem := range got.Problems {
		if wantValid := i < 4; wantValid != (problem == "") {
			t.Errorf("policy %d: %q", i, problem)
		}
	}
}

const shapes = `{
  "type": "object",
  "$defs": {
    "a/b": {"type": "object", "properties": {"city": {"type": "string"}, "zip": {"type": "integer", "default": 1}}, "required": ["city"]},
    "node": {"type": "object", "properties": {"name": {"type": "string"}, "next": {"$ref": "#/$defs/node"}}}
  },
  "properties": {
    "count": {"type": "number"},
    "price": {"type": "number"},
    "lines": {"type": "array", "items": {"type": "object", "properties": {"rate": {"type": "number"}}, "required": ["rate"]}},
    "preset": {"type": "object", "properties": {"deep": {"type": "boolean", "default": true}}, "default": {}},
    "mapped": {"type": "string"},
    "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
    "address": {"$ref": "#/$defs/a~1b"},
    "list": {"$ref": "#/$defs/node"},
    "shape": {"oneOf": [
      {"properties": {"kind": {"const": "dot"}}, "required": ["kind"]},
      {"properties": {"kind": {"const": "box"}, "side": {"type": "integer"}}, "required": ["kind", "side"]}]},
    "in \"é\"\n": {"enum": ["a", "b"]},
    "mixed": {"type": ["string", "integer"]},
    "open": {"type": "object", "additionalProperties": {"type": "string"}}
  },
  "required": ["count", "price", "maybe", "address"]
}`

// Arguments, converted as for a real call, must conform to the schema's types.
func TestConvertedArgumentsConform(t *testing.T) {
	t.Parallel()
	lock := config.NewLock()
	lock.Servers["s"] = config.PinnedServer{Tools: []config.Tool{{Name: "t", InputSchema: []byte(shapes)}, {Name: "odd \"name\"\u202e/é"}}}
	project := pinned(t, "[maps.s.tools.t]\ndecimals = [\"price\", \"lines.rate\"]\ndefaults = { mapped = \"x\" }", lock)
	q := questions{
		Policies: map[string]string{
			"p": `permit (principal, action, resource) when { context.input.price.lessThan(decimal("2.0")) && context.input.preset.deep };`,
		},
	}
	for _, arguments := range []string{
		`{"count": 49.0, "price": 1, "maybe": null, "address": {"city": "a"}}`,
		`{"count": 1, "price": 2.5, "maybe": "m", "address": {"city": "a", "zip": 2}, "lines": [{"rate": 1}, {"rate": 0.5}],
		  "list": {"name": "n"}, "shape": {"kind": "box", "side": 2}, "in \"é\"\n": "a", "open": {}}`,
	} {
		call := entities.Call{Server: "s", Tool: "t", Arguments: []byte(arguments), Schema: []byte(shapes)}
		resolved := must(project.Resolver.Resolve(call, func(string) [][]string { return [][]string{{}} }))
		q.Requests = append(q.Requests, build(resolved, &resolved.Requests[0], standing{}))
	}
	got := bothForms(t, project, q)
	if diff := cmp.Diff([]decision{{true, []string{"p"}, 0}, {false, []string{}, 0}}, got.Decisions); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(got.Schema, `s/odd \"name\"\u{202e}/é`) {
		t.Errorf("the oddly named tool is missing:\n%s", got.Schema)
	}
}
