package store

import "time"

// Lowered returns opts with smaller segments, and less patience for a stuck lock.
func Lowered(opts Options, segmentSize int64, patience time.Duration) Options {
	opts.segmentSize, opts.patience = segmentSize, patience
	return opts
}

// Waiting returns how many calls wait for their turn.
func (s *Store) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting)
}
