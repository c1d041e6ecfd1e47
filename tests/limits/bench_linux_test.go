package limits

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

// BenchmarkGrowth compares an allowed call with one that is ten times as large.
// The time of a trivial call is taken off both.
func BenchmarkGrowth(b *testing.B) {
	for name, input := range map[string]func(scale int) string{
		"bytes": func(n int) string {
			return call("Write", `{"file_path":"src/a","content":"`+strings.Repeat("some text ", n*300_000)+`"}`)
		},
		"keys":     func(n int) string { return wideObject(n * 10_000) },
		"paths":    func(n int) string { return readFiles(n * 900) },
		"commands": func(n int) string { return shell("ls;" + repeat(n*400, "cat src/f#;")) },
	} {
		b.Run(name, func(b *testing.B) {
			// Each size has its own log, since a hook reads the last record.
			w := []*testenv.Workspace{testenv.Pair(b), testenv.Pair(b), testenv.Pair(b)}
			for b.Loop() {
				var times [3][]time.Duration
				for range 9 {
					for i, text := range []string{input(0), input(1), input(10)} {
						start := time.Now()
						if out := w[i].Pipe(text, "hook", "claude"); out != (testenv.Output{}) {
							b.Fatalf("%+v", out)
						}
						times[i] = append(times[i], time.Since(start))
					}
				}
				median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[4]) }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(2)/1e6, "large-ms")
				b.ReportMetric((median(2)-median(0))/(median(1)-median(0)), "large/small")
			}
		})
	}
}

// BenchmarkTooWide compares the refusal of 1,000,000 keys with a call that has 100,000.
func BenchmarkTooWide(b *testing.B) {
	w := testenv.Pair(b)
	median := func(input string, status int) float64 {
		var times []float64
		for range 9 {
			start := time.Now()
			if out := w.Pipe(input, "hook", "claude"); out.Code != status {
				b.Fatalf("%+v", out)
			}
			times = append(times, time.Since(start).Seconds()*1000)
		}
		return slices.Sorted(slices.Values(times))[4]
	}
	for b.Loop() {
		allowed, refused := median(wideObject(100_000), 0), median(wideObject(1_000_000), 2)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(refused, "refused-ms")
		b.ReportMetric(refused/allowed, "refused/allowed")
	}
}
