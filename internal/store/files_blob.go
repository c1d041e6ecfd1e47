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

// folder holds blobs as private files.
type folder struct{ dir string }

func (f folder) Put(_ context.Context, name string, data []byte, _ time.Time) error {
	return f.writeFile(name, bytes.NewReader(data))
}

// writeFile makes a private file, whole or not at all.
func (f folder) writeFile(name string, content io.Reader) error {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, content)
}

func (f folder) Get(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.dir, name))
}

// AppendBlob is Get into a buffer, for the index.
func (f folder) AppendBlob(buffer []byte, name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return buffer, err
	}
	defer file.Close()
	content := bytes.NewBuffer(buffer)
	if info, err := file.Stat(); err == nil {
		content.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, err = content.ReadFrom(file)
	return content.Bytes(), err
}

func (f folder) List(_ context.Context, name string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		if !isTemporary(e.Name()) {
			names = append(names, name+"/"+e.Name())
		}
	}
	return names, nil
}

func (f folder) Remove(_ context.Context, name string) error {
	err := os.Remove(filepath.Join(f.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Sweep also removes the temporary files of writers that were killed.
func (f folder) Sweep(_ context.Context, now time.Time) error {
	var failed error
	for _, name := range []string{".", keptFolder} {
		entries, _ := os.ReadDir(filepath.Join(f.dir, name))
		for _, e := range entries {
			path := filepath.Join(f.dir, name, e.Name())
			expired := name == keptFolder && keptExpired(readStart(path, keptHeader), now)
			if expired || abandoned(e, now) {
				failed = errors.Join(failed, os.Remove(path))
			}
		}
	}
	return failed
}

// isTemporary knows the name under which a blob is written: its own, and some
// digits. A blob in a folder that is listed has an extension.
func isTemporary(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	named := stem == snapshotBlob || stem == checkpointBlob || stem == witnessBlob || strings.Contains(stem, ".")
	return named && stem != name
}

func abandoned(e fs.DirEntry, now time.Time) bool {
	if !isTemporary(e.Name()) {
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
