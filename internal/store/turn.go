package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
)

// maxBatch bounds how long one process keeps the others out.
const maxBatch = 256

var errAborted = errors.New("the update was abandoned, because another in its batch panicked")

// job is a call that waits for its turn. The first in line leads: it takes the
// lock once and does the work of all who wait, so that they share one commit.
type job struct {
	ctx context.Context
	fn  func(*state.State) ([]*audit.Record, error)
	// alone, if set, runs instead: in a turn of its own, with no lock taken.
	alone func() error

	wake    chan struct{}
	done    bool
	err     error
	durable bool
}

func (j *job) awaited() bool { return j.ctx.Err() == nil }

func (s *Store) runSynced(j *job) error {
	err := s.run(j)
	if err != nil || !j.durable {
		return err
	}
	if err := s.log.Sync(); err != nil {
		return fmt.Errorf("syncing the audit log: %w", err)
	}
	return nil
}

func (s *Store) run(j *job) error {
	s.mu.Lock()
	follows := s.leading
	if follows {
		j.wake = make(chan struct{}, 1)
		s.waiting = append(s.waiting, j)
	}
	s.leading = true
	s.mu.Unlock()
	if follows {
		<-j.wake
	}
	if !j.done {
		s.lead(j)
	}
	return j.err
}

func (s *Store) lead(first *job) {
	batch := []*job{first}
	err := errAborted
	defer func() { s.endTurn(batch, err) }()
	switch {
	case s.closed: // only a leader sets it
		err = errClosed
	case first.alone != nil:
		err = first.alone()
	default:
		// One caller that gives up must not fail the others.
		ctx := context.WithoutCancel(first.ctx)
		defer s.log.Unlock(ctx)
		batch = s.gather(batch)
		torn, failed := s.enter(ctx, func() bool { return slices.ContainsFunc(batch, (*job).awaited) })
		// A reader holds no lock, so latecomers need a new look.
		if !s.opts.ReadOnly && !errors.Is(failed, errStillReading) {
			batch = s.gather(batch)
		}
		if failed == nil {
			failed = s.write(ctx, batch, torn)
		}
		err = failed
	}
}

// endTurn answers the batch, and wakes the next leader.
func (s *Store) endTurn(batch []*job, err error) {
	for i, j := range batch {
		j.done = true
		if j.err == nil {
			j.err = err
		}
		if i > 0 {
			j.wake <- struct{}{}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leading = len(s.waiting) > 0
	if s.leading {
		s.waiting[0].wake <- struct{}{}
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}

func (s *Store) gather(batch []*job) []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for n < len(s.waiting) && len(batch)+n < maxBatch && s.waiting[n].alone == nil {
		n++
	}
	batch = append(batch, s.waiting[:n]...)
	s.waiting = slices.Delete(s.waiting, 0, n)
	return batch
}
