package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"
)

func (f *files) put(_ context.Context, name string, data []byte, _ time.Time) error {
	return f.writeFile(name, bytes.NewReader(data))
}

// writeFile makes a private file, whole or not at all.
func (f *files) writeFile(name string, content io.Reader) error {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, content)
}

func (f *files) get(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.dir, name))
}

func (f *files) remove(_ context.Context, name string) error {
	if err := os.Remove(filepath.Join(f.dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sweep also removes the temporary files of writers that were killed.
func (f *files) sweep(_ context.Context, now time.Time) error {
	var failed error
	for _, dir := range []string{f.dir, filepath.Join(f.dir, keptFolder)} {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if dir != f.dir && keptExpired(readStart(path, keptHeader), now) || abandoned(e, now) {
				failed = errors.Join(failed, os.Remove(path))
			}
		}
	}
	return failed
}

func abandoned(e fs.DirEntry, now time.Time) bool {
	stem := strings.TrimRight(e.Name(), "0123456789")
	if stem == e.Name() || stem != snapshotBlob && stem != checkpointBlob && stem != witnessBlob {
		return false
	}
	info, err := e.Info()
	return err == nil && now.Sub(info.ModTime()) > time.Hour
}

// readStart returns up to n bytes of a file.
func readStart(path string, n int) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start := make([]byte, n)
	n, _ = io.ReadFull(file, start)
	return start[:n]
}
