package gate

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

// chainLife is how long an input_required round waits for the next.
const chainLife = time.Hour

// maxListed is the most changed files, reached hosts and refusals that a result keeps of each.
const maxListed = 200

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
	// Changed, Reached and Refused say what the call did in the sandbox: the ids of
	// the paths that it wrote, each HOST:PORT that it connected to, and the refused
	// requests as a verdict lists them.
	Changed, Reached []string
	Refused          []audit.Request
}

// Finish records how a call that ran has ended. The record is written a moment
// later, unless the next round of a chain depends on it.
func (g *Gate) Finish(d *Decision, r Result) {
	if !leavesJob(&d.request, d.Reading()) {
		d.latch.Release()
	}
	g.sealCopies(d)
	record := r.record(d)
	if r.Continuation == "" {
		g.store.Later(record)
		return
	}
	record.Continuation, record.CallHash = r.Continuation, d.CallHash
	record.Grants = d.Grants
	record.Expires = time.Now().UTC().Add(chainLife)
	if err := appendRecord(context.Background(), g.store, record); err != nil {
		slog.Warn("a result was not recorded; the call's next round is judged as a new call", "decision", d.ID, "error", err)
	}
}

func (r Result) record(d *Decision) *audit.Record {
	record := &audit.Record{
		Kind: audit.KindResult, Decision: d.ID, Agent: d.Agent, Task: d.Task, Server: d.Server, Tool: d.Tool,
		Driver: r.Driver, Success: &r.Success, DurationUS: r.Duration.Microseconds(),
		Message:    redact.Bounded(r.Message, judge.MaxMessage),
		Redactions: r.Redactions, CutBytes: r.CutBytes,
		Changed: boundedList(r.Changed), Reached: boundedList(r.Reached), Refused: r.Refused[:min(len(r.Refused), maxListed)],
	}
	for _, n := range []int{len(r.Changed), len(r.Reached), len(r.Refused)} {
		record.Omitted += max(0, n-maxListed)
	}
	return record
}

func boundedList(texts []string) (kept []string) {
	for _, text := range texts[:min(len(texts), maxListed)] {
		kept = append(kept, redact.Bounded(text, 2*judge.MaxName))
	}
	return kept
}

// PromptEnd is what became of a call that went to a host's prompt.
type PromptEnd int

// The ends of a prompted call.
const (
	RanAndSucceeded PromptEnd = iota
	RanAndFailed
	Declined
)

// FinishPrompted takes in what a host says after any tool. It finds the call by the
// request's HostCall, or else by its session, tool and arguments, and records
// nothing for one that was not prompted for. A declined call leaves the history.
func (g *Gate) FinishPrompted(ctx context.Context, req Request, end PromptEnd) error {
	asked := recordOfRequest(&req, g.opened.Dir, nil)
	g.unlatch(&asked)
	key := state.CallKey(&asked)
	if !g.storesNothing() && end != Declined {
		if err := Shelf(g.opened).SealAlias(hostAlias(&asked)); err != nil {
			slog.Warn("undo will not know how a call left its files", "error", err)
		}
	}
	return g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		for _, p := range slices.Backward(st.Prompts) {
			if p.HostCall != asked.HostCall || p.HostCall == "" && p.Call != key {
				continue
			}
			record := &audit.Record{
				Kind: audit.KindResult, Decision: p.Decision, Agent: p.Agent, Task: p.Task, Server: asked.Server, Tool: asked.Tool,
				Driver: "host", Event: state.Ran, Success: new(end == RanAndSucceeded),
			}
			if end == Declined {
				record.Event = state.Declined
			}
			return []*audit.Record{record}, nil
		}
		return nil, nil
	})
}
