package grants_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/testenv"
)

func TestPublishedVectors(t *testing.T) {
	text, err := os.ReadFile(testenv.Root("tests", "vectors", "call-hash.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	type vector struct {
		Name, Arguments, Canonical string
		Subject                    grants.Subject
		CallHash                   string `json:"call_hash"`
	}
	for _, v := range testenv.Lines[vector](t, string(text)) {
		got, err := v.Subject.Hash([]byte(v.Arguments))
		plain := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("knotrust/call/v1\x00"+v.Canonical)))
		if err != nil || got != v.CallHash || plain != v.CallHash {
			t.Errorf("%s: got %s, %v; want %s", v.Name, got, err, v.CallHash)
		}
	}
}

func TestEveryFieldChangesTheHash(t *testing.T) {
	seen := map[string]int{}
	for i, s := range []grants.Subject{
		{}, {Project: "x"}, {Agent: "x"}, {Task: "x"}, {Server: "x"}, {Tool: "x"}, {Dir: "x"},
		{Server: "a/b", Tool: "c"}, {Server: "a", Tool: "b/c"}, {Task: `","tool":"x`},
		{Effects: []grants.Effect{{Action: "x"}}}, {Effects: []grants.Effect{{Type: "x"}}}, {Effects: []grants.Effect{{ID: "x"}}},
		{Effects: []grants.Effect{{ID: "x"}, {ID: "y"}}}, {Effects: []grants.Effect{{ID: "y"}, {ID: "x"}}},
	} {
		hash, err := s.Hash(nil)
		if other, ok := seen[hash]; ok || err != nil {
			t.Errorf("subjects %d and %d share a hash (%v)", other, i, err)
		}
		seen[hash] = i
	}
}

func TestAmbiguousInputHasNoHash(t *testing.T) {
	for _, arguments := range []string{`{"a":1,"a":2}`, "{\"a\":\"\xff\"}", `{"a":"\ud800"}`, `{} {}`} {
		if hash, err := new(grants.Subject).Hash([]byte(arguments)); err == nil {
			t.Errorf("%q has the hash %s", arguments, hash)
		}
	}
	if hash, err := (&grants.Subject{Dir: "\xff"}).Hash(nil); err == nil {
		t.Errorf("a folder that is not UTF-8 has the hash %s", hash)
	}
}
