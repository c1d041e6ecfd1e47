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

var hostCalls int

// hook returns a run of Claude Code's hook on a call that must pass.
func hook(b *testing.B, w *testenv.Workspace, tool, input string) func() {
	return func() {
		hostCalls++
		cmd := w.Command("hook", "claude")
		const format = `{"hook_event_name":"PreToolUse","cwd":%q,"tool_use_id":"t%d","tool_name":%q,"tool_input":%s}`
		cmd.Stdin = strings.NewReader(fmt.Sprintf(format, w.Dir, hostCalls, tool, input))
		if objection := finish(b, cmd); objection != "" {
			b.Fatal(objection)
		}
	}
}

func BenchmarkHook(b *testing.B) {
	const line = `{"command":"go test ./... 2>&1 | tail -20"}`
	w := workspace(b, size{})
	empty, full := hook(b, w, "Bash", line), hook(b, workspace(b, size{records: million}), "Bash", line)
	node := func() { finish(b, baseline(w, "node", "-e", "0")) }
	for b.Loop() {
		median := interleave(200, 1, node, empty, full)
		report(b, "empty", median[1], "node", median[0])
		report(b, "million", median[2], "node", median[0])
	}
}

// BenchmarkSearch compares a whole hook process that judges a search with the search itself.
func BenchmarkSearch(b *testing.B) {
	source := strings.Repeat("func add(first, second int) int { return first + second }\n", 35)
	for _, files := range []int{30_000, 300_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			w := testenv.Pair(b)
			ignored := w.Read(".gitignore")
			for i := range 150 {
				ignored += fmt.Sprintf("*.out%d\n", i)
			}
			w.Write(".gitignore", ignored)
			for i := range files {
				w.Write(fmt.Sprintf("src/%d/%d/file%d.go", i/600, i/20, i), source)
			}
			rg := func() { finish(b, baseline(w, "rg", "plain README", ".")) }
			grep, line := hook(b, w, "Grep", `{"pattern":"x"}`), hook(b, w, "Bash", `{"command":"rg x"}`)
			for b.Loop() {
				median := interleave(5, 1, rg, grep, line)
				report(b, "grep", median[1], "rg", median[0])
				report(b, "line", median[2], "rg", median[0])
			}
		})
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
