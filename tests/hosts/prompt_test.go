package hosts_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const oneWrite = `@reason("once_only") forbid (principal, action == Action::"repo.write.files", resource)
when { context.history.count >= 1 };`

// with returns a hook's input with more members.
func with(t *testing.T, input string, more object) string {
	var members object
	if err := json.Unmarshal([]byte(input), &members); err != nil {
		t.Fatal(err)
	}
	maps.Copy(members, more)
	return marshal(members)
}

func TestAnAskIsHeldWhereClaudeCodeMayAnswerItself(t *testing.T) {
	w := testenv.New(t)
	for mode, want := range map[string]string{
		"default": "ask", "acceptEdits": "ask",
		"bypassPermissions": "deny", "auto": "deny", "dontAsk": "deny", "plan": "deny", "some-new-mode": "deny",
	} {
		input := with(t, shellCall(w, "claude", "touch "+mode), object{"permission_mode": mode})
		wantReply(t, "claude", w.Pipe(input, "hook", "claude", "--hold", "0s"), want, "needs approval")
	}
	expect.Same(t, "held calls", 5, len(pending(t, w)))
}

func TestAnAskIsAPromptInAutoModeWhereClaudeCodeShowsIt(t *testing.T) {
	w := testenv.New(t)
	for _, tc := range []struct{ agent, attended, want string }{
		{"claude-code_2-1-358_harness", "1", "ask"},
		{"claude-code_2-2-0_harness", "1", "ask"},
		{"claude-code_2-1-358_harness", "0", "deny"},
		{"claude-code_2-1-99_harness", "1", "deny"},
		{"", "1", "deny"},
	} {
		under := *w
		under.Env = append([]string{"AI_AGENT=" + tc.agent, "CLAUDE_CODE_SESSION_ATTENDED=" + tc.attended}, w.Env...)
		input := with(t, shellCall(w, "claude", "touch a"+tc.agent+tc.attended), object{"permission_mode": "auto"})
		wantReply(t, "claude", under.Pipe(input, "hook", "claude", "--hold", "0s"), tc.want, "needs approval")
	}
}

// Gemini CLI puts a hook's question in place of its own denial.
func TestAnAskIsHeldWhereGeminiHasDenyRules(t *testing.T) {
	w := testenv.New(t)
	hook := func() testenv.Output {
		return w.Pipe(shellCall(w, "gemini", "touch a"), "hook", "gemini", "--hold", "0s")
	}
	w.Write("../home/.gemini/policies/mine.toml", "[[rule]]\ntoolName = 'glob'\ndecision = 'allow'\n")
	wantReply(t, "gemini", hook(), "ask", "needs approval")
	w.Write("../home/.gemini/policies/mine.toml", "[[rule]]\ncommandPrefix = 'touch'\ndecision = 'deny'\n")
	wantReply(t, "gemini", hook(), "deny", "pending")
}

func TestASubagentsAskCanBeFoundAndAnswered(t *testing.T) {
	w := testenv.New(t)
	hook := func(id string) testenv.Output {
		input := with(t, shellCall(w, "claude", "touch a"), object{"session_id": "s1", "agent_id": "helper", "tool_use_id": id})
		return w.Pipe(input, "hook", "claude")
	}
	wantReply(t, "claude", hook("1"), "ask", "knotrust approve")
	if last := lastDecision(t, w); last.Session != "s1" || last.Subagent != "helper" {
		t.Errorf("got %+v", last)
	}
	w.Must("approve", pending(t, w)[0].ID)
	wantReply(t, "claude", hook("2"), "", "")
}

// endings returns how the log says that each prompted call ended.
func endings(t *testing.T, w *testenv.Workspace) []string {
	var found []string
	for _, r := range testenv.Lines[audit.Record](t, w.Must("audit", "export")) {
		if r.Kind == audit.KindResult && r.Event != "" {
			found = append(found, fmt.Sprint(r.Event, " ", *r.Success))
		}
	}
	return found
}

