package grants_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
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

func TestScopes(t *testing.T) {
	for _, tc := range []struct {
		action, glob string
		effect       grants.Effect
		want         bool
	}{
		{"repo.read.files", "src/*", grants.Effect{Action: "repo.read.files", Type: "Path", ID: "src/a/b"}, false},
		{"repo.read.files", "src/**", grants.Effect{Action: "repo.read.files", Type: "Path", ID: "src"}, true},
		{"repo.read.files", "src/**", grants.Effect{Action: "repo.read.files", Type: "Path", ID: "srcs/a"}, false},
		{"repo.read.files", "**", grants.Effect{Action: "repo.read.files", Type: "Path", ID: "/etc/hosts"}, false},
		{"repo.read.files", "/etc/**", grants.Effect{Action: "repo.read.files", Type: "Path", ID: "/etc/hosts"}, true},
		{"repo.read.files", "**", grants.Effect{Action: "secrets.read", Type: "Path", ID: ".env"}, false},
		{"shell.run", "make *", grants.Effect{Action: "shell.run.other", Type: "Command", ID: "make -C a/b"}, true},
		{"tools.call", "db/*", grants.Effect{Action: "db/drop", Type: "Tool", ID: "db/drop"}, true},
		{"tools.call", "db/*", grants.Effect{Action: "other/drop", Type: "Tool", ID: "other/drop"}, false},
		{"net.fetch", "https://*.example.org:443/**", grants.Effect{Action: "net.fetch", Type: "Url", ID: "https://other.test:443/a.example.org:443/x"}, false},
	} {
		index := grants.NewIndex("p", trusted)
		index.Set(maps.All(map[string]string{"g": sign(t, sample("g", grants.Scope{Actions: []string{tc.action}, Resource: tc.glob}))}))
		if got := len(index.Match(&grants.Subject{Agent: "coder"}, "", tc.effect, now)) == 1; got != tc.want {
			t.Errorf("%s %s on %v: got %v", tc.action, tc.glob, tc.effect, got)
		}
	}
}

func TestTheIndexFindsWhatAScanFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func(parts ...string) string {
		picked := make([]string, 1+random.IntN(3))
		for i := range picked {
			picked[i] = parts[random.IntN(len(parts))]
		}
		return strings.Join(picked, "/")
	}
	globs, tokens := map[string]string{}, map[string]string{}
	for i := range 300 {
		id := fmt.Sprint("g", i)
		globs[id] = path("a", "ab", "b", "*", "**", "a*", "{a,b}", "?")
		tokens[id] = sign(t, sample(id, grants.Scope{Actions: []string{"repo.read.files"}, Resource: globs[id]}))
	}
	index := grants.NewIndex("p", trusted)
	index.Set(maps.All(tokens))
	for range 300 {
		var got, want []string
		effect := grants.Effect{Action: "repo.read.files", Type: "Path", ID: path("a", "ab", "b", "c")}
		for _, g := range index.Match(&grants.Subject{Agent: "coder"}, "", effect, now) {
			got = append(got, g.ID)
		}
		for _, id := range slices.Sorted(maps.Keys(globs)) {
			if doublestar.MatchUnvalidated(globs[id], effect.ID) {
				want = append(want, id)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s (-scan +index):\n%s", effect.ID, diff)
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
		index := grants.NewIndex("p", trusted)
		index.Set(maps.All(map[string]string{"g": token}))
		matched := index.Match(&grants.Subject{Agent: "coder"}, "", grants.Effect{Action: "shell.run.other", Type: "Command", ID: "ab"}, now)
		g, err := grants.Open(token, "p", trusted, now)
		if err != nil {
			if len(matched) > 0 {
				t.Fatalf("a refused token matches: %v", err)
			}
			return
		}
		if again, err := grants.Open(sign(t, *g), "p", trusted, now); err != nil || again.ID != g.ID || !again.Expires.Equal(g.Expires) {
			t.Fatalf("%+v came back as %+v, %v", g, again, err)
		}
	})
}
