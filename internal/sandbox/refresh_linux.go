package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/objects"
)

// Git reads a tracked file whose times are in doubt, as after a clone, to see whether
// it has changed. It cannot read a hidden one, and would fail to add or stash. So
// before a program reads or locks an index, a git outside clears those doubts.

// refreshIndex reports whether it has written the index anew.
func (p *policy) refreshIndex(index string) bool {
	h := p.historyOf(p.gitFolderOf(index))
	hidden, _ := p.hiddenIn(h, "") // it has told why if they are not known
	if len(hidden) == 0 || filepath.Base(index) != "index" || exists(index+".lock") {
		return false
	}
	worktree := h.Repository.WorktreeOf(filepath.Dir(index))
	if worktree.Top == "" || worktree.Common() != h.Repository.Common() { // a program can make such a folder
		return false
	}
	doubted, newest := doubtedIn(worktree, index, hidden)
	if !doubted {
		return false
	}
	// Git doubts a file that is not older than the index by a whole second of the kernel's coarse clock.
	const tick = 20 * time.Millisecond
	if wait := time.Until(newest.Truncate(time.Second).Add(time.Second + tick)); wait <= time.Second+tick {
		time.Sleep(wait)
	}
	return worktree.RefreshIndex() == nil // otherwise git inside says which file it cannot read
}

// doubtedIn reports whether git would read a hidden file that has not changed, and returns the time of the newest.
func doubtedIn(worktree gitrepo.Repository, index string, hidden map[string][]objects.Blob) (doubted bool, newest time.Time) {
	info, err := os.Stat(index)
	if err != nil {
		return false, newest
	}
	for _, entry := range hiddenEntries(index, worktree.IDSize(), hidden) {
		var stat unix.Stat_t
		if unix.Lstat(worktree.Path(entry.Name), &stat) != nil {
			continue
		}
		written := time.Unix(stat.Mtim.Unix())
		surelySame := entry.Stat == statOf(stat) && written.Unix() < info.ModTime().Unix()
		surelyChanged := entry.Stat.Size != 0 && entry.Stat.Size != uint32(stat.Size)
		if surelySame || surelyChanged {
			continue
		}
		if text, err := readExactly(worktree.Path(entry.Name)); err != nil || !gitrepo.IsTextOf(entry.Object, text) {
			continue
		}
		doubted = true
		if written.After(newest) {
			newest = written
		}
	}
	return doubted, newest
}

// hiddenEntries returns the hidden files of an index. Of one that cannot be read, it returns all that it may have, with no times.
func hiddenEntries(index string, idSize int, hidden map[string][]objects.Blob) []objects.Entry {
	data, _ := os.ReadFile(index) // the next step fails too
	entries, err := objects.ReadEntries(data, idSize)
	if err == nil {
		return slices.DeleteFunc(entries, func(entry objects.Entry) bool { return hidden[entry.Object] == nil })
	}
	entries = nil
	for _, blob := range slices.Concat(slices.Collect(maps.Values(hidden))...) {
		entries = append(entries, objects.Entry{File: gitrepo.File{Name: blob.Name, Object: blob.ID}})
	}
	return entries
}

func statOf(stat unix.Stat_t) objects.Stat {
	return objects.Stat{Changed: uint32(stat.Ctim.Sec), Written: uint32(stat.Mtim.Sec), Inode: uint32(stat.Ino), Size: uint32(stat.Size)}
}

// isEmptyForGit reports whether git reads a file that has no content to hide.
func (p *policy) isEmptyForGit(r broker.Read) bool {
	_, isGit := p.gitWords(r.Thread)
	info, err := os.Lstat(r.Real)
	return isGit && err == nil && info.Mode().IsRegular() && info.Size() == 0
}
