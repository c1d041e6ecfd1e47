package sandbox

import (
	"errors"
	"path"
	"strings"
	"time"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/latch"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// Permit judges the changes of one call.
func (p *policy) Permit(thread int, changes []broker.Change) bool {
	for _, change := range changes {
		if !p.mayWrite(change) || !p.knowsHistory(change) || !p.sparesHistory(thread, change) || !p.sparesHiddenWork(thread, change) {
			return false
		}
		if !p.sparesOtherNames(change) || !p.makesNoRepository(change) || !p.shadowsNoProgram(change) || !p.sparesCodeCaches(change) {
			return false
		}
		renamed := change.Operation == broker.MoveAway || change.Operation == broker.Share
		if renamed && change.Type != broker.Folder && !p.mayRead(change.Path) {
			return false
		}
	}
	if index, locks := strings.CutSuffix(changes[0].Real, ".lock"); locks && p.isIndex(broker.Path{Real: index}) {
		p.refreshIndex(index)
	}
	sparesGit := p.linksNoGitFile(changes) && p.addsSoundObjects(changes) && p.replacesNoCommit(changes) && p.stagesNoHiddenFile(changes)
	return sparesGit && p.keepCopies(changes)
}

// patience is how long the end of a call outside is waited for. Most end sooner.
const patience = 5 * time.Second

// Redirect refuses to change where the paths of a call outside the sandbox lead.
func (p *policy) Redirect(changes []broker.Change, waited time.Duration) (done func(), err error) {
	var steps []latch.Step
	for _, change := range changes {
		steps = append(steps, latch.Step{Path: change.Real, MakesLink: change.Operation == broker.Create})
	}
	done, err = p.inside.Latches().Change(steps)
	held, isHeld := errors.AsType[*latch.HeldError](err)
	switch {
	case isHeld && max(waited, time.Since(held.Since)) < patience:
		return nil, broker.ErrLater
	case isHeld:
		p.report.refuseUntil(p.idOf(held.Path), held.Until, held)
	case err != nil:
		p.report.fail(model.WriteFiles, p.idOf(steps[0].Path), model.StoreError, err)
	}
	return done, err
}

// keepCopies keeps what the changes would destroy, for undo.
func (p *policy) keepCopies(changes []broker.Change) bool {
	// moved is why there is no copy of the file that the next change puts in place.
	var moved error
	for _, change := range changes {
		if change.Type == broker.Folder || change.Operation == broker.Touch || change.Operation == broker.Share || p.wasKept(change.Real) {
			continue
		}
		err := p.inside.Keeper.Before(change.Real)
		if earlier, unkept := p.unkept.Load(change.Real); unkept {
			err = earlier.(error)
		}
		switch {
		case change.Operation == broker.MoveAway: // which loses nothing yet
			moved = err
		case change.Operation == broker.Create && moved != nil:
			p.unkept.Store(change.Real, moved)
			moved = nil
		case change.Operation == broker.Create:
			p.unkept.Delete(change.Real)
		case err != nil:
			p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, err)
			return false
		}
	}
	return true
}

// Changed notes what a call has changed.
func (p *policy) Changed(changes []broker.Change) {
	for _, change := range changes {
		if path.Base(change.Real) == ".gitignore" {
			p.ignored.forget()
		}
		if change.Operation == broker.Share {
			p.noteLink(change.Path)
			continue
		}
		if change.Operation == broker.Create && p.isIndex(change.Path) {
			p.historyOf(p.gitFolderOf(change.Real)).NoteOwnIndex(change.Real)
		}
		if p.git != nil && within(p.git.Common(), change.Real) && isBookkeeping(p.inGitFolder(change.Real)) {
			change = broker.Change{Path: broker.Path{Real: p.git.Common()}, Operation: broker.Touch}
		}
		p.report.change(p.idOf(change.Real), change.Operation)
	}
}

// idOf returns a path relative to the worktree that holds it, or else as it is.
func (p *policy) idOf(file string) string {
	id := file
	for _, checkout := range p.checkouts {
		if rest, ok := strings.CutPrefix(file, checkout+"/"); ok && len(rest) < len(id) {
			id = rest
		}
	}
	return id
}

func (p *policy) mayWrite(change broker.Change) bool {
	creates := change.Operation == broker.Create
	access := entities.Access{
		Action: model.WriteFiles, Path: change.Real, Aliases: change.Aliases, Exists: !creates,
		Folder: change.Type == broker.Folder, Link: creates && change.Type == broker.Symlink,
	}
	answer, judged := p.screen(access)
	if !judged {
		return false
	}
	objections := p.standing(answer)
	switch {
	case len(objections) == 0:
		return true
	case p.isGitsBookkeeping(change) && !answer.Has(model.Knotrust):
		if p.mayUseGit() {
			return true
		}
		if path.Base(change.Real) == "index.lock" { // git status only tries to refresh the index
			return false
		}
	case lackOnlyPermits(objections) && !isRestricted(answer) && p.ignored.has(change.Real, access.Folder) && p.mayRunTests():
		return true
	case p.servesAllowedWrite(change, answer, objections):
		return true
	case isOptional(change.Real):
		return false
	}
	return p.appeal(access, answer, objections)
}

// isOptional reports whether programs try a write and do as well without, so that its refusal is not worth telling.
func isOptional(file string) bool {
	return strings.Contains(file+"/", "/__pycache__/") || strings.HasSuffix(path.Dir(file), "/.cargo") && path.Base(file)[0] == '.'
}

// RefusedSocket tells of a connection to a socket of the host.
func (p *policy) RefusedSocket(socket string) { p.report.refuseSocket(p.idOf(socket)) }
