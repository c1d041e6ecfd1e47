// Package identity turns a bearer token from an OpenID Connect provider into a caller.
package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/inbox"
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

// ErrUnavailable reports that no token can be checked now.
var ErrUnavailable = errors.New("the identity provider has not answered for an hour, so its keys are no longer trusted")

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
	client   *http.Client
	keys     atomic.Pointer[keySet]
	// refetch spaces out the attempts to replace keys that are past keyLife.
	refetch *rate.Limiter
	now     func() time.Time
}

// keySet is the provider as it was at one time, and the tokens that passed it.
type keySet struct {
	*oidc.IDTokenVerifier
	fetched time.Time

	mu    sync.Mutex
	known map[[sha256.Size]byte]*Caller
}

// New reads the provider's metadata. roles are those that the project has.
func New(ctx context.Context, settings config.OIDC, roles []string) (*Verifier, error) {
	v := &Verifier{
		settings: settings, roles: roles, now: time.Now, refetch: rate.NewLimiter(rate.Every(requestLimit), 1),
		client: &http.Client{Timeout: requestLimit, Transport: polite{rate.NewLimiter(2, 10)}},
	}
	return v, v.fetch(ctx)
}

// polite keeps keys from coming in the clear, and a flood of bad tokens, each of
// which asks for the keys again, from reaching the provider.
type polite struct{ limit *rate.Limiter }

func (p polite) RoundTrip(r *http.Request) (*http.Response, error) {
	if !Secure(r.URL) {
		return nil, errors.New("an identity provider must be reached by https")
	}
	if err := p.limit.Wait(r.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}

// Secure reports an address whose traffic no other machine can read.
func Secure(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && inbox.Loopback(u.Host)
}

func (v *Verifier) fetch(ctx context.Context) error {
	ctx = oidc.ClientContext(ctx, v.client)
	provider, err := oidc.NewProvider(ctx, v.settings.Issuer)
	if err != nil {
		return fmt.Errorf("reading the metadata of serve.oidc.issuer: %w", err)
	}
	// The audience depends on the endpoint; see [Verifier.Verify].
	verifier := provider.VerifierContext(ctx, &oidc.Config{SkipClientIDCheck: true, Now: func() time.Time { return v.now() }})
	v.keys.Store(&keySet{IDTokenVerifier: verifier, fetched: v.now(), known: map[[sha256.Size]byte]*Caller{}})
	return nil
}

func (v *Verifier) current(ctx context.Context) (*keySet, error) {
	now := v.now()
	if now.Sub(v.keys.Load().fetched) > keyLife && v.refetch.AllowN(now, 1) {
		if err := v.fetch(context.WithoutCancel(ctx)); err != nil {
			slog.Warn("the identity provider's keys could not be renewed", "error", err)
		}
	}
	keys := v.keys.Load()
	if now.Sub(keys.fetched) > keyLimit {
		return nil, ErrUnavailable
	}
	return keys, nil
}

// Ready returns why no token can be checked now, or nil.
func (v *Verifier) Ready(ctx context.Context) error {
	_, err := v.current(ctx)
	return err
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
	keys.mu.Lock()
	caller := keys.known[digest]
	keys.mu.Unlock()
	if caller == nil || v.now().After(caller.Expires) {
		verified, err := keys.Verify(ctx, token)
		if err != nil {
			return nil, err
		}
		if caller, err = v.read(verified); err != nil {
			return nil, err
		}
		keys.mu.Lock()
		if len(keys.known) >= maxKnown {
			clear(keys.known)
		}
		keys.known[digest] = caller
		keys.mu.Unlock()
	}
	for _, audience := range caller.Audience {
		if audience == v.settings.Audience || resource != "" && audience == resource {
			return caller, nil
		}
	}
	return nil, fmt.Errorf("its audience is %q, and must be %q", caller.Audience, v.settings.Audience)
}
