package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// score is a run of the official suite: each check's status, by scenario.
type score struct {
	checks       []string
	passed, exit int
}

var runStamp = regexp.MustCompile(`-\d{4}-\d\d-\d\dT.*`)

func conform(t *testing.T, suite, url string, flags ...string) score {
	t.Helper()
	dir := t.TempDir()
	script := testenv.Tool(t, "node/node_modules/"+suite+"/dist/index.js")
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "conda/bin/node"),
		append([]string{script, "server", "--url", url, "-o", dir}, flags...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	files, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	if len(files) == 0 {
		t.Fatalf("the suite did not run: %v\n%s", err, out)
	}
	s := score{exit: cmd.ProcessState.ExitCode()}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		scenario := runStamp.ReplaceAllString(filepath.Base(filepath.Dir(file)), "")
		for _, check := range decode[[]struct{ ID, Status string }](t, string(text)) {
			if check.Status == "SUCCESS" {
				s.passed++
			} else if check.Status != "FAILURE" {
				continue // notes and warnings are not scored
			}
			s.checks = append(s.checks, scenario+" "+check.ID+" "+check.Status)
		}
	}
	slices.Sort(s.checks)
	return s
}

func TestConformanceIsTheSameThroughTheGateway(t *testing.T) {
	for _, tc := range []struct {
		name, suite, stateless string
		flags                  []string
		passed                 int
	}{
		{"0.1.16", "conformance-legacy", "false", nil, 40},
		{legacy, "conformance-modern", "false", []string{"--requirements", legacy}, 82},
		{modern, "conformance-modern", "true", []string{"--requirements", modern}, 165},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			direct := conform(t, tc.suite, conformanceServer(t, "-stateless="+tc.stateless), tc.flags...)
			if direct.passed != tc.passed || direct.exit != 0 {
				t.Errorf("directly, %d checks pass and the exit status is %d; want %d and 0", direct.passed, direct.exit, tc.passed)
			}
			w := testenv.New(t)
			w.Configure(fmt.Sprintf("[servers.url]\nurl = %q\n[servers.command]\ncommand = [%q]",
				conformanceServer(t, "-stateless="+tc.stateless), testenv.Build(t, everything)))
			w.Policy("all", allowAll)
			gateway := serve(w)
			for _, server := range []string{"url", "command"} {
				got := conform(t, tc.suite, gateway.url+"/mcp/"+server, tc.flags...)
				t.Logf("%d checks pass directly, and %d through the gateway to a %s", direct.passed, got.passed, server)
				// The gateway keeps streams for resuming even where the server does not.
				if i := slices.Index(got.checks, "server-server-sse-polling server-sse-priming-event SUCCESS"); i >= 0 {
					got.checks, got.passed = slices.Delete(got.checks, i, i+1), got.passed-1
				}
				if diff := cmp.Diff(direct, got, cmp.AllowUnexported(score{})); diff != "" {
					t.Errorf("to a %s (-direct +gateway):\n%s", server, diff)
				}
			}
			gateway.stop()
			if !slices.ContainsFunc(records(w), func(r audit.Record) bool { return r.Door == "serve" && r.Tool == "test_simple_text" }) {
				t.Error("the suite's calls were not recorded")
			}
		})
	}
}
