package sandbox

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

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
	linked                 linkedSecrets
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
	p.mayRunTests = p.mayRun(model.RunTests, "test", func(a gate.Allowance) bool { return a.Action == model.RunTests })
	p.mayUseGit = p.mayRun(model.RunLocal, "vcs", func(a gate.Allowance) bool { return w.Approved && strings.HasPrefix(a.ID, "git ") })
	p.approvedTrees = sync.OnceValue(p.findApprovedTrees)
	p.registries = sync.OnceValue(p.findRegistries)
	p.ignored = newIgnoredFiles(p.checkouts)
	return p
}

// mayRun returns whether the caller may run commands of a class, or this call has one.
func (p *policy) mayRun(action model.Action, class string, ofClass func(gate.Allowance) bool) func() bool {
	return sync.OnceValue(func() bool {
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
		guarded := o.Action == model.WriteFiles && answer.Has(model.Knotrust)
		return !guarded && p.allowed[gate.Allowance{Action: o.Action, ID: o.ID}]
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

// pattern compiles an expression when it is first used, since every command of knotrust starts this package.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}
