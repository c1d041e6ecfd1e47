package config

import (
	"io/fs"
	"os"
)

// stamp is what a file looked like; info is nil if it was not there.
type stamp struct {
	path string
	info fs.FileInfo
}

func stampOf(path string) stamp {
	info, _ := os.Stat(path)
	return stamp{path, info}
}

// Watched returns how many files and folders [Files.Changed] looks at.
func (f *Files) Watched() int { return len(f.stamps) }

// Changed reports whether a file seems to have changed, come or gone since it
// was read. A change that it misses only leaves the earlier text in force.
func (f *Files) Changed() bool {
	for _, old := range f.stamps {
		was, now := old.info, stampOf(old.path).info
		if (was == nil) != (now == nil) {
			return true
		}
		if now != nil && (!os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())) {
			return true
		}
	}
	return false
}
