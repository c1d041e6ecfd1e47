package store_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

func BenchmarkUpdate(b *testing.B) {
	s, r := open(b, store.Options{Dir: b.TempDir(), Key: signer}), storetest.Decision(0)
	b.ReportAllocs()
	for b.Loop() {
		if err := add(b, s, r); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkColdUpdate is the store's share of a hook process.
func BenchmarkColdUpdate(b *testing.B) {
	for _, size := range []struct{ records, grants int }{{0, 0}, {200_000, 0}, {0, 10_000}, {200_000, 10_000}} {
		b.Run(fmt.Sprintf("records=%d,grants=%d", size.records, size.grants), func(b *testing.B) {
			opts := store.Options{Dir: b.TempDir(), Key: signer}
			grants := make([]*audit.Record, size.grants)
			for i := range grants {
				grants[i] = grant(fmt.Sprint(i))
				grants[i].Token = strings.Repeat("t", 500)
			}
			s := open(b, opts)
			storetest.Append(b, s, grants...)
			must(b, s.Close())
			storetest.Fill(b, opts, size.records)
			for b.Loop() {
				storetest.Fill(b, opts, 1)
			}
		})
	}
}

// BenchmarkPostgres has 64 clients append decisions, beside pgbench's inserts.
func BenchmarkPostgres(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		b.Run(fmt.Sprint("replicas=", replicas), func(b *testing.B) {
			opts := inPostgres(b)
			baseline := pgbench(b, opts.URL)
			var stores []*store.Store
			for range replicas {
				stores = append(stores, open(b, opts))
			}
			const updates = 20_000
			for b.Loop() {
				var wg sync.WaitGroup
				var n atomic.Int64
				for i := range 64 {
					wg.Go(func() {
						for n.Add(1) <= updates {
							if err := add(b, stores[i%replicas], storetest.Decision(i)); err != nil {
								b.Error(err)
							}
						}
					})
				}
				wg.Wait()
			}
			rate := float64(updates*b.N) / b.Elapsed().Seconds()
			b.ReportMetric(rate, "updates/s")
			b.ReportMetric(rate/baseline, "×pgbench")
		})
	}
}

func pgbench(b *testing.B, url string) float64 {
	sql(b, url, `CREATE TABLE IF NOT EXISTS baseline (id bigserial PRIMARY KEY, line text)`)
	script := filepath.Join(b.TempDir(), "insert.sql")
	must(b, os.WriteFile(script, []byte(`INSERT INTO baseline (line) VALUES (repeat('x', 900));`), 0o600))
	out, err := exec.Command(server.Program("pgbench"), "-n", "-M", "prepared", "-c", "64", "-j", "2", "-T", "3", "-f", script,
		url).CombinedOutput()
	found := regexp.MustCompile(`tps = ([\d.]+)`).FindSubmatch(out)
	if err != nil || found == nil {
		b.Fatalf("pgbench: %v\n%s", err, out)
	}
	rate, err := strconv.ParseFloat(string(found[1]), 64)
	must(b, err)
	return rate
}
