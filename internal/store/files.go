package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// segmentSize is part of the format: a segment that was last, and is still
// smaller than this, is still last. So one stat shows a writer what was added.
const segmentSize = 64 << 20

// files keeps the log as JSON Lines segments, named by their first record, which
// any number of processes share under a lock.
type files struct {
	folder
	readOnly bool
	limit    int64
	patience time.Duration

	lock *folderLock
	// last is the last segment as of the latest lock or commit, or nil.
	last *tail
	// out is last's file, once it has been written to.
	out *os.File

	mu sync.Mutex
	// known is where this process last saw the log end. Reads mostly start there.
	known place
}

// place is where a record starts, or will.
type place struct {
	seq    uint64
	file   fs.FileInfo
	offset int64
}

func openFiles(opts Options) (*files, error) {
	if opts.Dir == "" {
		return nil, errors.New("it has no folder")
	}
	f := &files{folder: folder{opts.Dir}, readOnly: opts.ReadOnly, limit: opts.segmentSize, patience: opts.patience}
	if f.limit == 0 {
		f.limit = segmentSize
	}
	return f, nil
}

func (f *files) Lock(context.Context) (backend.Tip, error) {
	if err := f.acquire(); err != nil {
		return backend.Tip{}, err
	}
	if f.last != nil {
		if end, ok := f.sameTail(); ok {
			return end, nil
		}
		// The folder itself may be another by now.
		_ = f.Close()
		if err := f.acquire(); err != nil {
			return backend.Tip{}, err
		}
	}
	f.forgetTail()
	t, err := f.findTail()
	if err != nil {
		return backend.Tip{}, err
	}
	f.last = t
	return t.unread(), nil
}

// sameTail returns the end of the log, if the segment that was last still is.
func (f *files) sameTail() (backend.Tip, bool) {
	t := f.last
	info, err := os.Stat(t.segment.path)
	if err != nil || !os.SameFile(info, t.info) || info.Size() < t.end || info.Size() >= f.limit {
		return backend.Tip{}, false
	}
	if info.Size() == t.end && len(t.Torn) == 0 {
		return t.Tip, true
	}
	f.setKnown(place{t.Seq + 1, t.info, t.end})
	grown, err := readTail(t.segment)
	if err != nil || grown.end == 0 {
		return backend.Tip{}, false
	}
	f.last = grown
	return grown.unread(), true
}

// acquire takes the lock. Readers need none: a whole line never changes.
func (f *files) acquire() error {
	if f.readOnly {
		return nil
	}
	if f.last == nil && f.lock != nil {
		_ = f.Close()
	}
	if f.lock == nil {
		err := os.MkdirAll(filepath.Join(f.dir, logFolder), 0o700)
		if err == nil {
			f.lock, err = openLock(f.dir)
		}
		if err != nil {
			return fmt.Errorf("locking the audit log: %w", err)
		}
	}
	return f.awaitLock()
}

func (f *files) awaitLock() error {
	var deadline time.Time
	for tries := 0; ; tries++ {
		got, err := f.lock.try()
		switch {
		case got:
			return nil
		case err != nil:
			return fmt.Errorf("locking the audit log: %w", err)
		case tries == 0:
			deadline = time.Now().Add(f.patience)
		case tries < 50: // the holder needs microseconds, and a sleep takes a millisecond
			runtime.Gosched()
		case time.Now().After(deadline):
			const text = "another process has held the lock on %s for %v; resume or end it (it may be a stopped knotrust)"
			return fmt.Errorf(text, f.dir, f.patience)
		default:
			time.Sleep(500 * time.Microsecond)
		}
	}
}

func (f *files) Unlock(context.Context) {
	if f.lock == nil {
		return
	}
	if err := f.lock.release(); err != nil {
		_ = f.Close() // which releases it too
	}
}

func (f *files) Commit(_ context.Context, lines []byte, first uint64, end backend.Mark) error {
	if err := f.append(lines, first); err != nil {
		f.last = nil
		return err
	}
	f.last.Tip = backend.Tip{Mark: end}
	return nil
}

func (f *files) append(lines []byte, first uint64) error {
	if err := f.openOut(first); err != nil {
		return err
	}
	t := f.last
	if t.unended {
		lines = append([]byte{'\n'}, lines...)
	}
	// Torn bytes are overwritten, not removed first, so that they are never gone
	// without their recovery record.
	_, err := f.out.WriteAt(lines, t.end)
	if err == nil && len(t.Torn) > len(lines) {
		err = f.out.Truncate(t.end + int64(len(lines)))
	}
	if err != nil {
		_, _ = f.out.WriteAt(t.Torn, t.end)
		return errors.Join(err, f.out.Truncate(t.end+int64(len(t.Torn))))
	}
	t.end += int64(len(lines))
	t.unended = false
	return nil
}

// openOut opens the segment that the record first goes into.
func (f *files) openOut(first uint64) (err error) {
	if f.last.info == nil || f.last.end >= f.limit {
		return f.rotate(first)
	}
	if f.out == nil {
		f.out, err = os.OpenFile(f.last.segment.path, os.O_WRONLY, 0)
	}
	return err
}

// rotate starts a segment. The one before is synced first, so that a power cut
// leaves no gap.
func (f *files) rotate(first uint64) (err error) {
	if f.last.info != nil {
		if err := truncate(f.last.segment.path, f.last.end); err != nil {
			return err
		}
	}
	f.closeOut()
	t := &tail{segment: f.segment(first)}
	f.out, err = os.OpenFile(t.segment.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	t.info, err = f.out.Stat()
	if err != nil {
		return err
	}
	f.last = t
	return errors.Join(syncFolder(filepath.Dir(t.segment.path)), syncFolder(f.dir))
}

// truncate cuts a file and syncs it.
func truncate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

func (f *files) Sync() error {
	segments, err := f.segments()
	if err != nil || len(segments) == 0 {
		return err
	}
	file, err := os.OpenFile(segments[len(segments)-1].path, os.O_WRONLY, 0)
	switch {
	case f.readOnly && errors.Is(err, fs.ErrPermission):
		return nil // an archive
	case errors.Is(err, fs.ErrNotExist):
		return nil // a prune has replaced it with a synced copy
	case err != nil:
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f *files) setKnown(p place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known = p
}

// forgetTail makes the next Lock look for the end of the log afresh.
func (f *files) forgetTail() {
	f.closeOut()
	f.last = nil
	f.setKnown(place{})
}

// closeOut ignores errors: records that must last have been synced.
func (f *files) closeOut() {
	if f.out != nil {
		_ = f.out.Close()
		f.out = nil
	}
}

func (f *files) Close() (err error) {
	f.forgetTail()
	if f.lock != nil {
		err = f.lock.close()
		f.lock = nil
	}
	return err
}
