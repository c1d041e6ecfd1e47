package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/state"
)

// The reasons for a refusal, beside those that forbids give with @reason.
const (
	ApprovalRequired = "approval_required"
	BadInput         = "bad_input"
	CallMismatch     = "call_mismatch"
	ConfigError      = "config_error"
	Forbidden        = "forbidden"
	MissingAttribute = "missing_attribute"
	MissingRole      = "missing_role"
	NoMatchingPolicy = "no_matching_policy"
	PolicyError      = "policy_error"
	Rejected         = "rejected"
	ScopeNotAllowed  = "scope_not_allowed"
	SelfProtection   = "self_protection"
	StoreError       = "store_error"
	ToolChanged      = "tool_changed"
	UntrustedConfig  = "untrusted_config"
)

// repeatWindow is how long a host's call id stands for its decision.
const repeatWindow = time.Minute

// Request is a call and how it arrived.
type Request struct {
	entities.Call
	// Identity and Door, if set, replace the gate's own.
	Identity *Identity
	Door     string
	// Hold makes an ask wait for a person's answer. Prompt says that the host
	// asks instead, so that the call counts as done.
	Hold, Prompt bool
	// HostCall is the host's id for the call; a repeat reuses the decision.
	HostCall    string
	Traceparent string
	// Responses and Continuation belong to a later round of an input_required
	// chain. Continuation is the digest that the last round's [Result] gave.
	Responses    json.RawMessage
	Continuation string
	// ToolDigest is the tool as the live server lists it, if that is known.
	ToolDigest string
}

// Decision is the recorded answer to a call.
type Decision struct {
	*audit.Record
	// Forward is the arguments to run the call with.
	Forward json.RawMessage

	rules   *rules
	subject grants.Subject
	inert   []string
}

// Project returns the configuration that the call was judged under. It is
// trusted if the call runs.
func (d *Decision) Project() *config.Project { return d.rules.Project }

// Runs reports whether the door may run the call without asking anybody.
func (d *Decision) Runs() bool { return d.Outcome == audit.Allow || d.Observed }

// refusal is a denial that no policy made.
type refusal struct {
	reason string
	cause  error
}

// attempt is a request on its way to a decision.
type attempt struct {
	*Decision
	req      *Request
	who      Identity
	resolved *entities.Resolved
	// refused is set when the call is denied whatever the policies say.
	refused *refusal
	// repeats is the seq of the decision that this call repeats.
	repeats uint64
	// asksAnew is true when the call starts to wait for a person.
	asksAnew bool
	// promptable is true when the approval of whoever sits at this machine is enough.
	promptable bool
	// moment is set in a [Simulation].
	moment *Moment
}

// Decide judges a call and records the answer. Any failure is a denial.
func (g *Gate) Decide(ctx context.Context, req Request) *Decision {
	start, a := time.Now(), g.begin(&req)
	defer g.report(a, start)
	a.resolve(g.opts.Observe)
	g.record(ctx, a)
	if a.Approval != "" {
		g.hold(ctx, a)
	}
	return a.Decision
}

// Check judges a call on the files as they are, trusted or not. It records and
// spends nothing.
func (g *Gate) Check(ctx context.Context, req Request) *Decision {
	req.Hold, req.HostCall = false, ""
	a := g.begin(&req)
	a.resolve(false)
	if err := g.store.View(ctx, func(st *state.State) error { g.conclude(a, st); return nil }); err != nil {
		a.deny(StoreError, err)
	}
	a.ID = ""
	return a.Decision
}

// Refuse records a denial that a door made itself.
func (g *Gate) Refuse(ctx context.Context, req Request, reason, message string) *Decision {
	start, a := time.Now(), g.begin(&req)
	defer g.report(a, start)
	a.refused = &refusal{reason, errors.New(message)}
	g.record(ctx, a)
	return a.Decision
}

func (g *Gate) report(a *attempt, start time.Time) {
	if g.opts.Decided != nil {
		g.opts.Decided(a.Decision, time.Since(start))
	}
}

func (g *Gate) begin(req *Request) *attempt {
	a := &attempt{Decision: &Decision{}, req: req, who: g.opts.Identity}
	if req.Identity != nil {
		a.who = *req.Identity
	}
	var err error
	if a.rules, err = g.rules(); err != nil {
		a.refused = &refusal{ConfigError, err}
	}
	req.Map = cmp.Or(req.Map, a.rules.MapName(req.Server))
	a.Record = newRecord(req, cmp.Or(req.Door, g.opts.Door), a.rules)
	return a
}

// resolve works out what the call would touch. It may walk folders, so it runs
// before the lock is taken.
func (a *attempt) resolve(observe bool) {
	if a.refused != nil {
		return
	}
	defer func() { // one strange call must not end a door that serves many
		if cause := recover(); cause != nil {
			a.refused, a.resolved = &refusal{BadInput, fmt.Errorf("knotrust failed on this call: %v", cause)}, nil
		}
	}()
	r, call := a.rules, a.req.Call
	if strings.Contains(call.Server, "/") {
		a.refused = &refusal{BadInput, errors.New(`a server's name must not hold "/"`)}
		return
	}
	if len(call.Roots) == 0 {
		for _, root := range r.Servers[call.Server].Roots {
			call.Roots = append(call.Roots, r.Files.Abs(root))
		}
	}
	var err error
	if !call.Method {
		if call.Schema, err = r.pinned(call.Server, call.Tool, a.req.ToolDigest); err != nil {
			a.refused = &refusal{ToolChanged, err}
		}
	}
	if a.resolved, err = r.Resolver.Resolve(call, r.Set.Inputs); err == nil && len(a.resolved.Requests) == 0 {
		a.resolved, err = nil, errors.New("the call names nothing that can be judged")
	}
	if err != nil {
		a.refused = cmp.Or(a.refused, &refusal{BadInput, err})
		if a.resolved = nil; observe { // it may run if only a policy's view of the arguments failed
			a.resolved, _ = r.Resolver.Resolve(call, func(string) [][]string { return nil })
		}
	}
}

