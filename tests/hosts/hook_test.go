package hosts_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

var hooked = []string{"claude", "codex", "gemini", "copilot", "cursor"}

// captured returns what a real host sent, moved into the workspace.
func captured(w *testenv.Workspace, name string) string {
	text, err := os.ReadFile(testenv.Root("tests", "cases", "hook-input", name+".json"))
	if err != nil {
		w.T.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "/home/dev/repo", w.Dir)
}

func shellCall(w *testenv.Workspace, host, line string) string {
	if host == "cursor" {
		return cursorCall(w, "beforeShellExecution", object{"command": line, "cwd": w.Dir})
	}
	return strings.Replace(captured(w, host+"-shell"), `"touch marker"`, marshal(line), 1)
}

func cursorCall(w *testenv.Workspace, event string, members object) string {
	members["hook_event_name"], members["cursor_version"], members["workspace_roots"] = event, "3.0", []string{w.Dir}
	return marshal(members)
}

// wantReply checks all of a hook's answer: the host's exact JSON, standard
// error and the exit status. An empty outcome is no objection.
func wantReply(t testing.TB, host string, got testenv.Output, outcome, because string) {
	t.Helper()
	var reply struct {
		Specific struct {
			Reason string `json:"permissionDecisionReason"`
		} `json:"hookSpecificOutput"`
		Copilot string `json:"permissionDecisionReason"`
		Gemini  string `json:"reason"`
		Cursor  string `json:"user_message"`
	}
	var gotJSON, wantJSON object
	if got.Stdout != "" && (json.Unmarshal([]byte(got.Stdout), &reply) != nil || json.Unmarshal([]byte(got.Stdout), &gotJSON) != nil) {
		t.Fatalf("%s: the output is not one JSON object: %+v", host, got)
	}
	reason := reply.Specific.Reason + reply.Copilot + reply.Gemini + reply.Cursor
	switch {
	case outcome == "" && host == "cursor":
		wantJSON = object{}
	case outcome == "":
	case host == "gemini":
		wantJSON = object{"decision": outcome, "reason": reason}
	case host == "copilot":
		wantJSON = object{"permissionDecision": outcome, "permissionDecisionReason": reason}
	case host == "cursor":
		wantJSON = object{"permission": outcome, "user_message": reason, "agent_message": reason}
	default:
		wantJSON = object{"hookSpecificOutput": object{"hookEventName": "PreToolUse", "permissionDecision": outcome, "permissionDecisionReason": reason}}
	}
	want := testenv.Output{Stdout: got.Stdout}
	if outcome == "deny" {
		want.Stderr, want.Code = reason+"\n", 2
	}
	if diff := cmp.Diff(wantJSON, gotJSON) + cmp.Diff(want, got); diff != "" || !strings.Contains(reason, because) {
		t.Errorf("%s: want %q because of %q, got %+v\n%s", host, outcome, because, got, diff)
	}
}

func decisions(t testing.TB, w *testenv.Workspace) []audit.Record {
	var found []audit.Record
	for _, r := range testenv.Lines[audit.Record](t, w.Must("audit", "export")) {
		if r.Kind == audit.KindDecision {
			found = append(found, r)
		}
	}
	return found
}

func wantDecisions(t testing.TB, w *testenv.Workspace, want ...string) {
	t.Helper()
	var got []string
	for _, r := range decisions(t, w) {
		got = append(got, fmt.Sprintf("%s %s/%s %s", r.Door, r.Server, r.Tool, r.Outcome))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("decisions (-want +got):\n%s", diff)
	}
}

func eachHost(t *testing.T, test func(t *testing.T, w *testenv.Workspace, host string)) {
	for _, host := range hooked {
		t.Run(host, func(t *testing.T) { test(t, testenv.New(t), host) })
	}
}

