// Package undo keeps copies of what calls are about to destroy, and brings them back.
//
// The copies of one call are one tar file, named for its decision. Its first
// entry, "call.json", is a [Call] with the format's version. Each file or link
// follows under "files" and its absolute path. Once the call has
// ended, a last entry, "after.json", says how it left each of them, so that later
// work can be told from the call's own.
package undo

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/config"
)

// The bounds of a shelf. Past them, the oldest copies go.
const (
	MaxAge   = 7 * 24 * time.Hour
	maxBytes = 1 << 30
	maxPacks = 10_000
)

const (
	version     = 1
	packSuffix  = ".tar"
	callEntry   = "call.json"
	afterEntry  = "after.json"
	filePrefix  = "files/"
	sweptMarker = "swept"
)

// ErrNothing reports that there are no copies, or none under an id.
var ErrNothing = errors.New("there is nothing to undo")

// Shelf is the folder that holds a project's copies.
type Shelf struct{ Dir string }

// Call says whose copies a pack holds.
type Call struct {
	V  int    `json:"v"`
	ID string `json:"id"`
	// Text is the call as a person reads it, with secrets redacted.
	Text      string    `json:"call"`
	Time      time.Time `json:"time"`
	Workspace string    `json:"workspace"`
	// Undoes is set if the call is an undo, to the id of what it undid.
	Undoes string `json:"undoes,omitempty"`
	// Wrote holds a digest of each text among the call's arguments. A file with
	// such content is the call's own work.
	Wrote []string `json:"wrote,omitempty"`
}

// Pack is the copies of one call.
type Pack struct {
	Call
	Files []Copy `json:"files"`

	path string
	// after is nil if nobody saw the call end.
	after map[string]stamp
}

// Copy is one kept file or link.
type Copy struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// stamp is what a file looked like. Its zero value stands for a missing one.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func stampOf(path string) stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (s Shelf) packPath(id string) string { return filepath.Join(s.Dir, id+packSuffix) }

// List returns the packs, the newest first.
func (s Shelf) List() ([]*Pack, error) {
	s.sweep()
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var packs []*Pack
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), packSuffix) {
			continue
		}
		pack, err := readPack(filepath.Join(s.Dir, e.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("a call's copies cannot be read", "error", err)
		}
		if err == nil && len(pack.Files) > 0 {
			packs = append(packs, pack)
		}
	}
	slices.SortFunc(packs, func(a, b *Pack) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID)) })
	return packs, nil
}

// Seal notes how a call left the files that were kept for it, if any were.
func (s Shelf) Seal(id string) error {
	pack, err := readPack(s.packPath(id))
	if errors.Is(err, fs.ErrNotExist) || err == nil && pack.after != nil {
		return nil
	}
	if err != nil {
		return err
	}
	return seal(pack.path, pack.Files)
}

func seal(packPath string, copies []Copy) error {
	after := map[string]stamp{}
	for _, kept := range copies {
		after[kept.Path] = stampOf(kept.Path)
	}
	return appendEntry(packPath, func(w *tar.Writer, _ bool) error { return writeJSON(w, afterEntry, after) })
}

// Alias lets another process seal a pack by a name that it can work out.
func (s Shelf) Alias(name, id string) error {
	return os.WriteFile(filepath.Join(s.Dir, name), []byte(id), 0o600)
}

// SealAlias is [Shelf.Seal] for a pack with an alias.
func (s Shelf) SealAlias(name string) error {
	alias := filepath.Join(s.Dir, name)
	id, err := os.ReadFile(alias)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(s.Seal(string(id)), os.Remove(alias))
}

// Drop removes the copies of a call that did not run after all.
func (s Shelf) Drop(id string) { os.Remove(s.packPath(id)) }

// sweepIfDue sweeps at most once a minute, unless a large pack is coming.
func (s Shelf) sweepIfDue(coming int64) {
	info, err := os.Stat(filepath.Join(s.Dir, sweptMarker))
	if err != nil || time.Since(info.ModTime()).Abs() > time.Minute || coming > maxBytes/1024 {
		s.sweep()
	}
}

// sweep keeps the shelf within its bounds, with room for one more call. What it
// cannot remove waits for the next sweep.
func (s Shelf) sweep() {
	entries, _ := os.ReadDir(s.Dir)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := int64(maxBytes - maxNeeded - maxOptional)
	for n, info := range files {
		room -= info.Size()
		if room < 0 || n >= maxPacks || time.Since(info.ModTime()) > MaxAge {
			os.Remove(filepath.Join(s.Dir, info.Name()))
		}
	}
	_ = os.WriteFile(filepath.Join(s.Dir, sweptMarker), nil, 0o600)
}

// Choose returns the pack whose id starts with prefix, and its plan. With no
// prefix it is the newest pack of the workspace, or of a worktree of it, that has
// something to bring back that git lacks, and is not itself the copy made by an undo.
func Choose(packs []*Pack, prefix, mainCheckout string) (*Pack, []Step, error) {
	if prefix != "" {
		return chooseByID(packs, prefix)
	}
	for _, pack := range packs {
		if pack.Undoes != "" || config.MainCheckout(pack.Workspace) != mainCheckout {
			continue
		}
		if slices.ContainsFunc(packs, func(later *Pack) bool { return later.Undoes == pack.ID }) || pack.isAllCommitted() {
			continue
		}
		steps, err := pack.Plan()
		differs := func(s Step) bool { return s.Status != Unchanged }
		if err != nil || slices.ContainsFunc(steps, differs) {
			return pack, steps, err
		}
	}
	return nil, nil, ErrNothing
}

func chooseByID(packs []*Pack, prefix string) (*Pack, []Step, error) {
	// The later packs of one call have its id, a dot and a number.
	packs = slices.DeleteFunc(slices.Clone(packs), func(p *Pack) bool {
		rest, found := strings.CutPrefix(p.ID, prefix)
		return !found || strings.Contains(rest, ".") || strings.Contains(prefix, ".") && rest != ""
	})
	switch len(packs) {
	case 0:
		return nil, nil, fmt.Errorf("%w for %q: it destroyed no unsaved work, or its copies have expired", ErrNothing, prefix)
	case 1:
		steps, err := packs[0].Plan()
		return packs[0], steps, err
	}
	return nil, nil, fmt.Errorf("%d ids start with %q; give more of it", len(packs), prefix)
}
