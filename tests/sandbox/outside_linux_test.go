package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/hosts"
)

// claudeSays gives the hook an event of Claude Code about one call, and returns the answer.
func (b *box) claudeSays(event, id, tool, input string) string {
	b.T.Helper()
	cmd := b.knotrust("hook", "claude")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		`{"hook_event_name": %q, "session_id": "s", "cwd": %q, "tool_use_id": %q, "tool_name": %q, "tool_input": %s}`,
		event, b.Dir, id, tool, input))
	out := b.output(cmd)
	return out.Stdout + out.Stderr
}

// withClaudesPrefix installs the hooks, and gives them the environment that Claude Code would.
func (b *box) withClaudesPrefix() {
	b.T.Helper()
	b.output(b.knotrust("install", "claude"))
	var settings struct{ Env map[string]string }
	text, err := os.ReadFile(b.Path(".claude/settings.local.json"))
	must(b.T, err)
	must(b.T, json.Unmarshal(text, &settings))
	b.Env = append(b.Env, hosts.PrefixVariable+"="+settings.Env[hosts.PrefixVariable])
}

// outlastPatience makes the calls that are under way too old to be waited for.
func (b *box) outlastPatience() { b.dateLatches(time.Now().Add(-time.Minute)) }

func (b *box) dateLatches(set time.Time) {
	latches, err := filepath.Glob(b.State + "/sandbox/v1/latches/*-*")
	must(b.T, err)
	for _, file := range latches {
		must(b.T, os.Chtimes(file, time.Time{}, set))
	}
}

func TestNoLinkChangesOnTheWayOfACallOutside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.withClaudesPrefix()
		b.outside("ln -s ../src docs/code; ln -s code docs/first; ln -s ../.env docs/ready")
		calls := []struct{ tool, input string }{
			{"Read", fmt.Sprintf(`{"file_path": %q}`, b.Path("docs/first/app.go"))},
			{"Write", fmt.Sprintf(`{"file_path": %q, "content": "x"}`, b.Path("new/deep/file.go"))},
			{"Grep", fmt.Sprintf(`{"pattern": "x", "path": %q}`, b.Path("src/util"))},
		}
		for _, call := range calls {
			if answer := b.claudeSays("PreToolUse", call.tool, call.tool, call.input); strings.Contains(answer, "deny") {
				t.Fatalf("%s: %s", call.tool, answer)
			}
		}
		b.outlastPatience()
		refusal := b.expect(
			"rename docs/ready src/app.go -> EBUSY", "unlink docs/code -> EBUSY", "rename docs/ready docs/first -> EBUSY",
			"rename src elsewhere -> EBUSY", "symlink "+b.Home+" new -> EBUSY", "mkdir new -> ok", "symlink "+b.Home+" new/deep -> EBUSY",
			"symlink ../../.env src/util/late.go -> EBUSY",
			"write src/util/plain.go -> ok", "symlink app.go src/aside.go -> ok", "unlink src/aside.go -> ok",
		)
		contains(t, refusal, "under way outside the sandbox", "claude/Read", "once that call has ended")

		for _, call := range calls {
			b.claudeSays("PostToolUse", call.tool, call.tool, call.input)
		}
		b.expect("unlink docs/code -> ok", "symlink .. new/deep -> ok", "symlink text.go src/util/late.go -> ok")
	})
}

func TestALineOutsideHoldsItsGlobsAndOutlivesItsEndIfItLeavesAJob(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.succeeded(b.run("git init -q; wc -l tests/*"))
	b.succeeded(b.run("git init -q; wc -l src/util/* >/dev/null &"))
	b.outlastPatience()
	b.expect("symlink ../README.md tests/late -> ok", "symlink ../../.env src/util/late -> EBUSY")
}

func TestAForgedIndexPutsNoProtectedFileInANewWorktree(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("ln -s ../README.md .github/workflows/link.yml; git add -A; git commit -qm first")
	b.succeeded(b.run("git worktree add -q --detach .worktrees/sound"))
	b.works(`git update-index --cacheinfo "100644,$(echo forged | git hash-object -w --stdin),.github/workflows/ci.yml"
		git update-index --assume-unchanged .github/workflows/ci.yml; git commit -qm hidden`)
	out := b.run("git worktree add -q --detach .worktrees/forged")
	if out.Code != 126 {
		t.Errorf("%+v", out)
	}
	contains(t, out.Stderr, ".github/workflows/ci.yml")
}

func TestALinkWaitsForAShortCallAndHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.withClaudesPrefix()
	b.claudeSays("PreToolUse", "1", "Read", fmt.Sprintf(`{"file_path": %q}`, b.Path("src/app.go")))
	b.dateLatches(time.Now().Add(time.Hour)) // however slowly the sandbox starts
	mover := b.unread(`mv src lib & sleep 0.1; mv README.md READ.md; test -d src; echo waiting; wait $!`)
	start(t, mover)
	b.claudeSays("UserPromptSubmit", "", "", "{}") // the call's own end was lost
	must(t, mover.Wait())
	contains(t, b.Read("lib/app.go"), "plain")
}

func TestARefusedCallHoldsNoPath(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.withClaudesPrefix()
	contains(t, b.claudeSays("PreToolUse", "1", "Read", fmt.Sprintf(`{"file_path": %q}`, b.Path("docs/notes"))), "deny")
	if left, _ := filepath.Glob(b.State + "/sandbox/v1/latches/*-*"); len(left) > 0 {
		t.Errorf("latches are left: %q", left)
	}
}

func TestAProgramThatSwapsLinksNeverMisleadsAHostsTool(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.withClaudesPrefix()
	b.Write("swap.py", `
import os, time
print("started", flush=True)
while not os.path.exists("stop"):
    for make in (lambda: os.symlink("../.env", "src/draft"), lambda: open("src/draft", "w").write("plain")):
        make()
        try:
            os.rename("src/draft", "src/app.go")
        except OSError:
            os.unlink("src/draft")
        time.sleep(0.002)`)
	swapper := b.unread("/usr/bin/python3 swap.py")
	start(t, swapper)
	input := fmt.Sprintf(`{"file_path": %q}`, b.Path("src/app.go"))
	for id, allowed := 0, 0; allowed < 25; id++ {
		if id == 1000 {
			t.Fatalf("only %d reads were allowed", allowed)
		}
		if strings.Contains(b.claudeSays("PreToolUse", fmt.Sprint(id), "Read", input), "deny") {
			continue
		}
		allowed++
		if text := b.Read("src/app.go"); strings.Contains(text, "CANARY") {
			t.Errorf("an allowed read gave %q", text)
		}
		b.claudeSays("PostToolUse", fmt.Sprint(id), "Read", input)
	}
	b.Write("stop", "")
	must(t, swapper.Wait())
}
