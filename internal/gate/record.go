package gate

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/redact"
)

// The most bytes that a record keeps of a name, and of a message or resource id.
const (
	maxName    = 256
	maxMessage = 4096
)

// maxRoots is the most roots that a record keeps.
const maxRoots = 32

// chainLife is how long an input_required round waits for the next.
const chainLife = time.Hour

// Result is how a call ended.
type Result struct {
	Driver   string
	Success  bool
	Message  string
	Duration time.Duration
	// Redactions and CutBytes say what the result firewall took out.
	Redactions, CutBytes int
	// Continuation is a digest of the state that the client was handed, if the
	// server asked for more input.
	Continuation string
}

// newRecord starts a decision's record. Until it is judged, it denies.
func newRecord(req *Request, door string, r *rules) *audit.Record {
	rec := &audit.Record{
		Kind: audit.KindDecision, ID: newID("d"), Outcome: audit.Deny, Door: door, Workspace: r.Dir, PolicySet: r.Set.Hash(),
		Server: cut(req.Server, maxName), Tool: cut(req.Tool, maxName), Method: req.Method, Dir: cut(req.Dir, maxMessage),
		HostCall: cut(req.HostCall, maxName), Traceparent: cut(req.Traceparent, maxName),
	}
	if req.Map != req.Server {
		rec.Map = req.Map
	}
	if rec.NoFiles = req.NoFiles; len(req.Roots) != 1 || req.Roots[0] != cmp.Or(req.Dir, r.Dir) {
		for _, root := range req.Roots[:min(len(req.Roots), maxRoots)] {
			rec.Roots = append(rec.Roots, cut(root, maxMessage))
		}
	}
	if len(req.Arguments) > 0 {
		rec.Arguments, rec.Redacted = redact.Arguments(req.Arguments)
	}
	if len(req.Responses) > 0 {
		rec.Responses, _ = redact.Arguments(req.Responses)
	}
	return rec
}

// Finish records how a call that ran has ended. The record is written a moment
// later, unless the next round of a chain depends on it.
func (g *Gate) Finish(d *Decision, r Result) {
	rec := &audit.Record{
		Kind: audit.KindResult, Decision: d.ID, Agent: d.Agent, Task: d.Task, Server: d.Server, Tool: d.Tool,
		Driver: r.Driver, Success: &r.Success, Message: bounded(r.Message, maxMessage), DurationUS: r.Duration.Microseconds(),
		Redactions: r.Redactions, CutBytes: r.CutBytes,
	}
	if r.Continuation == "" {
		g.store.Later(rec)
		return
	}
	rec.Continuation, rec.CallHash, rec.Grants, rec.Expires = r.Continuation, d.CallHash, d.Grants, time.Now().UTC().Add(chainLife)
	if err := appendRecord(context.Background(), g.store, rec); err != nil {
		slog.Warn("a result was not recorded; the call's next round is judged as a new call", "decision", d.ID, "error", err)
	}
}

// bounded makes text from outside fit for a record: redacted, then cut.
func bounded(text string, limit int) string {
	text, _ = redact.Text(text)
	return cut(text, limit)
}

func cut(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
