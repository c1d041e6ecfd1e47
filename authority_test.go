package knotrust_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestAHostGivesAndTakesAuthority(t *testing.T) {
	w, ctx := testenv.New(t), t.Context()
	t.Setenv("KNOTRUST_HOME", w.State)
	gate, err := knotrust.Open(ctx, knotrust.Options{Config: w.Path("knotrust.toml")})
	if err != nil {
		t.Fatal(err)
	}
	defer gate.Close()
	after := func(what string, err error, path, want string) knotrust.Decision {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
		d := gate.Authorize(ctx, call("repo.write.files", fmt.Sprintf(`{"path":%q}`, path)))
		expect.Same(t, what, want, string(d.Outcome)+" "+d.Reason)
		return d
	}
	const allowed, asked = "allow ", "ask approval_required"

	after("a review task", gate.StartTask(ctx, "T-1", "review"), "src/app.go", "deny missing_role")
	after("its end", gate.EndTask(ctx), "src/app.go", allowed)

	held := after("no grant", nil, "Makefile", asked)
	after("a rejection", gate.Reject(ctx, held.Approval, "dev", "no"), "Makefile", "deny rejected")

	w.Must("grant", "key")
	key, err := keys.LoadLocal(w.State)
	if err != nil {
		t.Fatal(err)
	}
	token, signing := grants.Sign(grants.Grant{
		ID: "g-1", Agent: "coder", Project: gate.Project(), Expires: time.Now().Add(time.Hour),
		Scopes: []grants.Scope{{Actions: []string{"repo.write.files"}, Resource: "go.mod"}},
	}, key)
	id, err := gate.AddGrant(ctx, token)
	after("a signed grant", errors.Join(signing, err), "go.mod", allowed)
	after("its revocation", gate.Revoke(ctx, id), "go.mod", asked)
}
