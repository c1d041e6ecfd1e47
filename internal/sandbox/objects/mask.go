package objects

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// The kinds of entry in a pack, from gitformat-pack(5).
const (
	blobEntry     = 3
	deltaByOffset = 6
	deltaByID     = 7
)

// more is set in each byte of a number but the last.
const more = 0x80

// emptyStream is a sound zlib stream with nothing in it. Git passes over an entry
// that unpacks to too little without a word, and complains of any other damage.
var emptyStream = []byte{0x78, 0x9c, 0x03, 0x00, 0x00, 0x00, 0x00, 0x01}

// Masked returns a copy of a pack in which the blobs with the sorted ids cannot
// be unpacked, nor those that are stored as changes to them. It returns "" if the pack has none of them.
func (s *Store) Masked(pack string, ids []string) (string, error) {
	info, err := os.Stat(pack)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s@%d-%s", filepath.Base(pack), info.Size(), digest(strings.Join(ids, "")))
	masked := filepath.Join(s.dir, name)
	lock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(masked); err != nil {
		s.dropOlderMasks(pack)
		if err := s.mask(pack, info.Size(), setOf(ids), masked); err != nil {
			return "", err
		}
	}
	info, err = os.Stat(masked)
	if err != nil || info.Size() == 0 {
		return "", err
	}
	return masked, nil
}

// dropOlderMasks removes the copies of packs that are gone, and all but the newest of this one.
func (s *Store) dropOlderMasks(pack string) {
	entries, _ := os.ReadDir(s.dir)
	var others []os.FileInfo
	for _, entry := range entries {
		original, _, isMask := strings.Cut(entry.Name(), "@")
		info, err := entry.Info()
		if !isMask || err != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(pack), original)); err != nil {
			os.Remove(filepath.Join(s.dir, entry.Name()))
		} else if original == filepath.Base(pack) {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range others[min(1, len(others)):] {
		os.Remove(filepath.Join(s.dir, info.Name()))
	}
}

// span is the bytes of one entry.
type span struct {
	gitrepo.PackEntry
	end int64
}

// mask writes the copy, or an empty file if none is needed.
func (s *Store) mask(pack string, size int64, hidden map[string]bool, to string) error {
	entries, err := s.Repository.PackEntries(strings.TrimSuffix(pack, ".pack") + ".idx")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(e gitrepo.PackEntry) bool { return hidden[e.ID] }) {
		return os.WriteFile(to, nil, 0o600)
	}
	original, err := os.Open(pack)
	if err != nil {
		return err
	}
	defer original.Close()
	spans, err := spansToMask(original, size, entries, hidden)
	if err != nil {
		return err
	}
	draft, err := os.Create(filepath.Join(s.dir, "draft"))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if _, err = io.Copy(draft, original); err == nil {
		err = s.blank(draft, spans)
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}

// spansToMask returns the entries that are hidden, and all that are built on them.
func spansToMask(pack io.ReaderAt, size int64, entries []gitrepo.PackEntry, hidden map[string]bool) ([]span, error) {
	slices.SortFunc(entries, func(a, b gitrepo.PackEntry) int { return cmp.Compare(a.Offset, b.Offset) })
	idSize := len(entries[0].ID) / 2
	var found []span
	builtOn := map[gitrepo.PackEntry][]span{}
	window := bufio.NewReaderSize(nil, 64)
	for i, entry := range entries {
		whole := span{entry, size - int64(idSize)}
		if i+1 < len(entries) {
			whole.end = entries[i+1].Offset
		}
		window.Reset(io.NewSectionReader(pack, entry.Offset, whole.end-entry.Offset))
		base, err := readBase(window, entry.Offset, idSize)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the pack is damaged at %d: %w", entry.Offset, err)
		case hidden[entry.ID]:
			found = append(found, whole)
		case base != gitrepo.PackEntry{}:
			builtOn[base] = append(builtOn[base], whole)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, base := range []gitrepo.PackEntry{{ID: found[i].ID}, {Offset: found[i].Offset}} {
			found = append(found, builtOn[base]...)
			delete(builtOn, base)
		}
	}
	return found, nil
}

// readBase returns the id or the offset of the entry that one is a change to, or neither.
func readBase(entry *bufio.Reader, offset int64, idSize int) (base gitrepo.PackEntry, err error) {
	next, err := entry.ReadByte()
	kind := next >> 4 & 7
	for err == nil && next&more != 0 { // the rest of its size
		next, err = entry.ReadByte()
	}
	switch {
	case err == nil && kind == deltaByID:
		id, err := entry.Peek(idSize)
		return gitrepo.PackEntry{ID: hex.EncodeToString(id)}, err
	case err == nil && kind == deltaByOffset:
		var distance int64
		distance, err = readDistance(entry)
		base.Offset = offset - distance
	}
	return base, err
}

// readDistance reads a number in the form that git has for offsets.
func readDistance(from io.ByteReader) (distance int64, err error) {
	distance = -1
	for next := byte(more); err == nil && next&more != 0; {
		next, err = from.ReadByte()
		distance = (distance+1)<<7 | int64(next&^more)
	}
	return distance, err
}

// blank overwrites each entry with the header of a blob of its size, and no content.
func (s *Store) blank(pack io.WriterAt, spans []span) error {
	var ids []string
	for _, entry := range spans {
		ids = append(ids, entry.ID)
	}
	sizes, err := s.Repository.Sizes(ids)
	if err != nil {
		return err
	}
	for _, entry := range spans {
		size := max(sizes[entry.ID], 1)
		start := []byte{blobEntry<<4 | byte(size&15)}
		if size > 15 {
			start[0] |= more
			start = binary.AppendUvarint(start, size>>4)
		}
		blank := make([]byte, entry.end-entry.Offset)
		copy(blank, append(start, emptyStream...))
		if _, err := pack.WriteAt(blank, entry.Offset); err != nil {
			return err
		}
	}
	return nil
}
