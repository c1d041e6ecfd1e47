// Package oidctest is an OpenID Connect provider on loopback, for tests.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Audience is that of a token whose claims name no other.
const Audience = "knotrust-test"

// Claims are a token's. A nil value leaves a default claim out.
type Claims map[string]any

// Provider publishes one key at a time. Its access tokens use another algorithm than it names for ID tokens.
type Provider struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool
	// OnlyOAuth makes it publish its metadata by RFC 8414 alone.
	OnlyOAuth atomic.Bool

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// New starts a provider that ends with the test.
func New(t testing.TB) *Provider {
	p := &Provider{t: t}
	p.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case p.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/.well-known/oauth-authorization-server" && p.OnlyOAuth.Load():
			fmt.Fprintf(w, `{"issuer":"%s","jwks_uri":"%[1]s/keys"}`, "http://"+r.Host)
		case r.URL.Path == "/.well-known/openid-configuration" && !p.OnlyOAuth.Load():
			fmt.Fprintf(w, `{"issuer":"%s","jwks_uri":"%[1]s/keys","id_token_signing_alg_values_supported":["RS256"]}`, "http://"+r.Host)
		case r.URL.Path == "/keys":
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Load().Public()}})
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Rotate replaces the key.
func (p *Provider) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		p.t.Fatal(err)
	}
	p.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Token signs the claims, over an issuer, [Audience] and an expiry in a day.
func (p *Provider) Token(claims Claims) string {
	all := Claims{"iss": p.URL, "aud": Audience, "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	token, err := p.sign(all)
	if err != nil {
		p.t.Fatal(err)
	}
	return token
}

func (p *Provider) sign(claims Claims) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key.Load()}, nil)
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}
