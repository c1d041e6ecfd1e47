package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// What one call may keep. Work must fit; what git ignores, or what lies outside
// the workspace, is kept as far as it fits.
const (
	maxNeeded        = 256 << 20
	maxOptional      = 64 << 20
	maxOptionalFiles = 2000
)

// A call's first few small files are copied without asking git, which costs more.
const (
	quickFiles = 16
	quickSize  = 256 << 10
)

// ownWrite is how long after opening a file a program is taken to be still writing it.
const ownWrite = 20 * time.Millisecond

// rebuilt names the folders that tools fill. Where git ignores one, it is not kept.
var rebuilt = strings.Fields(`node_modules vendor .venv venv __pycache__ .tox .mypy_cache .pytest_cache .ruff_cache
	target build dist out bin obj coverage .cache .gradle .next .nuxt .turbo .svelte-kit .dart_tool _build`)

// Keeper makes the copies of one call. It is safe for concurrent use.
type Keeper struct {
	shelf Shelf
	call  func() Call
	// workspace is where all content is work, unless git ignores it.
	workspace string
	// measureOnly works out whether the copies would fit, and makes none.
	measureOnly bool

	mu sync.Mutex
	// seen holds the paths that were kept, that need no copy, or that the call made.
	seen             map[string]visit
	quick            int
	needed, optional int64
	optionalFiles    int
	// copies lists what the pack holds.
	copies []Copy
	// surveys holds what git could not restore in each checkout, and tops the checkout of each folder.
	surveys map[string]survey
	tops    map[string]string
	// later keeps the copies of files that changed again after the call wrote them.
	later map[int]*Keeper
}

// visit is when the call last wrote a path, and how often it has been kept again.
type visit struct {
	at    time.Time
	again int
}

type survey struct {
	at      time.Time
	unsaved map[string]gitrepo.UnsavedKind
}

// need says what happens to content for which there is no room.
type need int

const (
	// work must be kept, or else the write is refused.
	work need = iota
	// spare is kept as far as it fits.
	spare
	// spareUnlessRebuilt is the same, but leaves out the folders that tools fill.
	spareUnlessRebuilt
)

// Keeper returns a keeper, which makes nothing until there is something to keep.
func (s Shelf) Keeper(workspace string, call func() Call) *Keeper {
	return &Keeper{
		shelf: s, call: call, workspace: workspace,
		seen: map[string]visit{}, surveys: map[string]survey{}, tops: map[string]string{}, later: map[int]*Keeper{},
	}
}

// Measurer returns a keeper that only says whether the copies would fit.
func Measurer(workspace string) *Keeper {
	k := Shelf{}.Keeper(workspace, nil)
	k.measureOnly = true
	return k
}

// HasCopies reports whether anything has been kept.
func (k *Keeper) HasCopies() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.copies) > 0
}

// Seal is [Shelf.Seal] for the keeper's own pack.
func (k *Keeper) Seal() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.copies) == 0 {
		return nil
	}
	return seal(k.shelf.packPath(k.call().ID), k.copies)
}

// Before keeps what a write to a file or folder, given by its real path, could
// destroy. After an error that write must not happen unasked.
func (k *Keeper) Before(path string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.Contains(k.segments(path), ".git") {
		return nil
	}
	info, err := os.Lstat(path)
	if last, seen := k.seen[path]; seen {
		k.seen[path] = visit{time.Now(), k.keepAgain(path, info, last)}
		return nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		err = nil
	case err != nil:
	case info.IsDir():
		err = k.keepUnrestorable(path)
	case info.Size() <= quickSize && k.quick < quickFiles && !k.isRebuilt(path):
		k.quick++
		if err = k.keepTree(path, work); err != nil {
			err = k.keepUnrestorable(path) // it may need no copy
		}
	default:
		err = k.keepBySurvey(path, info)
	}
	if err != nil {
		return fmt.Errorf("no copy of %s can be kept for undo: %w", k.shortName(path), err)
	}
	if info == nil || !info.IsDir() {
		k.seen[path] = visit{at: time.Now()}
	}
	return nil
}

// keepAgain serves a program that runs for long, such as a formatter that watches
// files. A file that changed well after the program opened it may hold a person's
// edit, and goes into a further pack. It returns the path's new count of those.
func (k *Keeper) keepAgain(path string, info fs.FileInfo, last visit) int {
	if info == nil || k.measureOnly || info.Size() > 4*quickSize || info.ModTime().Sub(last.at) < ownWrite || k.isRebuilt(path) {
		return last.again
	}
	n := last.again + 1
	if k.later[n] == nil {
		call := k.call()
		call.ID, call.Time = fmt.Sprintf("%s.%d", call.ID, n+1), time.Now().UTC()
		k.later[n] = k.shelf.Keeper(k.workspace, func() Call { return call })
	}
	_ = k.later[n].keepTree(path, spare) // which cannot fail
	return n
}

