package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gate/latch"
	"github.com/knotrust/knotrust/internal/gate/undo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

// repeatWindow is how long a host's call id stands for its decision.
const repeatWindow = time.Minute

// prepared is a request with all that can be worked out before the log is locked.
type prepared struct {
	request Request
	// rules and resolved are nil if fault says why the call cannot be judged.
	rules    *judge.Rules
	resolved *judge.Resolved
	fault    judge.Fault
	notice   string
	// mayDestroy is true until copies have been kept of what the call writes over.
	mayDestroy bool
	keeper     *undo.Keeper
	latch      latch.Latch
}

// Decide judges a call and records the answer. Any failure is a denial. The
// door must say when a call that may run has ended, as by [Gate.Finish].
func (g *Gate) Decide(ctx context.Context, req Request) *Decision {
	start := time.Now()
	p := g.prepareToRun(ctx, req)
	d := g.commit(ctx, p)
	if d.Next() != Run && d.Next() != Prompt {
		p.latch.Release()
	}
	return g.report(d, start)
}

// Advise is [Gate.Decide] for a door that does not run the call on this answer.
func (g *Gate) Advise(ctx context.Context, req Request) *Decision {
	start := time.Now()
	return g.report(g.commit(ctx, g.prepare(ctx, req)), start)
}

// Refuse records a denial that a door made itself.
func (g *Gate) Refuse(ctx context.Context, req Request, reason model.Reason, message string) *Decision {
	start := time.Now()
	p := &prepared{request: g.complete(req), fault: judge.Fault{Reason: reason, Cause: errors.New(message)}}
	return g.report(g.commit(ctx, p), start)
}

// RefuseWithout records the denial of a call that a door could not describe,
// because [Gate.Rules] gave this error.
func (g *Gate) RefuseWithout(ctx context.Context, req Request, noRules error) *Decision {
	return g.Refuse(ctx, req, faultOf(noRules).Reason, noRules.Error())
}

// Check says what [Gate.Decide] would answer now. It records and spends nothing.
func (g *Gate) Check(ctx context.Context, req Request) *Decision {
	p := g.prepare(ctx, req)
	d := g.view(ctx, p)
	if p.awaitsCopies(d) {
		p.keepCopies(undo.Measurer(p.rules.Dir))
	}
	if p.resolved != nil && p.resolved.Irreversible != nil {
		return g.view(ctx, p)
	}
	return d
}

func (g *Gate) view(ctx context.Context, p *prepared) *Decision {
	var d *Decision
	err := g.store.View(ctx, func(st *state.State) error {
		d = g.judge(p, st)
		return nil
	})
	if err != nil {
		return g.unrecorded(p, err)
	}
	return d
}

func (g *Gate) report(d *Decision, start time.Time) *Decision {
	if g.opts.Decided != nil {
		g.opts.Decided(d, time.Since(start))
	}
	return d
}

// complete fills in what a request leaves to the gate.
func (g *Gate) complete(req Request) Request {
	req.Identity = cmp.Or(req.Identity, &g.opts.Identity)
	req.Door = cmp.Or(req.Door, g.opts.Door)
	return req
}

func (g *Gate) prepare(ctx context.Context, req Request) *prepared {
	req = g.complete(req)
	rules, err := g.Rules(ctx)
	if err != nil {
		return &prepared{request: req, fault: faultOf(err)}
	}
	resolved := rules.Resolve(req.call(g.opts.Observe))
	return &prepared{request: req, rules: rules, resolved: resolved, notice: g.Notice(rules), mayDestroy: mayDestroy(resolved.Reading)}
}

func (r *Request) call(observe bool) judge.Call {
	return judge.Call{
		Call: r.Call, Caller: *r.Identity, CanPrompt: r.Prompt, Observe: observe,
		Continuation: r.Continuation, ToolDigest: r.ToolDigest,
	}
}

// judge returns the decision on the state as it is, with no id.
func (g *Gate) judge(p *prepared, st *state.State) *Decision {
	now := time.Now().UTC()
	if p.rules == nil {
		return p.decision(g.denial(p, st, p.fault), now)
	}
	if err := g.checkStillTrusted(st, p.rules); err != nil {
		return p.decision(g.denial(p, st, faultOf(err)), now)
	}
	return p.decision(p.rules.Judge(st, p.resolved, now), now)
}

// denial refuses a call without rules, and names its caller as well as it can.
func (g *Gate) denial(p *prepared, st *state.State, fault judge.Fault) judge.Verdict {
	who, _ := p.request.Identity.Complete(g.opened, st)
	return judge.Denial(who, fault)
}

