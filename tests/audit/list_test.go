package audit_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

func TestFilters(t *testing.T) {
	t.Parallel()
	w := testenv.New(t) // record 1
	w.Env = append(w.Env, "TZ=Asia/Tokyo")
	record(w, &audit.Record{Kind: audit.KindResult, Time: time.Date(2020, 1, 1, 20, 0, 0, 0, time.UTC)})
	hook(w, "Read", "README.md")
	hook(w, "Read", ".env", "--agent", "reviewer")
	w.Must("task", "start", "café")
	hook(w, "Write", "scripts/run.sh")
	hook(w, "Write", ".github/workflows/ci.yml")
	for flags, seqs := range map[string]string{
		"":                                      "1 2 3 4 5 6 7",
		"--outcome deny":                        "4 7",
		"--outcome ask":                         "6",
		"--agent reviewer":                      "4",
		"--task café":                           "5 6 7",
		"--task café --kind decision":           "6 7",
		"--tool Read":                           "3 4",
		"--tool claude/Write --outcome deny":    "7",
		"--tool secrets.read":                   "4",
		"--search readme":                       "3",
		"--since 1h":                            "1 3 4 5 6 7",
		"--until 7d":                            "2",
		"--until 2020-01-02":                    "",
		"--since 2020-01-02 --until 2020-01-03": "2",
		"--until 2020-01-02T05:01":              "2",
		"--until 2020-01-01T20:00:00Z":          "",
		"--last 2":                              "6 7",
		"--last 1 --tool Read":                  "4",
		"--last 99 --outcome deny":              "4 7",
		"--last 0":                              "",
	} {
		var got []string
		for _, r := range listed(w, strings.Fields(flags)...) {
			got = append(got, fmt.Sprint(r.Seq))
		}
		if strings.Join(got, " ") != seqs {
			t.Errorf("%s: got %v, want %s", flags, got, seqs)
		}
	}
	if diff := cmp.Diff(testenv.Lines[audit.Record](t, w.Must("audit", "export")), listed(w)); diff != "" {
		t.Errorf("list differs from export:\n%s", diff)
	}
	want(t, w.Run("audit", "list", "--until", "2020-01-02 05:01"), 0, "2  2020-01-02 05:00:00  result")
	want(t, w.Run("audit", "list", "--last", "1"), 0, "deny",
		"coder  claude/Write  .github/workflows/ci.yml  task=café  reason=scope_not_allowed")
	want(t, w.Run("audit", "list", "--agent", "nobody"), 0, "No records")
	want(t, w.Run("audit", "list", "--outcome", "denied"), 2, `"denied"`, "allow, ask, deny")
	want(t, w.Run("audit", "list", "--since", "yesterday"), 2, `"yesterday" is not a time`)
}

func TestAgentsTextStaysText(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Pipe(`{"tool_name":"Read","tool_input":{"file_path":"a\n     3  allow\u001b[2J\u202eb"}}`, "hook", "claude")
	out := w.Must("audit", "list", "--kind", "decision")
	if strings.Count(out, "\n") != 1 || !strings.Contains(out, `a\n     3  allow\u{1b}[2J\u{202e}b`) {
		t.Errorf("%q", out)
	}
}

func TestBrokenPolicyHidesNoRecord(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("policies/broken.cedar", "permit (")
	want(t, w.Run("audit", "list"), 0, "trust")
	want(t, w.Run("audit", "verify"), 0, "OK: 1 record,")
}

// follow starts "audit list --follow", and returns its output and errors by line.
func follow(w *testenv.Workspace, flags ...string) (wantLine func(text string)) {
	cmd := w.Command(append([]string{"audit", "list", "--follow"}, flags...)...)
	out, err := cmd.StdoutPipe()
	must(w.T, err)
	cmd.Stderr = cmd.Stdout
	must(w.T, cmd.Start())
	deadline := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	w.T.Cleanup(func() {
		deadline.Reset(0)
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(out)
	return func(text string) {
		w.T.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), text) {
			w.T.Fatalf("want a line with %q, got %q", text, lines.Text())
		}
	}
}

func TestFollow(t *testing.T) {
	eachBackEnd(t, func(_ *testing.T, w *testenv.Workspace) {
		hook(w, "Read", "older")
		hook(w, "Read", "old")
		wantLine := follow(w, "--last", "1", "--outcome", "allow")
		wantLine("Read  old")
		for i := range 3 {
			hook(w, "Read", ".env")
			hook(w, "Read", fmt.Sprint("new", i))
			wantLine(fmt.Sprint("new", i))
		}
	})
}

func TestFollowNoticesAShortenedLog(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	hook(w, "Read", "README.md")
	wantLine := follow(w, "--kind", "decision")
	wantLine("README.md")
	edit(t, segment(w), firstLines(1))
	wantLine("record 2 is no longer in the audit log")
}
