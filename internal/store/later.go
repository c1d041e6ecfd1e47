package store

import (
	"context"
	"errors"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
)

const (
	laterDelay = 5 * time.Millisecond
	laterRetry = time.Second
	// maxLater bounds the records that wait. Past it, the caller waits too.
	maxLater = 4096
)

// Later appends a result record without waiting: before the records of the next
// update, or within a few milliseconds. If the log cannot be written, it tries
// again until [Store.Close]. The record now belongs to the store.
func (s *Store) Later(r *audit.Record) {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	s.mu.Lock()
	full := len(s.later) >= maxLater
	s.mu.Unlock()
	var err error
	if full {
		err = s.flush()
	}
	s.mu.Lock()
	if s.closed || s.opts.ReadOnly {
		err = errors.New("the audit log is not open for writing")
	} else if err == nil {
		s.later = append(s.later, r)
		s.flushIn(laterDelay)
	}
	s.mu.Unlock()
	if err != nil {
		warn("a result was not recorded", err)
	}
}

// flushIn needs s.mu.
func (s *Store) flushIn(delay time.Duration) {
	if s.flusher != nil || s.closed || len(s.later) == 0 {
		return
	}
	s.flusher = time.AfterFunc(delay, func() {
		next := laterDelay
		if s.flush() != nil {
			next = laterRetry
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flusher = nil
		s.flushIn(next)
	})
}

func (s *Store) flush() error {
	s.mu.Lock()
	idle := len(s.later) == 0
	s.mu.Unlock()
	if idle {
		return nil
	}
	return s.runSynced(&job{ctx: context.Background(), durable: s.opts.SyncAll, fn: func(*state.State) ([]*audit.Record, error) { return nil, nil }})
}

func (s *Store) takeLater() []*audit.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	later := s.later
	s.later = nil
	return later
}

func (s *Store) retryLater(records []*audit.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.later = append(records, s.later...)
	s.flushIn(laterRetry)
}
