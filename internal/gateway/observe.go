package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
)

// metrics has no label whose values a caller chooses.
type metrics struct {
	registry            *prometheus.Registry
	requests, decisions *prometheus.CounterVec
	deciding            prometheus.Histogram
}

func newMetrics(sessions func() int) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "knotrust_sessions", Help: "Open MCP sessions."}, func() float64 { return float64(sessions()) })
	return &metrics{
		registry: registry,
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "knotrust_http_requests_total", Help: "HTTP requests that have ended.",
		}, []string{"route", "code"}),
		decisions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "knotrust_decisions_total", Help: "Decisions of this replica.",
		}, []string{"door", "outcome", "reason"}),
		deciding: with.NewHistogram(prometheus.HistogramOpts{
			Name: "knotrust_decision_seconds", Help: "The time to judge a call and record the decision.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (g *Gateway) decided(d *gate.Decision, took time.Duration) {
	g.metrics.decisions.WithLabelValues(d.Door, string(d.Outcome), string(d.Reason)).Inc()
	g.metrics.deciding.Observe(took.Seconds())
	level := slog.LevelDebug
	switch {
	case d.Reason.IsFault():
		level = slog.LevelError
	case d.Outcome != audit.Allow:
		level = slog.LevelInfo
	}
	if ctx := context.Background(); g.opts.Log.Enabled(ctx, level) {
		g.opts.Log.Log(ctx, level, "decision", "id", d.ID, "outcome", d.Outcome, "reason", d.Reason, "agent", d.Agent,
			"call", gate.CallName(d.Server, d.Tool), "approval", d.Approval, "traceparent", d.Traceparent, "detail", d.Message)
	}
}

// statusWriter remembers a response's status.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (g *Gateway) observed(route string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start, watched := time.Now(), &statusWriter{w, http.StatusOK}
		next(watched, r)
		g.metrics.requests.WithLabelValues(route, strconv.Itoa(watched.status)).Inc()
		g.opts.Log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", watched.status, "from", r.RemoteAddr, "took", time.Since(start))
	}
}

// serveReady says whether a call could be decided now. The cause goes to the log,
// since anyone may ask.
func (g *Gateway) serveReady(w http.ResponseWriter, r *http.Request) {
	problem, err := g.unready(r.Context())
	if err == nil {
		fmt.Fprintln(w, "ready")
		return
	}
	g.opts.Log.Warn("not ready", "problem", problem, "error", err)
	http.Error(w, "not ready: "+problem, http.StatusServiceUnavailable)
}

func (g *Gateway) unready(ctx context.Context) (problem string, err error) {
	if err := g.serving.Err(); err != nil {
		return "stopping", err
	}
	if err := g.gate.Ready(ctx); err != nil {
		return "the audit log cannot be used", err
	}
	if _, err := g.gate.Rules(ctx); err != nil {
		return "the configuration is broken or not trusted", err
	}
	if odd := g.odd.Load(); odd != nil && *odd != nil {
		return "its key or workspace differs from the other replicas'", *odd
	}
	if g.verifier != nil {
		return "the identity provider does not answer", g.verifier.Ready(ctx)
	}
	return "", nil
}
