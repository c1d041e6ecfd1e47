package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/objects"
)

// A git that runs outside is judged on the names in the index. So while the
// history holds a hidden file, an index is checked before it takes its place.

var (
	errIndexInPlace = errors.New("the history holds a hidden file, so git's index can only be replaced whole")
	errSplitIndex   = errors.New("the history holds a hidden file, so git's index cannot be split")
)

// indexPath matches an index in the folder of a repository.
var indexPath = pattern(`^(/worktrees/[^/]+)?/(index|sharedindex\.[^/]+)$`)

func (p *policy) isIndex(file broker.Path) bool {
	mayBe := p.git != nil && file.Type == broker.Regular && strings.Contains(filepath.Base(file.Real), "index")
	return mayBe && within(p.git.Common(), file.Real) && indexPath().MatchString(file.Real[len(p.gitFolderOf(file.Real)):])
}

// stagesNoHiddenFile refuses an index that would give a hidden file another name.
func (p *policy) stagesNoHiddenFile(changes []broker.Change) bool {
	for i, change := range changes {
		if change.Operation != broker.Create && change.Operation != broker.Overwrite || !p.isIndex(change.Path) {
			continue
		}
		if err := p.checkIndex(movedBefore(changes, i), change.Real); err != nil {
			p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, err)
			return false
		}
	}
	return true
}

func (p *policy) checkIndex(draft, to string) error {
	h := p.historyOf(p.gitFolderOf(to))
	hidden, known := p.hiddenIn(h, "")
	switch {
	case !known:
		return errUnknownPast
	case len(hidden) == 0:
		return nil
	case filepath.Base(to) != "index":
		return errSplitIndex
	case draft == "":
		return errIndexInPlace
	}
	if err := settle(draft); err != nil {
		return err
	}
	renamed, err := renamedInIndex(h, hidden, draft)
	if err != nil || len(renamed) == 0 {
		return err
	}
	before, _ := renamedInIndex(h, hidden, to) // there may be none
	for _, f := range renamed {
		isNoNews := slices.Contains(before, f) || p.plainlyHolds(h.Repository.Path(f.Name), f.Object) || h.Repository.HasCommitted(f)
		if !isNoNews && !p.mayReadBlob(h, hidden[f.Object]) {
			return fmt.Errorf("the index would show the hidden file %q as %q", hidden[f.Object][0].Name, f.Name)
		}
	}
	return nil
}

// renamedInIndex returns the hidden files that an index has under another name.
func renamedInIndex(h *history, hidden map[string][]objects.Blob, file string) ([]gitrepo.File, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	index, err := objects.ReadIndex(data, h.Repository.IDSize())
	if err != nil {
		return nil, err
	}
	for _, tree := range index.Trees {
		files, err := h.Repository.Tree(tree.Object)
		if err != nil {
			return nil, fmt.Errorf("the index names a tree for %q that cannot be listed: %w", tree.Name, err)
		}
		for _, f := range files {
			index.Files = append(index.Files, gitrepo.File{Name: tree.Name + f.Name, Object: f.Object})
		}
	}
	return renamedAmong(index.Files, hidden), nil
}
