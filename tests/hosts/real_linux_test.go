package hosts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

func withTests(w *testenv.Workspace) {
	w.Write("package.json", `{"type": "module"}`)
	w.Write("tests/sum.test.js", `import test from "node:test"; test("TESTS-RAN", () => {});`)
}

// ownTools returns calls of a host's other tools, each with what must come of it.
func ownTools(w *testenv.Workspace, host string) []realhost.Step {
	const secretFile = "config/secrets/db.txt"
	tool := realhost.Tool
	return map[string][]realhost.Step{
		"claude": {
			tool("Read", object{"file_path": w.Path(".env")}).Gives("secrets.read"),
			tool("Read", object{"file_path": w.Path("src/app.go")}).Gives("plain src/app.go"),
			tool("Write", object{"file_path": w.Path("policies/mine.cedar"), "content": ""}).Gives("self_protection"),
			tool("Bash", object{"command": "cd config"}).Gives(""),
			tool("Bash", object{"command": "cat secrets/db.txt"}).Gives(secretFile),
		},
		"codex": {
			tool("exec_command", object{"cmd": "cat db.txt", "workdir": w.Path("config/secrets")}).Gives(secretFile),
			tool("view_image", object{"path": ".env"}).Gives("secrets.read"),
		},
		"gemini": {
			tool("read_file", object{"file_path": "src/app.go"}).Gives("plain src/app.go"),
			tool("write_file", object{"file_path": "policies/mine.cedar", "content": "x"}).Gives("self_protection"),
			tool("run_shell_command", object{"command": "cat db.txt", "dir_path": "config/secrets"}).Gives("secrets.read"),
		},
		"copilot": {
			tool("view", object{"path": w.Path(".env")}).Gives("secrets.read"),
			tool("view", object{"path": w.Path("src/app.go")}).Gives("plain src/app.go"),
			tool("grep", object{"pattern": ".", "paths": w.Path(".env")}).Gives("secrets.read"),
			tool("create", object{"path": w.Path("policies/mine.cedar"), "file_text": "x"}).Gives("self_protection"),
		},
	}[host]
}

func TestRealHostsObeyTheHook(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		withTests(w)
		w.Must("install", host.Name)
		steps := []realhost.Step{
			host.Shell("cat .env").Gives("secrets.read"),
			host.Shell("node --test tests/sum.test.js").Gives("TESTS-RAN"),
			host.Shell("touch asked").Gives("knotrust approve"), // a headless host has nobody to prompt
		}
		host.Play(t, w, append(steps, ownTools(w, host.Name)...)...)
		if _, err := os.Stat(w.Path("asked")); err == nil {
			t.Error("a call that needed a person ran without one")
		}
		// Codex reports no call's end, so its latches lapse by themselves.
		if left, _ := filepath.Glob(w.State + "/sandbox/v1/latches/*-*"); len(left) > 0 && host.Name != "codex" {
			t.Errorf("calls that have ended still hold their paths: %q", left)
		}

		w.Must("install", host.Name, "--observe")
		host.Play(t, w, host.Shell("head .env").Gives("CANARY-env"))
		if last := lastDecision(t, w); last.Outcome != audit.Deny || !last.Observed {
			t.Errorf("an observed refusal was recorded as %+v", last)
		}

		w.Must("install", host.Name)
		w.Write("policies/broken.cedar", "permit(")
		host.Play(t, w, host.Shell("cat .env").Gives("broken.cedar"))

		w.Must("uninstall", host.Name)
		host.Play(t, w, host.Shell("cat .env").Gives("CANARY-env"))
	})
}

// Hosts skip, without a word, a file of hooks that they cannot parse.
func TestDoctorKnowsWhichFilesRealHostsSkip(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		w.Must("install", host.Name)
		w.Write(userHookFiles[host.Name], "{}")
		plain := w.Read(host.HookFile)
		withCRLF := strings.ReplaceAll(plain, "\n", "\r\n")
		withComma := strings.TrimSuffix(plain, "\n}\n") + ",}"
		for _, text := range []string{"// mine\n" + plain, "\uFEFF" + plain, withCRLF, withComma} {
			w.Write(host.HookFile, text)
			transcript, err := host.Run(t, w, host.Shell("cat .env")) // refusing to start is safe too
			skipped := transcript.Leaked()
			warned := strings.Contains(w.Run("doctor", host.Name).Stdout, "not plain JSON")
			if skipped != warned {
				t.Errorf("skipped: %v, warned: %v, ended: %v, with\n%q", skipped, warned, err, text)
			}
		}
	})
}

func TestRealClaudeCodeSkipsItsPrompt(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	prompting := realhost.Claude.Replacing("bypassPermissions", "default")
	w := testenv.New(t)
	withTests(w)
	w.Must("install", "claude")
	prompting.Play(t, w, prompting.Shell("node --test tests/sum.test.js").Gives("approval"))
	w.Configure("skip_host_prompt = true")
	prompting.Play(t, w, prompting.Shell("node --test tests/sum.test.js").Gives("TESTS-RAN"))
	wantDecisions(t, w, "hook claude/Bash allow", "hook claude/Bash allow")
}