func (p *prepared) decision(v judge.Verdict, now time.Time) *Decision {
	req := &p.request
	d := &Decision{
		Verdict: v, Time: now, Door: req.Door, Rules: p.rules, Notice: p.notice,
		Server:      redact.Excerpt(req.Server, judge.MaxName),
		Tool:        redact.Excerpt(req.Tool, judge.MaxName),
		Traceparent: redact.Excerpt(req.Traceparent, judge.MaxName),
		request:     *req, resolved: p.resolved, keeper: p.keeper, latch: p.latch,
	}
	if p.resolved != nil {
		d.Forward = p.resolved.Forward()
	}
	return d
}

func (g *Gate) unrecorded(p *prepared, err error) *Decision {
	fault := judge.Fault{Reason: model.StoreError, Cause: fmt.Errorf("the decision could not be recorded: %w", err)}
	return p.decision(g.denial(p, state.New(), fault), time.Now().UTC())
}

// commit decides a call and records the answer. A call that may destroy something
// is judged twice, so that its copies are made only if it runs, and not under the lock.
func (g *Gate) commit(ctx context.Context, p *prepared) *Decision {
	id := NewID("d")
	asked := recordOfRequest(&p.request, g.opened.Dir, p.rules)
	d, outcome, err := g.tryCommit(ctx, p, id, asked)
	keptCopies := err == nil && outcome == needsCopies
	if keptCopies {
		g.keepCopiesFor(p, d, &asked)
		d, outcome, err = g.tryCommit(ctx, p, id, asked)
	}
	if err != nil {
		d = g.unrecorded(p, err)
	}
	if keptCopies && (d.ID != id || d.Next() != Run && d.Next() != Prompt) {
		g.dropCopies(id)
	}
	if d.Reason == model.UntrustedConfig {
		g.source.forget()
	}
	if d.Approval != "" {
		return g.keepForApprover(ctx, d, asked.Arguments, outcome == asksAnew)
	}
	return d
}

type commitOutcome int

const (
	recorded commitOutcome = iota
	// asksAnew is recorded, with a new request for approval.
	asksAnew
	// needsCopies records nothing.
	needsCopies
)

// tryCommit judges under the log's lock and appends the record.
func (g *Gate) tryCommit(ctx context.Context, p *prepared, id string, asked audit.Record) (*Decision, commitOutcome, error) {
	var d *Decision
	var repeats uint64
	outcome := recorded
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		d = g.judge(p, st)
		d.ID = id
		repeats = repeatedCall(st, d)
		switch {
		case repeats != 0:
			return nil, nil
		case p.awaitsCopies(d):
			outcome = needsCopies
			return nil, nil
		case d.enqueue(st):
			outcome = asksAnew
		}
		return []*audit.Record{d.recordFrom(asked)}, nil
	})
	if err == nil && repeats != 0 {
		d, err = g.asRecorded(ctx, d, repeats)
	}
	return d, outcome, err
}

// repeatedCall returns the number of the decision that this one repeats, or 0.
func repeatedCall(st *state.State, d *Decision) uint64 {
	if d.request.HostCall == "" || d.CallHash == "" {
		return 0
	}
	id, terms := redact.Excerpt(d.request.HostCall, judge.MaxName), d.terms()
	for _, c := range slices.Backward(st.HostCalls) {
		if c.ID == id && c.CallHash == d.CallHash && c.Terms == terms && d.Time.Sub(c.Time).Abs() < repeatWindow {
			return c.Seq
		}
	}
	return 0
}

// asRecorded returns the decision with the answer that an earlier record gave.
func (g *Gate) asRecorded(ctx context.Context, fresh *Decision, seq uint64) (*Decision, error) {
	r, err := g.store.Record(ctx, seq)
	if err != nil {
		return nil, err
	}
	if r.CallHash != fresh.CallHash {
		return nil, fmt.Errorf("record %d of the log is not the call's", seq)
	}
	d := *fresh
	d.ID, d.Time = r.ID, r.Time
	d.Outcome, d.Reason, d.Message = r.Outcome, model.Reason(r.Reason), r.Message
	d.Requests, d.Grants, d.Spent = r.Requests, r.Grants, r.Spent
	d.Prompted, d.Observed, d.Contained = r.Prompted, r.Observed, r.Contained
	d.Approval, d.Expires = r.Approval, r.Expires
	return &d, nil
}
