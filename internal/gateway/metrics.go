package gateway

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"
)

// The histogram's first bucket ends at firstBucket, and each of the others at twice the one before.
const (
	firstBucket = 250 * time.Microsecond
	buckets     = 16
)

// metrics writes Prometheus's text format. Its client library would do work at the
// start of every command, and so of every hook. No label has values that a caller chooses.
type metrics struct {
	mu        sync.Mutex
	requests  map[requestLabels]uint64
	decisions map[decisionLabels]uint64
	// within counts the decisions that took up to each bucket's end.
	within   [buckets]uint64
	decided  uint64
	deciding time.Duration
}

type requestLabels struct {
	route  string
	status int
}

func (l requestLabels) String() string { return fmt.Sprintf(`code="%d",route=%q`, l.status, l.route) }

type decisionLabels struct{ door, outcome, reason string }

func (l decisionLabels) String() string {
	return fmt.Sprintf(`door=%q,outcome=%q,reason=%q`, l.door, l.outcome, l.reason)
}

func newMetrics() *metrics {
	return &metrics{requests: map[requestLabels]uint64{}, decisions: map[decisionLabels]uint64{}}
}

func (m *metrics) countRequest(labels requestLabels) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests[labels]++
}

func (m *metrics) countDecision(labels decisionLabels, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.decisions[labels]++
	m.decided++
	m.deciding += took
	for i := range buckets {
		if took <= firstBucket<<i {
			m.within[i]++
		}
	}
}

func (g *Gateway) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	var out bytes.Buffer
	g.metrics.write(&out)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	writeGauge(&out, "knotrust_sessions", "Open MCP sessions.", uint64(g.sessions.count()))
	writeGauge(&out, "go_goroutines", "Goroutines that exist.", uint64(runtime.NumGoroutine()))
	writeGauge(&out, "go_memstats_heap_alloc_bytes", "Bytes in use on the heap.", memory.HeapAlloc)
	writeGauge(&out, "go_memstats_sys_bytes", "Bytes obtained from the system.", memory.Sys)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = out.WriteTo(w) // it fails only when the caller has gone
}

func (m *metrics) write(out *bytes.Buffer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	writeCounter(out, "knotrust_http_requests_total", "HTTP requests that have ended.", m.requests)
	writeCounter(out, "knotrust_decisions_total", "Decisions of this replica.", m.decisions)
	const name = "knotrust_decision_seconds"
	writeHead(out, name, "The time to judge a call and record the decision.", "histogram")
	for i, count := range m.within {
		fmt.Fprintf(out, "%s_bucket{le=\"%g\"} %d\n", name, (firstBucket << i).Seconds(), count)
	}
	fmt.Fprintf(out, "%s_bucket{le=\"+Inf\"} %d\n", name, m.decided)
	fmt.Fprintf(out, "%s_sum %g\n", name, m.deciding.Seconds())
	fmt.Fprintf(out, "%s_count %d\n", name, m.decided)
}

func writeHead(out *bytes.Buffer, name, help, kind string) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func writeGauge(out *bytes.Buffer, name, help string, value uint64) {
	writeHead(out, name, help, "gauge")
	fmt.Fprintf(out, "%s %d\n", name, value)
}

func writeCounter[Labels comparable](out *bytes.Buffer, name, help string, counts map[Labels]uint64) {
	writeHead(out, name, help, "counter")
	var lines []string
	for labels, count := range counts {
		lines = append(lines, fmt.Sprintf("%s{%v} %d\n", name, labels, count))
	}
	for _, line := range slices.Sorted(slices.Values(lines)) {
		out.WriteString(line)
	}
}