func TestOutcomes(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		hook := func(line string, flags ...string) testenv.Output {
			return w.Pipe(shellCall(w, host, line), append([]string{"hook", host, "--hold", "0s"}, flags...)...)
		}
		wantReply(t, host, hook("go test ./..."), "", "")
		wantReply(t, host, hook("cat .env"), "deny", "secrets.read")
		wantReply(t, host, hook("go test ./src", "--profile", "review"), "deny", "test_runner")
		if host == "codex" {
			wantReply(t, host, hook("touch marker"), "deny", "approv")
		} else {
			wantReply(t, host, hook("touch marker"), "ask", "marker")
		}
		if last := decisions(t, w)[3]; last.Prompted == (host == "codex") {
			t.Errorf("prompted is %v", last.Prompted)
		}
		wantReply(t, host, hook("head .env", "--observe"), "", "")
		if last := decisions(t, w)[4]; last.Outcome != audit.Deny || !last.Observed {
			t.Errorf("an observed refusal was recorded as %+v", last)
		}
		wantReply(t, host, w.Pipe("\uFEFF"+shellCall(w, host, "ls src")+"\r\n", "hook", host), "", "")

		w.Configure("skip_host_prompt = true")
		if host == "codex" || host == "gemini" {
			wantReply(t, host, hook("go test ./..."), "", "")
		} else {
			wantReply(t, host, hook("go test ./..."), "allow", "knotrust")
		}
		wantReply(t, host, hook("tail .env", "--observe"), "", "")
	})
}

func TestEveryFailureDenies(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		good := shellCall(w, host, "ls src")
		for _, input := range []string{
			"", "ls", "[]", "null", "{}", good[:len(good)/2], good + good, `{"tool_name": 7}`,
			`{"tool_name": "Bash", "tool_input": {"command": "ls", "command": "cat .env"}}`,
			`{"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": "src"}`,
			`{"tool_name": "Bash", "tool_input": ` + strings.Repeat("[", 100_000),
		} {
			wantReply(t, host, w.Pipe(input, "hook", host), "deny", "not a tool call")
		}
		wantReply(t, host, w.Pipe(good, "hook", host, "--profile", "nope"), "deny", "nope")
		wantReply(t, host, w.Pipe(good, "hook", host, "--config", "gone.toml"), "deny", "gone.toml")

		w.Write("policies/more.cedar", "// not yet trusted")
		wantReply(t, host, w.Pipe(good, "hook", host), "deny", "knotrust trust")
		wantReply(t, host, w.Pipe(good, "hook", host, "--trust"), "", "")

		w.Write("policies/more.cedar", "permit(")
		wantReply(t, host, w.Pipe(good, "hook", host), "deny", "more.cedar:1")

		if err := os.Remove(w.Path("knotrust.toml")); err != nil {
			t.Fatal(err)
		}
		wantReply(t, host, w.Pipe(good, "hook", host), "deny", "knotrust init")
	})
}

func TestLeavingTheSandboxKeepsTheHostsPrompt(t *testing.T) {
	w := testenv.New(t)
	w.Configure("skip_host_prompt = true")
	out := w.Pipe(`{"tool_name": "Bash", "tool_input": {"command": "ls src", "dangerouslyDisableSandbox": true}}`, "hook", "claude")
	wantReply(t, "claude", out, "ask", "sandbox")
}

func TestRepeatedCallIDReusesItsDecision(t *testing.T) {
	w := testenv.New(t)
	for range 2 {
		wantReply(t, "claude", w.Pipe(shellCall(w, "claude", "ls src"), "hook", "claude"), "", "")
	}
	wantReply(t, "claude", w.Pipe(shellCall(w, "claude", "cat .env"), "hook", "claude"), "deny", "secrets.read")
	wantDecisions(t, w, "hook claude/Bash allow", "hook claude/Bash deny")
}

// held starts a hook, and returns once its call waits for a person.
func held(t *testing.T, w *testenv.Workspace, host, input string) (id string, p *os.Process, wait func() testenv.Output) {
	t.Helper()
	cmd := w.Command("hook", host, "--hold", "2m")
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if open := testenv.Lines[struct{ ID string }](t, w.Run("approvals", "--json").Stdout); len(open) > 0 {
			return open[0].ID, cmd.Process, func() testenv.Output {
				_ = cmd.Wait()
				return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
			}
		}
	}
	t.Fatal("the call was never held")
	return "", nil, nil
}

func TestHeldApproval(t *testing.T) {
	w := testenv.New(t)
	call := func(line, id string) string { return strings.Replace(shellCall(w, "codex", line), `"c1"`, marshal(id), 1) }

	id, _, wait := held(t, w, "codex", call("touch a", "1"))
	w.Must("approve", id)
	wantReply(t, "codex", wait(), "", "")

	// It ran once. A repeat waits again, and may be approved after the hold.
	out := w.Pipe(call("touch a", "2"), "hook", "codex", "--hold", "10ms")
	id = testenv.Lines[struct{ ID string }](t, w.Run("approvals", "--json").Stdout)[0].ID
	wantReply(t, "codex", out, "deny", id)
	w.Must("approve", id)
	wantReply(t, "codex", w.Pipe(call("touch a", "3"), "hook", "codex", "--hold", "0s"), "", "")

	id, _, wait = held(t, w, "cursor", cursorCall(w, "preToolUse", object{"tool_name": "Shell", "tool_input": object{"command": "touch b"}}))
	w.Must("reject", id)
	wantReply(t, "cursor", wait(), "deny", "rejected")

	id, process, wait := held(t, w, "codex", call("touch c", "4"))
	if err := process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	wantReply(t, "codex", wait(), "deny", id)
}

