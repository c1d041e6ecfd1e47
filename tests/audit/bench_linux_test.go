package audit_test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
	"github.com/knotrust/knotrust/internal/testenv"
)

// contender is a command that is timed in turn with others.
type contender struct {
	name    string
	command func() *exec.Cmd
}

// race reports each one's median time and CPU time as a multiple of the first's.
func race(b *testing.B, contenders ...contender) {
	wall, cpu := make([][]time.Duration, len(contenders)), make([][]time.Duration, len(contenders))
	for b.Loop() {
		for turn := range 21 * len(contenders) {
			i := turn % len(contenders)
			c := contenders[i]
			cmd, start := c.command(), time.Now()
			if out, err := cmd.CombinedOutput(); err != nil && !strings.Contains(string(out), "was not found") {
				b.Fatalf("%s: %v\n%s", c.name, err, out)
			}
			wall[i] = append(wall[i], time.Since(start))
			cpu[i] = append(cpu[i], cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		}
	}
	median := func(all []time.Duration) float64 { slices.Sort(all); return all[len(all)/2].Seconds() }
	for i, c := range contenders {
		b.Logf("%-16s %8.1f ms %5.2f×   CPU %8.1f ms %5.2f×", c.name,
			1000*median(wall[i]), median(wall[i])/median(wall[0]), 1000*median(cpu[i]), median(cpu[i])/median(cpu[0]))
		if i > 0 {
			b.ReportMetric(median(wall[i])/median(wall[0]), c.name+"/"+contenders[0].name)
		}
	}
}

func addGrants(w *testenv.Workspace, n int) {
	key, err := keys.Local(w.State)
	must(w.T, err)
	records := make([]*audit.Record, n)
	for i := range records {
		g := grants.Grant{
			ID: fmt.Sprintf("g-%016d", i), Agent: "coder", Project: filepath.Base(projectFolder(w)),
			IssuedAt: time.Now(), Expires: time.Now().Add(time.Hour),
			Scopes: []grants.Scope{{Actions: []string{"repo.write.files"}, Resource: fmt.Sprintf("scripts/%d/**", i)}},
		}
		token, err := grants.Sign(g, key)
		must(w.T, err)
		records[i] = &audit.Record{Kind: audit.KindGrant, ID: g.ID, Agent: g.Agent, Expires: g.Expires, Token: token}
	}
	record(w, records...)
	wantAllowed(w.T, hook(w, "Write", fmt.Sprintf("scripts/%d/run.sh", n-1)))
}

// BenchmarkHook times whole hook processes with more and more live grants.
func BenchmarkHook(b *testing.B) {
	write := func(name, path string, prepare func(*testenv.Workspace)) contender {
		w := testenv.New(b)
		prepare(w)
		return contender{name, func() *exec.Cmd {
			cmd := w.Command("hook", "claude")
			cmd.Stdin = strings.NewReader(fileCall(w, "Write", path))
			return cmd
		}}
	}
	race(b,
		write("empty", "src/app.go", func(*testenv.Workspace) {}),
		write("200-grants", "scripts/7/run.sh", func(w *testenv.Workspace) { addGrants(w, 200) }),
		write("10k-grants", "scripts/7/run.sh", func(w *testenv.Workspace) { addGrants(w, 10_000) }),
	)
}

// BenchmarkLookups times look-ups among 1,000,000 records, of which 100 are from the last hour.
func BenchmarkLookups(b *testing.B) {
	const size = 1_000_000
	w := testenv.New(b)
	log, err := store.Open(b.Context(), store.Options{Dir: projectFolder(w)})
	must(b, err)
	var batch []*audit.Record
	var oldID string
	for i := range size {
		r := storetest.Decision(i)
		r.ID = "d-" + strings.ToLower(rand.Text()[:16])
		r.Time = time.Now().Add(time.Duration(i-size) * 36 * time.Second)
		if i == 1000 {
			oldID = r.ID
		}
		batch = append(batch, r)
		if len(batch) == 1000 {
			storetest.Append(b, log, batch...)
			batch = nil
		}
	}
	must(b, log.Close())
	command := func(name string, args ...string) contender {
		w.Run(args...) // the first look-up finishes the index
		return contender{name, func() *exec.Cmd { return w.Command(args...) }}
	}
	race(b,
		command("last", "audit", "list", "--last", "20"),
		command("since", "audit", "list", "--since", "1h"),
		command("explain-old", "explain", oldID),
		command("explain-mistyped", "explain", "d-0000000000000000"),
		command("report", "report", "--since", "1h"),
	)
}
