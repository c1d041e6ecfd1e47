package state

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/grants"
)

func TestReachCoversWhatTheIndexMatches(t *testing.T) {
	random, now := rand.New(rand.NewPCG(3, 4)), time.Now()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	hash := func() string { return "sha256:" + strings.Repeat(pick("a", "b"), 64) }
	action := func() string { return pick("repo.read.files", "shell.run.other", "db/drop") }
	public, key, _ := ed25519.GenerateKey(nil)
	tokens, reach := map[string]string{}, map[string]Reach{}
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
		tokens[g.ID], reach[g.ID] = token, reachOf(token)
	}
	index := grants.NewIndex("p", []grants.Issuer{{Key: public, Unlimited: true}})
	index.Set(maps.All(tokens))
	matched, skipped := 0, 0
	for range 200 {
		callHash, effect := hash(), grants.Effect{Action: action(), Type: pick("Path", "Command"), ID: pick("a", "ab", "b", "a\x00b") + pick("", "/b")}
		for _, g := range index.Match(&grants.Subject{Agent: "coder"}, callHash, effect, now) {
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
