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
	"github.com/knotrust/knotrust/internal/store/backend"
)

// eventTorn marks the recovery record of a torn last line.
const eventTorn = "torn"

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

// View is [Store.Update] with nothing to append.
func (s *Store) View(ctx context.Context, fn func(*state.State) error) error {
	return s.run(&job{ctx: ctx, fn: func(st *state.State) ([]*audit.Record, error) { return nil, fn(st) }})
}

// write runs the batch under the lock. Each job sees the records of those before
// it, so the state runs ahead of the log until the commit.
func (s *Store) write(ctx context.Context, batch []*job, torn []byte) error {
	first := s.state.Seq + 1
	later := s.borrowLater()
	committed := false
	s.out.reset()
	defer func() {
		if committed {
			s.returnLater(nil)
			return
		}
		s.returnLater(later)
		s.noneUnwritten.Store(false)
		if s.state.Seq >= first {
			s.state = nil
		}
	}()
	if len(torn) > 0 && !s.opts.ReadOnly {
		if err := s.setAside(ctx, torn); err != nil {
			return fmt.Errorf("setting aside the audit log's torn last line: %w", err)
		}
	}
	unwritten := s.stageUnwritten(ctx)
	for _, r := range later {
		if err := s.stage(r); err != nil {
			warn("a result was not recorded", err)
		}
	}
	authority := false
	for _, j := range batch {
		changed := s.stageJob(j)
		authority = authority || changed
	}
	if s.out.Len() > 0 {
		if err := s.log.Commit(ctx, s.out.Bytes(), first, markOf(s.state)); err != nil {
			return fmt.Errorf("writing the audit log: %w", err)
		}
		s.unsaved += s.out.Len()
	}
	committed = true
	s.removeUnwritten(ctx, unwritten)
	if s.seen.V == 0 { // the first turn
		s.upkeepBy(time.Now().Add(upkeepEvery))
	}
	s.seen = witnessOf(s.state)
	s.saveSoon(ctx, authority)
	return nil
}

// stageJob calls the job, unless its caller has given up, and stages its records.
// It reports whether they change authority.
func (s *Store) stageJob(j *job) bool {
	j.err = j.ctx.Err()
	if j.err != nil {
		return false
	}
	var records []*audit.Record
	records, j.err = j.fn(s.state)
	if j.err == nil && len(records) > 0 {
		j.err = j.ctx.Err() // a caller that is past its deadline has told its host "deny"
	}
	if j.err != nil || len(records) == 0 {
		return false
	}
	j.err = s.stage(records...)
	authority := slices.ContainsFunc(records, changesAuthority)
	j.durable = authority || s.opts.SyncAll
	return authority
}

// stage chains the records onto the state and the output: all, or none.
func (s *Store) stage(records ...*audit.Record) error {
	end := markOf(s.state)
	undo := s.out.Len()
	written := make([]*audit.Record, len(records))
	for i, r := range records {
		chainOnto(r, end)
		line, asRead, err := s.out.add(r)
		if !state.Knows(r.Kind) {
			err = errors.New("its kind is unknown")
		}
		if err != nil {
			s.out.Truncate(undo)
			return fmt.Errorf("the %s cannot be recorded: %w", r.Kind, err)
		}
		written[i] = asRead
		end = backend.Mark{Seq: r.Seq, Head: chain.Hash(line).String()}
	}
	for _, r := range written {
		s.state.Apply(r)
	}
	s.state.Seq = end.Seq
	s.state.Head = end.Head
	return nil
}

// chainOnto makes r the record that follows end.
func chainOnto(r *audit.Record, end backend.Mark) {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	r.V = audit.Version
	r.Seq = end.Seq + 1
	r.Prev = end.Head
	r.Time = r.Time.UTC()
	r.Expires = r.Expires.UTC()
}

func (s *Store) setAside(ctx context.Context, torn []byte) error {
	digest := chain.Hash(torn).String()
	name := fmt.Sprintf("%s/torn-%d-%s", asideFolder, s.state.Seq+1, digest[len(digest)-12:])
	if err := s.log.Put(ctx, name, torn, time.Time{}); err != nil {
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
