package sandbox

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/objects"
)

func storedAccess(h *history, name string, version *entities.Stored) entities.Access {
	return entities.Access{Action: model.ReadFiles, Path: h.Repository.Path(name), Exists: true, Foreign: true, Stored: version}
}

// mayReadBlob judges a hidden blob as a read of its file. It may be read under any one of its names.
func (p *policy) mayReadBlob(h *history, names []objects.Blob) bool {
	var appeal func() bool
	for _, blob := range names {
		access := storedAccess(h, blob.Name, &entities.Stored{IsSecret: blob.Secret})
		answer, judged := p.screen(access)
		if !judged {
			return false
		}
		objections := p.readObjections(access, answer, true)
		if len(objections) == 0 {
			return p.noteSecret(access, answer)
		}
		appeal = func() bool { return p.appeal(access, answer, objections) }
	}
	return p.isTrackedPlainly(h, names) || appeal()
}

// isTrackedPlainly reports whether the index or HEAD also has a blob as a file that anybody may read, as a sample may be.
func (p *policy) isTrackedPlainly(h *history, names []objects.Blob) bool {
	staged, _ := h.Repository.Index() // without them, nothing is known to be
	committed, _ := h.Repository.Tree("HEAD^{commit}")
	return slices.ContainsFunc(slices.Concat(staged, committed), func(f gitrepo.File) bool {
		if f.Object != names[0].ID {
			return false
		}
		// What lies on disk can change a name's labels, so one that was found to be hidden stays so.
		return p.plainlyHolds(h.Repository.Path(f.Name), f.Object) || !hasName(names, f.Name) && p.isPlainVersion(h, f)
	})
}

func hasName(blobs []objects.Blob, name string) bool {
	return slices.ContainsFunc(blobs, func(blob objects.Blob) bool { return blob.Name == name })
}

// isPlainVersion reports whether a version of a file needs no permit of its own, by its name or its text.
func (p *policy) isPlainVersion(h *history, f gitrepo.File) bool {
	text, err := h.Text(f.Object)
	if err != nil {
		return false
	}
	access := storedAccess(h, f.Name, &entities.Stored{Text: func() []byte { return text }})
	access.Foreign = false
	return p.isPlain(access)
}

func (p *policy) isPlain(access entities.Access) bool {
	answer, err := p.inside.Screen(access)
	return err == nil && len(answer.Objections) == 0 && !answer.Has(model.Secret)
}

// plainlyHolds reports whether a path is a link, or a file that needs no permit of its own, with the text of a blob.
func (p *policy) plainlyHolds(file, id string) bool {
	if target, err := os.Readlink(file); err == nil {
		return gitrepo.IsTextOf(id, []byte(target))
	}
	if !p.isPlain(entities.Access{Action: model.ReadFiles, Path: file, Exists: true}) {
		return false
	}
	text, err := readExactly(file)
	return err == nil && gitrepo.IsTextOf(id, text)
}

// readObject judges the reading of a file among git's objects, by what it holds.
func (p *policy) readObject(o gitObject, r broker.Read) broker.Reading {
	id := o.id()
	if id == "" && !o.isPack() {
		return broker.Reading{Allowed: !ownDraft().MatchString(o.rest)}
	}
	h := p.historyOf(o.gitDir)
	if o.isPack() {
		return p.readPack(h, r.Real)
	}
	hidden, known := p.hiddenIn(h, "")
	switch {
	case !known:
		return broker.Reading{}
	case hidden[id] == nil || p.mayReadBlob(h, hidden[id]):
		return broker.Reading{Allowed: true}
	}
	return broker.Reading{StandIn: p.blobStandIn(r.Thread)}
}

var errNoIndex = errors.New("it has no index yet, so the secrets in it cannot be left out")

func (p *policy) readPack(h *history, pack string) broker.Reading {
	hidden, known := p.hiddenIn(h, pack)
	if !known || len(hidden) == 0 {
		return broker.Reading{Allowed: known}
	}
	masked, err := "", errNoIndex
	if stem, isWhole := strings.CutSuffix(pack, ".pack"); isWhole && exists(stem+".idx") {
		masked, err = h.Masked(pack, slices.Sorted(maps.Keys(hidden)))
	}
	if err != nil {
		p.report.fail(model.ReadFiles, p.idOf(pack), model.StoreError, err)
		return broker.Reading{}
	}
	return broker.Reading{Allowed: masked == "", Copy: masked}
}

// Supply gives git, as a loose object, a blob that it could not take from a masked pack.
func (p *policy) Supply(r broker.Read) []byte {
	o, isObject := p.objectAt(r.Real)
	if !isObject || o.id() == "" {
		return nil
	}
	access, given := p.readAccess(r.Path, false)
	if answer, judged := p.screen(access); !judged || len(p.readObjections(access, answer, given)) > 0 {
		return nil
	}
	h := p.historyOf(o.gitDir)
	hidden, known := p.hiddenIn(h, "")
	if !known || len(hidden) == 0 {
		return nil
	}
	loose, err := h.Unpack(o.id()) // also one that is refused, which git must still find to exist
	if err != nil {
		return nil
	}
	if names := hidden[o.id()]; names != nil && !p.mayReadBlob(h, names) {
		return p.blobStandIn(r.Thread)
	}
	return loose
}

// blobStandIn lets a git command that only reports go on past a hidden blob. Any other would put the wrong text in a file.
func (p *policy) blobStandIn(thread int) []byte {
	words, _ := p.gitWords(thread)
	reports := []string{"log", "show", "diff", "status", "blame", "grep", "commit", "diff-tree", "whatchanged", "range-diff"}
	if !slices.Contains(reports, gitCommand(words)) {
		return nil
	}
	return objects.Loose([]byte(hiddenEnv))
}

var errHiddenWork = errors.New("git cannot read the other versions of this file in the sandbox, so it would be left missing")

// sparesHiddenWork keeps git from removing a file in order to write a version of it that it cannot read.
func (p *policy) sparesHiddenWork(thread int, change broker.Change) bool {
	if p.git == nil || change.Operation != broker.Remove || change.Type != broker.Regular || within(p.git.Common(), change.Real) {
		return true
	}
	opened, found := p.histories.Load(p.git.Common()) // git has read an object by now
	if !found {
		return true
	}
	h := opened.(*history)
	name, _ := h.Repository.Name(change.Real)
	hidden, _ := p.hiddenIn(h, "")
	for _, names := range hidden {
		if !hasName(names, name) {
			continue
		}
		words, isGit := p.gitWords(thread)
		if !isGit || gitCommand(words) == "rm" || gitCommand(words) == "clean" || p.mayReadBlob(h, names) {
			return true
		}
		p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, errHiddenWork)
		return false
	}
	return true
}
