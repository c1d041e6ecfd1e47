package audit_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

var buildCollector = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("go", "build", "-o", testenv.Root(".build", "collector"), ".")
	cmd.Dir = testenv.Root("tests", "collector")
	return cmd.CombinedOutput()
})

// shipped is a log record as the collector's receiver understood it.
type shipped struct {
	Resource, Attributes               map[string]any
	Time                               time.Time
	Event, Severity, Body, Trace, Span string
}

// collector is the OpenTelemetry Collector's receiver, which can be stopped and started.
type collector struct {
	t       *testing.T
	address string
	stop    func()

	mu   sync.Mutex
	took []shipped
}

func newCollector(t *testing.T) *collector {
	if out, err := buildCollector(); err != nil {
		t.Fatalf("building the collector: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &collector{t: t, address: free.Addr().String()}
	must(t, free.Close())
	c.start()
	return c
}

func (c *collector) url() string { return "http://" + c.address }

func (c *collector) start(flags ...string) {
	cmd := exec.Command(testenv.Root(".build", "collector"), append(flags, "-listen", c.address)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(c.t, err)
	must(c.t, cmd.Start())
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 16<<20)
	if !lines.Scan() {
		c.t.Fatal("the collector did not start")
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines.Scan() {
			var r shipped
			if json.Unmarshal(lines.Bytes(), &r) == nil { // a kill may tear the last
				c.mu.Lock()
				c.took = append(c.took, r)
				c.mu.Unlock()
			}
		}
	})
	c.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		reading.Wait()
		_ = cmd.Wait()
	})
	c.t.Cleanup(c.stop)
}

// await returns what was taken, once that is at least n records.
func (c *collector) await(n int) []shipped {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		c.mu.Lock()
		took := c.took
		c.mu.Unlock()
		if len(took) >= n {
			return took
		}
	}
	c.t.Fatalf("the collector did not get %d records", n)
	return nil
}

// wantAll waits until the collector has the log, and checks that it came in order, with repeats at most.
func (c *collector) wantAll(log string) {
	c.t.Helper()
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for have, read := 0, 0; have < len(lines); read++ {
		r := c.await(read + 1)[read]
		seq := int(r.Attributes["knotrust.seq"].(float64))
		if seq > have+1 || r.Body != lines[seq-1] {
			c.t.Fatalf("after record %d came %d: %s", have, seq, r.Body)
		}
		have = max(have, seq)
	}
}

func TestShip(t *testing.T) {
	eachBackEnd(t, func(t *testing.T, w *testenv.Workspace) {
		c := newCollector(t)
		hook(w, "Read", "é<&>\u2028.md")
		hook(w, "Read", ".env")
		size := len(listed(w))
		want(t, w.Run("audit", "ship", "--endpoint", c.url()), 0, fmt.Sprintf("Shipped %d records", size))
		want(t, w.Run("audit", "ship", "--endpoint", c.url()+"/v1/logs/"), 0, "Shipped 0 records")
		hook(w, "Read", "README.md")
		want(t, w.Run("audit", "prune", "--before", "0s", "--yes"), 0, fmt.Sprintf("Pruned %d records", size), "stay until "+c.url())
		w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.url())
		want(t, w.Run("audit", "ship", "--json"), 0, `"shipped":2`)

		var bodies strings.Builder
		for _, r := range c.await(size + 2) {
			bodies.WriteString(r.Body + "\n")
		}
		want(t, w.Pipe(bodies.String(), "audit", "verify", "-"), 0, fmt.Sprintf("OK: %d records", size+2))
		denial := c.await(size)[size-1]
		got := []any{denial.Event, denial.Severity, denial.Attributes["knotrust.outcome"], denial.Resource["service.name"], denial.Time}
		logged := testenv.Lines[audit.Record](t, denial.Body)[0]
		if diff := cmp.Diff([]any{"knotrust.decision", "Warn", "deny", "knotrust", logged.Time}, got); diff != "" {
			t.Errorf("the denial (-want +got):\n%s", diff)
		}
		want(t, w.Run("audit", "ship", "--forget"), 0, "Forgot")
		want(t, w.Run("audit", "ship", "--endpoint", c.url()+"/elsewhere"), 2, "404", "nothing is lost")
	})
}

func TestShippedRecordsCarryTheirTrace(t *testing.T) {
	t.Parallel()
	w, c := testenv.New(t), newCollector(t)
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	record(w,
		&audit.Record{Kind: audit.KindDecision, ID: "d-1", Traceparent: "00-" + trace + "-" + span + "-01"},
		&audit.Record{Kind: audit.KindDecision, ID: "d-2", Traceparent: "00-not-a-trace"})
	w.Must("audit", "ship", "--endpoint", c.url())
	record(w, &audit.Record{Kind: audit.KindResult, Decision: "d-1"})
	w.Must("audit", "ship", "--endpoint", c.url())
	var got []string
	for _, r := range c.await(4) {
		got = append(got, r.Trace+r.Span)
	}
	if diff := cmp.Diff([]string{"", trace + span, "", trace + span}, got); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}

func startShipper(w *testenv.Workspace, c *collector) (kill func()) {
	cmd := w.Command("audit", "ship", "--follow", "--endpoint", c.url())
	must(w.T, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	w.T.Cleanup(kill)
	return kill
}

func TestShippingOutlastsOutages(t *testing.T) {
	t.Parallel()
	w, c := testenv.New(t), newCollector(t)
	c.stop()
	want(t, w.Run("audit", "ship", "--endpoint", c.url(), "--retry", "0s"), 2, "out of reach", "after record 0")
	startShipper(w, c)
	fill(w, 600)
	wantAllowed(t, hook(w, "Read", "README.md"))
	c.start("-fail-every", "4", "-max-body", "200000")
	c.wantAll(w.Must("audit", "export"))
	hook(w, "Read", "later.md")
	c.wantAll(w.Must("audit", "export"))
}

func TestKilledShippersLoseNothing(t *testing.T) {
	t.Parallel()
	w, c := testenv.New(t), newCollector(t)
	fill(w, 4000)
	log := w.Must("audit", "export")
	for round := range 6 {
		before := len(c.await(0))
		kill := startShipper(w, c)
		c.await(before + 1)
		time.Sleep(time.Duration(round) * 5 * time.Millisecond)
		kill()
		w.Must("audit", "prune", "--before", "0s", "--yes")
	}
	w.Must("audit", "ship", "--endpoint", c.url())
	c.wantAll(log)
}

func TestShippingTakesNoLock(t *testing.T) {
	t.Parallel()
	w, c := testenv.New(t), newCollector(t)
	lock := flock.New(projectFolder(w), flock.SetFlag(os.O_RDONLY))
	must(t, lock.Lock())
	defer lock.Close()
	want(t, w.Run("audit", "ship", "--endpoint", c.url()), 0, "Shipped 1 record")
}

func TestShippingGoesOnAfterARecovery(t *testing.T) {
	t.Parallel()
	w, c := testenv.New(t), newCollector(t)
	grantScripts(w)
	grantScripts(w)
	w.Must("audit", "ship", "--endpoint", c.url())
	edit(t, segment(w), firstLines(1))
	w.Must("audit", "recover", "--yes")
	want(t, w.Run("audit", "ship", "--endpoint", c.url()), 0, "Shipped 1 record")
	if last := c.await(4)[3]; last.Event != "knotrust.recovery" {
		t.Errorf("got %+v", last)
	}
}