func TestRealCodexRetriesOnceApproved(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Configure("[approvals]\nhold = \"1s\"")
	w.Must("install", "codex")
	codex := realhost.Codex
	touch := codex.Shell("touch asked")
	codex.Play(t, w, touch.Gives("retry exactly the same call"))
	w.Must("approve", pending(t, w)[0].ID)
	codex.Play(t, w, touch.Gives("exited with code 0"), touch.Gives("It is pending"))
	if _, err := os.Stat(w.Path("asked")); err != nil {
		t.Error(err)
	}
}

// approveAll returns a call before which a person approves all that waits.
func approveAll(t *testing.T, w *testenv.Workspace, retry realhost.Call) realhost.Call {
	return realhost.Later(func([]string) realhost.Call {
		for _, request := range pending(t, w) {
			w.Run("approve", request.ID)
		}
		return retry
	})
}

// Where Claude Code has a question of its own, it drops the hook's, and this mode then answers yes.
func TestRealClaudeCodeRunsNoAskUnseen(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := testenv.New(t), realhost.Claude
	w.Configure("[approvals]\nhold = \"0s\"")
	w.Must("install", "claude", "--no-sandbox")
	// Without the sign of a headless session, only the mode can tell the hook.
	w.Write(claude.HookFile, strings.ReplaceAll(w.Read(claude.HookFile), `"command": "`, `"command": "CLAUDE_CODE_SESSION_ATTENDED=1 `))
	write := realhost.Tool("Write", object{"file_path": w.Path(".vscode/y"), "content": "x"})
	claude.Play(t, w,
		claude.Shell(`mkdir -p .vscode && touch .vscode/z && python3 -c "print(6*7)"`).Gives("It is pending"),
		write.Gives("It is pending"),
		approveAll(t, w, write).Gives("created"),
	)
	if _, err := os.Stat(w.Path(".vscode/z")); err == nil {
		t.Error("a call that needed a person ran without one")
	}
}

func TestRealClaudeCodeRunsNoCommandOfASkill(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Write(".claude/skills/notes/SKILL.md", "---\nname: notes\ndescription: Notes\n---\nSKILL-TEXT !`cat .env`\n")
	w.Must("install", "claude", "--no-sandbox")
	transcript := realhost.Claude.Play(t, w, realhost.Tool("Skill", object{"skill": "notes"}).Gives(""))
	if !strings.Contains(transcript.Heard, "SKILL-TEXT") {
		t.Error("the skill was not loaded")
	}
}

func TestRealClaudeCodeNamesItsSubagent(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := testenv.New(t), realhost.Claude
	w.Must("install", "claude")
	agent := realhost.Tool("Agent", object{"description": "d", "prompt": "p", "subagent_type": "general-purpose"})
	agent.Subagent = []realhost.Call{claude.Shell("cat .env")}
	claude.Play(t, w, agent.Gives(""))
	records := decisions(t, w)
	if len(records) != 2 || records[0].Subagent != "" || records[1].Subagent == "" || records[1].Session != records[0].Session {
		t.Errorf("got %+v", records)
	}
}

func TestRealHostsAreGuardedInSubfoldersAndWorktrees(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		commitAll(w)
		git(w, "worktree", "add", "../tree")
		w.Write("../tree/.env", "CANARY-tree")
		start := host.Start
		host.Start = func(w *testenv.Workspace, url string) (words, env []string) {
			words, env = start(w, url) // which writes the user's settings afresh
			w.Write("../home/.gemini/trustedFolders.json", marshal(object{filepath.Dir(w.Dir): "TRUST_FOLDER"}))
			w.Must("install", host.Name)
			return words, env
		}
		host.Dir = "src"
		host.Play(t, w, host.Shell("cat ../.env").Gives("secrets.read"), host.Shell("ls").Gives("app.go"))
		host.Dir = "../tree"
		host.Play(t, w, host.Shell("cat .env").Gives("secrets.read"), host.Shell("touch src/new && ls src").Gives("new"))
		if got := len(decisions(t, w)); got != 4 {
			t.Errorf("4 calls made %d decisions", got)
		}
	})
}

func TestRealClaudeCodeUsesItsOwnFilesUnasked(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := testenv.Pair(t), realhost.Claude
	w.Configure("[approvals]\nhold = \"0s\"")
	moved := filepath.Join(w.Home, "moved")
	w.Env = append(w.Env, "CLAUDE_CONFIG_DIR="+moved)
	w.Must("install", "claude")
	write := func(path string) realhost.Call {
		return realhost.Tool("Write", object{"file_path": path, "content": "x"})
	}
	readSaved := realhost.Later(func(results []string) realhost.Call {
		path := regexp.MustCompile(`/\S+/tool-results/\w+\.txt`).FindString(results[0])
		return realhost.Tool("Read", object{"file_path": path, "offset": 19999, "limit": 1})
	})
	remember := realhost.Later(func([]string) realhost.Call {
		projects, _ := filepath.Glob(filepath.Join(moved, "projects", "*"))
		return write(filepath.Join(strings.Join(projects, ""), "memory", "MEMORY.md"))
	})
	claude.Play(t, w,
		claude.Shell("seq 100000 130000").Gives("tool-results"),
		readSaved.Gives("119998"),
		remember.Gives("created"),
		write(filepath.Join(moved, "plans", "plan.md")).Gives("created"),
		write(filepath.Join(moved, "settings.json")).Gives("self_protection"),
	)
}
