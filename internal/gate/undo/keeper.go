package undo

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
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
	seen             map[string]bool
	quick            int
	needed, optional int64
	optionalFiles    int
	// copies lists what the pack holds.
	copies []Copy
	// survey is what git could not restore in the workspace, at the time surveyed.
	survey   map[string]gitrepo.UnsavedKind
	surveyed time.Time
}

// Keeper returns a keeper, which makes nothing until there is something to keep.
func (s Shelf) Keeper(workspace string, call func() Call) *Keeper {
	return &Keeper{shelf: s, call: call, workspace: workspace, seen: map[string]bool{}}
}

// Measurer returns a keeper that only says whether the copies would fit.
func Measurer(workspace string) *Keeper {
	return &Keeper{workspace: workspace, measureOnly: true, seen: map[string]bool{}}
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
	if k.seen[path] || slices.Contains(k.segments(path), ".git") {
		return nil
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		err = nil
	case err != nil:
	case info.IsDir():
		err = k.keepUnrestorable(path)
	case info.Size() <= quickSize && k.quick < quickFiles && !k.isRebuilt(path):
		k.quick++
		if err = k.keepTree(path, true); err != nil {
			err = k.keepUnrestorable(path) // it may need no copy
		}
	default:
		err = k.keepBySurvey(path, info)
	}
	if err != nil {
		return fmt.Errorf("no copy of %s can be kept for undo: %w", k.shortName(path), err)
	}
	k.seen[path] = info == nil || !info.IsDir()
	return nil
}

// keepUnrestorable asks git about one file or folder.
func (k *Keeper) keepUnrestorable(path string) error {
	all, err := gitrepo.Unrestorable([]string{path})
	if err != nil { // then nothing is known to be safe
		all = []gitrepo.Unsaved{{Path: path, Kind: gitrepo.Outside}}
	}
	for _, unsaved := range all {
		if err := k.keepTree(unsaved.Path, k.isWork(unsaved)); err != nil {
			return err
		}
	}
	return nil
}

// keepBySurvey serves a call that writes many files, by asking git once.
func (k *Keeper) keepBySurvey(path string, info fs.FileInfo) error {
	if !k.isInWorkspace(path) {
		return k.keepTree(path, false)
	}
	if k.survey == nil {
		k.surveyWorkspace()
	}
	for at := path; k.isInWorkspace(at); at = filepath.Dir(at) {
		if kind, unsaved := k.survey[at]; unsaved {
			return k.keepTree(path, k.isWork(gitrepo.Unsaved{Path: path, Kind: kind}))
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	if info.ModTime().After(k.surveyed) {
		return k.keepTree(path, false)
	}
	return nil
}

func (k *Keeper) surveyWorkspace() {
	k.surveyed = time.Now().Add(-time.Second) // file times are coarse
	k.survey = map[string]gitrepo.UnsavedKind{}
	all, err := gitrepo.Unrestorable([]string{k.workspace})
	if err != nil {
		k.survey[k.workspace] = gitrepo.Outside
	}
	for _, unsaved := range all {
		k.survey[unsaved.Path] = unsaved.Kind
	}
}

// isWork reports whether a call must not destroy this without a copy.
func (k *Keeper) isWork(u gitrepo.Unsaved) bool {
	if u.Kind == gitrepo.Outside {
		return k.isInWorkspace(u.Path) && !k.isRebuilt(u.Path)
	}
	return u.Kind != gitrepo.Ignored
}

// keepTree copies a file, or all below a folder. If that is not work, it leaves
// out what does not fit or cannot be read.
func (k *Keeper) keepTree(top string, isWork bool) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case !isWork && k.optionalFiles >= maxOptionalFiles:
			return fs.SkipAll
		case !isWork && err == nil && entry.IsDir() && k.isRebuilt(path):
			return fs.SkipDir
		case !isWork && k.isRebuilt(path):
			return nil
		case err == nil && !entry.IsDir() && !k.seen[path]:
			err = k.keepFile(path, isWork)
		}
		if !isWork || errors.Is(err, fs.ErrNotExist) {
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
	k.seen[path] = true
	return nil
}

func (k *Keeper) copy(path string, info fs.FileInfo) error {
	call, first := k.call(), len(k.copies) == 0
	if first {
		if err := os.MkdirAll(k.shelf.Dir, 0o700); err != nil {
			return err
		}
	}
	if first || info.Size() > quickSize {
		k.shelf.sweepIfDue(info.Size())
	}
	err := appendEntry(k.shelf.packPath(call.ID), func(w *tar.Writer) error {
		if first {
			call.V = version
			if err := writeJSON(w, callEntry, call); err != nil {
				return err
			}
		}
		return writeFile(w, path, info)
	})
	if err == nil {
		k.copies = append(k.copies, Copy{path, info.Size()})
	}
	return err
}

func writeFile(w *tar.Writer, path string, info fs.FileInfo) error {
	header := &tar.Header{Name: entryName(path), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return w.WriteHeader(header)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return errors.Join(err, errors.New("it was replaced while it was being copied"))
	}
	header.Size = info.Size()
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(w, file, header.Size)
	return err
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
