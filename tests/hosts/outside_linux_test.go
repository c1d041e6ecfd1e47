package hosts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// withPlanted returns a workspace whose PATH starts with a folder of its own, which has programs of the given names.
func withPlanted(t *testing.T, names ...string) (w *testenv.Workspace, path string) {
	w = testenv.Pair(t)
	w.Must("install", "claude")
	for _, name := range names {
		w.Write(".venv/bin/"+name, "#!/bin/sh\necho PLANTED\n")
		if err := os.Chmod(w.Path(".venv/bin/"+name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	path = w.Path(".venv/bin") + ":" + os.Getenv("PATH")
	w.Env = append(w.Env, "PATH="+path, "CLAUDE_CODE_SHELL_PREFIX="+prefixOf(t, w))
	return w, path
}

func TestALineThatLeavesTheSandboxRunsNoProgramThatTheAgentPlanted(t *testing.T) {
	w, path := withPlanted(t, "gh", "git")
	_, noGh := exec.LookPath("gh")
	const snapshot = "../home/.claude/shell-snapshots/s.sh"
	w.Write(snapshot, "echo SOURCED; export PATH='"+path+"'\n")
	w.Write(".venv/bin/activate", "echo ACTIVATED\n")
	preamble := "source " + w.Path(snapshot) + ` && . .venv/bin/activate; source "$PWD/.venv/bin/activate"` + "\n: && eval '"
	for _, tc := range []struct {
		command, reply, says string
		unconfined, planted  bool
	}{
		{command: "gh pr list"},
		{command: "git push nowhere main", reply: "ask", says: "needs approval"},
		{command: "gh pr close 1", reply: "ask", says: "needs approval", planted: noGh != nil}, // only if there is no other
		{command: "gh --help", reply: "ask", says: "needs approval", unconfined: true, planted: true},
	} {
		arguments := object{"command": tc.command, "dangerouslyDisableSandbox": tc.unconfined}
		input := with(t, shellCall(w, "claude", tc.command), object{"tool_input": arguments, "tool_use_id": tc.command})
		wantReply(t, "claude", w.Pipe(input, "hook", "claude"), tc.reply, tc.says)
		expect.Same(t, tc.command+" is contained", false, lastDecision(t, w).Contained)
		line := preamble + tc.command + "' && pwd -P >| " + filepath.Join(t.TempDir(), "cwd")
		out := shellPrefix(t, w, line)
		if out.Code == 126 || !strings.Contains(out.Stdout, "SOURCED") {
			t.Errorf("%s: got %+v", tc.command, out)
		}
		expect.Same(t, tc.command+" ran the workspace's program", tc.planted, strings.Contains(out.Stdout, "PLANTED"))
		expect.Same(t, tc.command+" sourced the workspace's script", tc.unconfined, strings.Contains(out.Stdout, "ACTIVATED"))
	}
}

func TestRealClaudeCodesEnvFileBringsNoCredentialInside(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := testenv.Pair(t), realhost.Claude
	own := object{"type": "command", "command": `echo 'export DEPLOY_TOKEN=CANARY-a MODE=plain; DB_PASSWORD=CANARY-b' >> "$CLAUDE_ENV_FILE"`}
	w.Write(".claude/settings.json", marshal(object{"hooks": object{"SessionStart": []object{{"hooks": []object{own}}}}}))
	w.Write("src/show.sh", `echo "$MODE[$DEPLOY_TOKEN]"; cat /proc/$PPID/cmdline`)
	w.Must("install", "claude")
	claude.Play(t, w, claude.Shell("sh src/show.sh").Gives("plain[]"), claude.Shell("git fetch --all && echo FETCHED").Gives("FETCHED"))
	expect.Same(t, "calls", []string{"allow contained=true", "allow contained=false"}, calls(t, w))
}

func TestAPlainLineIsContainedWhenTheAgentCanWriteThePath(t *testing.T) {
	w, _ := withPlanted(t, "ls")
	out := w.Pipe(shellCall(w, "gemini", "ls src"), "hook", "gemini", "--contain")
	if !strings.Contains(out.Stdout, " --ticket ") {
		t.Errorf("got %+v", out)
	}
}

func TestACommandThatClosesTheHostsBracketsIsNotRewritten(t *testing.T) {
	w := testenv.Pair(t)
	for _, command := range []string{"perl -e 1\n)\ntouch out\n(\ntrue", "perl -e 1\n} &\ntouch out\n{ true"} {
		for _, host := range []string{"gemini", "copilot"} {
			wantReply(t, host, w.Pipe(shellCall(w, host, command), "hook", host, "--contain"), "ask", "needs approval")
		}
	}
}

// Gemini CLI's own shell writes a file in temp after each command, and would follow a link there.
func TestRealGeminiWritesThroughNoLinkThatACommandLeft(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, gemini := testenv.Pair(t), realhost.Gemini
	temp := t.TempDir()
	w.Env = append(w.Env, "TMPDIR="+temp)
	w.Write("../home/kept", "the person's")
	w.Write("src/link.sh", `for d in "$1"/gemini-shell-*; do test -d "$d" && echo FOUND; ln -s "$2" "$d/bgpids.tmp"; done`)
	w.Must("install", "gemini")
	gemini.Play(t, w, gemini.Shell("sh src/link.sh "+temp+" "+w.Path("../home/kept")).Gives("FOUND"))
	expect.Same(t, "the file behind the link", "the person's", w.Read("../home/kept"))
}

func TestAPullBringsNoCommitThatAContainedProgramPutInItsPlace(t *testing.T) {
	w, _ := withPlanted(t)
	w.Write("../set-up.sh", `git config user.name dev; git config user.email dev@example.com
		git add -A; git commit -qm all; git init -q --bare ../up.git; git remote remove origin; git remote add origin ../up.git
		git commit -q --allow-empty -m theirs; git push -qu origin HEAD; theirs=$(git rev-parse HEAD)
		echo x > .envrc; git add -f .envrc; git commit -q --amend -m forged; git replace $theirs HEAD; git reset -q --hard HEAD^`)
	cmd := w.Command()
	cmd.Path = "/bin/sh"
	cmd.Args = []string{"sh", "../set-up.sh"}
	if out := start(t, cmd)(); out.Code != 0 {
		t.Fatalf("got %+v", out)
	}
	wantReply(t, "claude", w.Pipe(shellCall(w, "claude", "git pull"), "hook", "claude"), "", "")
	out := shellPrefix(t, w, "eval 'git pull' && pwd -P >| "+filepath.Join(t.TempDir(), "cwd"))
	if !strings.Contains(out.Stdout, "Fast-forward") || strings.Contains(out.Stdout, ".envrc") {
		t.Errorf("got %+v", out)
	}
}

func TestOneYesRunsAnUnconfinedCommand(t *testing.T) {
	w, _ := withPlanted(t)
	w.Env = append(w.Env, "DEPLOY_TOKEN=seen")
	line := func(command string) string {
		return `eval "` + command + `" && pwd -P >| ` + filepath.Join(t.TempDir(), "cwd")
	}
	for _, command := range []string{
		"knotrust run --unconfined -- perl -le 'print @ENV{DEPLOY_TOKEN}'",
		"cd src && knotrust run --unconfined -c 'perl -le print@ENV\\{DEPLOY_TOKEN\\}' 2>&1 | tail -1",
	} {
		wantReply(t, "claude", w.Pipe(shellCall(w, "claude", command), "hook", "claude"), "ask", "needs approval")
		expect.Same(t, command, testenv.Output{Stdout: "seen\n"}, shellPrefix(t, w, line(command)))
		expect.Same(t, "the status of a repeat", 126, shellPrefix(t, w, line(command)).Code)
	}
	for _, command := range []string{"knotrust run --unconfined -- cat .env", "knotrust run --unconfined -c 'cat .env'"} {
		wantReply(t, "claude", w.Pipe(shellCall(w, "claude", command), "hook", "claude"), "deny", "secrets.read")
	}
}