func TestEventsAfterAToolSayThatAPromptedCallRan(t *testing.T) {
	for _, tc := range []struct {
		host, want string
		after      object
	}{
		{"claude", "ran true", object{"hook_event_name": "PostToolUse", "tool_response": object{"stdout": ""}}},
		{"claude", "ran false", object{"hook_event_name": "PostToolUseFailure", "error": "Exit code 1"}},
		{"gemini", "ran true", object{"hook_event_name": "AfterTool", "tool_response": object{"llmContent": ""}}},
		{"gemini", "ran false", object{"hook_event_name": "AfterTool", "tool_response": object{"error": object{"message": "m"}}}},
		{"copilot", "ran true", object{"toolResult": object{"resultType": "success"}}},
		{"copilot", "declined false", object{"toolResult": object{"resultType": "rejected"}}},
		{"vscode", "ran true", object{"hook_event_name": "PostToolUse", "tool_response": "done"}},
	} {
		w := testenv.New(t)
		asked := shellCall(w, tc.host, "touch a")
		wantReply(t, tc.host, w.Pipe(asked, "hook", tc.host), "ask", "needs approval")
		for range 2 {
			wantReply(t, tc.host, w.Pipe(with(t, asked, tc.after), "hook", tc.host, "--after"), "", "")
		}
		expect.Same(t, tc.host, []string{tc.want}, endings(t, w))
		expect.Same(t, "decisions", 1, len(decisions(t, w)))
	}
}

func TestADeclinedPromptLeavesTheHistory(t *testing.T) {
	w := testenv.New(t)
	w.Policy("once", oneWrite)
	batch := func(response string) {
		calls := []object{{"tool_name": "Bash", "tool_use_id": "toolu_1", "tool_response": response}}
		input := object{"hook_event_name": "PostToolBatch", "cwd": w.Dir, "tool_calls": calls}
		wantReply(t, "claude", w.Pipe(marshal(input), "hook", "claude", "--after"), "", "")
	}
	write := func(name string) testenv.Output {
		return w.Pipe(shellCall(w, "claude", "touch "+name), "hook", "claude")
	}
	wantReply(t, "claude", write("a"), "ask", "needs approval")
	batch("(Bash completed with no output)")
	wantReply(t, "claude", write("src/b"), "deny", "once_only")
	batch("The user doesn't want to proceed with this tool use.")
	wantReply(t, "claude", write("src/c"), "", "")
	expect.Same(t, "endings", []string{"declined false"}, endings(t, w))
}

// Declining ends Claude Code's turn, and no event follows until the person writes again.
func TestADeclineThatEndsTheTurnIsFoundAtTheNext(t *testing.T) {
	w := testenv.New(t)
	wantReply(t, "claude", w.Pipe(shellCall(w, "claude", "touch a"), "hook", "claude"), "ask", "needs approval")
	next := marshal(object{"hook_event_name": "UserPromptSubmit", "cwd": w.Dir, "transcript_path": w.Path("../transcript")})
	wantReply(t, "claude", w.Pipe(next, "hook", "claude", "--after"), "", "")
	expect.Same(t, "endings with no transcript", nil, endings(t, w))

	w.Write("../transcript", strings.Repeat(`{"type":"user"}`+"\n", 100_000)+
		`{"type":"declined-call","call":{"id":"toolu_1","name":"Bash","message":"The user doesn't want to proceed."}}`+"\n")
	wantReply(t, "claude", w.Pipe(next, "hook", "claude", "--after"), "", "")
	expect.Same(t, "endings", []string{"declined false"}, endings(t, w))
}

// A failure would hide the result of a call that has run already.
func TestNothingIsBlockedAfterATool(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		wantReply(t, host, w.Pipe("{", "hook", host, "--after"), "", "not a tool call")
		wantReply(t, host, w.Pipe(shellCall(w, host, "ls"), "hook", host, "--after", "--config", "gone/knotrust.toml"), "", "gone")
	})
}
