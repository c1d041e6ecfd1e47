package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

func finish(b *testing.B, cmd *exec.Cmd) string {
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func BenchmarkHook(b *testing.B) {
	calls := 0
	hook := func(w *testenv.Workspace) func() {
		return func() {
			calls++
			cmd := w.Command("hook", "claude")
			cmd.Stdin = strings.NewReader(fmt.Sprintf(
				`{"hook_event_name":"PreToolUse","cwd":%q,"tool_use_id":"t%d","tool_name":"Bash","tool_input":{"command":"go test ./... 2>&1 | tail -20"}}`,
				w.Dir, calls))
			if objection := finish(b, cmd); objection != "" {
				b.Fatal(objection)
			}
		}
	}
	empty, full := hook(workspace(b, size{})), hook(workspace(b, size{records: million}))
	node := func() { finish(b, exec.CommandContext(b.Context(), "node", "-e", "0")) }
	for b.Loop() {
		median := interleave(200, 1, node, empty, full)
		report(b, "empty", median[1], "node", median[0])
		report(b, "million", median[2], "node", median[0])
	}
}

func BenchmarkVerify(b *testing.B) {
	w, path := workspace(b, size{records: million}), filepath.Join(b.TempDir(), "log.jsonl")
	file, err := os.Create(path)
	must(b, err)
	export := w.Command("audit", "export")
	export.Stdout = file
	must(b, export.Run())
	must(b, file.Close())
	for b.Loop() {
		median := interleave(5, 1,
			func() { finish(b, exec.CommandContext(b.Context(), "sha256sum", path)) },
			func() { finish(b, w.Command("audit", "verify", path)) })
		report(b, "verify", median[1], "sha256sum", median[0])
	}
	verify := w.Command("audit", "verify", path)
	must(b, verify.Start())
	var peak float64
	for mib := 1.0; mib > 0; time.Sleep(10 * time.Millisecond) {
		mib = residentMiB(b, verify.Process.Pid)
		peak = max(peak, mib)
	}
	must(b, verify.Wait())
	b.ReportMetric(peak, "peak-MiB")
}
