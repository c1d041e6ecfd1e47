package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

const largeFiles = "/lfs/objects/"

// largeFile matches the end of the path at which Git LFS keeps a file's content, by its hash.
var largeFile = pattern(largeFiles + `[0-9a-f]{2}/[0-9a-f]{2}/([0-9a-f]{64})$`)

// pointerFormat is the text that git stores in the place of such a file, from the specification of Git LFS.
const pointerFormat = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"

// isHiddenLargeFile reports whether Git LFS keeps a version of a file at a path, which the program may not read.
func (p *policy) isHiddenLargeFile(file string) bool {
	if !strings.Contains(file, largeFiles) {
		return false
	}
	found := largeFile().FindStringSubmatch(file)
	if found == nil {
		return false
	}
	gitDir := strings.TrimSuffix(file, found[0])
	if !p.keepsHistory(gitDir) {
		return false
	}
	h := p.historyOf(gitDir)
	hidden, known := p.hiddenIn(h, "")
	info, err := os.Lstat(file)
	if !known || err != nil {
		return true
	}
	pointer := fmt.Appendf(nil, pointerFormat, found[1], info.Size())
	for _, id := range gitrepo.BlobIDs(pointer) {
		if hidden[id] != nil {
			return !p.mayReadBlob(h, hidden[id])
		}
	}
	return false
}

// listsHiddenLargeFile reports whether a folder of Git LFS holds a hidden file. With
// that file's name, a program could make a pointer for a git outside to fill in.
func (p *policy) listsHiddenLargeFile(folder string) bool {
	if !strings.Contains(folder, largeFiles) || !largeFile().MatchString(folder+"/"+strings.Repeat("0", 64)) {
		return false
	}
	entries, err := os.ReadDir(folder)
	return err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return p.isHiddenLargeFile(folder + "/" + e.Name()) })
}
