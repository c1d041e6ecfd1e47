package store

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
)

// latestBase returns the base record of a log that starts at record first.
func (s *Store) latestBase(ctx context.Context, first uint64) (*audit.Record, error) {
	r, err := firstOf(s.SelectBackward(ctx, &Filter{Kind: string(audit.KindBase)}))
	if errors.Is(err, ErrDamaged) { // a bad line is in the way: look at the lines alone
		r, err = s.scanForBase(ctx)
	}
	if r == nil && err == nil {
		return nil, unaccounted(first)
	}
	return r, err
}

func (s *Store) scanForBase(ctx context.Context) (latest *audit.Record, err error) {
	for line, err := range s.Lines(ctx, 1) {
		if err != nil {
			return nil, err
		}
		if chain.BaseToken(line) == "" {
			continue
		}
		if r, err := parse(line); err == nil {
			latest = r
		}
	}
	return latest, nil
}

func unaccounted(first uint64) error {
	return damaged("it starts at record %d, and no base record accounts for the cut", first)
}

// baseState returns the earliest state of a log that starts at record first.
//
// It checks no signature, as none is checked on a snapshot: whoever can forge
// one can rewrite the log too. "audit verify" finds both.
func (s *Store) baseState(ctx context.Context, first uint64) (*state.State, error) {
	if first == 1 {
		return state.New(), nil
	}
	r, err := s.latestBase(ctx, first)
	if err != nil {
		return nil, err
	}
	base, err := chain.ClaimedBase(r.Token, r.Prev)
	if err != nil {
		return nil, unreadable(fmt.Sprint("base record ", r.Seq), err)
	}
	if base.Size+1 < first {
		return nil, unaccounted(first)
	}
	return stateOf(base)
}

func stateOf(base chain.Base) (*state.State, error) {
	st, err := state.FromBase(base.State)
	if err != nil {
		return nil, fmt.Errorf("the audit log's base record cannot be read: %w", err)
	}
	if st.Seq != base.Size || st.Head != base.Head {
		return nil, damaged("its base record holds the state of another record than %d", base.Size)
	}
	return st, nil
}

// baseSigner signs base records, and checks those that it builds on, so that it
// never vouches for a forgery.
type baseSigner struct {
	key     crypto.Signer
	trusted []ed25519.PublicKey
}

func (s *Store) baseSigner(others []ed25519.PublicKey) (baseSigner, error) {
	if s.opts.Key == nil {
		return baseSigner{}, errors.New("there is no key to sign a base record with")
	}
	key, err := s.opts.Key()
	if err != nil {
		return baseSigner{}, err
	}
	return baseSigner{key, append([]ed25519.PublicKey{keys.Public(key)}, others...)}, nil
}

func (b baseSigner) open(r *audit.Record) (chain.Base, error) {
	base, err := chain.OpenBase(r.Token, r.Prev, b.trusted...)
	if err != nil {
		return chain.Base{}, fmt.Errorf("the base record %d is refused: %w", r.Seq, err)
	}
	return base, nil
}

// record returns the base as the record that follows the hash prev.
func (b baseSigner) record(base chain.Base, prev, by, message string) (*audit.Record, error) {
	base.Prev = prev
	token, err := base.Sign(b.key)
	return &audit.Record{Kind: audit.KindBase, By: by, Message: message, Token: token}, err
}
