package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	// maxEntries bounds the walks of one call, and maxEntriesOutside those that start outside the workspace.
	maxEntries        = 2_000_000
	maxEntriesOutside = 300_000
	// Past maxFound touches, a tree yields only secret and guarded ones, and past maxUrgent none.
	maxFound  = effect.Max / 4
	maxUrgent = maxFound + effect.Max/8
	// anyName stands for the files of a folder that no glob singles out. No file can have it.
	anyName = "\x00"
)

// tree is one recursive reach.
type tree struct {
	*Survey
	*effect.Tree
	top    Touch
	access effect.Access
	filter nameFilter
	// filtered is how many of the survey's links are in filter.
	filtered int
	// seen holds the real folders that links led to, against cycles.
	seen map[string]bool
	// asked holds the top, and the real folders that were looked up in the policies.
	asked map[string]bool

	found []finding
	count int
}

// finding is the touches for one entry, whose path below the top is rel.
type finding struct {
	rel     string
	touches []Touch
}

// folder is a folder that waits to be walked.
type folder struct {
	// dir is read, and the call touches its entries in at. The two differ for the destination of a copy.
	dir string
	at  place
	// prefix is its path below the top: empty, or ending in "/".
	prefix string
	// judged holds the labels of the nearest folder above that has a request of its own.
	judged []model.Label
}

func (s *Survey) newTree(f effect.File, top Touch) *tree {
	return &tree{Survey: s, Tree: f.Tree, top: top, access: f.Access, seen: map[string]bool{}, asked: map[string]bool{top.Path: true}}
}

// below returns the touches below the place p, whose entries are those of source.
func (t *tree) below(p, source place) (touches []Touch) {
	if t.Names != nil {
		t.visitNames(p.real)
	} else if source.dir {
		t.Trees = append(t.Trees, p.real, source.real)
		t.addState(source.real)
		t.walk(folder{dir: source.real, at: p, judged: t.top.Labels})
		slices.SortStableFunc(t.found, func(a, b finding) int {
			return slices.Compare(strings.Split(a.rel, "/"), strings.Split(b.rel, "/"))
		})
	}
	for _, f := range t.found {
		touches = append(touches, f.touches...)
	}
	return touches
}

func (t *tree) add(rel string, touch Touch) {
	urgent := touch.Guarded || touch.Has(model.Secret)
	if t.count >= maxFound {
		t.giveUp()
	}
	if t.count >= maxUrgent || t.count >= maxFound && !urgent {
		return
	}
	touch.Below = t.top.ID
	if urgent && t.Hint != nil {
		touch.Hint = t.Hint(touch.Path)
	}
	touches := t.readings(touch)
	t.count += len(touches)
	t.found = append(t.found, finding{rel, touches})
}

func (t *tree) giveUp() {
	t.doubt("%.200q holds too many files to check; name a smaller folder", t.top.ID)
}

// spend counts an entry, and reports whether to go on.
func (t *tree) spend() bool {
	t.entries++
	if t.entries > maxEntries || t.entries > maxEntriesOutside && filepath.IsAbs(t.top.ID) || t.count >= maxUrgent {
		t.giveUp()
		return false
	}
	return true
}

func (t *tree) skips(rel string, dir bool) bool { return t.Skip != nil && t.Skip(rel, dir) }

// addState adds the state folder if it lies in dir, even where a walk would give up first.
func (t *tree) addState(dir string) {
	for _, state := range t.w.guard.state {
		if t.From == "" && t.Skip == nil && within(dir, state) && t.w.Exists(state) {
			t.add("", t.touch(place{real: state, exists: true, dir: true}, t.access))
		}
	}
}

// visitNames visits the files of a list in place of those on disk.
func (t *tree) visitNames(dir string) {
	for _, rel := range t.Names {
		if !t.spend() {
			return
		}
		if t.skips(rel, false) {
			continue
		}
		p := place{real: child(dir, filepath.FromSlash(rel))}
		if t.Versions != nil {
			p.versions = func() ([][]byte, error) { return t.Versions(rel) }
		}
		if touch := t.touch(p, t.access); t.matters(touch, false, t.top.Labels) {
			touch.Exists = exists(p.real)
			t.add(rel, touch)
		}
		t.addNamed(rel, p.real)
	}
}

