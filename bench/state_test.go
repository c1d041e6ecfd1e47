package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/testenv"
)

const million = 1_000_000

// size is how much a workspace holds beside the starter policy.
type size struct{ grants, policies, records int }

func workspace(b *testing.B, s size) *testenv.Workspace {
	b.Helper()
	w := testenv.Pair(b)
	if s.policies > 0 {
		w.Policy("scoped", scopedPolicies(s.policies))
	}
	b.Setenv("KNOTRUST_HOME", w.State)
	g, err := gate.Open(b.Context(), gate.Options{Path: w.Path("knotrust.toml"), Door: "wrap"})
	must(b, err)
	for i := range s.grants {
		scope := grants.Scope{Actions: []string{"repo.write.files"}, Resource: fmt.Sprintf("services/s%d/**", i)}
		if i%2 == 0 {
			scope = grants.Scope{Actions: []string{fmt.Sprintf("everything/tool%d", i)}, Resource: "*"}
		}
		_, err := g.Issue(b.Context(), grants.Grant{Expires: time.Now().Add(time.Hour), Scopes: []grants.Scope{scope}}, nil, "")
		must(b, err)
	}
	fillLog(b, g, s.records)
	must(b, g.Close())
	return w
}

// scopedPolicies names a tool, a folder or an agent in each policy's scope.
func scopedPolicies(n int) string {
	shapes := []string{
		`forbid (principal, action == Action::"everything/tool%d", resource) unless { principal.granted };`,
		`permit (principal, action == Action::"repo.write.files", resource in Path::"services/s%d") when { principal.granted };`,
		`permit (principal == Agent::"agent%d", action in Action::"tools.call", resource) when { resource.mapped };`,
	}
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "@id(\"p%d\")\n"+shapes[i%len(shapes)]+"\n", i, i)
	}
	return text.String()
}

// fillLog appends copies of a real decision, each with its result.
func fillLog(b *testing.B, g *gate.Gate, records int) {
	b.Helper()
	if records == 0 {
		return
	}
	d := g.Decide(b.Context(), gate.Request{Call: entities.Call{
		Server: "filesystem", Tool: "read_text_file", Arguments: json.RawMessage(`{"path":"src/app.go"}`),
	}})
	if d.Next() != gate.Run {
		b.Fatal(d.Text())
	}
	log, err := gate.OpenStore(b.Context(), d.Rules.Project, false)
	must(b, err)
	defer log.Close()
	const batch = 1000
	for n := 0; n < records; n += batch {
		must(b, log.Update(b.Context(), func(*state.State) (all []*audit.Record, err error) {
			for i := 0; i < batch; i += 2 {
				decision := *d.Record()
				decision.ID, decision.Time = fmt.Sprintf("d-%016d", n+i), time.Time{}
				all = append(all, &decision, &audit.Record{
					Kind: audit.KindResult, Decision: decision.ID, Agent: d.Agent, Server: d.Server, Tool: d.Tool,
					Driver: "mcp", Success: new(true), DurationUS: 412,
				})
			}
			return all, nil
		}))
	}
}

// baseline returns a command with the workspace's folder and clean environment, as knotrust has them.
func baseline(w *testenv.Workspace, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.T.Context(), name, args...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	return cmd
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// interleave runs each piece of work in turn, block times in a row, for so
// many rounds. It returns the median time of each.
func interleave(rounds, block int, work ...func()) []time.Duration {
	times := make([][]time.Duration, len(work))
	for round := range rounds {
		for turn := range work {
			i := (turn + round) % len(work)
			for range block {
				start := time.Now()
				work[i]()
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	medians := make([]time.Duration, len(work))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][len(times[i])/2]
	}
	return medians
}

// report gives a time in microseconds, and its ratio to the baseline.
func report(b *testing.B, name string, took time.Duration, baseline string, base time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took.Microseconds()), name+"-µs")
	b.ReportMetric(float64(base.Microseconds()), baseline+"-µs")
	b.ReportMetric(float64(took)/float64(base), name+"/"+baseline)
}
