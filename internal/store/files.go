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
)

// segmentSize is part of the format: a segment smaller than this is the last,
// so one stat shows a writer whether anything was added.
const segmentSize = 64 << 20

// files keeps the log as JSON Lines segments, named by their first record, which
// any number of processes share under a lock.
type files struct {
	dir      string
	readOnly bool
	limit    int64
	patience time.Duration

	folder *folderLock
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
	seq     uint64
	segment segment
	offset  int64
}

func openFiles(_ context.Context, opts Options) (backend, error) {
	if opts.Dir == "" {
		return nil, errors.New("it has no folder")
	}
	f := &files{dir: opts.Dir, readOnly: opts.ReadOnly, limit: opts.segmentSize, patience: opts.patience}
	if f.limit == 0 {
		f.limit = segmentSize
	}
	return f, nil
}

func (f *files) lock(context.Context) (tip, error) {
	if err := f.acquire(); err != nil {
		return tip{}, err
	}
	if t := f.last; t != nil {
		info, err := os.Stat(t.segment.path)
		if err == nil && os.SameFile(info, t.info) && info.Size() >= t.end && info.Size() < f.limit {
			if info.Size() == t.end && len(t.torn) == 0 {
				return t.tip, nil
			}
			f.setKnown(place{t.Seq + 1, t.segment, t.end})
			if f.last, err = readTail(t.segment); err == nil && f.last.end > 0 {
				return tip{f.last.mark, f.last.torn, true}, nil
			}
		}
		// The folder itself may be another by now.
		_ = f.close()
		if err := f.acquire(); err != nil {
			return tip{}, err
		}
	}
	f.closeOut()
	f.setKnown(place{})
	t, err := f.findTail()
	if err != nil {
		return tip{}, err
	}
	f.last = t
	return tip{t.mark, t.torn, true}, nil
}

// acquire takes the lock. Readers need none: a whole line never changes.
func (f *files) acquire() (err error) {
	if f.readOnly {
		return nil
	}
	if f.last == nil && f.folder != nil {
		_ = f.close()
	}
	if f.folder == nil {
		if err = os.MkdirAll(filepath.Join(f.dir, logFolder), 0o700); err == nil {
			f.folder, err = openLock(f.dir)
		}
	}
	var deadline time.Time
	for tries := 0; err == nil; tries++ {
		var got bool
		if got, err = f.folder.try(); got {
			return nil
		}
		switch {
		case tries == 0:
			deadline = time.Now().Add(f.patience)
		case tries < 50: // the holder needs microseconds, and a sleep takes a millisecond
			runtime.Gosched()
		case time.Now().After(deadline):
			return fmt.Errorf("another process has held the lock on %s for %v; resume or end it (it may be a stopped knotrust)", f.dir, f.patience)
		default:
			time.Sleep(500 * time.Microsecond)
		}
	}
	return fmt.Errorf("locking the audit log: %w", err)
}

func (f *files) unlock(context.Context) {
	if f.folder != nil && f.folder.release() != nil {
		_ = f.close() // which releases it too
	}
}

func (f *files) commit(_ context.Context, lines []byte, first uint64, end mark) error {
	if err := f.append(lines, first); err != nil {
		f.last = nil
		return err
	}
	f.last.tip = tip{mark: end}
	return nil
}

func (f *files) append(lines []byte, first uint64) (err error) {
	t := f.last
	if t.info == nil || t.end >= f.limit {
		if t, err = f.rotate(first); err != nil {
			return err
		}
	} else if f.out == nil {
		if f.out, err = os.OpenFile(t.segment.path, os.O_WRONLY, 0); err != nil {
			return err
		}
	}
	if t.unended {
		lines = append([]byte{'\n'}, lines...)
	}
	// Torn bytes are overwritten, not removed first, so that they are never gone
	// without their recovery record.
	if _, err = f.out.WriteAt(lines, t.end); err == nil && len(t.torn) > len(lines) {
		err = f.out.Truncate(t.end + int64(len(lines)))
	}
	if err != nil {
		_, _ = f.out.WriteAt(t.torn, t.end)
		return errors.Join(err, f.out.Truncate(t.end+int64(len(t.torn))))
	}
	t.end, t.unended = t.end+int64(len(lines)), false
	return nil
}

// rotate starts a segment. The one before is synced first, so that a power cut
// leaves no gap.
func (f *files) rotate(first uint64) (t *tail, err error) {
	if old := f.last; old.info != nil {
		if err := truncate(old.segment.path, old.end); err != nil {
			return nil, err
		}
	}
	f.closeOut()
	t = &tail{segment: f.segment(first)}
	if f.out, err = os.OpenFile(t.segment.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	if t.info, err = f.out.Stat(); err != nil {
		return nil, err
	}
	f.last = t
	return t, errors.Join(syncFolder(filepath.Dir(t.segment.path)), syncFolder(f.dir))
}

// truncate cuts a file and syncs it.
func truncate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

func (f *files) sync() error {
	segments, err := f.segments()
	if err != nil || len(segments) == 0 {
		return err
	}
	file, err := os.OpenFile(segments[len(segments)-1].path, os.O_WRONLY, 0)
	if f.readOnly && errors.Is(err, fs.ErrPermission) {
		return nil // an archive
	} else if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f *files) setKnown(p place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known = p
}

// closeOut ignores errors: records that must last have been synced.
func (f *files) closeOut() {
	if f.out != nil {
		_ = f.out.Close()
		f.out = nil
	}
}

func (f *files) close() (err error) {
	f.closeOut()
	if f.folder != nil {
		err = f.folder.close()
	}
	f.folder, f.last = nil, nil
	return err
}
