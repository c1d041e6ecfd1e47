package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// maxLockedFold is the most records folded while other writers wait.
const maxLockedFold = 2048

// ErrDamaged means that records were lost or altered. Every call fails with it
// until the log is restored, or [Store.Recover] has run.
var ErrDamaged = errors.New("the audit log is damaged")

// damage is the cause of an [ErrDamaged].
type damage string

func (d damage) Unwrap() error { return ErrDamaged }
func (d damage) Error() string {
	return fmt.Sprintf("%v: %s; restore it from a backup, or run: knotrust audit recover", ErrDamaged, string(d))
}

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// unreadable is the error for a line that is no record of ours.
func unreadable(which string, err error) error {
	if _, later := errors.AsType[*chain.VersionError](err); later {
		return fmt.Errorf("the audit log's %s cannot be read: %w", which, err)
	}
	return damaged("its %s cannot be read: %v", which, err)
}

// enter takes the lock and brings the state up to date.
func (s *Store) enter(ctx context.Context) (torn []byte, err error) {
	if s.state != nil {
		if torn, err = s.catchUp(ctx); !errors.Is(err, ErrDamaged) {
			return torn, err
		}
		s.log.Unlock(ctx) // another process may have recovered the log: look afresh
	}
	if err = s.load(ctx); err == nil {
		torn, err = s.catchUp(ctx)
	}
	if err == nil && !s.state.Reset.After(s.seenReset) {
		err = s.holds(ctx, s.seen, "this process")
		if errors.Is(err, ErrDamaged) && !s.opts.ReadOnly {
			// Only we know that records are gone, and every process must refuse.
			data, _ := json.Marshal(witness{1, s.seen})
			err = errors.Join(err, s.log.Put(ctx, witnessBlob, data, time.Time{}))
		}
	}
	if err != nil {
		s.state = nil
	}
	return torn, err
}

func (s *Store) catchUp(ctx context.Context) (torn []byte, err error) {
	end, err := s.log.Lock(ctx)
	for tries := 0; err == nil && end.Seq > s.state.Seq+maxLockedFold && tries < 3; tries++ {
		s.log.Unlock(ctx)
		if err = s.fold(ctx, end.Seq); err == nil {
			end, err = s.log.Lock(ctx)
		}
	}
	if err == nil && s.opts.ReadOnly {
		err = s.fold(ctx, end.Seq)
	} else if err == nil && (end.Unread || end.Seq > s.state.Seq) {
		err = s.fold(ctx, math.MaxUint64) // under the lock, nothing may follow end
	}
	if err == nil && markOf(s.state) != end.Mark {
		err = damaged("its records lead to number %d, but it ends with another, numbered %d", s.state.Seq, end.Seq)
	}
	return end.Torn, err
}

// fold applies the records up to last.
func (s *Store) fold(ctx context.Context, last uint64) error {
	if s.state.Seq >= last {
		return nil
	}
	for line, err := range s.Lines(ctx, s.state.Seq+1) {
		if err != nil {
			return err
		}
		r, err := parse(line)
		if err != nil {
			return unreadable(fmt.Sprint("record ", s.state.Seq+1), err)
		}
		if r.Seq != s.state.Seq+1 || r.Prev != s.state.Head {
			return damaged("the chain breaks after record %d", s.state.Seq)
		}
		s.state.Apply(r)
		s.state.Seq, s.state.Head = r.Seq, chain.Hash(line).String()
		if s.unsaved += len(line); r.Seq == last {
			break
		}
	}
	return nil
}

// witness is left by a process that has seen more records than the log now has.
type witness struct {
	V int `json:"v"`
	backend.Mark
}

// evidence is a place that the log is known to have reached.
type evidence struct {
	backend.Mark
	blob string
}

// load starts from the snapshot, if there is a sound one, provided that the log
// still holds all that it is known to have held.
func (s *Store) load(ctx context.Context) error {
	st, known, err := s.saved(ctx)
	if err != nil {
		return err
	}
	for i, e := range known {
		if i > 0 && e.Mark == known[i-1].Mark {
			continue
		}
		if err := s.holds(ctx, e.Mark, "its "+e.blob); err != nil {
			return err
		}
	}
	s.state, s.unsaved = st, 0
	return nil
}

// saved reads what is kept beside the log. A blob that is damaged says nothing.
func (s *Store) saved(ctx context.Context) (*state.State, []evidence, error) {
	st := state.New()
	var known []evidence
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
			if read, err := state.Decode(data); err == nil {
				st, at = read, markOf(read)
			}
		case checkpointBlob:
			at = claimedMark(data)
		case witnessBlob:
			at = jsonMark(data)
		}
		known = append(known, evidence{at, name})
	}
	return st, known, nil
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

// holds checks that the log has the record that who saw.
func (s *Store) holds(ctx context.Context, at backend.Mark, who string) error {
	if at.Seq == 0 {
		return nil
	}
	for line, err := range s.Lines(ctx, at.Seq) {
		if err == nil && chain.Hash(line).String() != at.Head {
			err = damaged("record %d is not the one that %s saw", at.Seq, who)
		}
		return err
	}
	return damaged("it ends before record %d, which %s saw", at.Seq, who)
}
