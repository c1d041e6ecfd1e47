package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
)

const (
	// maxBatch bounds how long one process keeps the others out.
	maxBatch = 256
	// eventTorn marks the recovery record of a torn last line.
	eventTorn = "torn"
)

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

// Update calls fn with the current state, under the log's lock, and appends the
// records that it returns: all or none. It sets their V, Seq, Prev and, if zero,
// Time. Records that change authority are on disk when it returns.
//
// Calls of fn never overlap, but may run on another caller's goroutine. fn must
// not keep or change the state, nor call the store.
func (s *Store) Update(ctx context.Context, fn func(*state.State) ([]*audit.Record, error)) error {
	if s.opts.ReadOnly {
		return errReadOnly
	}
	return s.runSynced(&job{ctx: ctx, fn: fn})
}

func (s *Store) runSynced(j *job) error {
	if err := s.run(j); err != nil || !j.durable {
		return err
	}
	if err := s.log.sync(); err != nil {
		return fmt.Errorf("syncing the audit log: %w", err)
	}
	return nil
}

// View is [Store.Update] with nothing to append.
func (s *Store) View(ctx context.Context, fn func(*state.State) error) error {
	return s.run(&job{ctx: ctx, fn: func(st *state.State) ([]*audit.Record, error) { return nil, fn(st) }})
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
		if <-j.wake; j.done {
			return j.err
		}
	}
	s.lead(j)
	return j.err
}

func (s *Store) lead(first *job) {
	batch, err := []*job{first}, errAborted
	defer func() {
		for _, j := range batch {
			if j.done = true; j.err == nil {
				j.err = err
			}
			if j != first {
				j.wake <- struct{}{}
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.leading = len(s.waiting) > 0; s.leading {
			s.waiting[0].wake <- struct{}{}
			s.waiting = slices.Delete(s.waiting, 0, 1)
		}
	}()
	switch {
	case s.closed: // only a leader sets it
		err = errClosed
	case first.alone != nil:
		err = first.alone()
	default:
		// One caller that gives up must not fail the others.
		ctx := context.WithoutCancel(first.ctx)
		defer s.log.unlock(ctx)
		batch = s.gather(batch)
		torn, failed := s.enter(ctx)
		if !s.opts.ReadOnly { // a reader holds no lock, so latecomers need a new look
			batch = s.gather(batch)
		}
		if failed == nil {
			failed = s.write(ctx, batch, torn)
		}
		err = failed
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

// write runs the batch under the lock. Each job sees the records of those before
// it, so the state runs ahead of the log until the commit.
func (s *Store) write(ctx context.Context, batch []*job, torn []byte) error {
	first, later, committed := s.state.Seq+1, s.takeLater(), false
	s.out.reset()
	defer func() {
		if !committed {
			s.retryLater(later)
			if s.state.Seq >= first {
				s.state = nil
			}
		}
	}()
	if len(torn) > 0 && !s.opts.ReadOnly {
		if err := s.setAside(ctx, torn); err != nil {
			return fmt.Errorf("setting aside the audit log's torn last line: %w", err)
		}
	}
	for _, r := range later {
		if err := s.stage(r); err != nil {
			warn("a result was not recorded", err)
		}
	}
	authority := false
	for _, j := range batch {
		var records []*audit.Record
		if j.err = j.ctx.Err(); j.err == nil {
			records, j.err = j.fn(s.state)
		}
		if j.err == nil && len(records) > 0 {
			j.err = s.stage(records...)
			changes := slices.ContainsFunc(records, changesAuthority)
			j.durable, authority = changes || s.opts.SyncAll, authority || changes
		}
	}
	if lines := s.out.Bytes(); len(lines) > 0 {
		if err := s.log.commit(ctx, lines, first, markOf(s.state)); err != nil {
			return fmt.Errorf("writing the audit log: %w", err)
		}
		s.unsaved += len(lines)
	}
	committed = true
	s.seen, s.seenReset = markOf(s.state), s.state.Reset
	s.saveSoon(authority)
	return nil
}

// stage chains the records onto the state and the output: all, or none.
func (s *Store) stage(records ...*audit.Record) error {
	end, undo := markOf(s.state), s.out.Len()
	written := make([]*audit.Record, len(records))
	for i, r := range records {
		if r.Time.IsZero() {
			r.Time = time.Now()
		}
		r.V, r.Seq, r.Prev, r.Time, r.Expires = audit.Version, end.Seq+1, end.Head, r.Time.UTC(), r.Expires.UTC()
		line, asRead, err := s.out.add(r)
		if err != nil {
			s.out.Truncate(undo)
			return fmt.Errorf("the %s cannot be recorded: %w", r.Kind, err)
		}
		written[i], end = asRead, mark{r.Seq, chain.Hash(line).String()}
	}
	for _, r := range written {
		s.state.Apply(r)
	}
	s.state.Seq, s.state.Head = end.Seq, end.Head
	return nil
}

func (s *Store) setAside(ctx context.Context, torn []byte) error {
	digest := chain.Hash(torn).String()
	name := fmt.Sprintf("%s/torn-%d-%s", asideFolder, s.state.Seq+1, digest[len(digest)-12:])
	if err := s.log.put(ctx, name, torn, time.Time{}); err != nil {
		return err
	}
	return s.stage(&audit.Record{
		Kind: audit.KindRecovery, Event: eventTorn, Digest: digest,
		Message: fmt.Sprintf("an unfinished last line of %d bytes was set aside as %s", len(torn), name),
	})
}

func changesAuthority(r *audit.Record) bool {
	return r.Kind != audit.KindDecision && r.Kind != audit.KindResult || len(r.Spent) > 0 || r.Continuation != ""
}
