package gitrepo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Index lists the files that a repository tracks.
type Index struct {
	top     string
	entries []indexEntry // sorted by name
}

type indexEntry struct {
	name string
	// stat is the file's times, size and more when it was added, and object its blob's id.
	stat, object []byte
}

// The fixed part of an entry, and where its members lie; see gitformat-index(5).
const (
	statSize    = 40
	mtimeOffset = 8
	sizeOffset  = 36
)

// Index reads the index, or returns nil if it is split, damaged or of a new version.
func (r Repository) Index() *Index {
	x, path := &Index{top: r.Top}, filepath.Join(r.dir, "index")
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return x
	} else if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < 12 || string(data[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	flagsOffset := statSize + 20
	if r.config().last("extensions.objectformat") == "sha256" {
		flagsOffset = statSize + 32
	}
	data, last := data[12:], ""
	for range count {
		at := flagsOffset + 2
		if version < 2 || version > 4 || len(data) < at+3 {
			return nil
		}
		if data[flagsOffset]&0x40 != 0 { // extended flags
			at += 2
		}
		kept := 0
		if version == 4 { // a name starts with a part of the one before
			drop := -1
			for more := true; more && at < len(data) && drop <= len(last); at++ {
				drop, more = (drop+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0
			}
			kept = len(last) - drop
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || kept < 0 {
			return nil
		}
		last = last[:kept] + string(data[at:at+length])
		x.entries = append(x.entries, indexEntry{last, data[:statSize], data[statSize:flagsOffset]})
		if at += length + 1; version < 4 {
			at = (at + 7) &^ 7
		}
		data = data[min(at, len(data)):]
	}
	// A split index says so in its first extension, or after the table of offsets.
	if bytes.HasPrefix(data, []byte("link")) || bytes.HasPrefix(data, []byte("IEOT")) && bytes.Contains(data, []byte("link")) {
		return nil
	}
	return x
}

func (x *Index) find(name string) (int, bool) {
	return slices.BinarySearchFunc(x.entries, name, func(e indexEntry, name string) int { return strings.Compare(e.name, name) })
}

// Has reports whether a file is tracked. Names are relative to the top, with "/".
func (x *Index) Has(name string) bool {
	_, found := x.find(name)
	return found
}

// Below returns the tracked files in a folder, relative to it. The prefix is
// empty or ends in "/". The result is never nil.
func (x *Index) Below(prefix string) []string {
	names := []string{}
	at, _ := x.find(prefix)
	for _, e := range x.entries[at:] {
		rest, ok := strings.CutPrefix(e.name, prefix)
		if !ok {
			break
		}
		names = append(names, rest)
	}
	return names
}

// Unchanged reports whether a file has the time and size with which it was added.
func (x *Index) Unchanged(name string) bool {
	at, found := x.find(name)
	if !found {
		return false
	}
	info, err := os.Lstat(filepath.Join(x.top, name))
	if err != nil {
		return false
	}
	number := func(offset int) int64 { return int64(binary.BigEndian.Uint32(x.entries[at].stat[offset:])) }
	nanos := number(mtimeOffset + 4)
	return info.Size() == number(sizeOffset) && info.ModTime().Unix() == number(mtimeOffset) && (nanos == 0 || nanos == int64(info.ModTime().Nanosecond()))
}

// Blobs returns the tracked files whose blob has an id that starts with the hex digits.
func (x *Index) Blobs(id string) (names []string) {
	start, err := hex.DecodeString(id[:len(id)&^1])
	if err != nil || len(id) < 4 {
		return nil
	}
	for _, e := range x.entries {
		if bytes.HasPrefix(e.object, start) && strings.HasPrefix(hex.EncodeToString(e.object), strings.ToLower(id)) {
			names = append(names, e.name)
		}
	}
	return names
}
