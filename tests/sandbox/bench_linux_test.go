package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

// timings holds a command's time in each round.
type timings []float64

func (t timings) median() float64 { return slices.Sorted(slices.Values(t))[len(t)/2] }

// over returns the median of the rounds' ratios, which a machine's slow minutes disturb least.
func (t timings) over(baseline timings) float64 {
	ratios := make(timings, len(t))
	for round := range t {
		ratios[round] = t[round] / baseline[round]
	}
	return ratios.median()
}

// inTurn times each command in turn, round after round. The first round is not counted.
func inTurn(b *testing.B, rounds int, commands ...func() *exec.Cmd) []timings {
	times := make([]timings, len(commands))
	for round := range rounds + 1 {
		for i, command := range commands {
			cmd := command()
			start := time.Now()
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%s: %v\n%s", cmd, err, out)
			}
			if round > 0 {
				times[i] = append(times[i], time.Since(start).Seconds())
			}
			time.Sleep(30 * time.Millisecond) // for the kernel to take a sandbox down
		}
	}
	return times
}

// BenchmarkStart times a whole run of a trivial program, against Codex's sandbox.
func BenchmarkStart(b *testing.B) {
	codex, _ := filepath.Glob(testenv.Tool(b, "node/node_modules/@openai") + "/codex-linux-*/vendor/*/bin/codex")
	if len(codex) == 0 {
		b.Fatal("Codex's native program is missing; run: make tools")
	}
	small, large := newBox(b, asSelf), newBox(b, asSelf)
	for folder := range 30_000 {
		dir := large.Path(fmt.Sprintf("src/%d/%d", folder/200, folder))
		must(b, os.MkdirAll(dir, 0o755))
		for file := range 10 {
			must(b, os.WriteFile(fmt.Sprintf("%s/%d.go", dir, file), nil, 0o644))
		}
	}
	small.outside("sync")
	for b.Loop() {
		times := inTurn(b, 41,
			func() *exec.Cmd { return small.program(codex[0], "sandbox", "--", "true") },
			func() *exec.Cmd { return small.knotrust("run", "--", "true") },
			func() *exec.Cmd { return large.knotrust("run", "--", "true") })
		b.ReportMetric(times[1].median()*1000, "run-ms")
		b.ReportMetric(times[1].over(times[0]), "run/codex")
		b.ReportMetric(times[2].over(times[1]), "300k-files/run")
	}
}

// BenchmarkTestSuite runs some of this project's own tests, with a warm build cache.
// The gate's tests start git and knotrust all the time, and those of the libraries do not.
func BenchmarkTestSuite(b *testing.B) {
	b.Run("libraries", func(b *testing.B) {
		timeTests(b, "./audit ./cedar ./grants ./schema ./internal/redact ./internal/config")
	})
	b.Run("gate", func(b *testing.B) { timeTests(b, "./internal/gate/...") })
}

func timeTests(b *testing.B, packages string) {
	w := newBox(b, asSelf)
	w.useGo()
	w.outside(`rm -r src tests; git -C "` + testenv.Root() + `" -c safe.directory='*' archive --prefix=copy/ HEAD | tar x`)
	timeLine(b, w, "cd copy && go test -short -count=1 "+packages)
}

// BenchmarkProject times the line KNOTRUST_BENCH_LINE in a copy of the repository KNOTRUST_BENCH_PROJECT.
func BenchmarkProject(b *testing.B) {
	project, line := os.Getenv("KNOTRUST_BENCH_PROJECT"), os.Getenv("KNOTRUST_BENCH_LINE")
	if project == "" || line == "" {
		b.Skip("set KNOTRUST_BENCH_PROJECT and KNOTRUST_BENCH_LINE")
	}
	w := newBox(b, asSelf)
	w.useGo()
	w.useRustup()
	w.Dir = filepath.Join(w.top(), "project")
	must(b, exec.Command("cp", "-a", project, w.Dir).Run())
	w.Must("init")
	timeLine(b, w, line)
}

func timeLine(b *testing.B, w *box, line string) {
	for b.Loop() {
		times := inTurn(b, 21,
			func() *exec.Cmd { return w.program("bash", "-c", line) },
			func() *exec.Cmd { return w.knotrust("run", "-c", line) })
		b.ReportMetric(times[0].median(), "outside-s")
		b.ReportMetric(times[1].over(times[0]), "inside/outside")
	}
}

// BenchmarkInstall runs "npm ci" on 100 packages of 100 files, from a warm cache.
func BenchmarkInstall(b *testing.B) {
	w := newBox(b, asSelf)
	w.project(npmProject(w, 100, 100))
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.networked_command", "--resource", "npm ci*")
	for b.Loop() {
		times := inTurn(b, 5,
			func() *exec.Cmd { return w.program("npm", "ci") },
			func() *exec.Cmd { return w.knotrust("run", "--hold", "0s", "--", "npm", "ci") })
		b.ReportMetric(times[0].median(), "outside-s")
		b.ReportMetric(times[1].over(times[0]), "inside/outside")
	}
}
