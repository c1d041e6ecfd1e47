package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

const (
	rounds = 3
	round  = 3 * time.Second
)

// perSecond has all clients do their work for a round.
func perSecond(b *testing.B, want string, work func(client int) response) float64 {
	var wg sync.WaitGroup
	var done atomic.Int64
	start := time.Now()
	for i := range clients {
		wg.Go(func() {
			for time.Since(start) < round {
				if got := work(i); !strings.Contains(got.body, want) {
					b.Errorf("got %s", got.body)
					return
				}
				done.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(done.Load()) / time.Since(start).Seconds()
}

var tps = regexp.MustCompile(`tps = ([0-9.]+)`)

func (m *team) pgbench(statement string, flags ...string) float64 {
	cmd := exec.Command(m.db.Program("pgbench"), append(flags, "--no-vacuum", "--file=-", m.db.URL)...)
	cmd.Stdin = strings.NewReader(statement)
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.T.Fatalf("%v\n%s", err, out)
	}
	rate, _ := strconv.ParseFloat(string(tps.FindSubmatch(out)[1]), 64)
	return rate
}

// httpServer starts the test's MCP server over HTTP, and returns its URL.
func httpServer(b *testing.B) (url string) {
	cmd := exec.CommandContext(b.Context(), testenv.Build(b, "./tests/wrap/testdata/dbserver"), os.DevNull)
	cmd.Env = []string{"DB_HTTP=1"}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = fmt.Fscan(out, &url)
	}
	if err != nil {
		b.Fatal(err)
	}
	return url
}

// BenchmarkCalls compares MCP calls through a gateway on PostgreSQL with the same server called directly.
func BenchmarkCalls(b *testing.B) {
	url := httpServer(b)
	w := testenv.Pair(b)
	w.Configure(fmt.Sprintf("[serve]\nrate = 0\n[servers.db]\nurl = %q\n[maps.db.tools.count]\nharmless = true", url))
	onPostgres(w)
	through, direct := serve(w).client("db", ""), client{ctx: b.Context(), url: url}
	for b.Loop() {
		var gateway, server float64
		for range rounds {
			server += perSecond(b, ran, func(int) response { return direct.call("count", tmp) }) / rounds
			gateway += perSecond(b, ran, func(int) response { return through.call("count", tmp) }) / rounds
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(server, "direct/s")
		b.ReportMetric(gateway, "gateway/s")
		b.ReportMetric(gateway/server, "gateway/direct")
	}
}

// BenchmarkEvaluations compares AuthZEN evaluations with pgbench, since each is one synced row.
func BenchmarkEvaluations(b *testing.B) {
	m := newTeam(b)
	m.pgbench("create table baseline (id bigserial primary key, line text)", "--transactions=1")
	evaluation := question(`{"type":"agent","id":"coder"}`, "call", "tool", "db/count")
	for b.Loop() {
		rates := map[string]float64{}
		var inserts float64
		for range rounds {
			inserts += m.pgbench("insert into baseline (line) values (repeat('x', 600))",
				fmt.Sprint("--client=", clients), "--jobs=2", fmt.Sprint("--time=", round.Seconds())) / rounds
			for _, n := range []int{1, 3} {
				rates[fmt.Sprint("evaluations-on-", n)] += perSecond(b, `"decision":true`, func(i int) response {
					return fetch(b.Context(), "POST", m.replicas[i%n].url+"/access/v1/evaluation", evaluation)
				}) / rounds
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(inserts, "pgbench/s")
		for name, rate := range rates {
			b.ReportMetric(rate, name+"/s")
			b.ReportMetric(rate/inserts, name+"/pgbench")
		}
	}
}
