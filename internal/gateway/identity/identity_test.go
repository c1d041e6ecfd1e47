package identity

import (
	"errors"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gateway/identity/oidctest"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func verifierOf(t *testing.T, p *oidctest.Provider) *Verifier {
	t.Helper()
	settings := config.OIDC{Issuer: p.URL, Audience: oidctest.Audience, PersonClaim: "sub", AgentClaim: "sub", RolesClaim: "roles"}
	v, err := New(t.Context(), settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestKeysOutlastAnOutageOfTheProvider(t *testing.T) {
	p := oidctest.New(t)
	v := verifierOf(t, p)
	now := time.Now()
	v.now = func() time.Time { return now }
	verify := func(person string) error {
		_, err := v.Verify(t.Context(), p.Token(oidctest.Claims{"sub": person}), "")
		return errors.Join(err, v.Ready(t.Context()))
	}
	p.Down.Store(true)
	if err := verify("first"); err != nil {
		t.Errorf("down since the start: %v", err)
	}
	p.Down.Store(false)
	now = now.Add(2 * keyLife)
	if err := v.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	p.Down.Store(true)
	if err := verify("second"); err != nil {
		t.Errorf("down since a renewal: %v", err)
	}
	now = now.Add(2 * keyLimit)
	if err := verify("third"); !errors.Is(err, ErrUnavailable) {
		t.Errorf("down for hours: %v", err)
	}
}

func TestANewKeyIsNotBlamedOnTheTokenDuringAnOutage(t *testing.T) {
	p := oidctest.New(t)
	v := verifierOf(t, p)
	old := p.Token(oidctest.Claims{"sub": "first"})
	p.Rotate()
	p.Down.Store(true)
	token := p.Token(oidctest.Claims{"sub": "first"})
	if _, err := v.Verify(t.Context(), token, ""); !errors.Is(err, ErrUnavailable) {
		t.Errorf("while it is down: %v", err)
	}
	p.Down.Store(false)
	if _, err := v.Verify(t.Context(), token, ""); err != nil {
		t.Errorf("once it is back: %v", err)
	}
	if _, err := v.Verify(t.Context(), old, ""); err == nil || errors.Is(err, ErrUnavailable) {
		t.Errorf("a token of the withdrawn key: %v", err)
	}
}

func TestAnIssuerMayHaveOnlyOAuthMetadata(t *testing.T) {
	p := oidctest.New(t)
	p.OnlyOAuth.Store(true)
	v := verifierOf(t, p)
	if _, err := v.Verify(t.Context(), p.Token(oidctest.Claims{"sub": "first"}), ""); err != nil {
		t.Error(err)
	}
	expect.Same(t, "the scopes", nil, v.Scopes(nil))
}

func TestClientsAreToldToAskForNoMoreThanTheUsualRoles(t *testing.T) {
	v := verifierOf(t, oidctest.New(t))
	usual := []string{"code_writer"}
	expect.Same(t, "by default", []string{"openid"}, v.Scopes(usual))
	v.settings.RolesClaim = "scope"
	expect.Same(t, "where scopes are roles", usual, v.Scopes(usual))
	v.settings.Roles = map[string][]string{"code": {"code_writer"}, "all": {"code_writer", "admin"}}
	expect.Same(t, "where they give roles", []string{"code"}, v.Scopes(usual))
	v.settings.Scopes = []string{"mcp"}
	expect.Same(t, "as configured", []string{"mcp"}, v.Scopes(usual))
}
