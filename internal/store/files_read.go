package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// relistings bounds how often a reader starts over, when a prune takes a segment
// between the listing of the folder and the opening of the file.
const relistings = 8

var errOvertaken = errors.New("it was pruned while it was being read; try again")

// relisting calls read until it misses no file.
func relisting[T any](read func() (T, error)) (T, error) {
	found, err := read()
	for tries := 0; tries < relistings && errors.Is(err, fs.ErrNotExist); tries++ {
		found, err = read()
	}
	return found, err
}

func (f *files) End(context.Context) (backend.Tip, error) {
	t, err := f.findTail()
	if err != nil {
		return backend.Tip{}, err
	}
	return t.Tip, nil
}

func (f *files) First(context.Context) (uint64, error) {
	return relisting(func() (uint64, error) {
		segments, err := f.segments()
		if err != nil || len(segments) == 0 {
			return 1, err
		}
		file, err := os.Open(segments[0].path)
		if err != nil {
			return 0, fmt.Errorf("reading the audit log: %w", err)
		}
		defer file.Close()
		return max(segments[0].first, seqAt(file, 0)), nil
	})
}

func (f *files) Read(_ context.Context, from uint64) (io.ReadCloser, error) {
	f.mu.Lock()
	known := f.known
	f.mu.Unlock()
	return relisting(func() (io.ReadCloser, error) {
		segments, err := f.segments()
		if err != nil {
			return nil, err
		}
		r := &segmentReader{rest: segmentsFrom(segments, from), from: from, known: known}
		if len(r.rest) == 0 {
			return r, nil
		}
		if err := r.next(); err != nil {
			return nil, errors.Join(err, r.Close())
		}
		return r, nil
	})
}

// segmentsFrom leaves out the segments before the one that holds a record.
func segmentsFrom(segments []segment, seq uint64) []segment {
	for len(segments) > 1 && segments[1].first <= seq {
		segments = segments[1:]
	}
	return segments
}

// segmentReader joins segments, up to the last whole record.
type segmentReader struct {
	rest  []segment
	from  uint64
	known place
	file  *os.File
	part  io.Reader
}

func (r *segmentReader) Read(p []byte) (int, error) {
	for {
		if r.part != nil {
			n, err := r.part.Read(p)
			if !errors.Is(err, io.EOF) {
				return n, err
			}
			if n > 0 {
				return n, nil
			}
		}
		if err := r.Close(); err != nil {
			return 0, err
		}
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
		err := r.next()
		if errors.Is(err, fs.ErrNotExist) {
			return 0, errOvertaken
		} else if err != nil {
			return 0, err
		}
	}
}

func (r *segmentReader) next() (err error) {
	seg := r.rest[0]
	r.rest = r.rest[1:]
	r.file, err = os.Open(seg.path)
	if err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	t, err := tailOf(r.file, seg)
	if t == nil {
		return err // a bad last line is for the caller to find
	}
	start := r.known.offset
	if r.known.seq != r.from || !os.SameFile(r.known.file, t.info) || start > t.end {
		start, err = seek(r.file, seg, t.end, r.from)
		if err != nil {
			return fmt.Errorf("reading %s: %w", seg.path, err)
		}
	}
	r.part = io.NewSectionReader(r.file, start, t.end-start)
	if t.unended && start < t.end {
		r.part = io.MultiReader(r.part, strings.NewReader("\n"))
	}
	return nil
}

func (r *segmentReader) Close() (err error) {
	if r.file != nil {
		err = r.file.Close()
	}
	r.file = nil
	r.part = nil
	return err
}
