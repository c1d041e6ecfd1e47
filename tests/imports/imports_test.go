// Package imports_test runs "knotrust import", and holds its policies to what
// the real hosts make of the same rules.
package imports_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// outcomes returns knotrust's answer to each shell line.
func outcomes(t *testing.T, w *testenv.Workspace, host string, lines ...string) (answers []string) {
	t.Helper()
	var input strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&input, realhost.JSON(realhost.Object{"tool": host + "/Bash", "arguments": realhost.Object{"command": line}}))
	}
	out := w.Pipe(input.String(), "check", "--json", "--calls", "-")
	for _, answer := range testenv.Lines[struct{ Outcome string }](t, out.Stdout) {
		answers = append(answers, answer.Outcome)
	}
	if len(answers) != len(lines) {
		t.Fatalf("check: %+v", out)
	}
	return answers
}

func allowing(rule string) string { return `{"permissions": {"allow": ["` + rule + `"]}}` }

func imported(t *testing.T, w *testenv.Workspace) (files []string) {
	t.Helper()
	for _, pattern := range []string{"repo/policies/", "home/.config/knotrust/policies/", "home/.config/knotrust/repositories/*/"} {
		found, err := filepath.Glob(w.Path("../" + pattern + "imported-*.cedar"))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range found {
			files = append(files, pattern+filepath.Base(file))
		}
	}
	return files
}

func TestEachFileGoesToItsLayerAndTakesEffect(t *testing.T) {
	w := testenv.Pair(t)
	w.Write(".claude/settings.json", `{"permissions": {"allow": ["Bash(shared:*)", "Bash(done)"], "deny": ["Read(~/private/**)"]}}`)
	w.Write(".claude/settings.local.json", allowing("Bash(local-tool:*)"))
	w.Write("../home/.claude/settings.json", allowing("Bash(mine:*)"))
	lines := []string{"shared", "local-tool", "mine"}

	for _, answer := range []string{"", "n\n"} {
		if out := w.Pipe(answer, "import", "claude"); out.Code == 0 || imported(t, w) != nil {
			t.Fatalf("with the answer %q: %+v", answer, out)
		}
	}
	out := w.Pipe("y\n", "import", "claude")
	if !strings.Contains(out.Stdout, ".claude/settings.json:1: left out allow Bash(done): it is not a whole command") || out.Code != 0 {
		t.Errorf("%+v", out)
	}
	expect.Same(t, "files", []string{
		"repo/policies/imported-claude.cedar",
		"home/.config/knotrust/policies/imported-claude-user.cedar",
		"home/.config/knotrust/repositories/*/imported-claude-local.cedar",
		"home/.config/knotrust/repositories/*/imported-claude-personal.cedar",
	}, imported(t, w))
	if text := w.Read("policies/imported-claude.cedar") + w.Read("policies/imported-claude.test.toml"); strings.Contains(text, w.Home) {
		t.Errorf("the repository's files name the home folder:\n%s", text)
	}
	expect.Same(t, "outcomes", []string{"allow", "allow", "allow"}, outcomes(t, w, "claude", lines...))
	if out := w.Must("trust"); !strings.Contains(out, "Nothing changed") {
		t.Errorf("trust: %s", out)
	}
	w.Must("lint")
	w.Must("test")

	w.Write(".claude/settings.json", "{}")
	w.Must("import", "claude", ".claude/settings.json", "--yes")
	expect.Same(t, "outcomes once a rule is gone", []string{"ask", "allow", "allow"}, outcomes(t, w, "claude", lines...))
}

func TestNothingIsLostOrTrustedUnseen(t *testing.T) {
	w := testenv.Pair(t)
	w.Write(".claude/settings.json", allowing("Bash(first:*)"))
	w.Write(".claude/settings.local.json", "{\n,}")
	if out := w.Run("import", "claude", "--yes"); !strings.Contains(out.Stderr, "settings.local.json:2: ") || imported(t, w) != nil {
		t.Errorf("with a broken file: %+v", out)
	}

	w.Write(".claude/settings.local.json", "{}")
	w.Write("policies/pulled.cedar", `@id("pulled") permit (principal, action, resource == Command::"pulled");`)
	if out := w.Must("import", "claude", "--yes"); !strings.Contains(out, "knotrust trust") {
		t.Errorf("beside an unreviewed change: %s", out)
	}
	if out := w.Pipe("n\n", "trust"); !strings.Contains(out.Stdout, "pulled.cedar") {
		t.Errorf("the unreviewed change was trusted: %+v", out)
	}

	edited := w.Read("policies/imported-claude.cedar") + "// mine\n"
	w.Write("policies/imported-claude.cedar", edited)
	w.Write(".claude/settings.json", allowing("Bash(second:*)"))
	if out := w.Run("import", "claude", "--yes"); !strings.Contains(out.Stderr, "was edited") {
		t.Errorf("over an edited file: %+v", out)
	}
	expect.Same(t, "the edited file", edited, w.Read("policies/imported-claude.cedar"))
}

