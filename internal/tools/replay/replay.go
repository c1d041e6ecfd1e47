// Package replay judges logged calls again, under the working configuration.
//
// It plays the log forward as if these policies had been enforced all along:
// grants and tasks come and go as recorded, while history and the uses of grants
// follow the new answers. Paths are resolved against the files as they are now.
package replay

import (
	"iter"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/store"
)

// Call is a logged decision, and what the same call gets now.
type Call struct {
	Was *audit.Record
	// Now is nil if the call was skipped, because no policy could change its
	// answer, or if Unknown says why the log is not enough to tell.
	Now     *audit.Record
	Unknown string
	// Request is the call as it was judged now, and Resolved what it touches.
	// Resolved is nil if it was refused before the policies were asked.
	Request  gate.Request
	Resolved *entities.Resolved
}

// Ran reports whether the call went ahead, with no question left to its host.
func (c *Call) Ran() bool { return c.Was.Outcome == audit.Allow || c.Was.Observed }

// Calls yields the decisions that the filter picks. The others still count as history.
func Calls(p *config.Project, records iter.Seq2[*audit.Record, error], filter *store.Filter) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		sim, err := gate.Simulate(p)
		if err != nil {
			yield(nil, err)
			return
		}
		play := &player{Project: p, sim: sim, sight: newSight(p), released: map[string]*Call{}}
		for r, err := range records {
			switch {
			case err != nil:
				yield(nil, err)
				return
			case r.Kind != audit.KindDecision:
				sim.Apply(r)
			default:
				if c := play.decision(r); filter.Match(r) && !yield(c, nil) {
					return
				}
			}
		}
	}
}

type player struct {
	*config.Project
	sim   *gate.Simulation
	sight *sight
	// released holds, by hash, the calls that had to wait and would not now.
	released map[string]*Call
}

func (p *player) decision(was *audit.Record) *Call {
	c := &Call{Was: was}
	if first := p.released[was.CallHash]; first != nil && (was.Approval == first.Was.Approval || len(was.Spent) > 0) {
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
	if c.Unknown = p.unknown(c); c.Unknown != "" {
		c.Now, c.Resolved = nil, nil
		p.sim.Apply(was)
		return c
	}
	if was.Approval != "" && c.Now.Outcome == audit.Allow {
		p.released[was.CallHash] = c
	}
	// A call that went ahead once would presumably be approved.
	c.Now.Prompted = c.Now.Outcome == audit.Ask && (c.Ran() || was.Prompted)
	p.sim.Apply(c.Now)
	return c
}

// beyondPolicy reports a refusal that a door, a person or the set-up made.
func beyondPolicy(r *audit.Record) bool {
	causes := []model.Reason{model.UntrustedConfig, model.ConfigError, model.StoreError, model.ToolChanged, model.CallMismatch, model.Rejected}
	return slices.Contains(causes, model.Reason(r.Reason)) || len(r.Requests) == 0 && (r.Method || r.Tool == "" || model.Reason(r.Reason) != model.BadInput)
}

func (p *player) request(r *audit.Record) gate.Request {
	here := func(path string) string { return MovePath(path, r.Workspace, p.Dir) }
	call := entities.Call{
		Server: r.Server, Tool: r.Tool, Map: r.Map, Method: r.Method, NoFiles: r.NoFiles,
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
	if why := p.sight.lacks(c); why != "" {
		return why
	}
	unverified := func(id string) bool { return !p.sim.Verifies(id, c.Was.Time) }
	if c.Now.Outcome != audit.Allow && slices.ContainsFunc(c.Was.Grants, unverified) {
		return "it ran on a grant that no key trusted here has signed"
	}
	return ""
}
