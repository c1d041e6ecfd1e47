package prove_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv"
)

// medians runs the jobs in turn, round after round, so that a busy machine slows
// them alike. It returns each one's median in milliseconds.
func medians(b *testing.B, jobs ...func()) []float64 {
	times := make([][]float64, len(jobs))
	for b.Loop() {
		for turn := range 5 * len(jobs) {
			i, start := turn%len(jobs), time.Now()
			jobs[i]()
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
		}
	}
	b.ReportMetric(0, "ns/op")
	all := make([]float64, len(jobs))
	for i, t := range times {
		slices.Sort(t)
		all[i] = t[len(t)/2]
	}
	return all
}

// run returns a job that runs a whole process, which must print want.
func run(w *testenv.Workspace, want string, args ...string) func() {
	return func() {
		if out := w.Run(args...); !strings.Contains(out.Stdout, want) {
			w.T.Fatalf("%v: want %q, got %+v", args, want, out)
		}
	}
}

// BenchmarkStarterClaims compares prove with lint and the start of the solver,
// which is the time that it takes to answer an empty question.
func BenchmarkStarterClaims(b *testing.B) {
	w := testenv.New(b)
	t := medians(b, run(w, "11 proved", "prove", starter.ClaimsFile), run(w, "no findings", "lint"), func() {
		solver := exec.Command("cvc5", "--lang=smt2", "--incremental", "--produce-models", "--strings-exp")
		solver.Stdin = strings.NewReader("(set-logic QF_SNIA)(check-sat)")
		if err := solver.Run(); err != nil {
			b.Fatal(err)
		}
	})
	b.ReportMetric(t[0], "prove-ms")
	b.ReportMetric(t[1], "lint-ms")
	b.ReportMetric(t[2], "start-ms")
	b.ReportMetric(t[0]/(t[1]+t[2]), "prove/(lint+start)")
	b.ReportMetric(t[0]/(t[1]+11*t[2]), "prove/(lint+start-per-claim)")
}

// BenchmarkGrowth adds policies to the starter's. With "tools", each tool has
// four. With "paths", all are about writing, as three of the starter claims are.
// prove has one more claim, about the added policies; diff sees one of them widened.
func BenchmarkGrowth(b *testing.B) {
	for _, layout := range []struct {
		name, claim string
		policies    []string
	}{
		{"tools", `forbid (principal, action in Action::"tools.call", resource)
			when { context.input has amount && context.input.amount == 5001 }
			unless { principal.approved || principal.granted || resource.mapped };`, []string{
			`permit (principal in Role::"code_writer", action == Action::"s/t#", resource) when { context.input.amount <= 1# };`,
			`permit (principal in Role::"admin", action == Action::"s/t#", resource) when { context.input.amount <= 5000 };`,
			`forbid (principal, action == Action::"s/t#", resource) when { context.input.to like "*@bad#.example" };`,
			`forbid (principal, action == Action::"s/t#", resource) when { context.history.count > 1# };`,
		}},
		{"paths", `forbid (principal, action == Action::"repo.write.files", resource in Path::"vendor")
			unless { principal.approved || principal.granted || principal in Role::"supervised" || resource in Label::"writable" };`, []string{
			`permit (principal in Role::"code_writer", action == Action::"repo.write.files", resource in Path::"team#")
			when { resource in Label::"writable" && context.history.count <= 1# };`,
			`permit (principal in Role::"code_writer", action == Action::"repo.write.files", resource)
			when { resource.path like "docs#/*.md" && principal.approved };`,
			`forbid (principal, action == Action::"repo.write.files", resource in Path::"team#/generated");`,
			`forbid (principal, action == Action::"repo.write.files", resource) when { resource.path like "*.lock#" };`,
		}},
	} {
		for _, n := range []int{12, 100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", layout.name, n), func(b *testing.B) {
				var text strings.Builder
				for i := range n / len(layout.policies) {
					fmt.Fprintln(&text, strings.ReplaceAll(strings.Join(layout.policies, "\n"), "#", fmt.Sprint(i)))
				}
				base, w := testenv.New(b), testenv.New(b)
				w.Write("policies/more.cedar", text.String())
				w.Write("old/all.cedar",
					starter.Policy+strings.NewReplacer("<= 10 }", "<= 9 }", `"team0/generated"`, `"team0"`).Replace(text.String()))
				w.Write("more.cedar", layout.claim)
				t := medians(b,
					run(base, "11 proved", "prove", starter.ClaimsFile), run(w, "11 proved", "prove", starter.ClaimsFile),
					run(w, "1 proved", "prove", "more.cedar"), run(w, "actions: 1 wider", "diff", "old"),
				)
				b.ReportMetric(t[0], "starter-ms")
				b.ReportMetric(t[1]/t[0], "starter-claims/starter")
				b.ReportMetric(t[2]/t[0], "own-claim/starter")
				b.ReportMetric(t[3]/t[0], "diff/starter")
			})
		}
	}
}
