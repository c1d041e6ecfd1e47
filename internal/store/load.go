package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// evidence is a place that the log is known to have reached, and who saw it there.
type evidence struct {
	backend.Mark
	who string
}

// load starts from the snapshot, if there is a sound one, provided that the log
// still holds all that it is known to have held.
func (s *Store) load(ctx context.Context, first uint64) error {
	snapshot, known, err := s.saved(ctx)
	if err != nil {
		return err
	}
	for i, e := range known {
		if i > 0 && e.Mark == known[i-1].Mark {
			continue
		}
		if err := s.holds(ctx, e.Mark, e.who); err != nil {
			return err
		}
	}
	if snapshot.Seq+1 < first {
		snapshot, err = s.baseState(ctx, first)
	}
	s.state = snapshot
	s.unsaved = 0
	return err
}

// saved reads what is kept beside the log. A blob that is damaged says nothing.
func (s *Store) saved(ctx context.Context) (snapshot *state.State, known []evidence, err error) {
	snapshot = state.New()
	for _, name := range []string{snapshotBlob, checkpointBlob, witnessBlob} {
		data, err := s.log.Get(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, nil, fmt.Errorf("reading the audit log's %s: %w", name, err)
		}
		var at backend.Mark
		switch name {
		case snapshotBlob:
			if decoded, err := state.Decode(data); err == nil {
				snapshot = decoded
				at = markOf(decoded)
			}
		case checkpointBlob:
			at = claimedMark(data)
		case witnessBlob:
			at = parseWitness(data).Mark
		}
		known = append(known, evidence{at, "its " + name})
	}
	at, err := s.witnessed(ctx, snapshot)
	return snapshot, append(known, evidence{at, "this machine"}), err
}

// Known returns, as unsigned checkpoints, the places that the log is known to
// have reached: by its snapshot, its last checkpoint and any witness.
func (s *Store) Known(ctx context.Context) ([]audit.Checkpoint, error) {
	_, known, err := s.saved(ctx)
	checkpoints := make([]audit.Checkpoint, len(known))
	for i, e := range known {
		checkpoints[i] = audit.Checkpoint{Project: s.opts.Project, Size: e.Seq, Head: e.Head}
	}
	return checkpoints, err
}

// holds checks that the log has the record that who saw, unless it starts later.
func (s *Store) holds(ctx context.Context, at backend.Mark, who string) error {
	if at.Seq == 0 {
		return nil
	}
	fault := damaged("it ends before record %d, which %s saw", at.Seq, who)
	for line, err := range s.Lines(ctx, at.Seq) {
		if err != nil || chain.Hash(line).String() == at.Head {
			return err
		}
		fault = damaged("record %d is not the one that %s saw", at.Seq, who)
		if seq, prev, _ := chain.Link(line); seq == at.Seq+1 && prev.String() != at.Head {
			return fault
		}
		break
	}
	first, err := s.First(ctx)
	if err != nil || at.Seq < first {
		return err
	}
	return fault
}
