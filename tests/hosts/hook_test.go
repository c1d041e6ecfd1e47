package hosts_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

func TestOutcomes(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		hook := func(line string, flags ...string) testenv.Output {
			return w.Pipe(shellCall(w, host, line), append([]string{"hook", host, "--hold", "0s"}, flags...)...)
		}
		wantReply(t, host, hook("go test ./..."), "", "")
		wantReply(t, host, hook("cat .env"), "deny", "secrets.read")
		wantReply(t, host, hook("go test ./src", "--profile", "review"), "deny", "test_runner")
		if neverPrompts(host) {
			wantReply(t, host, hook("touch marker"), "deny", "approv")
		} else {
			wantReply(t, host, hook("touch marker"), "ask", "marker")
		}
		if last := lastDecision(t, w); last.Prompted == neverPrompts(host) {
			t.Errorf("prompted is %v", last.Prompted)
		}
		wantReply(t, host, hook("head .env", "--observe"), "", "OBSERVE ONLY")
		if last := lastDecision(t, w); last.Outcome != audit.Deny || !last.Observed {
			t.Errorf("an observed refusal was recorded as %+v", last)
		}
		wantReply(t, host, w.Pipe("\uFEFF"+shellCall(w, host, "ls src")+"\r\n", "hook", host), "", "")

		w.Configure("skip_host_prompt = true")
		if host == "claude" {
			wantReply(t, host, hook("go test ./..."), "allow", "knotrust")
		} else { // an allow could outrank the person's own deny rules
			wantReply(t, host, hook("go test ./..."), "", "")
		}
		wantReply(t, host, hook("tail .env", "--observe"), "", "OBSERVE ONLY")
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

		stranger := *w
		stranger.Env = append(slices.Clone(w.Env), "KNOTRUST_HOME="+t.TempDir())
		wantReply(t, host, stranger.Pipe(good, "hook", host), "deny", "knotrust trust")
		wantReply(t, host, stranger.Pipe(good, "hook", host, "--trust"), "deny", "--trust needs --config")
		wantReply(t, host, stranger.Pipe(good, "hook", host, "--trust", "--config", "."), "", "")

		w.Write("policies/more.cedar", "permit(")
		wantReply(t, host, w.Pipe(good, "hook", host), "deny", "more.cedar:1")

		if err := os.Remove(w.Path("knotrust.toml")); err != nil {
			t.Fatal(err)
		}
		wantReply(t, host, stranger.Pipe(good, "hook", host), "deny", "knotrust init")
	})
}

func TestTheDeadlineDenies(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		cmd := w.Command("hook", host, "--deadline", "50ms")
		if _, err := cmd.StdinPipe(); err != nil { // open, and silent
			t.Fatal(err)
		}
		wantReply(t, host, start(t, cmd)(), "deny", "no decision within 50ms")
	})
}

func TestALogThatCannotRecordDenies(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		if err := errors.Join(os.RemoveAll(w.State), os.WriteFile(w.State, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		wantReply(t, host, w.Pipe(shellCall(w, host, "ls src"), "hook", host, "--trust", "--config", "."), "deny", "not a directory")
	})
}

// Until a host says how its prompt was answered, the call may have run.
func TestAPromptedCallCountsInHistory(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		w.Policy("once", oneWrite)
		hook := func(line string) testenv.Output {
			return w.Pipe(shellCall(w, host, line), "hook", host, "--hold", "0s")
		}
		if neverPrompts(host) { // a held call has not run
			wantReply(t, host, hook("touch marker"), "deny", "pending")
			wantReply(t, host, hook("touch src/a"), "", "")
		} else {
			wantReply(t, host, hook("touch marker"), "ask", "marker")
		}
		wantReply(t, host, hook("touch src/b"), "deny", "once_only")
	})
}

func TestObservingStillProtectsKnotrust(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		wantReply(t, host, w.Pipe(shellCall(w, host, "touch marker"), "hook", host, "--observe"), "", "OBSERVE ONLY")
		wantReply(t, host, w.Pipe(shellCall(w, host, "rm knotrust.toml"), "hook", host, "--observe"), "deny", "self_protection")
		if open := pending(t, w); len(open) > 0 {
			t.Errorf("an observed call waits for a person: %v", open)
		}
	})
}

func TestEveryFileInAPatchIsJudged(t *testing.T) {
	w := testenv.New(t)
	const first = "*** Begin Patch\n*** Add File: src/new.go\n+x\n"
	for host, input := range map[string]func(patch string) object{
		"codex": func(patch string) object {
			return object{"tool_name": "apply_patch", "tool_input": object{"command": patch}}
		},
		"copilot": func(patch string) object { return object{"toolName": "apply_patch", "toolArgs": patch} },
	} {
		wantReply(t, host, w.Pipe(marshal(input(first+"*** End Patch")), "hook", host), "", "")
		both := first + "*** Delete File: .github/workflows/ci.yml\n*** End Patch"
		wantReply(t, host, w.Pipe(marshal(input(both)), "hook", host), "deny", "ci.yml")
	}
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

func TestAnObservingHookLendsNoDecision(t *testing.T) {
	w := testenv.New(t)
	read := shellCall(w, "claude", "cat .env")
	wantReply(t, "claude", w.Pipe(read, "hook", "claude", "--observe"), "", "OBSERVE ONLY")
	wantReply(t, "claude", w.Pipe(read, "hook", "claude"), "deny", "secrets.read")
}

func TestThePersonIsToldOnceOfUnreviewedRules(t *testing.T) {
	w := testenv.New(t)
	w.Write("policies/more.cedar", "// pulled")
	first := w.Pipe(shellCall(w, "claude", "ls src"), "hook", "claude")
	if first.Code != 0 || !strings.HasPrefix(first.Stdout, `{"systemMessage":`) || !strings.Contains(first.Stdout, "knotrust trust") {
		t.Errorf("got %+v", first)
	}
	wantReply(t, "claude", w.Pipe(shellCall(w, "claude", "ls docs"), "hook", "claude"), "", "")
}

// VS Code loads the hooks of Copilot CLI and of Claude Code, and reads only the latter's answer.
func TestVSCodeUnderOtherHostsHooks(t *testing.T) {
	w := testenv.New(t)
	read := vscodeCall(w, "read_file", object{"filePath": w.Path(".env")})
	for _, named := range []string{"copilot", "claude"} {
		wantReply(t, "vscode", w.Pipe(read, "hook", named), "deny", "secrets.read")
	}
	for _, named := range []string{"copilot", "claude"} {
		wantReply(t, "vscode", w.Pipe(shellCall(w, "vscode", "touch marker"), "hook", named), "ask", "marker")
	}
	wantDecisions(t, w, "hook vscode/read_file deny", "hook vscode/run_in_terminal ask")
}
