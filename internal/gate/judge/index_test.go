package judge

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

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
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

func stateOf(tokens map[string]string) *state.State {
	st := state.New()
	for id, token := range tokens {
		st.Apply(&audit.Record{Kind: audit.KindGrant, ID: id, Token: token, Time: now, Expires: now.Add(time.Hour)})
	}
	return st
}

// indexOf returns an index of all the tokens, as a door's second call has it.
func indexOf(t *testing.T, tokens map[string]string) *grantIndex {
	t.Helper()
	index, st := newGrantIndex("p", trusted), stateOf(tokens)
	for range 2 {
		index.refresh(st, "", nil)
	}
	return index
}

func TestTheIndexMatchesNoTokenThatDoesNotVerify(t *testing.T) {
	good := sample("g")
	otherProject, expired := good, good
	otherProject.Project, expired.Expires = "q", now
	_, stranger, _ := ed25519.GenerateKey(nil)
	forged, _ := grants.Sign(good, stranger)
	for token, want := range map[string]int{sign(t, good): 1, sign(t, otherProject): 0, sign(t, expired): 0, forged: 0, sign(t, sample("other")): 0} {
		got := indexOf(t, map[string]string{"g": token}).match(&grants.Subject{Agent: "coder"}, "", grants.Effect{Action: "a/b"}, now)
		if len(got) != want {
			t.Errorf("%s: got %d grants", keys.UnverifiedPayload(token), len(got))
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
		index := indexOf(t, map[string]string{"g": sign(t, sample("g", grants.Scope{Actions: []string{tc.action}, Resource: tc.glob}))})
		if got := len(index.match(&grants.Subject{Agent: "coder"}, "", tc.effect, now)) == 1; got != tc.want {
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
	index := indexOf(t, tokens)
	for range 300 {
		var got, want []string
		effect := grants.Effect{Action: "repo.read.files", Type: "Path", ID: path("a", "ab", "b", "c")}
		for _, g := range index.match(&grants.Subject{Agent: "coder"}, "", effect, now) {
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

func TestReachCoversWhatTheIndexMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	hash := func() string { return "sha256:" + strings.Repeat(pick("a", "b"), 64) }
	action := func() string { return pick("repo.read.files", "shell.run.other", "db/drop") }
	tokens, reach := map[string]string{}, map[string]state.Reach{}
	for i := range 300 {
		g := grants.Grant{ID: fmt.Sprint(i), Agent: "coder", Project: "p", IssuedAt: now, Expires: now.Add(time.Hour), Roles: []string{"admin"}}
		g.CallHash = pick("", "", "", hash())
		for range random.IntN(3) {
			g.Scopes = append(g.Scopes, grants.Scope{
				Actions:  []string{action(), pick(action(), "tools.call", "shell.run")},
				Resource: pick("a", "ab", "*", "**", "{a,b}", `\a`, "a\x00b") + pick("", "/**", "/b", "*"),
			})
		}
		token, err := grants.Sign(g, key)
		if err != nil {
			t.Fatal(err)
		}
		tokens[g.ID] = token
	}
	index := indexOf(t, tokens)
	for id, held := range stateOf(tokens).Grants {
		reach[id] = held.Reach
	}
	matched, skipped := 0, 0
	for range 200 {
		callHash, effect := hash(), grants.Effect{Action: action(), Type: pick("Path", "Command"), ID: pick("a", "ab", "b", "a\x00b") + pick("", "/b")}
		for _, g := range index.match(&grants.Subject{Agent: "coder"}, callHash, effect, now) {
			if matched++; !reach[g.ID].Covers(callHash, []grants.Effect{{}, effect}) {
				t.Fatalf("%q does not cover %q, which %+v matches", reach[g.ID], effect, g)
			}
		}
		for _, r := range reach {
			if !r.Covers(callHash, []grants.Effect{effect}) {
				skipped++
			}
		}
	}
	if matched < 1000 || skipped < 1000 {
		t.Errorf("%d matched and %d were skipped; want many of both", matched, skipped)
	}
}
