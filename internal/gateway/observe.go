package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
)

func (g *Gateway) decided(d *gate.Decision, took time.Duration) {
	g.metrics.countDecision(decisionLabels{d.Door, string(d.Outcome), string(d.Reason)}, took)
	level := slog.LevelDebug
	switch {
	case d.Reason.IsFault():
		level = slog.LevelError
	case d.Outcome != audit.Allow:
		level = slog.LevelInfo
	}
	ctx := context.Background()
	if g.opts.Log.Enabled(ctx, level) {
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
		g.metrics.countRequest(requestLabels{route, watched.status})
		g.opts.Log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", watched.status,
			"from", r.RemoteAddr, "took", time.Since(start))
	}
}

// serveReady says whether a call could be decided now. The cause goes to the log,
// since anyone may ask.
func (g *Gateway) serveReady(w http.ResponseWriter, r *http.Request) {
	problem, err := g.whyNotReady(r.Context())
	if err == nil {
		fmt.Fprintln(w, "ready")
		return
	}
	g.opts.Log.Warn("not ready", "problem", problem, "error", err)
	http.Error(w, "not ready: "+problem, http.StatusServiceUnavailable)
}

func (g *Gateway) whyNotReady(ctx context.Context) (problem string, err error) {
	if err := g.serving.Err(); err != nil {
		return "stopping", err
	}
	if err := g.gate.Ready(ctx); err != nil {
		return "the audit log cannot be used", err
	}
	if _, err := g.gate.Rules(ctx); err != nil {
		return "the configuration is broken or not trusted", err
	}
	if misfit := g.misfit.Load(); misfit != nil && *misfit != nil {
		return "its key or workspace differs from the other replicas'", *misfit
	}
	if g.verifier != nil {
		return "the identity provider does not answer", g.verifier.Ready(ctx)
	}
	return "", nil
}
