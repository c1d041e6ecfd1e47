package hosts_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

func start(t *testing.T, cmd *exec.Cmd) (wait func() testenv.Output) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() testenv.Output {
		_ = cmd.Wait()
		return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	}
}

// held starts a hook, and returns once its call waits for a person.
func held(t *testing.T, w *testenv.Workspace, host, input string) (id string, p *os.Process, wait func() testenv.Output) {
	t.Helper()
	cmd := w.Command("hook", host, "--hold", "2m")
	cmd.Stdin = strings.NewReader(input)
	wait = start(t, cmd)
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if open := pending(t, w); len(open) > 0 {
			return open[0].ID, cmd.Process, wait
		}
	}
	t.Fatal("the call was never held")
	return "", nil, nil
}

func TestHeldApproval(t *testing.T) {
	w := testenv.New(t)
	call := func(line, id string) string {
		return strings.Replace(shellCall(w, "codex", line), `"c1"`, marshal(id), 1)
	}

	id, _, wait := held(t, w, "codex", call("touch a", "1"))
	w.Must("approve", id)
	wantReply(t, "codex", wait(), "", "")

	// It ran once. A repeat waits again, and may be approved after the hold.
	out := w.Pipe(call("touch a", "2"), "hook", "codex", "--hold", "10ms")
	id = pending(t, w)[0].ID
	wantReply(t, "codex", out, "deny", id)
	w.Must("approve", id)
	wantReply(t, "codex", w.Pipe(call("touch a", "3"), "hook", "codex", "--hold", "0s"), "", "")

	id, _, wait = held(t, w, "cursor", shellCall(w, "cursor", "touch b"))
	w.Must("reject", id)
	wantReply(t, "cursor", wait(), "deny", "rejected")

	id, process, wait := held(t, w, "codex", call("touch c", "4"))
	if err := process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	wantReply(t, "codex", wait(), "deny", id)
}

func TestAHostsPromptStandsForTheLocalIssuerOnly(t *testing.T) {
	w := testenv.New(t)
	w.Configure("[issuers.lead]\nkey = \"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\"")
	w.Policy("lead", `forbid (principal, action, resource == Path::"Makefile") unless { principal.approved_by.contains(Issuer::"lead") };`)
	hook := func(line string) testenv.Output {
		return w.Pipe(shellCall(w, "claude", line), "hook", "claude", "--hold", "0s")
	}
	wantReply(t, "claude", hook("touch a"), "ask", "approval")
	wantReply(t, "claude", hook("touch Makefile"), "deny", "pending")
	w.Configure("trust_local = false")
	wantReply(t, "claude", hook("touch b"), "deny", "pending")
}

// Codex runs the workspace's hook and the user's side by side.
func TestOneApprovalAnswersBothHooksOfACall(t *testing.T) {
	w := testenv.New(t)
	input := shellCall(w, "codex", "touch a")
	id, _, first := held(t, w, "codex", input)
	_, _, second := held(t, w, "codex", input)
	w.Must("approve", id)
	wantReply(t, "codex", first(), "", "")
	wantReply(t, "codex", second(), "", "")
}
