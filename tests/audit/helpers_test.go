// Package audit_test runs the audit commands, and the doors on a log that is in trouble.
package audit_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
	"github.com/knotrust/knotrust/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// want checks an exit status, and that the output holds each text.
func want(t testing.TB, got testenv.Output, code int, texts ...string) {
	t.Helper()
	for _, text := range append(texts, "") {
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, text) {
			t.Fatalf("want exit %d and %q, got exit %d\n%s%s", code, texts, got.Code, got.Stdout, got.Stderr)
		}
	}
}

// fileCall is Claude Code's input to a hook for one of its file tools.
func fileCall(w *testenv.Workspace, tool, path string) string {
	return fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_name":%q,"tool_input":{"file_path":%q}}`, w.Dir, tool, w.Path(path))
}

func hook(w *testenv.Workspace, tool, path string, flags ...string) testenv.Output {
	return w.Pipe(fileCall(w, tool, path), append([]string{"hook", "claude"}, flags...)...)
}

func wantAllowed(t testing.TB, got testenv.Output) {
	t.Helper()
	if got != (testenv.Output{}) {
		t.Fatalf("want no objection, got %+v", got)
	}
}

// under runs knotrust as the last arguments of another program.
func under(w *testenv.Workspace, program []string, stdin string, args ...string) testenv.Output {
	w.T.Helper()
	line := slices.Concat(program, w.Command(args...).Args)
	cmd := exec.Command(line[0], line[1:]...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = w.Dir, w.Env, strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.T.Fatal(err)
	}
	return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func only(t testing.TB, pattern ...string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(pattern...))
	if len(found) != 1 {
		t.Fatalf("%q matches %q", pattern, found)
	}
	return found[0]
}

func projectFolder(w *testenv.Workspace) string { return only(w.T, w.State, "projects", "*") }
func segment(w *testenv.Workspace) string       { return only(w.T, projectFolder(w), "log", "*") }

func edit(t testing.TB, path string, change func(string) string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(change(string(text))), 0o600))
}

func firstLines(n int) func(string) string {
	return func(text string) string { return strings.Join(strings.SplitAfter(text, "\n")[:n], "") }
}

// record appends records as another process would.
func record(w *testenv.Workspace, records ...*audit.Record) {
	w.T.Helper()
	s, err := store.Open(w.T.Context(), store.Options{Dir: projectFolder(w)})
	must(w.T, err)
	storetest.Append(w.T, s, records...)
	must(w.T, s.Close())
}

func fill(w *testenv.Workspace, n int) { storetest.Fill(w.T, store.Options{Dir: projectFolder(w)}, n) }

func listed(w *testenv.Workspace, flags ...string) []audit.Record {
	w.T.Helper()
	return testenv.Lines[audit.Record](w.T, w.Must(append([]string{"audit", "list", "--json"}, flags...)...))
}

// grantScripts lets the agent write where the starter policy would ask.
func grantScripts(w *testenv.Workspace, flags ...string) (id, token string) {
	w.T.Helper()
	args := append([]string{"grant", "issue", "--json", "--for", "1h", "--action", "repo.write.files", "--resource", "scripts/**"},
		flags...)
	grant := testenv.Lines[struct{ ID, Token string }](w.T, w.Must(args...))[0]
	return grant.ID, grant.Token
}

func writeScript(w *testenv.Workspace) testenv.Output { return hook(w, "Write", "scripts/run.sh") }

const asks = `"permissionDecision":"ask"`

// eachBackEnd runs a test on a log in files, and on one in PostgreSQL.
func eachBackEnd(t *testing.T, test func(*testing.T, *testenv.Workspace)) {
	t.Parallel()
	t.Run("files", func(t *testing.T) { test(t, testenv.New(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, onPostgres(t)) })
}

func onPostgres(t *testing.T) *testenv.Workspace {
	w := testenv.New(t)
	w.Env = append(w.Env, "DATABASE_URL="+testenv.NewPostgres(t).URL)
	w.Configure(`store = "${DATABASE_URL}"`)
	return w
}

// wantOneUse checks that a grant of one use still has it, and no more.
func wantOneUse(w *testenv.Workspace) {
	w.T.Helper()
	wantAllowed(w.T, writeScript(w))
	want(w.T, writeScript(w), 0, asks)
	want(w.T, w.Run("audit", "verify"), 0)
}

func wantLog(w *testenv.Workspace, log string) {
	w.T.Helper()
	if got := w.Must("audit", "export"); got != log {
		w.T.Fatalf("the log changed:\n%s", got)
	}
}
