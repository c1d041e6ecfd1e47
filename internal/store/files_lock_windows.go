package store

import (
	"path/filepath"

	"github.com/gofrs/flock"
)

// folderLock locks a file in the folder, which Windows lets nobody delete meanwhile.
type folderLock struct{ file *flock.Flock }

func openLock(dir string) (*folderLock, error) {
	return &folderLock{flock.New(filepath.Join(dir, "lock"))}, nil
}

func (l *folderLock) try() (bool, error) { return l.file.TryLock() }
func (l *folderLock) release() error     { return l.file.Unlock() }
func (l *folderLock) close() error       { return l.file.Close() }

// syncFolder has nothing to do: NTFS journals a new file's name.
func syncFolder(string) error { return nil }
