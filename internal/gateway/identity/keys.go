package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// The keys are fetched anew after keyLife, so that a withdrawn one stops
	// counting. If the provider is down, they last until keyLimit.
	keyLife  = 5 * time.Minute
	keyLimit = time.Hour
	// maxKnown bounds the tokens whose signatures need no second check.
	maxKnown     = 10000
	requestLimit = 10 * time.Second
)

// ErrUnavailable matches an error that is the identity provider's, and not the token's.
var ErrUnavailable = errors.New("the identity provider does not answer")

var errSignature = errors.New("its signature is not by a key of the identity provider")

// algorithms are all that have a public key. Which of them ID tokens use says nothing of access tokens.
func algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
}

// keySet is the provider as it was at one time, and the tokens that passed it.
type keySet struct {
	metadata
	keys    []jose.JSONWebKey
	fetched time.Time

	mu    sync.Mutex
	known map[[sha256.Size]byte]*Caller
}

// VerifySignature returns the payload of a token that one of the keys signed.
func (s *keySet) VerifySignature(_ context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms())
	if err != nil {
		return nil, fmt.Errorf("it is malformed: %w", err)
	}
	header := signed.Signatures[0].Header
	for _, key := range s.keys {
		fits := func(said, own string) bool { return said == "" || own == "" || said == own }
		if !fits(header.KeyID, key.KeyID) || !fits(header.Algorithm, key.Algorithm) {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errSignature
}

// mayLack reports a token that a later set could hold the key for.
func (s *keySet) mayLack(token string) bool {
	signed, err := jose.ParseSignedCompact(token, algorithms())
	if err != nil {
		return false
	}
	id := signed.Signatures[0].Header.KeyID
	if id == "" {
		_, err := s.VerifySignature(context.Background(), token)
		return err != nil
	}
	return !slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (s *keySet) recall(digest [sha256.Size]byte) *Caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known[digest]
}

func (s *keySet) remember(digest [sha256.Size]byte, caller *Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) >= maxKnown {
		s.known = map[[sha256.Size]byte]*Caller{}
	}
	s.known[digest] = caller
}

// fetch replaces the keys only once it has the new ones in hand.
func (v *Verifier) fetch(ctx context.Context) error {
	found, err := v.provider.discover(ctx)
	if err != nil {
		return fmt.Errorf("reading the metadata of serve.oidc.issuer: %w", err)
	}
	return v.fetchKeys(ctx, found)
}

func (v *Verifier) fetchKeys(ctx context.Context, from metadata) error {
	keys, err := v.provider.signingKeys(ctx, from.Keys)
	if err != nil {
		return fmt.Errorf("reading the keys of serve.oidc.issuer: %w", err)
	}
	v.keys.Store(&keySet{metadata: from, keys: keys, fetched: v.now()})
	return nil
}

func (v *Verifier) current(ctx context.Context) (*keySet, error) {
	now := v.now()
	if now.Sub(v.keys.Load().fetched) > keyLife && v.renewals.AllowN(now, 1) {
		if err := v.fetch(context.WithoutCancel(ctx)); err != nil {
			slog.Warn("the identity provider's keys could not be renewed", "error", err)
		}
	}
	keys := v.keys.Load()
	if now.Sub(keys.fetched) > keyLimit {
		return nil, fmt.Errorf("%w, and has not for an hour, so its keys are no longer trusted", ErrUnavailable)
	}
	return keys, nil
}

// latest asks the provider for its keys. Tokens that wait at the same time share one request.
func (v *Verifier) latest(ctx context.Context) (*keySet, error) {
	begun := v.lookups.Load()
	v.lookingUp.Lock()
	defer v.lookingUp.Unlock()
	if v.lookups.Load() == begun {
		v.lookups.Add(1)
		v.lookupErr = v.fetchKeys(context.WithoutCancel(ctx), v.keys.Load().metadata)
	}
	if v.lookupErr != nil {
		slog.Warn("the identity provider's keys could not be read", "error", v.lookupErr)
		return nil, fmt.Errorf("%w, so a token with a new key cannot be checked", ErrUnavailable)
	}
	return v.keys.Load(), nil
}