// walk goes breadth first, so that what lies near the top is found whatever the tree's size.
func (t *tree) walk(top folder) {
	t.seen[top.dir] = true
	t.filter = t.w.newFilter(t.access)
	for queue := []folder{top}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		if t.From == "" && !t.FollowLinks && len(f.at.aliases) == 0 && t.isPlainDependency(f.dir) {
			continue
		}
		usual := t.usualFile(f)
		for _, e := range t.list(f.dir) {
			if !t.spend() {
				return
			}
			if usual.covers(e) {
				continue
			}
			if next, isFolder := t.visit(f, e); isFolder {
				queue = append(queue, next)
			}
		}
	}
}

func (t *tree) list(dir string) []fs.DirEntry {
	var entries []fs.DirEntry
	opened, err := openFolder(dir)
	if err == nil {
		defer opened.Close()
		entries, err = opened.ReadDir(-1)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		t.doubt("%v", err)
	}
	return entries
}

// visit judges one entry, and returns it if it is a folder to go into.
func (t *tree) visit(f folder, e fs.DirEntry) (next folder, isFolder bool) {
	rel := f.prefix + e.Name()
	source := place{real: child(f.dir, e.Name()), dir: e.IsDir(), exists: true}
	isLink := e.Type()&fs.ModeSymlink != 0
	if isLink && t.FollowLinks {
		source = t.locate(source.real, false)
	}
	if t.skips(rel, source.dir) {
		return folder{}, false
	}
	p := source
	if t.From != "" {
		p = t.destination(f.at, e.Name(), source)
	}
	p.searched = t.access == effect.Read
	linked := len(p.aliases) > 0
	for _, alias := range f.at.aliases {
		p.aliases = append(p.aliases, child(alias, e.Name()))
	}
	if !source.dir || t.access == effect.Write && t.Skip == nil {
		t.addNamed(rel, p.real)
	}
	next = folder{dir: source.real, at: p, prefix: rel + "/", judged: f.judged}
	if linked || !source.dir || t.access == effect.Write {
		if touch := t.touch(p, t.access); linked || t.matters(touch, source.dir, f.judged) {
			t.add(rel, touch)
			next.judged = touch.Labels
			if touch.Guarded {
				return folder{}, false
			}
		}
	}
	if !source.dir || isLink && t.seen[source.real] {
		return folder{}, false
	}
	if isLink {
		t.seen[source.real] = true
		t.Trees = append(t.Trees, source.real)
	}
	return next, true
}

// destination returns where a copy puts source, which is called name in the folder at.
func (t *tree) destination(at place, name string, source place) place {
	p := place{real: child(at.real, name)}
	if at.exists {
		p = t.locate(p.real, false)
	}
	p.copyOf = source.real
	p.dir = p.dir || source.dir && !p.exists
	return p
}

// addNamed adds the file and each folder above it, up to the top, that a policy names.
func (t *tree) addNamed(rel, file string) {
	root := t.checkouts.rootOf(file)
	for at := file; !t.asked[at] && at != filepath.Dir(at) && at != root; at = filepath.Dir(at) {
		if t.isNamed(at) {
			t.add(rel, t.touch(place{real: at, dir: at != file, exists: exists(at)}, t.access))
		}
		if at != file {
			t.asked[at] = true
		}
	}
}

func (t *tree) isNamed(path string) bool {
	throughLink := func(l link) bool { return l.purpose == forPolicy && l.real == path }
	return t.w.named(t.access, "Path", t.id(path)) || slices.ContainsFunc(t.links, throughLink)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Secrets returns the secret files in a real folder, and whether that is all of them.
func (w *Workspace) Secrets(dir string) (paths []string, complete bool) {
	s := w.Survey([]effect.File{{Path: dir, Access: effect.Read, Tree: &effect.Tree{}}})
	for _, t := range s.Touches {
		if t.Has(model.Secret) && !slices.Contains(paths, t.Path) {
			paths = append(paths, t.Path)
		}
	}
	return paths, s.Doubt == ""
}
