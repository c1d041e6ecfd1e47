package sandbox

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// admitted is the warrant of a call that is under way in a sandbox.
type admitted struct {
	Warrant
	allows map[gate.Allowance]bool
	// approvedTrees holds the paths that only a person's word allowed, which covers what lies in them.
	approvedTrees func() map[gate.Allowance]bool
}

// Admit lets a server do what a call's decision allowed, until end is called. It
// shows no more of the host's folders than the server had.
func (p *Process) Admit(w Warrant) (end func()) { return p.policy.admit(w) }

func (p *policy) admit(w Warrant) (end func()) {
	call := &admitted{Warrant: w, allows: map[gate.Allowance]bool{}}
	for _, allowed := range w.Allowed {
		call.allows[allowed] = true
	}
	call.approvedTrees = sync.OnceValue(func() map[gate.Allowance]bool { return p.findApprovedTrees(w) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(slices.Clip(p.calls), call)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.calls = slices.DeleteFunc(slices.Clone(p.calls), func(other *admitted) bool { return other == call })
	}
}

// anyCall reports whether a call that is under way passes a test.
func (p *policy) anyCall(test func(*admitted) bool) bool {
	p.mu.Lock()
	calls := p.calls
	p.mu.Unlock()
	return slices.ContainsFunc(calls, test)
}

// isAllowed reports whether a recorded decision has allowed this very request.
func (p *policy) isAllowed(action model.Action, id string) bool {
	request := gate.Allowance{Action: action, ID: id}
	p.mu.Lock()
	appealed := p.appealed[request]
	p.mu.Unlock()
	return appealed || p.anyCall(func(call *admitted) bool { return call.allows[request] })
}

func (p *policy) findApprovedTrees(w Warrant) map[gate.Allowance]bool {
	trees := map[gate.Allowance]bool{}
	for _, allowed := range w.Allowed {
		if !w.Approved || allowed.Action != model.ReadFiles && allowed.Action != model.WriteFiles {
			continue
		}
		answer, err := p.inside.Screen(entities.Access{Action: allowed.Action, Path: p.pathOf(allowed.ID), Exists: true, Folder: true})
		trees[allowed] = err == nil && len(answer.Objections) > 0
	}
	return trees
}

// pathOf returns the absolute path of an id, in the worktree that was opened.
func (p *policy) pathOf(id string) string {
	if filepath.IsAbs(id) {
		return id
	}
	return filepath.Join(p.checkouts[0], id)
}

// standing returns the objections that neither a call's decision nor a person has lifted.
func (p *policy) standing(answer judge.Screening) []judge.Objection {
	return slices.DeleteFunc(slices.Clone(answer.Objections), func(o judge.Objection) bool {
		if o.Action == model.WriteFiles && answer.Has(model.Knotrust) {
			return false
		}
		return p.isAllowed(o.Action, o.ID) || !o.Forbidden && !isRestricted(answer) && p.inApprovedTree(o)
	})
}

func (p *policy) inApprovedTree(o judge.Objection) bool {
	return p.anyCall(func(call *admitted) bool {
		for id := o.ID; call.Approved && id != "." && id != "/"; {
			id = path.Dir(id)
			if call.approvedTrees()[gate.Allowance{Action: o.Action, ID: id}] {
				return true
			}
		}
		return false
	})
}

// servesAllowedWrite reports whether a change is a step on the way to a write that a
// call's decision allowed: a folder above that file, or the draft that will replace it.
func (p *policy) servesAllowedWrite(change broker.Change, answer judge.Screening, objections []judge.Objection) bool {
	if change.Operation != broker.Create && !p.report.created(answer.ID) || answer.Has(model.Knotrust) || answer.Has(model.Secret) {
		return false
	}
	serves := func(a gate.Allowance) bool {
		leadsThere := change.Type == broker.Folder && strings.HasPrefix(a.ID, answer.ID+"/")
		return a.Action == model.WriteFiles && (leadsThere || change.Type == broker.Regular && isDraftOf(a.ID, answer.ID))
	}
	return p.anyCall(func(call *admitted) bool {
		return (call.Approved || lackOnlyPermits(objections)) && slices.ContainsFunc(call.Allowed, serves)
	})
}

var (
	// anonymousDraft is how sed and perl name the new text of a file, and draftSuffix how others end its name.
	anonymousDraft = pattern(`^(sed|XX)[0-9A-Za-z]{6}$`)
	draftSuffix    = pattern(`^\.?[0-9A-Za-z]{6,}(\.tmp)?$`)
)

func isDraftOf(file, draft string) bool {
	suffix, named := strings.CutPrefix(draft, file)
	looksSo := anonymousDraft().MatchString(path.Base(draft)) || named && draftSuffix().MatchString(suffix)
	return looksSo && path.Dir(file) == path.Dir(draft)
}

// wasKept reports whether the gate has kept a copy of a file already, for a server's call that names it.
func (p *policy) wasKept(file string) bool {
	return p.warrant.Decision == "" && p.anyCall(func(call *admitted) bool {
		return call.allows[gate.Allowance{Action: model.WriteFiles, ID: p.idOf(file)}]
	})
}
