package store

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/index"
)

const (
	// One snapshot of each milestoneSize records stays, so that a replay can start near any.
	milestoneFolder = "milestones"
	milestoneSize   = 16384
)

func milestoneName(seq uint64) string {
	return fmt.Sprintf("%s/%012d.snapshot", milestoneFolder, seq/milestoneSize)
}

// keepSnapshot saves the state as of a record that is on disk.
func (s *Store) keepSnapshot(ctx context.Context, seq uint64, snapshot []byte) {
	_ = s.log.Put(ctx, snapshotBlob, snapshot, time.Time{})
	if seq < milestoneSize {
		return
	}
	names, err := s.log.List(ctx, milestoneFolder)
	if err == nil && !slices.Contains(names, milestoneName(seq)) {
		_ = s.log.Put(ctx, milestoneName(seq), snapshot, time.Time{})
	}
}

// saveProgress saves the state in the middle of a long fold, unless another process is further.
func (s *Store) saveProgress(ctx context.Context) {
	if s.opts.ReadOnly {
		return
	}
	if other, err := s.readSnapshot(ctx, snapshotBlob); err == nil && other.Seq > s.state.Seq {
		return
	}
	snapshot, err := state.Encode(s.state)
	if err == nil && s.log.Sync() == nil {
		s.keepSnapshot(ctx, s.state.Seq, snapshot)
	}
}

// saveInMemory keeps a snapshot ahead of the records that a memory store forgets.
func (s *Store) saveInMemory(ctx context.Context) {
	if s.unsaved < memoryKeeps/2 {
		return
	}
	if snapshot, err := state.Encode(s.state); err == nil {
		_ = s.log.Put(ctx, snapshotBlob, snapshot, time.Time{})
	}
	_ = s.log.Sweep(ctx, time.Now())
	s.unsaved = 0
}

func (s *Store) readSnapshot(ctx context.Context, name string) (*state.State, error) {
	data, err := s.log.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return state.Decode(data)
}

// StateBefore returns a copy of the state as it was just before a record. The
// error is [fs.ErrNotExist] if that record has been pruned.
func (s *Store) StateBefore(ctx context.Context, seq uint64) (*state.State, error) {
	seq = max(seq, 1)
	first, err := s.First(ctx)
	if err != nil {
		return nil, err
	}
	st := s.nearestSnapshot(ctx, first, seq)
	if st == nil {
		st, err = s.baseState(ctx, first)
	}
	if err != nil {
		return nil, err
	}
	if st.Seq >= seq {
		return nil, fmt.Errorf("record %d has been pruned; run \"knotrust audit prune\" if it is still listed: %w", seq, fs.ErrNotExist)
	}
	return st, s.foldInto(ctx, st, seq-1, func([]byte) bool { return true })
}

// nearestSnapshot returns the latest state before a record that the log leads on from, or nil.
func (s *Store) nearestSnapshot(ctx context.Context, first, seq uint64) *state.State {
	names, _ := s.log.List(ctx, milestoneFolder)
	names = slices.DeleteFunc(names, func(name string) bool { return name > milestoneName(seq) })
	for _, name := range slices.Backward(append(names, snapshotBlob)) {
		st, err := s.readSnapshot(ctx, name)
		if err == nil && st.Seq < seq && st.Seq+1 >= first && s.holds(ctx, markOf(st), "") == nil {
			return st
		}
	}
	return nil
}

// trimCaches removes what serves only the records before first.
func (s *Store) trimCaches(ctx context.Context, first uint64) {
	index.Trim(ctx, s.log, first)
	names, _ := s.log.List(ctx, milestoneFolder)
	for _, name := range names {
		if name < milestoneName(first) {
			_ = s.log.Remove(ctx, name)
		}
	}
}
