package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gate/latch"
	"github.com/knotrust/knotrust/internal/gate/undo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/calltext"
)

// ScreenLife is how long a running program is judged on one look at the rules and the state.
const ScreenLife = time.Second

// Warrant is what a call takes into the sandbox: who makes it, and what its
// decision allowed. It can be kept as JSON, where only knotrust can write it.
type Warrant struct {
	// Decision is the id of the call's decision. A server has none.
	Decision string   `json:"decision,omitempty"`
	Door     string   `json:"door"`
	Identity Identity `json:"identity"`
	Server   string   `json:"server,omitempty"`
	Tool     string   `json:"tool"`
	// Text is the call as a person reads it.
	Text string `json:"text,omitempty"`
	// Approved is true if the call runs on a person's word or on a grant.
	Approved bool        `json:"approved,omitempty"`
	Allowed  []Allowance `json:"allowed,omitempty"`
}

// Allowance is one request of an allowed call.
type Allowance struct {
	Action model.Action `json:"action"`
	ID     string       `json:"id"`
}

// Warrant returns the warrant of a call that runs, or that a host's prompt has
// let run. For a refused call it allows nothing of its own.
func (d *Decision) Warrant() Warrant {
	w := Warrant{Decision: d.ID, Door: d.Door, Identity: *d.request.Identity, Server: d.Server, Tool: d.Tool}
	if next := d.Next(); next != Run && next != Prompt {
		return w
	}
	w.Text = CallName(d.Server, d.Tool) + " " + calltext.Made(d.Record(), judge.MaxName)
	w.Approved = d.Prompted || len(d.Grants) > 0
	for _, request := range d.Requests {
		if request.Outcome == audit.Allow || d.Prompted {
			w.Allowed = append(w.Allowed, Allowance{model.Action(request.Action), request.Resource.ID})
		}
	}
	return w
}

// ServerWarrant returns the warrant of a long-lived server, which has only what
// the policy allows its caller. An empty door and a nil identity stand for the gate's own.
func (g *Gate) ServerWarrant(ctx context.Context, identity *Identity, door, server string) (Warrant, error) {
	request := g.complete(Request{Identity: identity, Door: door})
	_, err := g.Rules(ctx)
	return Warrant{Door: request.Door, Identity: *request.Identity, Server: server, Tool: "*", Text: "the server " + server}, err
}

// Inside answers for one contained call while it runs. It is safe for concurrent use.
type Inside struct {
	gate    *Gate
	ctx     context.Context
	warrant Warrant
	// Keeper keeps what the call's writes destroy, under the id copies.
	Keeper *undo.Keeper
	copies string

	mu     sync.Mutex
	rules  *judge.Rules
	screen *judge.Screen
	caller Identity
	until  time.Time
	// stale is why the rules could not be read again.
	stale error
}

// Inside returns the gate as the sandbox of a call sees it.
func (g *Gate) Inside(ctx context.Context, w Warrant) (*Inside, error) {
	in := &Inside{gate: g, ctx: context.WithoutCancel(ctx), warrant: w}
	in.refresh()
	if in.stale != nil {
		return nil, in.stale
	}
	in.copies = cmp.Or(w.Decision, NewID("d"))
	in.Keeper = g.newKeeper(in.copies, in.rules.Dir, func(call *undo.Call) { call.Text = w.Text })
	return in, nil
}

// PrepareInside looks at the workspace's links ahead of [Gate.Inside], which then finds that done.
func (g *Gate) PrepareInside(ctx context.Context) {
	if rules, err := g.Rules(ctx); err == nil {
		rules.Resolver.View().Kind(entities.Access{Path: "/a"})
	}
}

// refresh takes a new look when the last is old. If that fails, nothing is judged until one succeeds.
func (in *Inside) refresh() {
	now := time.Now()
	if now.Before(in.until) {
		return
	}
	in.until = now.Add(ScreenLife)
	rules, err := in.gate.Rules(in.ctx)
	if err != nil {
		in.stale = err
		return
	}
	call := judge.Call{Call: entities.Call{Server: in.warrant.Server, Tool: in.warrant.Tool, Sandbox: true}, Caller: in.warrant.Identity}
	var screen *judge.Screen
	in.stale = in.gate.store.View(in.ctx, func(st *state.State) (err error) {
		if in.caller, err = call.Caller.Complete(rules.Project, st); err != nil {
			return err
		}
		screen, err = rules.Screen(st, call, now.UTC(), in.screen)
		return errors.Join(err, in.gate.checkStillTrusted(st, rules))
	})
	if in.stale == nil {
		screen.Look()
		in.rules = rules
		in.screen = screen
	}
}

// Latches returns the board on which calls outside the sandbox hold their paths.
func (in *Inside) Latches() latch.Board { return in.gate.latches() }

// Rules returns the rules in force.
func (in *Inside) Rules() *judge.Rules {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.rules
}

// Places is where, outside the workspace, the rules may let a caller go.
type Places struct {
	// Checkouts is the workspace in each worktree.
	Checkouts []string
	// Labelled holds where the globs of each permitting label start, and Granted where those of grants do.
	Labelled map[model.Label][]string
	Granted  map[model.Action][]string
}

