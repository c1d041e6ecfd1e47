package objects

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// The index is read here, by gitformat-index(5), since no git command shows the
// trees that it remembers. Git builds the next commit from those without a look at the entries.

const folderMode = 0o40000

// fileModes are those of a file, a program, a link and a submodule.
var fileModes = []uint32{0o100644, 0o100755, 0o120000, 0o160000}

// Index is what an index names.
type Index struct {
	// Files holds its entries, and those that it keeps to undo a merge.
	Files []gitrepo.File
	// Trees holds each tree that it takes for a folder, unless that has just those entries. The names end in "/", or are empty.
	Trees []gitrepo.File
}

// Entry is a file in an index, or a folder of a sparse checkout.
type Entry struct {
	gitrepo.File
	Stat Stat
	mode uint32
}

// Stat is some of what an index remembers of a file on disk, cut to 32 bits. The times are in seconds.
type Stat struct{ Changed, Written, Inode, Size uint32 }

type indexReader struct {
	reader
	entries []Entry
	Index
}

// ReadIndex reads the index of a repository whose ids have idSize bytes.
func ReadIndex(data []byte, idSize int) (Index, error) {
	const endMarkSize = 32
	body := data[:max(0, len(data)-idSize)]
	if bytes.HasPrefix(body[max(0, len(body)-endMarkSize):], []byte("EOIE")) { // git looks for it here, whatever surrounds it
		return Index{}, unknownExtension("EOIE")
	}
	r := &indexReader{reader: reader{rest: body, idSize: idSize}}
	r.readEntries()
	for r.err == nil && len(r.rest) > 0 {
		r.readExtension()
	}
	return r.Index, r.err
}

// ReadEntries reads only the entries of an index.
func ReadEntries(data []byte, idSize int) ([]Entry, error) {
	r := &indexReader{reader: reader{rest: data, idSize: idSize}}
	r.readEntries()
	r.require(!bytes.HasPrefix(r.rest, []byte("link"))) // the rest of a split index is in another file
	return r.entries, r.err
}

func unknownExtension(name string) error {
	return fmt.Errorf("its extension %q cannot be checked", name)
}

func (r *indexReader) readEntries() {
	r.require(string(r.take(4)) == "DIRC")
	version := r.number(4)
	r.require(version >= 2 && version <= 4)
	var entry Entry
	for count := r.number(4); count > 0 && r.err == nil; count-- {
		entry = r.readEntry(version, entry.Name)
		r.entries = append(r.entries, entry)
		if entry.mode == folderMode { // as in a sparse checkout
			r.Trees = append(r.Trees, gitrepo.File{Name: strings.TrimSuffix(entry.Name, "/") + "/", Object: entry.Object})
		} else {
			r.Files = append(r.Files, entry.File)
		}
	}
}

func (r *indexReader) readEntry(version int, lastName string) (entry Entry) {
	const extended, nameSize = 0x4000, 0xfff
	before := len(r.rest)
	var stat [10]uint32 // two times in two parts each, the device, inode, mode, user, group and size
	for i := range stat {
		stat[i] = uint32(r.number(4))
	}
	entry.Stat = Stat{Changed: stat[0], Written: stat[2], Inode: stat[5], Size: stat[9]}
	entry.mode = stat[6]
	r.require(entry.mode == folderMode || slices.Contains(fileModes, entry.mode))
	entry.Object = r.id()
	flags := r.number(2)
	if flags&extended != 0 {
		r.take(2)
	}
	if version == 4 {
		entry.Name = r.sharedStart(lastName)
	}
	entry.Name += r.textUntil(0)
	r.require(flags&nameSize == min(len(entry.Name), nameSize))
	if version < 4 {
		r.take(-(before - len(r.rest)) & 7)
	}
	return entry
}

// sharedStart returns what a name has in common with the one before it.
func (r *indexReader) sharedStart(lastName string) string {
	rest := bytes.NewReader(r.rest)
	dropped, err := readDistance(rest)
	r.take(len(r.rest) - rest.Len())
	r.require(err == nil && dropped >= 0 && dropped <= int64(len(lastName)))
	if r.err != nil {
		return ""
	}
	return lastName[:len(lastName)-int(dropped)]
}

func (r *indexReader) readExtension() {
	name := string(r.take(4))
	part := &indexReader{reader: reader{rest: r.take(r.number(4)), idSize: r.idSize}}
	switch {
	case r.err != nil:
		return
	case name == "TREE":
		ids := map[string]string{}
		r.hashTree(r.entries, "", ids)
		part.readTree("", ids)
	case name == "REUC":
		part.readUndoneMerges()
	case name != "UNTR" && name != "FSMN" && name != "sdir": // these name no object
		part.err = unknownExtension(name)
	}
	r.Files = append(r.Files, part.Files...)
	r.Trees = append(r.Trees, part.Trees...)
	r.err = part.err
}

func (r *indexReader) readUndoneMerges() {
	for r.err == nil && len(r.rest) > 0 {
		name := r.textUntil(0)
		for _, text := range []string{r.textUntil(0), r.textUntil(0), r.textUntil(0)} {
			mode, err := strconv.ParseUint(text, 8, 32)
			r.require(err == nil && (mode == 0 || slices.Contains(fileModes, uint32(mode))))
			if mode != 0 {
				r.Files = append(r.Files, gitrepo.File{Name: name, Object: r.id()})
			}
		}
	}
}

// readTree reads what is remembered of a folder and those in it. ids holds the tree that each folder's entries make.
func (r *indexReader) readTree(above string, ids map[string]string) {
	const longestPath = 1 << 16
	folder := above + r.textUntil(0)
	if folder != "" {
		folder += "/"
	}
	entries, entriesErr := strconv.ParseInt(r.textUntil(' '), 10, 32)
	folders, foldersErr := strconv.ParseInt(r.textUntil('\n'), 10, 32)
	r.require(entriesErr == nil && foldersErr == nil && len(folder) < longestPath && (folder != "" || above == ""))
	if entries >= 0 {
		if id := r.id(); id != ids[folder] {
			r.Trees = append(r.Trees, gitrepo.File{Name: folder, Object: id})
		}
	}
	for ; folders > 0 && r.err == nil; folders-- {
		r.require(len(r.rest) > 0 && r.rest[0] != 0)
		r.readTree(folder, ids)
	}
}

// hashTree returns the id of the tree that the entries of a folder make, and notes it in ids with those below.
func (r *indexReader) hashTree(entries []Entry, folder string, ids map[string]string) string {
	var text []byte
	for len(entries) > 0 {
		entry, count := entries[0], 1
		name, below, _ := strings.Cut(entry.Name[len(folder):], "/")
		if below != "" {
			inner := folder + name + "/"
			for count < len(entries) && strings.HasPrefix(entries[count].Name, inner) {
				count++
			}
			entry.mode = folderMode
			entry.Object = r.hashTree(entries[:count], inner, ids)
		}
		text = fmt.Appendf(text, "%o %s\x00", entry.mode, name)
		text, _ = hex.AppendDecode(text, []byte(entry.Object)) // it was encoded above
		entries = entries[count:]
	}
	h := gitrepo.HashOfSize(r.idSize)
	h.Write(append(fmt.Appendf(nil, "tree %d\x00", len(text)), text...))
	ids[folder] = hex.EncodeToString(h.Sum(nil))
	return ids[folder]
}
