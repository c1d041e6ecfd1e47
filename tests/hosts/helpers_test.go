package hosts_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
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
	} else if outcome == "" && because != "" { // a note for the person
		want.Stderr, reason = got.Stderr, got.Stderr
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