func TestMCPCallsAreJudgedAsServerAndTool(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		w.Policy("s", `permit (principal, action == Action::"s/err_meta", resource);`)
		input := cursorCall(w, "beforeMCPExecution", object{"tool_name": "err_meta", "tool_input": "{}", "command": "serve --now"})
		if host != "cursor" {
			input = captured(w, host+"-mcp")
		}
		w.Write(".cursor/mcp.json", `{"mcpServers": {"s": {"command": "serve", "args": ["--now"]}}}`)
		wantReply(t, host, w.Pipe(input, "hook", host), "", "")
		wantDecisions(t, w, "hook s/err_meta allow")
	})
}

func TestWrappedServersAreLeftToWrap(t *testing.T) {
	const servers = `{"mcpServers": {"my.files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]}}}`
	secret := object{"path": ".env"}
	for _, tc := range []struct {
		host, file, text string
		input            object
	}{
		{"claude", ".mcp.json", servers, object{"tool_name": "mcp__my_files__read_file", "tool_input": secret, "mcp_server": object{"name": "my.files", "source": "project"}}},
		{"codex", ".codex/config.toml", "[mcp_servers.'my.files']\ncommand = 'mcp-server-filesystem'\n", object{"tool_name": "mcp__my_files__read_file", "tool_input": secret}},
		{"copilot", "../home/.copilot/mcp-config.json", servers, object{"toolName": "my_files-read_file", "toolArgs": marshal(secret)}},
		{"cursor", ".cursor/mcp.json", servers, object{"hook_event_name": "beforeMCPExecution", "tool_name": "read_file", "tool_input": marshal(secret), "mcp_server_name": "my.files"}},
	} {
		t.Run(tc.host, func(t *testing.T) {
			w := testenv.New(t)
			w.Write(tc.file, tc.text)
			wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "deny", "secrets.read")
			w.Must("install", tc.host, fmt.Sprint("--user=", tc.host == "copilot"))
			wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "", "")
			wantDecisions(t, w, "hook my.files/read_file deny")

			if tc.host == "claude" { // a server of that name which comes from a flag is not the wrapped one
				tc.input["mcp_server"] = object{"name": "my.files", "source": "dynamic"}
				wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "ask", "my.files/read_file")
			}
		})
	}
	t.Run("gemini", func(t *testing.T) {
		w := testenv.New(t)
		hook := func(command string, args ...string) testenv.Output {
			context := object{"server_name": "f", "tool_name": "read_file", "command": command, "args": args}
			return w.Pipe(marshal(object{"tool_name": "mcp_f_read_file", "tool_input": secret, "mcp_context": context}), "hook", "gemini")
		}
		wantReply(t, "gemini", hook("mcp-server-filesystem", "."), "deny", "secrets.read")
		wantReply(t, "gemini", hook(testenv.Binary(t), "wrap", "--name", "f", "--", "mcp-server-filesystem"), "", "")
	})
}

func TestCursorJudgesEachCallOnce(t *testing.T) {
	w := testenv.New(t)
	general := cursorCall(w, "preToolUse", object{"tool_name": "Shell", "tool_input": object{"command": "cat .env"}})
	wantReply(t, "cursor", w.Pipe(general, "hook", "cursor"), "deny", "secrets.read")
	wantReply(t, "cursor", w.Pipe(general, "hook", "claude"), "deny", "secrets.read")

	w.Must("install", "cursor")
	wantReply(t, "cursor", w.Pipe(general, "hook", "cursor"), "", "")
	wantReply(t, "cursor", w.Pipe(shellCall(w, "cursor", "cat .env"), "hook", "cursor"), "deny", "secrets.read")
	read := cursorCall(w, "beforeReadFile", object{"file_path": w.Path(".env"), "content": "CANARY"})
	wantReply(t, "cursor", w.Pipe(read, "hook", "cursor"), "deny", "secrets.read")
	if strings.Contains(w.Must("audit", "export"), "CANARY") {
		t.Error("the file's content is in the log")
	}
}
