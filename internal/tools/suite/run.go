package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

// Result is how one case ended.
type Result struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Passed bool   `json:"passed"`
	// Failure says what differs, and Decision is the answer in question, if there was one.
	Failure  string        `json:"failure,omitempty"`
	Decision *audit.Record `json:"decision,omitempty"`

	exercised []string
	took      time.Duration
}

// Run judges one case on a state of its own.
func Run(p *config.Project, c Case) Result {
	start := time.Now()
	r := &run{Project: p, sim: gate.Imagine(p), now: cmp.Or(c.Time, start).UTC()}
	decision, err := r.play(c)
	result := Result{Name: c.Name, File: c.File, Line: c.Line, Passed: err == nil, took: time.Since(start)}
	if err != nil {
		result.Failure, result.Decision = err.Error(), decision
	}
	if decision != nil {
		result.exercised = deciding(decision)
	}
	return result
}

// Unexercised returns those of the policies that decided no case's own call.
func Unexercised(policies []*cedar.Policy, results []Result) []*cedar.Policy {
	seen := map[string]bool{}
	for _, r := range results {
		for _, id := range r.exercised {
			seen[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(policies), func(p *cedar.Policy) bool { return seen[p.ID] })
}

type run struct {
	*config.Project
	sim *gate.Simulation
	now time.Time
}

// play returns the last answer that it got.
func (r *run) play(c Case) (*audit.Record, error) {
	for i, g := range c.Grants {
		if err := r.sim.Give(g.draft(c.Agent), r.now); err != nil {
			return nil, fmt.Errorf("grant %d: %w", i+1, err)
		}
	}
	for i, e := range c.Earlier {
		step := e.within(c)
		for n := range *cmp.Or(e.Times, new(1)) {
			d, err := r.step(step)
			switch {
			case err != nil && e.Times != nil:
				return d, fmt.Errorf("earlier call %d, time %d: %w", i+1, n+1, err)
			case err != nil:
				return d, fmt.Errorf("earlier call %d: %w", i+1, err)
			}
		}
	}
	return r.step(c.Step)
}

// within fills in what an earlier call leaves out.
func (e Earlier) within(c Case) Step {
	s := e.Step
	s.Agent = cmp.Or(s.Agent, c.Agent)
	s.Profile = cmp.Or(s.Profile, c.Profile)
	s.Task = cmp.Or(s.Task, c.Task)
	s.Outcome = cmp.Or(s.Outcome, audit.Allow)
	if s.Roles == nil {
		s.Roles = c.Roles
	}
	return s
}

func (g Grant) draft(agent string) grants.Grant {
	draft := grants.Grant{
		Issuer: g.Issuer, Agent: cmp.Or(g.Agent, agent), Task: g.Task,
		Roles: g.Roles, Claims: g.Claims, ApproveTask: g.ApproveTask,
	}
	if g.Uses != nil {
		draft.Uses = *g.Uses
	}
	if len(g.Actions) > 0 {
		draft.Scopes = []grants.Scope{{Actions: g.Actions, Resource: cmp.Or(g.Resource, "*")}}
	}
	return draft
}

func (r *run) step(s Step) (*audit.Record, error) {
	call, err := calls.Named(s.Call)
	if err != nil {
		return nil, err
	}
	call.Arguments = json.RawMessage(s.Arguments)
	call.Map = s.Map
	call.Dir = r.Files.Abs(s.Dir)
	call.Sandbox = s.Contained
	req := gate.Request{Call: call, Identity: &gate.Identity{Agent: s.Agent, Profile: s.Profile, Task: s.Task, Roles: s.Roles}}
	d, _ := r.sim.Judge(req, gate.Moment{Time: r.now})
	if s.Approved && len(s.ApprovedBy) == 0 {
		s.ApprovedBy = []string{""}
	}
	if len(s.ApprovedBy) > 0 && d.CallHash != "" {
		for _, issuer := range s.ApprovedBy {
			approval := grants.Grant{Issuer: issuer, Agent: d.Agent, Task: d.Task, CallHash: d.CallHash, Uses: 1}
			if err := r.sim.Give(approval, r.now); err != nil {
				return nil, fmt.Errorf("the approval: %w", err)
			}
		}
		d, _ = r.sim.Judge(req, gate.Moment{Time: r.now})
	}
	r.sim.Apply(d)
	return d, r.compare(s, d)
}

func (r *run) compare(want Step, got *audit.Record) error {
	policies := deciding(got)
	slips := []model.Reason{model.BadInput, model.ToolChanged, model.PolicyError}
	switch {
	case got.Outcome != want.Outcome && (want.Outcome != Refuse || got.Outcome == audit.Allow):
		return fmt.Errorf("want %s, got %s", want.Outcome, got.Outcome)
	case want.Reason != "" && got.Reason != want.Reason:
		return fmt.Errorf("want the reason %s, got %s", want.Reason, got.Reason)
	case want.Reason == "" && slices.Contains(slips, model.Reason(got.Reason)):
		// A slip in the case must not pass for a policy's denial.
		return fmt.Errorf("denied by an error, not by a rule; if that is meant, add reason = %q", got.Reason)
	case want.Policy == "" || slices.Contains(policies, want.Policy):
		return nil
	case r.Set.Policy(want.Policy) == nil && want.Policy != "self-protection":
		var ids []string
		for _, p := range r.Set.Policies() {
			ids = append(ids, p.ID)
		}
		return fmt.Errorf("there is no policy %q%s", want.Policy, suggest.Hint(want.Policy, ids))
	default:
		return fmt.Errorf("want the policy %s to decide, got %s", want.Policy, cmp.Or(strings.Join(policies, ", "), "none"))
	}
}

// deciding returns the policies behind the requests that share the call's outcome.
func deciding(d *audit.Record) (ids []string) {
	for _, q := range d.Requests {
		if q.Outcome == d.Outcome {
			ids = append(ids, q.Policies...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
