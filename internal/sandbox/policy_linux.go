package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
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
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// policy answers the broker and the network from the gate. Beyond what the gate
// allows, it lets pass what programs need although no permit names it: the system's
// files, what git ignores, and git's bookkeeping. It refuses what would act beyond the judged
// path, and what undo could not bring back.
type policy struct {
	inside  *gate.Inside
	warrant Warrant
	places  gate.Places
	report  *report
	env     variables
	storage storage

	home      string
	checkouts []string
	// git is nil outside a repository.
	git *gitrepo.Repository
	// system, tools and caches are the folders that need no permit to be read.
	system, tools, caches []string
	// searched holds the folders of the PATH.
	searched []string

	mayRunTests, mayUseGit func() bool
	ignored                *ignoredFiles
	// linkedSecrets returns the secrets that have more than one name. Only reading a file with several names asks for them.
	linkedSecrets func() map[broker.FileID]string
	registries    func() []endpoint
	// histories holds the history of each repository whose objects were used, by its git folder.
	histories sync.Map
	// unkept holds, by path, the error for each file that was moved with no copy for undo.
	unkept sync.Map
	// linkedHere holds the files whose further names were all made in this sandbox.
	linkedHere sync.Map
	// refusedAt holds the time of the last appeal against each objection.
	refusedAt sync.Map

	mu sync.Mutex
	// calls starts with the sandbox's own warrant. It is replaced, never changed.
	calls []*admitted
	// appealed holds the requests that the gate has allowed since the start.
	appealed map[gate.Allowance]bool
	// asked holds the capabilities that were put to the gate and refused, and paid says of the allowed ones whether they spent a grant.
	asked, paid map[gate.Capability]bool
	readSecret  bool
}

func newPolicy(inside *gate.Inside, w Warrant, places gate.Places, c Command) *policy {
	p := &policy{
		inside: inside, warrant: w, places: places, report: newReport(c.Stderr), env: c.Env,
		checkouts: places.Checkouts, appealed: map[gate.Allowance]bool{},
		asked: map[gate.Capability]bool{}, paid: map[gate.Capability]bool{},
	}
	p.home, _ = os.UserHomeDir() // without one there is none to hide
	p.home = filepath.Join("/", p.home)
	p.admit(w)
	if repository, found := gitrepo.Find(p.checkouts[0]); found && !within(repository.Top, p.home) {
		p.git = &repository
	}
	p.mayRunTests = p.mayRun(model.RunTests, "test", func(a gate.Allowance) bool { return a.Action == model.RunTests })
	p.mayUseGit = p.mayRun(model.RunLocal, "vcs", func(a gate.Allowance) bool { return w.Approved && strings.HasPrefix(a.ID, "git ") })
	p.registries = sync.OnceValue(p.findRegistries)
	p.linkedSecrets = lasting(scanLife, p.findLinkedSecrets)
	p.ignored = newIgnoredFiles(p.checkouts)
	return p
}

// mayRun returns whether the caller may run commands of a class, or this call has one.
func (p *policy) mayRun(action model.Action, class string, ofClass func(gate.Allowance) bool) func() bool {
	return lasting(gate.ScreenLife, func() bool {
		capability := gate.Capability{Action: action, Argument: "command_class", Value: class}
		return slices.ContainsFunc(p.warrant.Allowed, ofClass) || p.inside.Check(capability).Outcome == audit.Allow
	})
}

// lasting returns a function that gives what find gave, until that is older than life.
func lasting[T any](life time.Duration, find func() T) func() T {
	var mu sync.Mutex
	var found T
	var until time.Time
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().After(until) {
			found = find()
			until = time.Now().Add(life)
		}
		return found
	}
}

// screen judges an access. If it cannot, it tells why, and the access must be refused.
func (p *policy) screen(access entities.Access) (answer judge.Screening, judged bool) {
	answer, err := p.inside.Screen(access)
	if err != nil {
		p.report.fail(access.Action, p.idOf(access.Path), gate.ReasonOf(err), err)
	}
	return answer, err == nil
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
