package hosts_test

import (
	"os"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

var hookFiles = map[string]string{
	"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json",
	"copilot": ".github/hooks/knotrust.json", "cursor": ".cursor/hooks.json", "vscode": ".github/hooks/knotrust.json",
}

func TestGitNeitherSeesNorRemovesTheHook(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		commitAll(w)
		w.Must("install", host)
		wantClean(t, w)
		installed := w.Read(hookFiles[host])
		w.Write("src/new.go", "work")
		git(w, "add", "-A")
		git(w, "stash", "--include-untracked")
		git(w, "switch", "-qc", "feature")
		commitAll(w)
		git(w, "switch", "-q", "-")
		git(w, "clean", "-fd")
		expect.Same(t, "the hook", installed, w.Read(hookFiles[host]))
	})
}

func TestInstallLeavesTrackedSettingsAlone(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		w.Write(hookFiles[host], "{}\n")
		for _, server := range fileServers {
			w.Write(server.file, server.text)
		}
		commitAll(w)
		before := snapshot(w)
		if out := w.Must("install", host); strings.Contains(out, "not installed") {
			t.Errorf("got\n%s", out)
		}
		wantClean(t, w)
		w.Must("uninstall", host)
		wantSame(t, "after uninstall", before, snapshot(w))
	})
}

func TestInstallTakesItsPathsOutOfAFileThatGitHasSinceTracked(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", filesServer)
	w.Must("install", "claude")
	wrapped := w.Read(".mcp.json")
	w.Write(".mcp.json", filesServer)
	git(w, "add", "-f", ".mcp.json")
	commitAll(w)
	w.Write(".mcp.json", wrapped)
	w.Must("install", "claude")
	wantClean(t, w)
}

func TestATrackedServerIsWrappedPrivatelyOnceApproved(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", filesServer)
	commitAll(w)
	w.Must("install", "claude")
	wantServers(t, w, "note my.files: have not approved")

	w.Write("../home/.claude.json", marshal(object{"projects": object{w.Dir: object{"enabledMcpjsonServers": []string{"my.files"}}}}))
	w.Must("install", "claude")
	wantServers(t, w, "ok my.files: wrapped")
	wantSame(t, "a second install", "", w.Must("install", "claude", "--json"))

	w.Write(".mcp.json", strings.Replace(filesServer, `"."`, `"docs"`, 1))
	commitAll(w)
	wantServers(t, w, "note my.files: changed since")
	w.Must("install", "claude")
	wantServers(t, w, "ok my.files: wrapped")

	w.Write("../home/.claude.json", w.Read("../home/.claude.json")+"\n") // as the host rewrites it all the time
	w.Must("uninstall", "claude")
	if text := w.Read("../home/.claude.json"); strings.Contains(text, "server-filesystem") {
		t.Errorf("the copy stayed: %s", text)
	}
}

func TestAWorktreeIsTheWorkspace(t *testing.T) {
	for _, place := range []string{"../tree", ".claude/worktrees/tree"} {
		w := testenv.New(t)
		commitAll(w)
		git(w, "worktree", "add", place)
		tree := in(w, place)
		tree.Must("install", "claude")
		wantFindings(t, w, "claude", "ok hook")
		wantFindings(t, tree, "claude", "ok hook")
		wantClean(t, tree)

		for _, flags := range [][]string{nil, {"--config", w.Path("knotrust.toml"), "--within", w.Dir}} {
			hook := func(line string) testenv.Output {
				return tree.Pipe(shellCall(tree, "claude", line), append([]string{"hook", "claude"}, flags...)...)
			}
			wantReply(t, "claude", hook("ls && touch src/new.go"), "", "")
			wantReply(t, "claude", hook("touch .github/workflows/ci.yml"), "deny", ".github/workflows/ci.yml")
			wantReply(t, "claude", hook("touch policies/mine.cedar"), "deny", "self_protection")
		}
	}
}

func TestAHookForOneWorkspaceJudgesNoOther(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		elsewhere := in(w, "../home")
		hook := func(start, from *testenv.Workspace) testenv.Output {
			return start.Pipe(shellCall(from, host, "cat "+w.Path(".env")), "hook", host, "--config", w.Dir, "--within", w.Dir)
		}
		wantReply(t, host, hook(elsewhere, elsewhere), "", "")
		wantReply(t, host, hook(in(w, "src"), in(w, "src")), "deny", "secrets.read")
		if host == "claude" {
			w.Env = append(w.Env, "CLAUDE_PROJECT_DIR="+w.Dir)
		}
		if host == "claude" || host == "codex" { // their agents can choose the folder of a call
			wantReply(t, host, hook(w, elsewhere), "deny", "secrets.read")
		}
	})
}

func TestWorkspacesShareTheUsersSettings(t *testing.T) {
	w, other := testenv.New(t), testenv.Bare(t)
	other.Env = w.Env
	other.Must("init")
	hooks := func() int { return strings.Count(w.Read(userHookFiles["codex"]), "hook codex") }
	w.Must("install", "codex")
	other.Must("install", "codex")
	w.Must("install", "codex", "--user")
	expect.Same(t, "hooks", 3, hooks())
	w.Must("uninstall", "codex")
	expect.Same(t, "hooks after one uninstall", 2, hooks())
	if err := os.RemoveAll(other.Dir); err != nil {
		t.Fatal(err)
	}
	w.Must("install", "codex", "--user")
	expect.Same(t, "hooks once a workspace has gone", 1, hooks())
}