// Places returns where the sandbox must show the host's files.
func (in *Inside) Places() Places {
	in.mu.Lock()
	defer in.mu.Unlock()
	viewer := in.screen.Viewer()
	return Places{Checkouts: viewer.Checkouts(), Labelled: viewer.Openings(), Granted: map[model.Action][]string{
		model.ReadFiles: in.screen.GrantedPaths(model.ReadFiles), model.WriteFiles: in.screen.GrantedPaths(model.WriteFiles),
	}}
}

// Screen judges an access, and records and spends nothing. An error says that the
// rules or the state can no longer be read.
func (in *Inside) Screen(a entities.Access) (judge.Screening, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	answer, resolved, err := in.access(a)
	if resolved == nil {
		return answer, err
	}
	err = in.gate.store.View(in.ctx, func(st *state.State) error {
		answer = in.screen.With(st, resolved)
		return nil
	})
	return answer, err
}

// ScreenWithoutGrants is [Inside.Screen] as it answers once all grants have ended.
func (in *Inside) ScreenWithoutGrants(a entities.Access) (judge.Screening, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	answer, resolved, err := in.access(a)
	if resolved != nil {
		answer = in.screen.With(nil, resolved)
	}
	return answer, err
}

// access is [judge.Screen.Access] on a fresh look. The caller holds the lock.
func (in *Inside) access(a entities.Access) (judge.Screening, *judge.Resolved, error) {
	in.refresh()
	if in.stale != nil {
		return judge.Screening{}, nil, in.stale
	}
	answer, resolved := in.screen.Access(a)
	return answer, resolved, nil
}

// Terms returns a text that changes when the rules do, or the caller.
func (in *Inside) Terms() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	who := in.caller
	return fmt.Sprintf("%s %q %q %q %q %q", in.rules.Digest(), who.Agent, who.Profile, who.Roles, who.Task, in.warrant.Server)
}

// Explain returns the refused requests of an access, with their policies and remedies.
func (in *Inside) Explain(a entities.Access) (judge.Verdict, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	resolved := in.screen.Resolve(a)
	var verdict judge.Verdict
	err := in.gate.store.View(in.ctx, func(st *state.State) error {
		verdict = in.rules.Judge(st, resolved, time.Now().UTC())
		return nil
	})
	return verdict, err
}

// Capability is a call of a capability with its one argument, such as net.fetch with a url.
type Capability struct {
	Action          model.Action
	Argument, Value string
}

func (in *Inside) request(c Capability) Request {
	arguments, _ := json.Marshal(map[string]string{c.Argument: c.Value}) // texts always encode
	call := entities.Call{Tool: string(c.Action), Arguments: arguments, Sandbox: true}
	return Request{Call: call, Identity: &in.warrant.Identity, Door: in.warrant.Door}
}

// Check says how a capability would be answered.
func (in *Inside) Check(c Capability) *Decision { return in.gate.Check(in.ctx, in.request(c)) }

// Forbids reports whether a forbid, and not just the lack of a permit, stands against a capability.
func (in *Inside) Forbids(c Capability) bool {
	d := in.Check(c)
	byForbid := func(f audit.Finding) bool { return f.Effect == "forbid" }
	if d.Outcome == audit.Allow {
		return false
	}
	if len(d.Requests) == 0 || d.Reason == model.Rejected || d.Reason.IsFault() {
		return true
	}
	return slices.ContainsFunc(d.Requests, func(r audit.Request) bool { return slices.ContainsFunc(r.Findings, byForbid) })
}

// Decide judges and records a capability. An ask goes to the inbox, and is not waited for.
func (in *Inside) Decide(c Capability) *Decision {
	request := in.request(c)
	request.Hold = true
	defer in.expire()
	p := in.gate.prepare(in.ctx, request)
	if p.resolved != nil && p.resolved.Reading != nil {
		for i := range p.resolved.Reading.Requests { // so that whoever is asked knows what for
			p.resolved.Reading.Requests[i].Hint = "It is wanted by " + redact.Bounded(in.warrant.Text, judge.MaxName/2)
		}
	}
	return in.gate.commit(in.ctx, p)
}

// DecideSecret judges and records secrets.read alone, for a file that may otherwise be read.
func (in *Inside) DecideSecret(path string) *Decision {
	defer in.expire()
	in.mu.Lock()
	p := &prepared{
		request: in.request(Capability{model.ReadSecrets, "path", path}), rules: in.rules,
		resolved: in.screen.Resolve(entities.Access{Action: model.ReadSecrets, Path: path, Exists: true}),
	}
	in.mu.Unlock()
	return in.gate.commit(in.ctx, p)
}

// expire has the next access judged on the history as it is now.
func (in *Inside) expire() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.until = time.Time{}
}

// Finish records how the call ended, and returns once the record is in the log.
func (in *Inside) Finish(r Result) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	d := &Decision{ID: in.warrant.Decision, Server: in.warrant.Server, Tool: in.warrant.Tool}
	d.Identity = in.caller
	var sealing error
	if in.Keeper.HasCopies() {
		sealing = Shelf(in.gate.opened).Seal(in.copies)
	}
	return errors.Join(sealing, appendRecord(in.ctx, in.gate.store, r.record(d)))
}
