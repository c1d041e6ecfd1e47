package hosts_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

type object = realhost.Object

func marshal[T any](value T) string { return realhost.JSON(value) }

var hooked = []string{"claude", "codex", "gemini", "copilot", "cursor", "vscode"}

// neverPrompts reports a host that may run a call when it is told to ask.
func neverPrompts(host string) bool { return host == "codex" || host == "cursor" }

// userHookFiles are where the user's own hooks go, from the repository.
var userHookFiles = map[string]string{
	"claude": "../home/.claude/settings.json", "codex": "../home/.codex/hooks.json", "gemini": "../home/.gemini/settings.json",
	"copilot": "../home/.copilot/hooks/knotrust.json", "cursor": "../home/.cursor/hooks.json",
}

// git runs git in the repository, and returns what it printed.
func git(w *testenv.Workspace, args ...string) string {
	w.T.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.org"}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.T.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func commitAll(w *testenv.Workspace) {
	w.T.Helper()
	git(w, "add", "-A")
	git(w, "commit", "--allow-empty", "-qm", "work")
}

func wantClean(t *testing.T, w *testenv.Workspace) {
	t.Helper()
	expect.Same(t, "git status", "", git(w, "status", "--porcelain"))
}

// in returns the workspace with commands starting in another folder.
func in(w *testenv.Workspace, dir string) *testenv.Workspace {
	moved := *w
	moved.Dir = w.Path(dir)
	return &moved
}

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
	if host == "vscode" {
		return vscodeCall(w, "run_in_terminal", object{"command": line})
	}
	return strings.Replace(captured(w, host+"-shell"), `"touch marker"`, marshal(line), 1)
}

// vscodeCall follows the manual of VS Code.
func vscodeCall(w *testenv.Workspace, tool string, arguments object) string {
	return marshal(object{
		"timestamp": "2026-01-01T00:00:00Z", "cwd": w.Dir, "session_id": "s", "hook_event_name": "PreToolUse",
		"tool_name": tool, "tool_input": arguments, "tool_use_id": "tool-1",
	})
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
	stdout := []byte(got.Stdout)
	if got.Stdout != "" && (json.Unmarshal(stdout, &reply) != nil || json.Unmarshal(stdout, &gotJSON) != nil) {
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
		specific := object{"hookEventName": "PreToolUse", "permissionDecision": outcome, "permissionDecisionReason": reason}
		wantJSON = object{"hookSpecificOutput": specific}
	}
	want := testenv.Output{Stdout: got.Stdout}
	if outcome == "deny" {
		want.Stderr, want.Code = reason+"\n", 2
	} else if outcome == "" && because != "" { // a note for the person
		want.Stderr, reason = got.Stderr, got.Stderr
	}
	diff := cmp.Diff(wantJSON, gotJSON) + cmp.Diff(want, got)
	if diff != "" || !strings.Contains(reason, because) {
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

func lastDecision(t testing.TB, w *testenv.Workspace) audit.Record {
	all := decisions(t, w)
	return all[len(all)-1]
}

func pending(t testing.TB, w *testenv.Workspace) []struct{ ID string } {
	return testenv.Lines[struct{ ID string }](t, w.Run("approvals", "--json").Stdout)
}

func wantDecisions(t testing.TB, w *testenv.Workspace, want ...string) {
	t.Helper()
	var got []string
	for _, r := range decisions(t, w) {
		got = append(got, fmt.Sprintf("%s %s/%s %s", r.Door, r.Server, r.Tool, r.Outcome))
	}
	expect.Same(t, "decisions", want, got)
}

func eachHost(t *testing.T, test func(t *testing.T, w *testenv.Workspace, host string)) {
	for _, host := range hooked {
		t.Run(host, func(t *testing.T) { test(t, testenv.New(t), host) })
	}
}
