package store

import (
	"context"
	"io"
	"time"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// Lowered returns opts with smaller segments, and less patience for a stuck lock.
func Lowered(opts Options, segmentSize int64, patience time.Duration) Options {
	opts.segmentSize = segmentSize
	opts.patience = patience
	return opts
}

// Waiting returns how many calls wait for their turn.
func (s *Store) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting)
}

// CountReads returns the number of bytes of the log that the store reads from now on.
func (s *Store) CountReads() *int {
	s.saver.stop()
	counted := &countedLog{Backend: s.log}
	s.log = counted
	return &counted.bytes
}

type countedLog struct {
	backend.Backend
	bytes int
}

func (c *countedLog) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

func (c *countedLog) Read(ctx context.Context, from uint64) (io.ReadCloser, error) {
	r, err := c.Backend.Read(ctx, from)
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(r, c), r}, err
}
