package doors

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

type object = map[string]any

// call is a call of the real filesystem server.
type call struct {
	tool      string
	arguments object
}

// A door takes a call, and reports whether it let the call go on unasked.
type door func(call) bool

var doors = map[string]func(*testenv.Workspace) door{
	"wrap": wrapDoor, "serve": serveDoor, "authzen": authzenDoor, "embed": embedDoor, "check": checkDoor,
	"claude": hookDoor("claude"), "codex": hookDoor("codex"), "gemini": hookDoor("gemini"),
	"copilot": hookDoor("copilot"), "cursor": hookDoor("cursor"),
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func marshal(value any) string { return string(must(json.Marshal(value))) }

func mcpDoor(w *testenv.Workspace, transport mcp.Transport) door {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(w.T.Context(), transport, nil))
	w.T.Cleanup(func() { _ = session.Close() })
	return func(c call) bool {
		result := must(session.CallTool(w.T.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.arguments}))
		return !strings.HasPrefix(result.Content[0].(*mcp.TextContent).Text, "knotrust ")
	}
}

func wrapDoor(w *testenv.Workspace) door {
	return mcpDoor(w, &mcp.CommandTransport{Command: w.Command("wrap", "--name", "filesystem")})
}

// serve starts a gateway and returns its URL.
func serve(w *testenv.Workspace) string {
	cmd := w.Command("serve", "--listen", "127.0.0.1:0", "--json")
	log := must(cmd.StderrPipe())
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := address.FindString(lines.Text()); found != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "http://" + found
		}
	}
	w.T.Fatal("the gateway did not start")
	return ""
}

func serveDoor(w *testenv.Workspace) door {
	return mcpDoor(w, &mcp.StreamableClientTransport{Endpoint: serve(w) + "/mcp/filesystem", DisableStandaloneSSE: true})
}

func authzenDoor(w *testenv.Workspace) door {
	url := serve(w) + "/access/v1/evaluation"
	return func(c call) bool {
		body := marshal(object{
			"subject": object{"type": "agent", "id": "coder"}, "action": object{"name": "call"},
			"resource": object{"type": "tool", "id": "filesystem/" + c.tool, "properties": object{"arguments": c.arguments}},
		})
		response, err := http.Post(url, "application/json", strings.NewReader(body))
		if err != nil {
			w.T.Fatal(err)
		}
		defer response.Body.Close()
		var answer struct{ Decision bool }
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			w.T.Fatal(err)
		}
		return answer.Decision
	}
}

// useHome gives this process the workspace's home and state folder.
func useHome(w *testenv.Workspace) {
	w.T.Setenv("HOME", w.Home)
	w.T.Setenv("XDG_CONFIG_HOME", "")
	w.T.Setenv("KNOTRUST_HOME", w.State)
}

func embedded(w *testenv.Workspace) *knotrust.Gate {
	useHome(w)
	gate := must(knotrust.Open(w.T.Context(), knotrust.Options{Config: w.Path("knotrust.toml")}))
	w.T.Cleanup(func() { _ = gate.Close() })
	return gate
}

func (c call) embedded() knotrust.Call {
	return knotrust.Call{Server: "filesystem", Tool: c.tool, Arguments: []byte(marshal(c.arguments))}
}

func embedDoor(w *testenv.Workspace) door {
	gate := embedded(w)
	return func(c call) bool {
		dry := gate.Check(w.T.Context(), c.embedded())
		live := gate.Authorize(w.T.Context(), c.embedded())
		if dry.Outcome != live.Outcome || dry.Reason != live.Reason || dry.CallHash != live.CallHash {
			w.T.Errorf("Check said %+v, and Authorize %+v", dry, live)
		}
		return live.Allowed()
	}
}

// checkDoor compares the dry run with the record of the same call through a live door.
func checkDoor(w *testenv.Workspace) door {
	live := hookDoor("codex")(w)
	return func(c call) bool {
		out := w.Run("check", "--json", "filesystem/"+c.tool, marshal(c.arguments))
		ran := live(c)
		if w.Pipe("n\n", "trust").Code != 0 { // check judges the files as they are, trusted or not
			return ran
		}
		dry, recorded := testenv.Lines[audit.Record](w.T, out.Stdout)[0], lastDecision(w)
		if got, want := marshal(answerOf(w, &dry)), marshal(answerOf(w, recorded)); got != want || dry.CallHash != recorded.CallHash {
			w.T.Errorf("check said\n%s\nand the record is\n%s", got, want)
		}
		return out.Code == 0
	}
}

func hookDoor(host string) func(*testenv.Workspace) door {
	return func(w *testenv.Workspace) door {
		return func(c call) bool {
			out := w.Pipe(hookInput(w, host, c), "hook", host)
			return out.Code == 0 && !strings.Contains(out.Stdout, `"ask"`)
		}
	}
}

var hostCalls int

func hookInput(w *testenv.Workspace, host string, c call) string {
	hostCalls++
	input := object{"cwd": w.Dir, "tool_input": c.arguments, "session_id": "s"}
	switch host {
	case "gemini":
		input["hook_event_name"], input["tool_name"] = "BeforeTool", "mcp_filesystem_"+c.tool
		input["mcp_context"] = object{"server_name": "filesystem", "tool_name": c.tool, "command": "server", "args": []string{}}
	case "copilot":
		input = object{"cwd": w.Dir, "sessionId": "s", "toolName": "filesystem-" + c.tool, "toolArgs": c.arguments}
	case "cursor":
		input = object{
			"hook_event_name": "beforeMCPExecution", "cursor_version": "2", "workspace_roots": []string{w.Dir},
			"mcp_server_name": "filesystem", "tool_name": c.tool, "tool_input": marshal(c.arguments),
		}
	default:
		input["hook_event_name"], input["tool_name"] = "PreToolUse", "mcp__filesystem__"+c.tool
		input["permission_mode"], input["tool_use_id"] = "default", fmt.Sprint("call-", hostCalls)
	}
	return marshal(input)
}

func decisions(w *testenv.Workspace) (all []*audit.Record) {
	for _, r := range testenv.Lines[*audit.Record](w.T, w.Must("audit", "export")) {
		if r.Kind == audit.KindDecision {
			all = append(all, r)
		}
	}
	return all
}

func lastDecision(w *testenv.Workspace) *audit.Record {
	all := decisions(w)
	return all[len(all)-1]
}

// answer is what every door must record alike.
type answer struct {
	Outcome  audit.Outcome
	Reason   string
	Requests string
	Grants   int
}

func answerOf(w *testenv.Workspace, r *audit.Record) answer {
	requests := strings.NewReplacer(w.Dir, "WORKSPACE", w.Home, "HOME").Replace(marshal(r.Requests))
	return answer{r.Outcome, r.Reason, requests, len(r.Grants)}
}
