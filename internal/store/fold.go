package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
)

const (
	// maxLockedFold is the most records folded while other writers wait.
	maxLockedFold = 2048
	// foldStep is how many records a long fold reads before it looks up.
	foldStep = 4096
	// reportEvery is how often it says how far it is.
	reportEvery = 2 * time.Second
)

// ErrDamaged means that records were lost or altered. Every call fails with it
// until [Store.Recover] has run, or the records are back.
var ErrDamaged = errors.New("the audit log is damaged")

var errStillReading = errors.New("the audit log is still being read")

// damage is the cause of an [ErrDamaged].
type damage string

func (d damage) Unwrap() error { return ErrDamaged }
func (d damage) Error() string {
	return fmt.Sprintf("%v: %s; run: knotrust audit recover", ErrDamaged, string(d))
}

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// unreadable is the error for a line that is no record of ours.
func unreadable(which string, err error) error {
	if _, later := errors.AsType[*chain.VersionError](err); later {
		return fmt.Errorf("the audit log's %s cannot be read: %w", which, err)
	}
	return damaged("its %s cannot be read: %v", which, err)
}

// enter takes the lock and brings the state up to date. If that takes long, it
// stops once nobody is waiting.
func (s *Store) enter(ctx context.Context, waiting func() bool) (torn []byte, err error) {
	if s.state != nil {
		torn, err = s.catchUp(ctx, waiting)
		if !mayBePruned(err) {
			return torn, err
		}
		s.log.Unlock(ctx) // another process may have recovered or pruned the log: look afresh
	}
	torn, err = s.start(ctx, waiting)
	if err == nil {
		err = s.checkSeen(ctx)
	}
	if err != nil {
		s.state = nil
	}
	return torn, err
}

// start loads the state and catches up. It starts over if a prune got in its way.
func (s *Store) start(ctx context.Context, waiting func() bool) (torn []byte, err error) {
	first, err := s.First(ctx)
	for err == nil {
		err = s.load(ctx, first)
		if err == nil {
			torn, err = s.catchUp(ctx, waiting)
		}
		if !mayBePruned(err) {
			break
		}
		now, failed := s.First(ctx)
		if failed != nil || now <= first {
			break
		}
		s.log.Unlock(ctx)
		first = now
		err = nil
	}
	return torn, err
}

func mayBePruned(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, errOvertaken) }

// always is for a caller that waits for as long as it takes.
func always() bool { return true }

func (s *Store) catchUp(ctx context.Context, waiting func() bool) (torn []byte, err error) {
	end, err := s.log.Lock(ctx)
	for tries := 0; err == nil && end.Seq > s.state.Seq+maxLockedFold && tries < 3; tries++ {
		s.log.Unlock(ctx)
		if err := s.foldBacklog(ctx, end.Seq, waiting); err != nil {
			return nil, err
		}
		end, err = s.log.Lock(ctx)
	}
	switch {
	case err != nil:
	case s.opts.ReadOnly:
		err = s.fold(ctx, end.Seq)
	case end.Unread || end.Seq > s.state.Seq:
		err = s.fold(ctx, math.MaxUint64) // under the lock, nothing may follow end
	}
	if err == nil && markOf(s.state) != end.Mark {
		err = damaged("its records lead to number %d, but it ends with another, numbered %d", s.state.Seq, end.Seq)
	}
	return end.Torn, err
}

// foldBacklog folds without the lock. It leaves snapshots on its way, so that a
// process that runs out of time, or is killed, has not worked for nothing.
func (s *Store) foldBacklog(ctx context.Context, last uint64, waiting func() bool) error {
	nextReport := time.Now().Add(reportEvery)
	var nextSave time.Time
	for {
		goal := min(last, s.state.Seq+foldStep)
		err := s.fold(ctx, goal)
		if err != nil || s.state.Seq < goal || goal == last {
			return err
		}
		abandoned := !waiting()
		if abandoned || time.Now().After(nextSave) {
			start := time.Now()
			s.saveProgress(ctx)
			nextSave = time.Now().Add(backlogRest * time.Since(start))
		}
		if abandoned {
			return fmt.Errorf("%w (%d%%: %d of %d records), and goes on from there; try again", errStillReading, 100*goal/last, goal, last)
		}
		if time.Now().After(nextReport) {
			slog.Info("reading the audit log, which has no recent snapshot", "done", goal, "records", last)
			nextReport = time.Now().Add(reportEvery)
		}
	}
}

// fold applies the records up to last to the store's state.
func (s *Store) fold(ctx context.Context, last uint64) error {
	return s.foldInto(ctx, s.state, last, func(line []byte) bool {
		s.unsaved += len(line)
		return true
	})
}

// foldInto applies the records up to last, and shows each line to folded, which
// says whether to go on.
func (s *Store) foldInto(ctx context.Context, st *state.State, last uint64, folded func(line []byte) bool) error {
	if st.Seq >= last {
		return nil
	}
	for line, err := range s.Lines(ctx, st.Seq+1) {
		if err != nil {
			return err
		}
		r, err := parse(line)
		if err != nil {
			return unreadable(fmt.Sprint("record ", st.Seq+1), err)
		}
		if r.Seq != st.Seq+1 || r.Prev != st.Head {
			return damaged("the chain breaks after record %d", st.Seq)
		}
		if !state.Knows(r.Kind) {
			const text = "the audit log's record %d has the unknown kind %q, as from a later knotrust; upgrade this one"
			return fmt.Errorf(text, r.Seq, r.Kind)
		}
		st.Apply(r)
		st.Seq = r.Seq
		st.Head = chain.Hash(line).String()
		if !folded(line) || r.Seq == last {
			break
		}
	}
	return nil
}
