// Package identity turns a bearer token from an OpenID Connect or OAuth provider into a caller.
package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
)

// Caller is who stands behind a request.
type Caller struct {
	gate.Identity
	// Approver may use the inbox, and Host may ask on behalf of other agents.
	Approver, Host bool
	// Audience and Expires are the token's.
	Audience []string
	Expires  time.Time
}

// Verifier checks tokens. It is safe for concurrent use.
type Verifier struct {
	settings config.OIDC
	roles    []string
	provider provider
	keys     atomic.Pointer[keySet]
	// renewals spaces out the attempts to replace keys that are past keyLife.
	renewals *rate.Limiter
	now      func() time.Time

	// lookups counts the searches for an unknown key, and lookingUp guards how the last one ended.
	lookups   atomic.Uint64
	lookingUp sync.Mutex
	lookupErr error
}

// New reads the provider's metadata and keys. roles are those that the project has.
func New(ctx context.Context, settings config.OIDC, roles []string) (*Verifier, error) {
	v := &Verifier{
		settings: settings, roles: roles, provider: newProvider(settings.Issuer),
		renewals: rate.NewLimiter(rate.Every(requestLimit), 1), now: time.Now,
	}
	return v, v.fetch(ctx)
}

// Ready returns why no token can be checked now, or nil.
func (v *Verifier) Ready(ctx context.Context) error {
	_, err := v.current(ctx)
	return err
}

// Scopes returns what a client should ask the provider for. Unless that is
// configured, it is the scopes that give usualRoles, or else the least that works.
func (v *Verifier) Scopes(usualRoles []string) []string {
	s := &v.settings
	rolesAreScopes := s.RolesClaim == "scope" || s.RolesClaim == "scp"
	switch {
	case s.Scopes != nil:
		return s.Scopes
	case rolesAreScopes && s.Roles != nil:
		return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Roles)), func(scope string) bool {
			return slices.ContainsFunc(s.Roles[scope], func(role string) bool { return !slices.Contains(usualRoles, role) })
		})
	case rolesAreScopes:
		return usualRoles
	case v.keys.Load().openID:
		return []string{oidc.ScopeOpenID}
	}
	return nil
}

// Verify returns the caller of a token that the provider signed, that has not
// expired, and that is for the configured audience or for resource. The caller
// is shared, and must not be changed.
func (v *Verifier) Verify(ctx context.Context, token, resource string) (*Caller, error) {
	keys, err := v.current(ctx)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(token))
	caller := keys.recall(digest)
	if caller == nil || v.now().After(caller.Expires) {
		if keys.mayLack(token) {
			keys, err = v.latest(ctx)
		}
		if err == nil {
			caller, err = v.check(ctx, keys, token)
		}
		if err != nil {
			return nil, err
		}
		keys.remember(digest, caller)
	}
	if slices.Contains(caller.Audience, v.settings.Audience) || resource != "" && slices.Contains(caller.Audience, resource) {
		return caller, nil
	}
	return nil, fmt.Errorf("its audience is %q, and must be %q", caller.Audience, v.settings.Audience)
}

// check verifies all but the audience, which depends on the endpoint.
func (v *Verifier) check(ctx context.Context, keys *keySet, token string) (*Caller, error) {
	rules := &oidc.Config{SkipClientIDCheck: true, Now: v.now}
	for _, algorithm := range algorithms() {
		rules.SupportedSigningAlgs = append(rules.SupportedSigningAlgs, string(algorithm))
	}
	verified, err := oidc.NewVerifier(v.settings.Issuer, keys, rules).Verify(ctx, token)
	if err != nil {
		return nil, err
	}
	return v.read(verified)
}
