package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// archive is the copy of one prune's records. With no path, it discards them.
type archive struct {
	log   *Store
	path  string
	first uint64
	// file has a hidden name until it is published.
	file *os.File
	out  *bufio.Writer
}

const archiveExtension = ".jsonl"

func (s *Store) newArchive(dir string, first uint64) (*archive, error) {
	if dir == "" {
		return &archive{out: bufio.NewWriter(io.Discard)}, nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	hidden := "." + s.opts.Project + ".part"
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), hidden) && abandoned(e, time.Now()) {
			os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	file, err := os.CreateTemp(dir, hidden)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%020d%s", s.opts.Project, first, archiveExtension)
	return &archive{log: s, path: filepath.Join(dir, name), first: first, file: file, out: bufio.NewWriterSize(file, 256<<10)}, nil
}

// add leaves an error for finish to report.
func (a *archive) add(line []byte) {
	_, _ = a.out.Write(line)
	_ = a.out.WriteByte('\n')
}

// finish syncs the copy. A file of its name may be replaced only if it is from a
// prune that was killed, so that all its records are still in the log.
func (a *archive) finish(ctx context.Context) error {
	if a.path == "" {
		return nil
	}
	if err := errors.Join(a.out.Flush(), a.file.Sync(), a.file.Close()); err != nil {
		return err
	}
	old, err := readTail(segment{path: a.path})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && old.Seq >= a.first && len(old.Torn) == 0 && a.log.holds(ctx, old.Mark, "") == nil {
		return nil
	}
	return fmt.Errorf("%s is in the way, and holds something other than these records; move it, or name another folder", a.path)
}

func (a *archive) publish() error {
	if a.path == "" {
		return nil
	}
	if err := os.Rename(a.file.Name(), a.path); err != nil {
		return err
	}
	dir := filepath.Dir(a.path)
	_ = syncFolder(filepath.Dir(dir)) // the folder may be new; its parent may be closed to us
	return syncFolder(dir)
}

func (a *archive) discard() {
	if a.path != "" {
		_ = a.file.Close()
		os.Remove(a.file.Name())
	}
}

// Archived returns the parts of a project's log that are in a folder, in order,
// and the number of their last record. With no project, the folder must hold only one's.
func Archived(dir, project string) (paths []string, last uint64, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, 0, err
	}
	named := project != ""
	for _, e := range entries {
		owner, ok := archiveOwner(e.Name())
		switch {
		case !ok || named && owner != project:
			continue
		case project != "" && owner != project:
			return nil, 0, fmt.Errorf("%s holds the archives of several projects; name one's files", dir)
		}
		project = owner
		paths = append(paths, filepath.Join(dir, e.Name()))
	}
	if len(paths) == 0 {
		return nil, 0, fmt.Errorf("%s holds no archive of this log", dir)
	}
	end, err := readTail(segment{path: paths[len(paths)-1]})
	if end == nil {
		return nil, 0, err
	}
	return paths, end.Seq, nil // a bad last line is for the verifier to name
}

func archiveOwner(name string) (project string, ok bool) {
	stem, ok := strings.CutSuffix(name, archiveExtension)
	dash := strings.LastIndexByte(stem, '-')
	_, err := strconv.ParseUint(stem[dash+1:], 10, 64)
	if !ok || dash < 0 || err != nil || len(stem[dash+1:]) != 20 || strings.HasPrefix(name, "._") {
		return "", false
	}
	return stem[:dash], true
}