func TestAnOverturnedCaseIsNamed(t *testing.T) {
	w := testenv.Pair(t)
	w.Write("policies/mine.test.toml", "[[case]]\nname = 'mine'\ncall = 'shell'\narguments = { command = 'tool' }\noutcome = 'ask'\n")
	w.Write(".claude/settings.json", allowing("Bash(tool:*)"))
	if out := w.Must("import", "claude", "--yes"); !strings.Contains(out, `mine.test.toml:1: the case "mine" will no longer hold`) {
		t.Error(out)
	}
}

// combinations returns each program with up to two of the words after it.
func combinations(programs []string, words ...string) (lines []string) {
	for _, program := range programs {
		lines = append(lines, program)
		for _, first := range words {
			lines = append(lines, program+" "+first)
			for _, second := range words {
				lines = append(lines, program+" "+first+" "+second)
			}
		}
	}
	return lines
}

func TestCodexAgrees(t *testing.T) {
	w := testenv.Pair(t)
	w.Write(".codex/rules/default.rules", `
prefix_rule(pattern = ["alpha", ["get", "a b"]])
prefix_rule(pattern = ["alpha", "get", "*"], decision = "prompt")
prefix_rule(pattern = [["alpha", "beta"], "get", "-f"], decision = "forbidden", justification = "Not with force.")
[prefix_rule(["beta", word], "allow") for word in ["-f", "*"]]
`)
	w.Must("import", "codex", "--yes")
	lines := combinations([]string{"alpha", "beta"}, "get", "-f", "'*'", "'a b'")
	lines = append(lines, "alpha a b", "alpha gets", "'alpha get'", "alphas get")
	// Codex's own program, without the script that starts it, since it runs for each line.
	programs, _ := filepath.Glob(testenv.Tool(t, "node/node_modules/@openai") + "/codex-*/vendor/*/*/codex")
	if len(programs) == 0 {
		t.Fatal("there is no codex program")
	}
	for i, got := range outcomes(t, w, "codex", lines...) {
		words, err := shell.Fields(lines[i], nil)
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(programs[0], "execpolicy", "check", "--rules", w.Path(".codex/rules/default.rules"), "--")
		cmd.Args = append(cmd.Args, words...)
		cmd.Env = w.Env
		text, err := cmd.Output()
		var verdict struct{ Decision string }
		if err != nil || json.Unmarshal(text, &verdict) != nil {
			t.Fatalf("codex, for %s: %v: %s", lines[i], err, text)
		}
		want := map[string]string{"allow": "allow", "prompt": "ask", "forbidden": "deny", "": "ask"}[verdict.Decision]
		if got != want {
			t.Errorf("%s: knotrust says %s, and Codex %q", lines[i], got, verdict.Decision)
		}
	}
}

func TestClaudeCodeAgrees(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.Pair(t)
	for _, program := range []string{"alpha", "beta", "gamma"} {
		w.Write("../bin/"+program, "#!/bin/sh\necho IT-RAN\n")
		if err := os.Chmod(w.Path("../bin/"+program), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	w.Env = append(w.Env, "PATH="+w.Path("../bin")+":"+os.Getenv("PATH"))
	w.Write(".claude/settings.local.json", `{"permissions": {
		"allow": ["Bash(alpha get:*)", "Bash(alpha put)", "Bash(beta * get)", "Bash(beta put *)", "Bash(gamma get*)"],
		"ask": ["Bash(beta put put:*)"],
		"deny": ["Bash(alpha * -f)"]}}`)
	w.Must("import", "claude", "--yes")
	lines := combinations([]string{"alpha", "beta"}, "get", "put", "-f")
	lines = append(lines, "alpha gets", "gamma gets", "gamma put", "alpha get && gamma")
	var calls []realhost.Call
	for _, line := range lines {
		calls = append(calls, realhost.Claude.Shell(line))
	}
	transcript, err := realhost.Claude.Replacing("bypassPermissions", "default").Run(t, w, calls...)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range outcomes(t, w, "claude", lines...) {
		if ran := strings.Contains(transcript.Results[i], "IT-RAN"); ran != (got == "allow") {
			t.Errorf("%s: knotrust says %s, and Claude Code %s", lines[i], got, transcript.Results[i])
		}
	}
}