// keepUnrestorable asks git about one file or folder.
func (k *Keeper) keepUnrestorable(path string) error {
	all, err := gitrepo.Unrestorable([]string{path})
	if err != nil { // then nothing is known to be safe
		all = []gitrepo.Unsaved{{Path: path, Kind: gitrepo.Outside}}
	}
	for _, unsaved := range all {
		if err := k.keepTree(unsaved.Path, k.needOf(unsaved)); err != nil {
			return err
		}
	}
	return nil
}

// keepBySurvey serves a call that writes many files, by asking git once for each checkout.
func (k *Keeper) keepBySurvey(path string, info fs.FileInfo) error {
	top := k.checkoutOf(filepath.Dir(path))
	if top == "" {
		return k.keepTree(path, k.needOf(gitrepo.Unsaved{Path: path, Kind: gitrepo.Outside}))
	}
	known, surveyed := k.surveys[top]
	if !surveyed {
		known = surveyCheckout(top)
		k.surveys[top] = known
	}
	for at := path; len(at) >= len(top) && at != filepath.Dir(at); at = filepath.Dir(at) {
		if kind, unsaved := known.unsaved[at]; unsaved {
			return k.keepTree(path, k.needOf(gitrepo.Unsaved{Path: path, Kind: kind}))
		}
	}
	if info.ModTime().After(known.at) {
		return k.keepTree(path, spareUnlessRebuilt)
	}
	return nil
}

// checkoutOf returns the top of the checkout that holds a folder, or "".
func (k *Keeper) checkoutOf(dir string) string {
	top, known := k.tops[dir]
	if !known {
		repo, _ := gitrepo.Find(dir)
		top = repo.Top
		k.tops[dir] = top
	}
	return top
}

func surveyCheckout(top string) survey {
	s := survey{time.Now().Add(-time.Second), map[string]gitrepo.UnsavedKind{}} // file times are coarse
	all, err := gitrepo.Unrestorable([]string{top})
	if err != nil {
		s.unsaved[top] = gitrepo.Outside
	}
	for _, unsaved := range all {
		s.unsaved[unsaved.Path] = unsaved.Kind
	}
	return s
}

func (k *Keeper) needOf(u gitrepo.Unsaved) need {
	switch {
	case u.Kind == gitrepo.Ignored:
		return spareUnlessRebuilt
	case u.Kind == gitrepo.Outside && (!k.isInWorkspace(u.Path) || k.isRebuilt(u.Path)):
		return spare
	}
	return work
}

// keepTree copies a file, or all below a folder. If that is not work, it leaves
// out what does not fit or cannot be read.
func (k *Keeper) keepTree(top string, need need) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		_, seen := k.seen[path]
		leftOut := need == spareUnlessRebuilt && k.isRebuilt(path)
		switch {
		case need != work && k.optionalFiles >= maxOptionalFiles:
			return fs.SkipAll
		case leftOut && err == nil && entry.IsDir():
			return fs.SkipDir
		case err == nil && !entry.IsDir() && !seen && !leftOut:
			err = k.keepFile(path, need == work)
		}
		if need != work || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (k *Keeper) keepFile(path string, isWork bool) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return err
	}
	used, limit := &k.needed, int64(maxNeeded)
	if !isWork {
		used, limit = &k.optional, maxOptional
		k.optionalFiles++
	}
	const header = 1024
	if *used+info.Size()+header > limit {
		return fmt.Errorf("the call would destroy more than %d MiB that git cannot restore", limit>>20)
	}
	if !k.measureOnly {
		if err := k.copy(path, info); err != nil {
			return err
		}
	}
	*used += info.Size() + header
	k.seen[path] = visit{at: time.Now()}
	return nil
}

func (k *Keeper) isInWorkspace(path string) bool { return !filepath.IsAbs(k.shortName(path)) }

// shortName names a path from the workspace, if it lies there.
func (k *Keeper) shortName(path string) string { return ShortName(k.workspace, path) }

// ShortName names a path from a workspace, if it lies there.
func ShortName(workspace, path string) string {
	if rel, err := filepath.Rel(workspace, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

func (k *Keeper) segments(path string) []string {
	return strings.Split(filepath.ToSlash(k.shortName(path)), "/")
}

func (k *Keeper) isRebuilt(path string) bool {
	return slices.ContainsFunc(k.segments(path), func(name string) bool { return slices.Contains(rebuilt, name) })
}
