package sandbox

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/objects"
)

// Git believes an object's name, and never looks at its content again. So each
// one that the sandbox adds is checked when it gets that name, and cannot be written after.

var (
	errInPlace      = errors.New("git's objects can only be added whole, from a draft among them")
	errUnverified   = errors.New("git would believe this summary of the history without checking it")
	errNewPack      = errors.New("the history holds a hidden file, so no pack can be added in the sandbox")
	errUnseenCommit = errors.New("the history holds a hidden file, so a commit cannot come before its files; fetch as a line of its own")
	errTaggedFile   = errors.New("the history holds a hidden file, so a tag can only name a commit")
	errUnknownPast  = errors.New("the history could not be looked through")
)

// addsSoundObjects refuses the changes of a call that would forge an object, or give a hidden one another name.
func (p *policy) addsSoundObjects(changes []broker.Change) bool {
	movesFolder := slices.ContainsFunc(changes, func(c broker.Change) bool { return c.Type == broker.Folder })
	for i, change := range changes {
		o, isObject := p.objectAt(change.Real)
		isOwn := p.git != nil && within(p.git.Common(), change.Real)
		if !isObject || change.Type == broker.Folder || o.isInBare() && !isOwn {
			continue
		}
		var err error
		switch {
		case change.Operation == broker.Overwrite, movesFolder: // a pack and its index would arrive unpaired
			err = errInPlace
		case change.Operation == broker.Create:
			err = p.checkArrival(o, change.Real, draftOf(changes[:i]))
		}
		if err != nil {
			p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, err)
			return false
		}
	}
	return true
}

// draftOf returns the file that the next change gives a new name, or "" if that makes an empty one.
func draftOf(earlier []broker.Change) string {
	if len(earlier) == 0 {
		return ""
	}
	return earlier[len(earlier)-1].Real
}

// checkArrival checks a file that gets a name among the objects.
func (p *policy) checkArrival(o gitObject, to, from string) error {
	name := filepath.Base(to)
	if strings.Contains(o.rest, "commit-graph") || strings.HasPrefix(name, "multi-pack-index") {
		return errUnverified
	}
	h := p.historyOf(o.gitDir)
	hidden, known := p.hiddenIn(h, "")
	isIndex := strings.HasSuffix(name, ".idx")
	switch {
	case !known:
		return errUnknownPast
	case len(hidden) > 0 && (o.isPack() || isIndex):
		return errNewPack
	case o.id() == "" && !isIndex && !strings.HasSuffix(name, ".pack"):
		return p.checkDraft(from)
	case from == "":
		return errInPlace
	}
	if err := p.checkDraft(from); err != nil {
		return err
	}
	stem := strings.TrimSuffix(to, filepath.Ext(to))
	switch {
	case o.id() != "":
		return p.checkLoose(h, hidden, from, o.id())
	case isIndex && exists(stem+".pack"):
		return h.CheckPack(stem+".pack", from)
	case !isIndex && exists(stem+".idx"):
		return h.CheckPack(from, stem+".idx")
	}
	return nil
}

// checkDraft fails unless a file lies among the objects, where it cannot be opened for writing, and settles it.
func (p *policy) checkDraft(file string) error {
	if file == "" {
		return nil
	}
	if _, isObject := p.objectAt(file); !isObject {
		return errInPlace
	}
	return settle(file)
}

func (p *policy) checkLoose(h *history, hidden map[string][]objects.Blob, file, id string) error {
	opened, err := openExactly(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	kind, text, err := objects.CheckLoose(opened, id)
	switch {
	case err != nil || len(hidden) == 0:
		return err
	case kind == "tag":
		return checkTag(h, text)
	case kind == "tree":
		return p.checkTree(h, hidden, text)
	case kind != "commit":
		return nil
	}
	files, err := h.Repository.Brought(text)
	if err != nil {
		return errUnseenCommit
	}
	for _, f := range renamedAmong(files, hidden) {
		if !p.mayReadBlob(h, hidden[f.Object]) {
			return fmt.Errorf("the commit would show the hidden file %q as %q", hidden[f.Object][0].Name, f.Name)
		}
	}
	return nil
}

// checkTag fails unless a tag leads to a commit. Git takes what a tag names for the tag, whatever type that states.
func checkTag(h *history, text string) error {
	first, _, _ := strings.Cut(text, "\n")
	if _, kind, _ := h.Repository.Object(strings.TrimPrefix(first, "object ")); kind != "commit" {
		return errTaggedFile
	}
	return nil
}

// checkTree fails if a tree gives a hidden file another name in its folder.
// Git reads some trees that no commit has, such as that of its notes.
func (p *policy) checkTree(h *history, hidden map[string][]objects.Blob, text string) error {
	files, err := objects.ReadTree([]byte(text), h.Repository.IDSize())
	for _, f := range files {
		keepsName := slices.ContainsFunc(hidden[f.Object], func(blob objects.Blob) bool { return path.Base(blob.Name) == f.Name })
		if hidden[f.Object] != nil && !keepsName && !p.mayReadBlob(h, hidden[f.Object]) {
			return fmt.Errorf("the tree would show the hidden file %q as %q", hidden[f.Object][0].Name, f.Name)
		}
	}
	return err
}

// renamedAmong returns those of the files that are hidden under other names.
func renamedAmong(files []gitrepo.File, hidden map[string][]objects.Blob) []gitrepo.File {
	return slices.DeleteFunc(files, func(f gitrepo.File) bool {
		return hidden[f.Object] == nil || hasName(hidden[f.Object], f.Name)
	})
}
