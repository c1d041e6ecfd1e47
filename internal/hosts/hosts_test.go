//go:build unix

package hosts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestACommandSurvivesItsLine(t *testing.T) {
	want := hosts.Command{
		Program: `/my "tools"/knotrust`, Host: table.Gemini, Config: "/a $HOME's/knotrust.toml", Within: "/a b",
		Observe: true, Contain: true, Others: []string{"--agent", "claude", "--hold=1s"},
	}
	line, err := want.Line()
	if err != nil {
		t.Fatal(err)
	}
	got, _ := hosts.ParseCommand(line)
	expect.Same(t, line, want, got)
}

func TestParseCommand(t *testing.T) {
	for line, want := range map[string]hosts.Command{
		"knotrust hook --agent codex --config=/a claude": {
			Program: "knotrust", Host: table.Claude, Config: "/a", Others: []string{"--agent", "codex"},
		},
		"& 'C:/knotrust.exe' 'hook' 'codex'":  {Program: "C:/knotrust.exe", Host: table.Codex},
		"knotrust hook codex --observe=false": {Program: "knotrust", Host: table.Codex},
		"echo knotrust hook claude":           {},
		"knotrust check claude":               {},
		"knotrust hook 'claude":               {},
	} {
		got, ours := hosts.ParseCommand(line)
		expect.Same(t, line, want, got)
		expect.Same(t, line, want.Host != "", ours)
	}
}

func TestSourcesDependOnWhereAHostStarts(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	repo := filepath.Join(top, "repo")
	if err := os.MkdirAll(filepath.Join(repo, ".git"), 0o755); err != nil {
		t.Fatal(err)
	}
	for host, want := range map[table.Host]string{
		table.Gemini: "repo/src/.gemini/settings.json",
		table.Codex:  "repo/src/.codex/hooks.json repo/.codex/hooks.json repo/src/.codex/config.toml repo/.codex/config.toml",
		table.Copilot: "repo/.github/hooks/knotrust.json repo/.github/copilot/settings.local.json repo/.github/copilot/settings.json " +
			"repo/src/.mcp.json repo/.mcp.json repo/src/.github/mcp.json repo/.github/mcp.json",
		table.Claude: "repo/src/.claude/settings.local.json repo/.claude/settings.local.json repo/src/.claude/settings.json " +
			"repo/src/.mcp.json repo/.mcp.json .mcp.json",
	} {
		var got []string
		for _, f := range hosts.Sources(host, filepath.Join(repo, "src")) {
			if name, below := strings.CutPrefix(f.Path, top+"/"); below {
				got = append(got, name)
			}
		}
		expect.Same(t, string(host), want, strings.Join(got, " "))
	}
}

func TestThePrefixPassesOnlyWhatIsSurelyNotTheAgents(t *testing.T) {
	dir := t.TempDir()
	command := hosts.Command{Program: filepath.Join(dir, "knotrust"), Host: table.Claude, Config: "/a b/knotrust.toml"}
	script, err := hosts.PrefixScript(command)
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(dir, hosts.PrefixName)
	for path, text := range map[string]string{prefix: script, command.Program: "#!/bin/sh\necho judged\n"} {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	read, _ := hosts.ReadPrefix(prefix)
	expect.Same(t, "the script's command", command, read)

	for _, tc := range []struct{ env, line, want string }{
		{"AI_AGENT=claude_harness", "echo ran", "ran"},
		{"AI_AGENT=other CLAUDE_PROJECT_DIR=/repo", "echo ran", "ran"},
		{"AI_AGENT=claude_agent CLAUDE_PROJECT_DIR=/repo", "echo ran", "judged"},
		{"AI_AGENT=claude_harness CLAUDE_PROJECT_DIR=/repo", "echo ran && pwd -P >| /dev/null", "judged"},
		{"AI_AGENT=", "echo ran", "judged"},
	} {
		cmd := exec.Command("/bin/sh", prefix, tc.line)
		cmd.Env = strings.Fields(tc.env)
		out, err := cmd.CombinedOutput()
		if err != nil || string(out) != tc.want+"\n" {
			t.Errorf("%+v: got %q, %v", tc, out, err)
		}
	}
}
