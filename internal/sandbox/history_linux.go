package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/objects"
)

// gitObject is a file below the folder "objects" of a repository.
type gitObject struct {
	// gitDir is that repository's folder, and rest the path below "objects/".
	gitDir, rest string
}

// inObjects matches the end of such a file's path. Git keeps what it has just been sent in a folder one level down.
var inObjects = pattern(`/objects/((?:(?:tmp_objdir-|incoming-)[^/]+/)?(?:[0-9a-f]{2}|pack|info(?:/commit-graphs)?)/[^/]+)$`)

// objectAt says which repository's object a real path is, if it is one.
func (p *policy) objectAt(file string) (gitObject, bool) {
	if !strings.Contains(file, "/objects/") {
		return gitObject{}, false
	}
	found := inObjects().FindStringSubmatch(file)
	if found == nil {
		return gitObject{}, false
	}
	o := gitObject{strings.TrimSuffix(file, found[0]), found[1]}
	return o, p.keepsHistory(o.gitDir)
}

// keepsHistory reports whether a folder is that of the workspace's repository, or of another that is no dependency.
func (p *policy) keepsHistory(gitDir string) bool {
	isOwn := p.git != nil && gitDir == p.git.Common()
	isOthers := strings.HasSuffix(gitDir, ".git") || strings.Contains(gitDir, ".git/modules/")
	return isOwn || isOthers && !withinAny(p.caches, gitDir) && !withinAny(p.tools, gitDir) && isFile(gitDir+"/HEAD")
}

var looseName = pattern(`(?:^|/)([0-9a-f]{2})/([0-9a-f]{38}|[0-9a-f]{62})$`)

// ownDraft matches what a blob is called for a moment while the sandbox's broker unpacks it.
var ownDraft = pattern(`^[0-9a-f]{2}/[0-9a-f]{38}`)

// id returns the id of a loose object, or "".
func (o gitObject) id() string {
	found := looseName().FindStringSubmatch(o.rest)
	if found == nil {
		return ""
	}
	return found[1] + found[2]
}

// isInBare reports whether the object's repository has no working tree, so that git checks what it takes from there.
func (o gitObject) isInBare() bool { return !strings.Contains(o.gitDir+"/", "/.git/") }

// isPack reports whether the file is a pack, or is being made one.
func (o gitObject) isPack() bool {
	return strings.HasSuffix(o.rest, ".pack") || strings.HasPrefix(filepath.Base(o.rest), "tmp_pack")
}

// history is what a repository's objects hold that is hidden from the sandbox.
type history struct {
	*objects.Store

	mu sync.Mutex
	// hidden holds the names of each hidden blob, by its id. It is replaced, never changed.
	hidden map[string][]objects.Blob
	unread error
	until  time.Time
	// packs holds the packs that were there when hidden was found.
	packs map[string]bool
}

func (p *policy) historyOf(gitDir string) *history {
	known, found := p.histories.Load(gitDir)
	if !found {
		known, _ = p.histories.LoadOrStore(gitDir, &history{Store: objects.Open(p.repositoryAt(gitDir), p.storage.histories())})
	}
	return known.(*history)
}

func (p *policy) repositoryAt(gitDir string) gitrepo.Repository {
	if p.git != nil && gitDir == p.git.Common() {
		return gitrepo.At(p.git.Dir(), p.git.Top)
	}
	above, module, isModule := strings.Cut(gitDir, "/.git/")
	if !isModule {
		return gitrepo.At(gitDir, filepath.Dir(gitDir))
	}
	settings, _ := gitrepo.At(gitDir, "").Config() // the next question reports the error
	if top := settings.Last("core.worktree"); top != "" && !filepath.IsAbs(top) {
		return gitrepo.At(gitDir, filepath.Join(gitDir, top))
	}
	return gitrepo.At(gitDir, filepath.Join(above, strings.ReplaceAll("/"+module, "/modules/", "/")))
}

// hiddenIn returns the hidden blobs, as of a moment ago or, for a new pack, of now. If it cannot, it tells why.
func (p *policy) hiddenIn(h *history, pack string) (hidden map[string][]objects.Blob, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().After(h.until) || pack != "" && !h.packs[pack] {
		folder := filepath.Join(h.Repository.Common(), "objects", "pack")
		packs, _ := os.ReadDir(folder) // one that is missed only causes another look
		h.packs = map[string]bool{pack: true}
		for _, present := range packs {
			h.packs[filepath.Join(folder, present.Name())] = true
		}
		h.hidden, h.unread = p.findHidden(h)
		h.until = time.Now().Add(gate.ScreenLife)
	}
	if h.unread != nil {
		cause := fmt.Errorf("git's history could not be looked through for secrets: %w", h.unread)
		p.report.fail(model.ReadFiles, p.idOf(h.Repository.Common()), model.StoreError, cause)
	}
	return h.hidden, h.unread == nil
}

// knowsHistory looks through the history before a program changes the references that lead to it.
func (p *policy) knowsHistory(change broker.Change) bool {
	if !p.isGitsBookkeeping(change) {
		return true
	}
	_, known := p.hiddenIn(p.historyOf(p.gitFolderOf(change.Real)), "")
	return known
}

func (p *policy) findHidden(h *history) (map[string][]objects.Blob, error) {
	slow := time.AfterFunc(3*time.Second, func() { p.report.say("looking through git's history for secrets, which is done once") })
	defer slow.Stop()
	hides := func(name string, text func() []byte) (hidden, secret bool, err error) {
		access := storedAccess(h, name, &entities.Stored{Text: text})
		// Whatever a version is called, its content counts if the file on disk is a secret.
		onDisk, err := p.inside.ScreenWithoutGrants(entities.Access{Action: access.Action, Path: access.Path, Exists: true})
		if err != nil {
			return false, false, err
		}
		access.Foreign = !onDisk.Has(model.Secret)
		answer, err := p.inside.ScreenWithoutGrants(access)
		forbidden := slices.ContainsFunc(answer.Objections, func(o judge.Objection) bool { return o.Forbidden })
		return forbidden || answer.Has(model.Secret), answer.Has(model.Secret), err
	}
	blobs, err := h.Hidden(objects.Judge{Key: p.inside.Terms(), Hides: hides, OnDisk: func() []objects.Blob { return p.secretsOnDisk(h) }})
	hidden := map[string][]objects.Blob{}
	for _, blob := range blobs {
		hidden[blob.ID] = append(hidden[blob.ID], blob)
	}
	return hidden, err
}

// secretsOnDisk returns the workspace's secret files as blobs, if the history is the workspace's.
func (p *policy) secretsOnDisk(h *history) (blobs []objects.Blob) {
	const largest = 4 << 20
	if p.git == nil || h.Repository.Common() != p.git.Common() {
		return nil
	}
	for _, checkout := range p.checkouts {
		for _, file := range p.inside.Rules().Resolver.Secrets(checkout) {
			if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
				continue
			}
			text, _ := readExactly(file) // git could not read it either
			name, _ := h.Repository.Name(filepath.Join(p.checkouts[0], p.idOf(file)))
			for _, id := range gitrepo.BlobIDs(text) {
				blobs = append(blobs, objects.Blob{ID: id, Name: name})
			}
		}
	}
	return blobs
}
