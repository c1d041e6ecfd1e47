package store

import (
	"context"
	"crypto/ed25519"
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
	// Sound is the last record that can stay in the chain, with those before it.
	Sound uint64 `json:"sound"`
	// Aside is where [Store.Recover] put the rest.
	Aside string `json:"aside,omitempty"`
}

// Diagnose reads the whole log, and returns nil if nothing is wrong with it.
// Beside the store's own key, those trusted may have signed its base record.
func (s *Store) Diagnose(ctx context.Context, trusted ...ed25519.PublicKey) (found *Damage, err error) {
	err = s.run(&job{ctx: ctx, alone: func() (err error) {
		defer func() { s.state = nil }()
		found, err = (&recovery{log: s}).diagnose(ctx, trusted)
		return err
	}})
	return found, err
}

// Recover makes a damaged log usable again, and returns nil if it was not
// damaged. It deletes nothing: what follows the sound records is set aside, and
// a recovery record takes its place. The lost records may have spent or revoked
// anything, so that record ends every grant, approval and trust.
func (s *Store) Recover(ctx context.Context, by string, trusted ...ed25519.PublicKey) (found *Damage, err error) {
	if s.opts.ReadOnly {
		return nil, errReadOnly
	}
	err = s.run(&job{ctx: ctx, alone: func() (err error) {
		r := recovery{log: s}
		found, err = r.diagnose(ctx, trusted)
		if err == nil && found != nil {
			err = r.reset(ctx, found, by)
		}
		if err != nil {
			s.state = nil
		}
		return err
	}})
	return found, err
}

// Restored records that a sound log came from a backup. As after [Store.Recover],
// every grant, approval and trust ends.
func (s *Store) Restored(ctx context.Context, by string) error {
	return s.Update(ctx, func(*state.State) ([]*audit.Record, error) {
		const message = "the log was restored from a backup, and all grants, approvals and trust ended"
		return []*audit.Record{{Kind: audit.KindRecovery, Event: state.Reset, By: by, Message: message}}, nil
	})
}

type recovery struct {
	log *Store
	// base is the one that a pruned log starts from, if it is sound.
	base   *chain.Base
	signer baseSigner
}

// diagnose leaves the store's state at the last sound record.
func (r *recovery) diagnose(ctx context.Context, trusted []ed25519.PublicKey) (*Damage, error) {
	s := r.log
	if err := r.start(ctx, trusted); err != nil {
		return nil, err
	}
	cause := r.verify(ctx)
	sound := uint64(math.MaxUint64)
	bad, isBad := errors.AsType[*audit.RecordError](cause)
	if _, later := errors.AsType[*chain.VersionError](cause); later || cause != nil && !isBad {
		return nil, cause
	}
	if isBad {
		sound = bad.Seq - 1
	}
	if sound < s.state.Seq {
		s.state = state.New()
		r.base = nil
	}
	err := s.fold(ctx, sound)
	if err == nil && cause == nil {
		defer s.log.Unlock(ctx)
		_, err = s.catchUp(ctx, always)
	}
	if d, ok := errors.AsType[damage](err); ok && (cause == nil || s.state.Seq > 0) {
		cause = errors.New(string(d))
	} else if !ok && err != nil || cause == nil {
		return nil, err
	}
	return &Damage{Cause: cause.Error(), Sound: s.state.Seq}, nil
}

// start sets the store's state to the earliest that can be believed.
func (r *recovery) start(ctx context.Context, trusted []ed25519.PublicKey) error {
	s := r.log
	s.state = state.New()
	first, err := s.First(ctx)
	if err != nil || first == 1 {
		return err
	}
	record, err := s.latestBase(ctx, first)
	if errors.Is(err, ErrDamaged) {
		return nil
	} else if err != nil {
		return err
	}
	r.signer, err = s.baseSigner(trusted)
	if err != nil {
		return err
	}
	base, refusal := r.signer.open(record)
	if _, later := errors.AsType[*chain.VersionError](refusal); later {
		return refusal
	}
	if refusal == nil && base.Size+1 >= first {
		r.base = &base
		s.state, err = stateOf(base)
	}
	return err
}

func (r *recovery) verify(ctx context.Context) error {
	known, err := r.log.Known(ctx)
	if err != nil {
		return err
	}
	lines, err := r.log.Export(ctx)
	if err != nil {
		return err
	}
	defer lines.Close()
	_, err = audit.VerifyPruned(lines, r.signer.trusted, known...)
	return err
}

func (r *recovery) reset(ctx context.Context, found *Damage, by string) error {
	s := r.log
	defer s.log.Unlock(ctx)
	if _, err := s.log.Lock(ctx); err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	found.Aside = asideFolder + "/" + time.Now().UTC().Format("20060102T150405.000000Z")
	beside := []string{snapshotBlob, checkpointBlob, witnessBlob}
	for _, name := range beside {
		if err := r.copyAside(ctx, name, found.Aside); err != nil {
			return fmt.Errorf("setting aside the %s: %w", name, err)
		}
	}
	err := r.stage(found, by)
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
	s.saveSoon(ctx, true)
	return nil
}

func (r *recovery) copyAside(ctx context.Context, name, aside string) error {
	data, err := r.log.log.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return r.log.log.Put(ctx, aside+"/"+name, data, time.Time{})
}

// stage adds the recovery record. A pruned log also gets its base record anew,
// since the old one may be among those set aside.
func (r *recovery) stage(found *Damage, by string) error {
	s := r.log
	s.out.reset()
	const text = "%s; what followed record %d was set aside in %s, and all grants, approvals and trust ended"
	message := fmt.Sprintf(text, found.Cause, found.Sound, found.Aside)
	err := s.stage(&audit.Record{Kind: audit.KindRecovery, Event: state.Reset, By: by, Message: message})
	if err != nil || r.base == nil {
		return err
	}
	record, err := r.signer.record(*r.base, s.state.Head, by, fmt.Sprintf("the records up to %d had been pruned", r.base.Size))
	if err != nil {
		return err
	}
	return s.stage(record)
}
