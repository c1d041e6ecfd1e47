package sandbox

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

// maxAsks is how many requests one sandbox may put in the inbox.
const maxAsks = 20

// appealPause is how long a refusal stands before the gate is asked again. Some programs retry in a loop.
const appealPause = 250 * time.Millisecond

// policy answers the broker and the network from the gate. It has no rules of
// its own that refuse. It only lets pass, where no forbid applies, what every
// program needs although no permit names it.
type policy struct {
	inside  *gate.Inside
	warrant Warrant
	places  gate.Places
	report  *report
	env     variables

	home      string
	checkouts []string
	// git is nil outside a repository.
	git *gitrepo.Repository
	// system, tools and caches are the folders that need no permit to be read.
	system, tools, caches []string

	mayRunTests, mayUseGit func() bool
	ignored                *ignoredFiles
	secrets                *knownSecrets
	registries             func() []endpoint
	// unkept holds, by path, the error for each file that was moved with no copy for undo.
	unkept sync.Map
	// refusedAt holds the time of the last appeal against each objection.
	refusedAt sync.Map

	mu sync.Mutex
	// allowed holds the requests of the call's own decision, and of those made since.
	allowed map[gate.Allowance]bool
	// approvedTrees holds the paths that only a person's word allowed. It covers what lies in them.
	approvedTrees func() map[gate.Allowance]bool
	// asked holds the capabilities that were put to the gate and refused, and paid says of the allowed ones whether they spent a grant.
	asked, paid map[gate.Capability]bool
	readSecret  bool
}

func newPolicy(inside *gate.Inside, w Warrant, places gate.Places, c Command) *policy {
	p := &policy{
		inside: inside, warrant: w, places: places, report: newReport(c.Stderr), env: c.Env,
		checkouts: places.Checkouts, allowed: map[gate.Allowance]bool{},
		asked: map[gate.Capability]bool{}, paid: map[gate.Capability]bool{},
	}
	p.home, _ = os.UserHomeDir() // without one there is none to hide
	p.home = filepath.Join("/", p.home)
	for _, allowed := range w.Allowed {
		p.allowed[allowed] = true
	}
	if repository, found := gitrepo.Find(p.checkouts[0]); found && !within(repository.Top, p.home) {
		p.git = &repository
	}
	p.mayRunTests = p.mayRun(model.RunTests, "test")
	p.mayUseGit = p.mayRun(model.RunLocal, "vcs")
	p.approvedTrees = sync.OnceValue(p.findApprovedTrees)
	p.registries = sync.OnceValue(p.findRegistries)
	p.ignored = newIgnoredFiles(p.checkouts)
	p.secrets = &knownSecrets{policy: p}
	return p
}

// mayRun returns whether the caller may run commands of a class, as first needed.
func (p *policy) mayRun(action model.Action, class string) func() bool {
	return sync.OnceValue(func() bool {
		ofClass := func(a gate.Allowance) bool { return a.Action == action && action != model.RunLocal }
		capability := gate.Capability{Action: action, Argument: "command_class", Value: class}
		return slices.ContainsFunc(p.warrant.Allowed, ofClass) || p.inside.Check(capability).Outcome == audit.Allow
	})
}

// pathOf returns the absolute path of an id, in the worktree that was opened.
func (p *policy) pathOf(id string) string {
	if filepath.IsAbs(id) {
		return id
	}
	return filepath.Join(p.checkouts[0], id)
}

func (p *policy) findApprovedTrees() map[gate.Allowance]bool {
	trees := map[gate.Allowance]bool{}
	for _, allowed := range p.warrant.Allowed {
		if !p.warrant.Approved || allowed.Action != model.ReadFiles && allowed.Action != model.WriteFiles {
			continue
		}
		answer, err := p.inside.Screen(entities.Access{Action: allowed.Action, Path: p.pathOf(allowed.ID), Exists: true, Folder: true})
		trees[allowed] = err == nil && len(answer.Objections) > 0
	}
	return trees
}

// standing returns the objections that neither the call's decision nor a person has lifted.
func (p *policy) standing(answer judge.Screening) []judge.Objection {
	if len(answer.Objections) == 0 {
		return nil
	}
	p.mu.Lock()
	objections := slices.DeleteFunc(answer.Objections, func(o judge.Objection) bool {
		return p.allowed[gate.Allowance{Action: o.Action, ID: o.ID}]
	})
	p.mu.Unlock()
	if !p.warrant.Approved || isRestricted(answer) {
		return objections
	}
	return slices.DeleteFunc(objections, func(o judge.Objection) bool { return !o.Forbidden && p.inApprovedTree(o) })
}

func (p *policy) inApprovedTree(o judge.Objection) bool {
	for id := o.ID; id != "." && id != "/"; {
		id = path.Dir(id)
		if p.approvedTrees()[gate.Allowance{Action: o.Action, ID: id}] {
			return true
		}
	}
	return false
}

func isRestricted(answer judge.Screening) bool {
	return slices.ContainsFunc([]model.Label{model.Secret, model.Protected, model.Sensitive, model.Knotrust}, answer.Has)
}

// lackOnlyPermits reports whether the objections are only that no permit names an ordinary access.
func lackOnlyPermits(objections []judge.Objection) bool {
	return !slices.ContainsFunc(objections, func(o judge.Objection) bool { return o.Forbidden || o.Action == model.ReadSecrets })
}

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
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.Outcome != audit.Allow {
		p.asked[c] = true
		return d
	}
	p.paid[c] = len(d.Spent) > 0
	p.readSecret = p.readSecret || c.Action == model.ReadSecrets
	return d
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
		p.allowed[gate.Allowance{Action: o.Action, ID: o.ID}] = true
	}
}

// recordSecret puts the reading of a secret in the log and the history, once.
func (p *policy) recordSecret(file string) bool {
	c := gate.Capability{Action: model.ReadSecrets, Argument: "path", Value: file}
	p.mu.Lock()
	_, recorded := p.paid[c]
	p.mu.Unlock()
	return recorded || p.decide(c).Outcome == audit.Allow
}