func (g *Gate) record(ctx context.Context, a *attempt) {
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		if err := g.trusted(ctx, a.rules, st); err != nil && (a.refused == nil || a.refused.reason != ConfigError) {
			a.refused, a.resolved = &refusal{UntrustedConfig, err}, nil
		}
		if g.conclude(a, st); a.repeats != 0 {
			return nil, nil
		}
		if a.Outcome != audit.Allow {
			g.soften(a, st)
		}
		return []*audit.Record{a.Record}, nil
	})
	if err == nil && a.repeats != 0 {
		a.Record, err = g.earlier(ctx, a)
	}
	if err != nil {
		a.deny(StoreError, fmt.Errorf("the decision could not be recorded: %w", err))
		a.ID = ""
	}
}

// conclude fills in the decision from the state.
func (g *Gate) conclude(a *attempt, st *state.State) {
	if a.Time = time.Now().UTC(); a.moment != nil {
		a.Time = a.moment.Time
	}
	who, err := a.who.complete(a.rules.Project, st)
	a.Agent, a.Task, a.Profile, a.Roles, a.By = who.Agent, who.Task, who.Profile, who.Roles, who.By
	if err != nil {
		a.deny(ConfigError, err)
		return
	}
	if a.resolved != nil {
		if err := a.hash(); err != nil {
			a.deny(BadInput, err)
			return
		}
		if a.repeats = repeated(st, a.Record); a.repeats != 0 {
			return
		}
		if err := g.indexGrants(a.rules, st, a.CallHash, a.subject.Effects); err != nil {
			a.deny(ConfigError, err)
			return
		}
		t := newTrial(a.rules, a.resolved, a.Record, st, a.req.Continuation)
		t.admit(st, &a.subject)
		t.judge()
		a.promptable = a.req.Prompt && a.Outcome == audit.Ask && t.locallyApprovable()
	}
	if a.refused != nil {
		resolved := a.resolved
		a.deny(a.refused.reason, a.refused.cause)
		a.resolved = resolved
	}
}

func (a *attempt) hash() (err error) {
	a.subject = grants.Subject{
		Project: a.rules.Project.Project, Agent: a.Agent, Task: a.Task, Server: a.req.Server, Tool: a.req.Tool,
		Dir: a.resolved.Dir, Effects: make([]grants.Effect, len(a.resolved.Requests)),
	}
	for i, r := range a.resolved.Requests {
		a.subject.Effects[i] = grants.Effect{Action: string(r.Action), Type: string(r.Resource.Type), ID: string(r.Resource.ID)}
	}
	a.Forward, a.inert = a.resolved.Arguments, a.resolved.Inert
	if a.CallHash, err = a.subject.Hash(a.resolved.Hashed); a.moment != nil {
		a.CallHash = cmp.Or(a.moment.CallHash, a.CallHash)
	}
	return err
}

// deny makes the decision a denial that nothing softens.
func (a *attempt) deny(reason string, cause error) {
	a.Outcome, a.Reason, a.Message = audit.Deny, reason, bounded(cause.Error(), maxMessage)
	a.Grants, a.Spent, a.Continuation, a.Approval, a.Expires = nil, nil, "", "", time.Time{}
	a.Observed, a.Prompted, a.resolved = false, false, nil
}

// soften says what becomes of a refusal: it is observed, prompted for or held.
func (g *Gate) soften(a *attempt, st *state.State) {
	if a.resolved == nil {
		return
	}
	if g.opts.Observe {
		a.Observed = len(a.resolved.Requests) > 0 && !slices.ContainsFunc(a.resolved.Requests, func(r entities.Request) bool { return r.Guarded })
		return
	}
	if a.Outcome != audit.Ask {
		return
	}
	waiting := st.Pending[a.CallHash]
	if waiting != nil && !a.Time.Before(waiting.Expires) {
		waiting = nil
	}
	switch {
	case waiting != nil && waiting.Answer == state.Rejected:
		a.deny(Rejected, errors.New("a person rejected this call: "+cmp.Or(waiting.Why, "no reason was given")))
	case a.promptable:
		a.Prompted = true
	case !a.req.Hold:
	case waiting != nil && waiting.Answer == "":
		a.Approval, a.Expires = waiting.ID, waiting.Expires
	case len(st.Pending) >= maxPending:
		a.Message += fmt.Sprintf("; it was not queued, since %d requests are open already", maxPending)
	default:
		a.Approval, a.Expires, a.asksAnew = newID("a"), a.Time.Add(a.rules.Approvals.Expire), true
	}
}

func repeated(st *state.State, r *audit.Record) uint64 {
	if r.HostCall == "" {
		return 0
	}
	for _, c := range slices.Backward(st.HostCalls) {
		if c.ID == r.HostCall && c.CallHash == r.CallHash && r.Time.Sub(c.Time).Abs() < repeatWindow {
			return c.Seq
		}
	}
	return 0
}

// earlier returns the record that the attempt repeats, or on failure its own.
func (g *Gate) earlier(ctx context.Context, a *attempt) (*audit.Record, error) {
	for r, err := range g.store.Backward(ctx) {
		if err != nil {
			return a.Record, err
		}
		if r.Seq == a.repeats && r.CallHash == a.CallHash {
			return r, nil
		}
	}
	return a.Record, fmt.Errorf("the log lacks record %d", a.repeats)
}
