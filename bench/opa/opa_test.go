package opa_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTheRulesAreEquivalent(t *testing.T) {
	ours, theirs, random := knotrust(t, 100), opa(t, 100), rand.New(rand.NewPCG(1, 2))
	answers := map[bool]int{}
	for range 2000 {
		c := call{
			tool: toolName(random.IntN(27)), role: []string{"support", "admin", "suspended", "guest"}[random.IntN(4)],
			account: []string{"a-1", "x-internal-1", "internal-1"}[random.IntN(3)],
			amount:  99 + random.IntN(3), count: 998 + random.IntN(4), approved: random.IntN(3) == 0,
		}
		allowed := ours(c)()
		if answers[allowed]++; theirs(c)() != allowed {
			t.Fatalf("%+v: knotrust says %v, and OPA the opposite", c, allowed)
		}
	}
	if min(answers[true], answers[false]) < 200 {
		t.Errorf("the calls are too one-sided: %v", answers)
	}
}

// BenchmarkEvaluate times batches of one allowed request on each engine in turn,
// and reports the medians and their ratio.
func BenchmarkEvaluate(b *testing.B) {
	const rounds, batch = 200, 100
	for _, n := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint("policies=", n), func(b *testing.B) {
			c := call{tool: toolName(n / 8), role: "support", account: "a-1", amount: 50, count: 3}
			engines := [...]func() bool{knotrust(b, n)(c), opa(b, n)(c)}
			var times [len(engines)][]time.Duration
			for b.Loop() {
				for turn := range rounds * len(engines) {
					i, start := turn%len(engines), time.Now()
					for range batch {
						if !engines[i]() {
							b.Fatal("denied")
						}
					}
					times[i] = append(times[i], time.Since(start)/batch)
				}
			}
			ours, theirs := median(times[0]), median(times[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "knotrust-ns")
			b.ReportMetric(theirs, "opa-ns")
			b.ReportMetric(theirs/ours, "opa/knotrust")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
