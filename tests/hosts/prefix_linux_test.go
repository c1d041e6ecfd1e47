package hosts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// shellPrefix gives a command to the prefix that install wrote, in the form that Claude Code does.
func shellPrefix(t *testing.T, w *testenv.Workspace, line string) testenv.Output {
	cmd := w.Command()
	cmd.Path = prefixOf(t, w)
	cmd.Args = []string{cmd.Path, line}
	return start(t, cmd)()
}

func prefixOf(t *testing.T, w *testenv.Workspace) string {
	found, _ := filepath.Glob(filepath.Join(w.State, "installs", "knotrust-shell-*"))
	if len(found) != 1 {
		t.Fatalf("install wrote the prefixes %q", found)
	}
	return found[0]
}

func TestThePrefixRunsNothingOutsideWithoutADecision(t *testing.T) {
	w := testenv.Pair(t)
	w.Write("kept", "the person's")
	dirFile := filepath.Join(t.TempDir(), "cwd")
	if err := os.Symlink(w.Path("kept"), dirFile); err != nil {
		t.Fatal(err)
	}
	w.Must("install", "claude")
	for _, tc := range []struct {
		line, says string
		code       int
	}{
		{"eval 'perl -e \"print 6*7\"' && pwd -P >| " + dirFile, "42", 0},
		{"eval 'cat .env' && pwd -P >| " + dirFile, "secrets.read", 126},
		{"eval 'gh pr list' && pwd -P >| " + dirFile, "no hook judged this command", 126},
		{"touch ran", "does not know", 126},
	} {
		out := shellPrefix(t, w, tc.line)
		if out.Code != tc.code || !strings.Contains(out.Stdout+out.Stderr, tc.says) {
			t.Errorf("%s: got %+v", tc.line, out)
		}
	}
	expect.Same(t, "the file behind the link", "the person's", w.Read("kept"))
}

func TestACallIsContainedOnlyWhereItWillRunInside(t *testing.T) {
	w := testenv.Pair(t)
	w.Must("install", "claude")
	hook := func(prefix string) testenv.Output {
		under := *w
		under.Env = append([]string{"CLAUDE_CODE_SHELL_PREFIX=" + prefix}, w.Env...)
		return under.Pipe(shellCall(w, "claude", "python3 -c 'print(1)'"), "hook", "claude")
	}
	wantReply(t, "claude", hook(prefixOf(t, w)), "", "")
	w.Write("knotrust-shell", "#!/bin/sh\nexec sh -c \"$1\"\n")
	for _, other := range []string{"", "/bin/sh", w.Path("knotrust-shell")} {
		wantReply(t, "claude", hook(other), "ask", "needs approval")
	}
	w.Write(".claude/settings.json", `{"sandbox": {"enabled": true}}`)
	wantReply(t, "claude", hook(prefixOf(t, w)), "ask", "needs approval")
}

func TestARewrittenLineRunsOnceAndCannotBeReused(t *testing.T) {
	w := testenv.Pair(t)
	hook := func(line string) testenv.Output {
		return w.Pipe(shellCall(w, "copilot", line), "hook", "copilot", "--contain")
	}
	wantReply(t, "copilot", hook("ls src"), "", "")
	type rewrite struct{ ModifiedArgs struct{ Command string } }
	line := testenv.Lines[rewrite](t, hook("perl -le 'print 6*7'").Stdout)[0].ModifiedArgs.Command

	wantReply(t, "copilot", hook(line), "", "") // as a second hook of ours sees it
	wantReply(t, "copilot", hook(line+"\nls"), "deny", "self_protection")
	run := func() testenv.Output {
		cmd := w.Command()
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", line}
		return start(t, cmd)()
	}
	expect.Same(t, "the first run", testenv.Output{Stdout: "42\n"}, run())
	if out := run(); out.Code != 126 || out.Stdout != "" {
		t.Errorf("the second run gave %+v", out)
	}
	wantReply(t, "copilot", hook(line), "deny", "self_protection")
}

func TestAMachineThatCannotContainAsks(t *testing.T) {
	w := testenv.Pair(t)
	w.Must("install", "claude")
	w.Env = append(w.Env, "KNOTRUST_LANDLOCK_ABI=2", "CLAUDE_CODE_SHELL_PREFIX="+prefixOf(t, w))
	if out := w.Must("doctor"); !strings.Contains(out, "note     sandbox: this machine cannot contain") {
		t.Errorf("got\n%s", out)
	}
	const command = "perl -le 'print 6*7'"
	wantReply(t, "claude", w.Pipe(shellCall(w, "claude", command), "hook", "claude"), "ask", "needs approval")
	// The person says yes, and the line runs once, as it would with no prefix.
	line := `eval "` + command + `" && pwd -P >| ` + filepath.Join(t.TempDir(), "cwd")
	expect.Same(t, "the approved line", testenv.Output{Stdout: "42\n"}, shellPrefix(t, w, line))
	expect.Same(t, "the status of a repeat", 126, shellPrefix(t, w, line).Code)

	w.Must("install", "claude")
	if strings.Contains(w.Read(hookFiles["claude"]), "SHELL_PREFIX") {
		t.Error("install kept a prefix that cannot contain")
	}
}

func TestARewrittenLineNamesNoProgramThatTheAgentCouldReplace(t *testing.T) {
	w := testenv.Pair(t)
	for _, first := range []string{w.Path("node_modules/.bin"), ".", t.TempDir()} {
		w.Env = append(w.Env, "PATH="+first+":"+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"))
		out := w.Pipe(shellCall(w, "copilot", "perl -e 1"), "hook", "copilot", "--contain")
		if !strings.Contains(out.Stdout, `"command":"`+testenv.Binary(t)+" hook") {
			t.Errorf("with %s first on the PATH, got %+v", first, out)
		}
	}
}
