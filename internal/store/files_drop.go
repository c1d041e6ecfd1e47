package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// shortenedFile is the copy that Drop makes. It is written under the lock, so
// one name will do, and the next prune overwrites what a crash has left.
const shortenedFile = "shortened"

// Drop removes the first segment, or the start of it.
func (f *files) Drop(_ context.Context, last uint64) error {
	segments, err := f.segments()
	if err != nil || len(segments) == 0 {
		return err
	}
	oldest := segments[0]
	if len(segments) > 1 && segments[1].first <= last+1 {
		err = os.Remove(oldest.path)
	} else {
		err = f.shorten(oldest, last+1)
	}
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(oldest.path))
}

// shorten makes a segment start at a later record. It changes the content and
// then the name, so that no record is ever in two files. Readers allow for a
// name that a crash has left behind.
func (f *files) shorten(seg segment, first uint64) error {
	f.forgetTail()
	copyPath := filepath.Join(f.dir, shortenedFile)
	defer os.Remove(copyPath)
	if err := copyFrom(seg, first, copyPath); err != nil {
		return err
	}
	if err := os.Rename(copyPath, seg.path); err != nil {
		return err
	}
	if err := syncFolder(filepath.Dir(seg.path)); err != nil {
		return err
	}
	return os.Rename(seg.path, f.segment(first).path)
}

// copyFrom writes a segment from a record on to a new, synced file.
func copyFrom(seg segment, first uint64, path string) error {
	in, err := os.Open(seg.path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	start, err := seek(in, seg, info.Size(), first)
	if err != nil {
		return err
	}
	if seqAt(in, start) != first {
		return damaged("record %d is not where it should be", first)
	}
	if _, err := in.Seek(start, io.SeekStart); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
