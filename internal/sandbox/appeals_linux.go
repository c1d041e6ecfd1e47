package sandbox

import (
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
)

// maxAsks is how many requests one sandbox may put in the inbox.
const maxAsks = 20

// appealPause is how long a refusal stands before the gate is asked again. Some programs retry in a loop.
const appealPause = 250 * time.Millisecond

// decide puts a capability to the gate, which records it. A refusal is recorded
// once, and after that only checked, so that a retry passes once it is approved.
func (p *policy) decide(c gate.Capability) *gate.Decision {
	p.mu.Lock()
	refusedBefore := p.asked[c] || len(p.asked) >= maxAsks
	p.mu.Unlock()
	if refusedBefore {
		if d := p.inside.Check(c); d.Outcome != audit.Allow {
			return d
		}
	}
	d := p.inside.Decide(c)
	p.note(c, d)
	return d
}

func (p *policy) note(c gate.Capability, d *gate.Decision) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.Outcome != audit.Allow {
		p.asked[c] = true
		return
	}
	p.paid[c] = len(d.Spent) > 0
	p.readSecret = p.readSecret || c.Action == model.ReadSecrets
}

// appeal asks the gate about an access that the screen has refused, since an
// approval or a counted grant may allow it. It tells a refusal that stands.
func (p *policy) appeal(access entities.Access, answer judge.Screening, objections []judge.Objection) bool {
	last, refused := p.refusedAt.Load(objections[0])
	if refused && time.Since(last.(time.Time)) < appealPause {
		return false
	}
	allowed := p.appealAnew(access, answer, objections)
	if !allowed {
		p.refusedAt.Store(objections[0], time.Now())
	}
	return allowed
}

func (p *policy) appealAnew(access entities.Access, answer judge.Screening, objections []judge.Objection) bool {
	c := gate.Capability{Action: access.Action, Argument: "path", Value: access.Path}
	if answer.Has(model.Secret) && access.Action == model.ReadFiles {
		c.Action = model.ReadSecrets
	}
	d := p.inside.Check(c)
	// Tools try many places in the home folder, which is nothing to ask a person about.
	worthAsking := d.Outcome == audit.Ask && access.Action == model.WriteFiles && withinAny(p.checkouts, access.Path)
	if d.Outcome == audit.Ask && strings.Contains(access.Path+"/", "/.git/") { // git would need many approvals, one at a time
		p.report.refuse(d.Verdict, "the git command as a line of its own, which runs outside the sandbox")
		return false
	}
	covered := !slices.ContainsFunc(objections, func(o judge.Objection) bool {
		return !slices.ContainsFunc(d.Requests, func(r audit.Request) bool { return r.Action == string(o.Action) && r.Resource.ID == o.ID })
	})
	if covered && (len(d.Spent) > 0 || worthAsking) {
		d = p.decide(c)
		if d.Outcome == audit.Allow {
			p.allow(objections)
			return true
		}
	}
	if covered && d.Outcome != audit.Allow {
		p.report.refuse(d.Verdict, approvalOf(d))
		return false
	}
	verdict, err := p.inside.Explain(access)
	if err != nil {
		p.report.fail(access.Action, answer.ID, model.StoreError, err)
		return false
	}
	p.report.refuse(verdict, "")
	return false
}

// approvalOf returns the remedy for a request that waits in the inbox, or "".
func approvalOf(d *gate.Decision) string {
	if d.Approval == "" {
		return ""
	}
	return "knotrust approve " + d.Approval + ", and then the same command again"
}

// allow lifts objections for the rest of the run.
func (p *policy) allow(objections []judge.Objection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range objections {
		p.appealed[gate.Allowance{Action: o.Action, ID: o.ID}] = true
	}
}

// recordSecret puts the reading of a secret in the log and the history, once.
func (p *policy) recordSecret(file string) bool {
	c := gate.Capability{Action: model.ReadSecrets, Argument: "path", Value: file}
	p.mu.Lock()
	_, recorded := p.paid[c]
	p.mu.Unlock()
	if recorded {
		return true
	}
	d := p.inside.DecideSecret(file)
	p.note(c, d)
	if d.Outcome != audit.Allow {
		p.report.refuse(d.Verdict, "")
	}
	return d.Outcome == audit.Allow
}
