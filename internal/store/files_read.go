package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

func (f *files) size(context.Context) (uint64, error) {
	t, err := f.findTail()
	if err != nil {
		return 0, err
	}
	return t.Seq, nil
}

func (f *files) read(_ context.Context, from uint64) (io.ReadCloser, error) {
	segments, err := f.segments()
	if err != nil {
		return nil, err
	}
	for len(segments) > 1 && segments[1].first <= from {
		segments = segments[1:]
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return &segmentReader{rest: segments, from: from, known: f.known}, nil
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
			if n, err := r.part.Read(p); !errors.Is(err, io.EOF) {
				return n, err
			} else if n > 0 {
				return n, nil
			}
		}
		if err := r.Close(); err != nil {
			return 0, err
		}
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
		if err := r.next(); err != nil {
			return 0, err
		}
	}
}

func (r *segmentReader) next() error {
	seg := r.rest[0]
	r.rest = r.rest[1:]
	t, err := readTail(seg)
	if t == nil {
		return err // a bad last line is for the caller to find
	}
	if r.file, err = os.Open(seg.path); err != nil {
		return err
	}
	start := r.known.offset
	if r.known.seq != r.from || r.known.segment != seg || start > t.end {
		if start, err = seek(r.file, seg, t.end, r.from); err != nil {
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
	r.file, r.part = nil, nil
	return err
}
