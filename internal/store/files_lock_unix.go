//go:build unix

package store

import (
	"errors"
	"os"
	"syscall"
)

// folderLock is flock(2) on the folder itself, so there is no lock file that
// someone could take for stale and delete. It stays open between calls.
type folderLock struct {
	folder *os.File
	fd     int
	held   bool
}

func openLock(dir string) (*folderLock, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	return &folderLock{folder: folder, fd: int(folder.Fd())}, nil
}

func (l *folderLock) try() (bool, error) {
	err := syscall.Flock(l.fd, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	l.held = err == nil
	return l.held, err
}

func (l *folderLock) release() error {
	if !l.held {
		return nil
	}
	l.held = false
	return syscall.Flock(l.fd, syscall.LOCK_UN)
}

func (l *folderLock) close() error { return errors.Join(l.release(), l.folder.Close()) }

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
