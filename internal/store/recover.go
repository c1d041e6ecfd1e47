package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
)

// Damage is what is wrong with a log.
type Damage struct {
	Cause string `json:"cause"`
	// Sound is how many records, from the first, can stay in the chain.
	Sound uint64 `json:"sound"`
	// Aside is where [Store.Recover] put the rest.
	Aside string `json:"aside,omitempty"`
}

// Diagnose reads the whole log, and returns nil if nothing is wrong with it.
func (s *Store) Diagnose(ctx context.Context) (found *Damage, err error) {
	err = s.run(&job{ctx: ctx, alone: func() (err error) {
		defer func() { s.state = nil }()
		found, err = s.diagnose(ctx)
		return err
	}})
	return found, err
}

// Recover makes a damaged log usable again, and returns nil if it was not
// damaged. It deletes nothing: what follows the sound records is set aside, and
// a recovery record takes its place. The lost records may have spent or revoked
// anything, so that record ends every grant, approval and trust.
func (s *Store) Recover(ctx context.Context, by string) (found *Damage, err error) {
	if s.opts.ReadOnly {
		return nil, errReadOnly
	}
	err = s.run(&job{ctx: ctx, alone: func() (err error) {
		if found, err = s.diagnose(ctx); err == nil && found != nil {
			err = s.reset(ctx, found, by)
		}
		if err != nil {
			s.state = nil
		}
		return err
	}})
	return found, err
}

// diagnose leaves the state at the last sound record.
func (s *Store) diagnose(ctx context.Context) (*Damage, error) {
	known, err := s.Known(ctx)
	if err != nil {
		return nil, err
	}
	log, err := s.Export(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	sound := uint64(math.MaxUint64)
	_, _, cause := audit.Verify(log, known...)
	if bad, ok := errors.AsType[*audit.RecordError](cause); ok {
		sound = bad.Seq - 1
	} else if cause != nil {
		return nil, cause
	}
	if _, later := errors.AsType[*chain.VersionError](cause); later {
		return nil, cause
	}
	s.state = state.New()
	err = s.fold(ctx, sound)
	if err == nil && cause == nil {
		defer s.log.Unlock(ctx)
		_, err = s.catchUp(ctx)
	}
	if d, ok := errors.AsType[damage](err); ok {
		cause = errors.New(string(d))
	} else if err != nil || cause == nil {
		return nil, err
	}
	return &Damage{Cause: cause.Error(), Sound: s.state.Seq}, nil
}

func (s *Store) reset(ctx context.Context, found *Damage, by string) error {
	defer s.log.Unlock(ctx)
	found.Aside = asideFolder + "/" + time.Now().UTC().Format("20060102T150405.000000Z")
	beside := []string{snapshotBlob, checkpointBlob, witnessBlob}
	if _, err := s.log.Lock(ctx); err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	for _, name := range beside {
		data, err := s.log.Get(ctx, name)
		if err == nil {
			err = s.log.Put(ctx, found.Aside+"/"+name, data, time.Time{})
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return fmt.Errorf("setting aside the %s: %w", name, err)
		}
	}
	s.out.reset()
	err := s.stage(&audit.Record{
		Kind: audit.KindRecovery, Event: state.Reset, By: by,
		Message: fmt.Sprintf("%s; what followed record %d was set aside in %s, and all grants, approvals and trust ended", found.Cause, found.Sound, found.Aside),
	})
	if err == nil {
		err = s.log.Cut(ctx, found.Sound, found.Aside, s.out.Bytes(), markOf(s.state))
	}
	// Until these are gone, every process still refuses.
	for _, name := range beside {
		if err == nil {
			err = s.log.Remove(ctx, name)
		}
	}
	if err != nil {
		return fmt.Errorf("recovering the audit log: %w", err)
	}
	s.saveSoon(true)
	return nil
}
