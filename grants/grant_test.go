package grants_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
)

var (
	key     = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
	trusted = []grants.Issuer{{Name: "local", Key: keys.Public(key), Unlimited: true}}
	now     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

func sample(id string, scopes ...grants.Scope) grants.Grant {
	return grants.Grant{ID: id, Issuer: "local", Agent: "coder", Project: "p", IssuedAt: now, Expires: now.Add(time.Hour), Scopes: scopes, Roles: []string{"admin"}}
}

func sign(t testing.TB, g grants.Grant) string {
	t.Helper()
	token, err := grants.Sign(g, key)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestAGrantSurvivesSigningAndNoAlteration(t *testing.T) {
	want := sample("g", grants.Scope{Actions: []string{"net.fetch"}, Resource: "**"})
	want.Task, want.Uses, want.ApproveTask, want.Claims = "T", 3, "T", map[string][]string{"db": {"dev"}}
	token := sign(t, want)
	got, err := grants.Open(token, "p", trusted, now)
	if diff := cmp.Diff(&want, got); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	for i := range len(token) {
		for _, bit := range []byte{1, 2, 0x20} {
			bad := []byte(token)
			bad[i] ^= bit
			if _, err := grants.Open(string(bad), "p", trusted, now); err == nil {
				t.Errorf("accepted a grant altered at byte %d", i)
			}
		}
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	token := sign(t, sample("g"))
	raw := func(payload string) string {
		token, _ := keys.Sign(key, "knotrust-grant+jwt", []byte(payload))
		return token
	}
	permit, _ := (&grants.Permit{ID: "d", Expires: now.Add(time.Minute)}).Sign(key)
	limited := []grants.Issuer{{Name: "ops", Key: keys.Public(key), Roles: []string{"test_runner"}}}
	for _, tc := range []struct {
		token, project string
		issuers        []grants.Issuer
		at             time.Duration
		want           string
	}{
		{token, "p", trusted, time.Hour, "expired"},
		{token, "p", trusted, -time.Hour, "future"},
		{token, "q", trusted, 0, "wrong project"},
		{token, "p", nil, 0, "not trusted"},
		{token, "p", limited, 0, "ceiling"},
		{permit, "p", trusted, 0, "wrong typ"},
		{raw(`{"v":2}`), "p", trusted, 0, "version 2"},
		{raw(`{"v":1,"nbf":1}`), "p", trusted, 0, "nbf"},
		{raw(`{"v":1,"jti":"g","sub":"coder","aud":"p","roles":["admin"]}`), "p", trusted, 0, "expiry"},
	} {
		if _, err := grants.Open(tc.token, tc.project, tc.issuers, now.Add(tc.at)); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

// FuzzOpen tries the input as a token, and as the payload of a well-signed one.
func FuzzOpen(f *testing.F) {
	valid := sign(f, sample("g"))
	f.Add(valid)
	f.Add(`{"v":1,"jti":"g","sub":"coder","aud":"p","exp":1799999999,"uses":1,"scopes":[{"actions":["shell.run"],"resource":"a{b,c}*"}]}`)
	f.Fuzz(func(t *testing.T, input string) {
		if _, err := grants.Open(input, "p", trusted, now); (err == nil) != (input == valid) {
			t.Fatalf("got %v", err)
		}
		token, err := keys.Sign(key, "knotrust-grant+jwt", []byte(input))
		if err != nil {
			return
		}
		g, err := grants.Open(token, "p", trusted, now)
		if err != nil {
			return
		}
		if again, err := grants.Open(sign(t, *g), "p", trusted, now); err != nil || again.ID != g.ID || !again.Expires.Equal(g.Expires) {
			t.Fatalf("%+v came back as %+v, %v", g, again, err)
		}
	})
}
