// Package replay judges logged calls again, under the working configuration.
//
// It plays the log forward as if these policies had been enforced all along:
// grants and tasks come and go as recorded, while history and the uses of grants
// follow the new answers. Paths are resolved against the files as they are now.
package replay

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// Call is a logged decision, and what the same call gets now.
type Call struct {
	Was *audit.Record
	// PromptEnd is [state.Ran] or [state.Declined] for a call that went to a host's
	// prompt, if the host said what became of it.
	PromptEnd string
	// Now is nil if the call was skipped, because no policy could change its
	// answer, or if Unknown says why the log is not enough to tell.
	Now     *audit.Record
	Unknown string
	// Request is the call as it was judged now, and Resolved what it touches.
	// Resolved is nil if it was refused before the policies were asked.
	Request  gate.Request
	Resolved *entities.Resolved
}

// Ran reports whether the call is known to have gone ahead.
func (c *Call) Ran() bool {
	return c.Was.Outcome == audit.Allow || c.Was.Observed || c.PromptEnd == state.Ran
}

// Log is records in their order, which may skip some.
type Log struct {
	Records iter.Seq2[*audit.Record, error]
	// StateBefore gives the state that a record goes on from, where those before it
	// were skipped. The state is nil if that is not known.
	StateBefore func(seq uint64) (*state.State, error)
}

// Calls yields the decisions that the filter picks. The others still count as
// history. A call that went to a host's prompt comes once its end is known, or last.
func Calls(p *config.Project, log Log, filter *store.Filter) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		sim, err := gate.Simulate(p)
		if err != nil {
			yield(nil, err)
			return
		}
		play := newPlayer(p, sim)
		for r, err := range log.Records {
			if err == nil {
				err = play.skipTo(r.Seq, log)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			c := play.next(r)
			if c != nil && filter.Match(c.Was) && !yield(c, nil) {
				return
			}
		}
		for _, c := range slices.SortedFunc(maps.Values(play.prompted), bySeq) {
			if filter.Match(c.Was) && !yield(c, nil) {
				return
			}
		}
	}
}

func bySeq(a, b *Call) int { return cmp.Compare(a.Was.Seq, b.Was.Seq) }

// Alone judges one logged call as if nothing had come before it: no grant, task or history.
func Alone(p *config.Project, decision *audit.Record) *Call {
	return newPlayer(p, gate.Imagine(p)).decision(decision)
}

type player struct {
	*config.Project
	sim  *gate.Simulation
	gaps *gapFinder
	// released holds, by hash, the calls that had to wait and would not now.
	released map[string]*Call
	// prompted holds, by id, the calls whose host has not said what became of them.
	prompted map[string]*Call
	lastSeq  uint64
}

func newPlayer(p *config.Project, sim *gate.Simulation) *player {
	return &player{Project: p, sim: sim, gaps: newGapFinder(p), released: map[string]*Call{}, prompted: map[string]*Call{}}
}

// skipTo takes up the recorded state if the record does not follow the last one.
func (p *player) skipTo(seq uint64, log Log) error {
	follows := seq == p.lastSeq+1
	p.lastSeq = seq
	if follows {
		return nil
	}
	before, err := log.StateBefore(seq)
	if before != nil {
		p.sim.Resume(before)
	}
	return err
}

// next plays a record, and returns the call that it completes, if any.
func (p *player) next(r *audit.Record) *Call {
	if r.Kind == audit.KindDecision {
		c := p.decision(r)
		if r.Prompted {
			p.prompted[r.ID] = c
			return nil
		}
		return c
	}
	p.sim.Apply(r)
	c := p.prompted[r.Decision]
	if r.Kind != audit.KindResult || c == nil {
		return nil
	}
	delete(p.prompted, r.Decision)
	c.PromptEnd = cmp.Or(r.Event, state.Ran)
	return c
}

func (p *player) decision(was *audit.Record) *Call {
	c := &Call{Was: was}
	first := p.released[was.CallHash]
	if first != nil && (was.Approval == first.Was.Approval || len(was.Spent) > 0) {
		// The agent is retrying a call that would have run, and has been counted.
		if was.Approval == "" {
			delete(p.released, was.CallHash)
		}
		c.Now, c.Request, c.Resolved = first.Now, first.Request, first.Resolved
		return c
	}
	if beyondPolicy(was) {
		p.sim.Apply(was)
		return c
	}
	c.Request = p.request(was)
	c.Now, c.Resolved = p.sim.Judge(c.Request, gate.Moment{Time: was.Time, CallHash: was.CallHash, FileState: was.FileState})
	c.Unknown = p.unknown(c)
	if c.Unknown != "" {
		c.Now, c.Resolved = nil, nil
		p.sim.Apply(was)
		return c
	}
	if was.Approval != "" && c.Now.Outcome == audit.Allow {
		p.released[was.CallHash] = c
	}
	// A call that went ahead once would presumably be approved.
	c.Now.Prompted = c.Now.Outcome == audit.Ask && (c.Ran() || was.Prompted)
	c.Now.ID = was.ID // a later result may say that it was declined
	p.sim.Apply(c.Now)
	return c
}

// beyondPolicy reports a refusal that a door, a person or the set-up made.
func beyondPolicy(r *audit.Record) bool {
	causes := []model.Reason{model.ToolChanged, model.CallMismatch, model.Rejected}
	reason := model.Reason(r.Reason)
	if reason.IsFault() || slices.Contains(causes, reason) {
		return true
	}
	return len(r.Requests) == 0 && (r.Method || r.Tool == "" || reason != model.BadInput)
}

func (p *player) request(r *audit.Record) gate.Request {
	here := func(path string) string { return MovePath(path, r.Workspace, p.Dir) }
	call := entities.Call{
		Server: r.Server, Tool: r.Tool, Map: r.Map, Method: r.Method, NoFiles: r.NoFiles, Sandbox: r.Contained,
		Arguments: MoveArguments(r.Arguments, r.Workspace, p.Dir), Dir: here(r.Dir),
		Rewrite: !r.Method && (r.Door == "wrap" || r.Door == "serve"),
	}
	for _, root := range r.Roots {
		call.Roots = append(call.Roots, here(root))
	}
	// The record has the identity in full. A profile's roles are the configuration's
	// to say, but a token or an embedding host may have added its own.
	who := &gate.Identity{Agent: r.Agent, By: r.By, Task: r.Task, Roles: r.Roles, Verified: true}
	if roles, ok := p.Profiles[r.Profile]; ok && r.By == "" && r.Door != "embed" {
		who.Roles = roles
	}
	return gate.Request{Call: call, Identity: who, Door: r.Door, Continuation: r.Continuation}
}

func (p *player) unknown(c *Call) string {
	if why := p.gaps.missingInput(c); why != "" {
		return why
	}
	unverified := func(id string) bool { return !p.sim.Verifies(id, c.Was.Time) }
	if c.Now.Outcome != audit.Allow && slices.ContainsFunc(c.Was.Grants, unverified) {
		return "it ran on a grant that no key trusted here has signed"
	}
	return ""
}
