package doors

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// hostTool sends a hook one of its host's own tools under a call id.
func hostTool(w *testenv.Workspace, id, tool string, input object, hook ...string) testenv.Output {
	return w.Pipe(marshal(object{
		"hook_event_name": "PreToolUse", "cwd": w.Dir, "permission_mode": "default",
		"tool_use_id": id, "tool_name": tool, "tool_input": input,
	}), append([]string{"hook"}, hook...)...)
}

func line(text string) object { return object{"command": text} }

func TestAHookReusesOnlyADecisionMadeOnTheSameTerms(t *testing.T) {
	w := testenv.New(t)
	expect.Same(t, "observed", 0, hostTool(w, "a", "Bash", line("cat .env"), "claude", "--observe").Code)
	expect.Same(t, "then enforced", 2, hostTool(w, "a", "Bash", line("cat .env"), "claude").Code)

	edit := object{"file_path": w.Path("src/app.go"), "content": "x"}
	expect.Same(t, "under edit", 0, hostTool(w, "b", "Write", edit, "claude").Code)
	expect.Same(t, "then under review", 2, hostTool(w, "b", "Write", edit, "claude", "--profile", "review").Code)

	before := len(decisions(w))
	expect.Same(t, "under edit again", 0, hostTool(w, "b", "Write", edit, "claude").Code)
	expect.Same(t, "decisions after a true repeat", before, len(decisions(w)))
}

func TestAUseIsSpentOnEveryPath(t *testing.T) {
	for name, flags := range map[string][]string{"prompted": {"claude"}, "observed": {"claude", "--observe"}} {
		t.Run(name, func(t *testing.T) {
			w := testenv.New(t)
			w.Must("grant", "issue", "--for", "1h", "--action", "secrets.read", "--resource", ".env", "--uses", "1")
			hostTool(w, "a", "Bash", line("cat .env; frobnicate"), flags...)
			expect.Same(t, "the first call", audit.Ask, lastDecision(w).Outcome)
			hostTool(w, "b", "Bash", line("cat .env; frobnicate"), flags...)
			expect.Same(t, "the second call", "missing_role", lastDecision(w).Reason)
		})
	}
}

func TestARejectionOutlastsAGrantAndATask(t *testing.T) {
	w := testenv.New(t)
	w.Must("task", "start", "T")
	gate := embedded(w)
	call := knotrust.Call{Tool: "repo.write.files", Arguments: []byte(`{"path":"Makefile"}`)}
	w.Must("reject", gate.Authorize(t.Context(), call).Approval, "--why", "use the script")
	w.Must("task", "end")
	w.Must("task", "start", "T")
	w.Must("grant", "issue", "--for", "1h", "--action", "repo.write.files", "--resource", "**")
	expect.Same(t, "Check", "rejected", gate.Check(t.Context(), call).Reason)
	expect.Holds(t, gate.Authorize(t.Context(), call).Message, "use the script")
}

func TestAnApprovalHoldsOnlyForTheFileAsItWasShown(t *testing.T) {
	w := testenv.New(t)
	w.Configure("[approvals]\nhold = \"0s\"")
	through, overwrite := hookDoor("codex")(w), call{write, object{"path": w.Path("Makefile"), "content": "theirs"}}
	through(overwrite)
	first := lastDecision(w).Approval
	w.Write("Makefile", "a person's lines\n")
	out := w.Run("approve", first)
	expect.Holds(t, out.Stderr, "has changed")
	if out.Code == 0 || through(overwrite) {
		t.Fatal("the approval held")
	}
	expect.Holds(t, w.Must("approvals"), "-a person's lines")
	w.Must("approve", lastDecision(w).Approval)
	expect.Same(t, "the call that was shown anew runs", true, through(overwrite))
}

func TestCodeOutsideACommandsNameGetsNoLastingGrant(t *testing.T) {
	w := testenv.New(t)
	for _, text := range []string{"python3 - <<EOF\nprint(1)\nEOF", "echo 'print(1)' | python3", "node <<< 'console.log(1)'"} {
		hostTool(w, text, "Bash", line(text), "codex", "--hold", "0s")
		expect.Holds(t, w.Run("approve", lastDecision(w).Approval, "--for", "1h").Stderr, "only be approved once")
	}
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other", "--resource", "python3 -")
	expect.Holds(t, w.Run("check", "shell", "python3 - <<EOF\nprint(2)\nEOF").Stdout, "ASK")
}

func TestADanglingLinkAmongThePoliciesIsAnError(t *testing.T) {
	w := testenv.New(t)
	w.Write("../shared/deny.cedar", `forbid (principal, action, resource in Path::"docs");`)
	if err := os.Symlink("../../shared", w.Path("policies/team")); err != nil {
		t.Fatal(err)
	}
	w.Must("trust", "--yes")
	if err := os.RemoveAll(w.Path("../shared")); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{{"lint"}, {"trust", "--yes"}, {"check", "repo.read.files", "path=docs/guide.md"}} {
		out := w.Run(command...)
		if out.Code == 0 || !strings.Contains(out.Stdout+out.Stderr, "policies/team is a link that leads nowhere") {
			t.Errorf("%s: %+v", command[0], out)
		}
	}
}

func TestAPermitIsNotRedeemedUnderUntrustedRules(t *testing.T) {
	w := testenv.New(t)
	gate := embedded(w)
	readme := knotrust.Call{Tool: "repo.read.files", Arguments: []byte(`{"path":"README.md"}`)}
	permit := gate.Authorize(t.Context(), readme).Permit
	// With no copy of the trusted files, nothing stands in for the changed ones.
	for _, kept := range must(filepath.Glob(w.State + "/projects/*/kept/*")) {
		os.Remove(kept)
	}
	w.Write("policies/new.cedar", `permit (principal, action, resource);`)
	_, err := gate.Invoke(t.Context(), permit, readme, knotrust.Driver{Run: func(context.Context, knotrust.Call) (json.RawMessage, error) {
		t.Error("the driver ran")
		return nil, nil
	}})
	expect.Holds(t, fmt.Sprint(err), "knotrust trust")
}
