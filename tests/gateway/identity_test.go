package gateway

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/gateway/identity/oidctest"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestBadTokensAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	p := withIdentity(w, "")
	r := serve(w)
	good := token(p, "first")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + "."
	for bad, cause := range map[string]string{
		"":       "needs a bearer token",
		"words":  "malformed",
		unsigned: "none",
		p.Token(oidctest.Claims{"sub": "first", "iss": "https://other.example.org"}): "different provider",
		p.Token(oidctest.Claims{"sub": "first", "aud": "another"}):                   "audience",
		p.Token(oidctest.Claims{"sub": "first", "aud": r.url + "/mcp/other"}):        "audience",
		p.Token(oidctest.Claims{"sub": "first", "exp": time.Now().Unix() - 60}):      "expired",
		p.Token(oidctest.Claims{"sub": "first", "exp": nil}):                         "expired",
		p.Token(oidctest.Claims{"sub": "first", "roles": 7}):                         "roles",
		p.Token(oidctest.Claims{}):                                                   "sub",
		oidctest.New(t).Token(oidctest.Claims{"sub": "first", "iss": p.URL}):         "signature",
	} {
		got := r.client("db", bad).call("count", tmp).want(t, 401, cause)
		expect.Holds(t, got.header.Get("WWW-Authenticate"), r.url+"/.well-known/oauth-protected-resource/mcp/db")
	}
	journalIs(w, "")
	fetch(t.Context(), "GET", r.url+"/.well-known/oauth-protected-resource/mcp/db", "").want(t, 200, p.URL, r.url+"/mcp/db")

	r.client("db", good).call("count", tmp).want(t, 200, ran)
	r.client("db", p.Token(oidctest.Claims{"sub": "first", "aud": r.url + "/mcp/db"})).call("count", tmp).want(t, 200, ran)
	p.Rotate()
	r.client("db", token(p, "first")).call("count", tmp).want(t, 200, ran)
}

func TestClaimsGiveTheAgentRolesAndTask(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Policy("admin",
		`@id("admin-drops") permit (principal in Role::"admin", action == Action::"db/drop", resource) when { context.task_id == "T-1" };`)
	p := withIdentity(w, "agent_claim = \"azp\"\nroles_claim = \"realm.groups\"\n[serve.oidc.roles]\ndba = [\"admin\"]")
	r := serve(w, "--hold", "0s")
	drop := func(group, task string) response {
		claims := oidctest.Claims{"sub": "first", "azp": "migrator", "task": task, "realm": oidctest.Claims{"groups": []string{group}}}
		return r.client("db", p.Token(claims)).call("drop", tmp)
	}
	drop("admin", "T-1").want(t, 200, "pending")
	drop("dba", "T-2").want(t, 200, "pending")
	drop("dba", "T-1").want(t, 200, ran)
	expect.Holds(t, w.Must("audit", "list", "--json", "--outcome", "allow"), `"agent":"migrator"`, `"task":"T-1"`)
}

func TestWithoutIdentityOnlyLoopback(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	out := w.Run("serve", "--listen", "0.0.0.0:0")
	expect.Holds(t, out.Stderr, "[serve.oidc]")
	if out.Code != 2 {
		t.Errorf("exit %d, want 2", out.Code)
	}
	// An agent on this machine must not be able to approve its own calls.
	fetch(t.Context(), "GET", serve(w).url+"/inbox/api/v1/approvals", "").want(t, 403, "cannot tell a person from an agent")
}

func TestApproversAnswerForOthersOnly(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	p := withIdentity(w, "")
	r := serve(w, "--hold", "0s")
	caller, approver, bystander := token(p, "first", "approver"), token(p, "second", "approver"), token(p, "third")
	c := r.client("db", caller)
	fails := func(token, why string, args ...string) {
		t.Helper()
		out := as(w, token, r, args...)
		expect.Holds(t, out.Stderr, why)
		if out.Code == 0 {
			t.Errorf("%q succeeded", args)
		}
	}
	works := func(args ...string) string {
		t.Helper()
		out := as(w, approver, r, args...)
		if out.Code != 0 {
			t.Fatalf("%q: %+v", args, out)
		}
		return out.Stdout
	}

	c.call("drop", tmp).want(t, 200, "pending")
	id := firstID(t, as(w, approver, r, "approvals", "--json"))
	fails(bystander, "approver", "approvals")
	fails(bystander, "approver", "approve", id)
	fails(caller, "own", "approve", id)
	fails(caller, "own", "grant", "issue", "--for", "1h", "--agent", "first", "--action", "db/drop")
	works("approve", id)
	r.client("db", bystander).call("drop", `{"t":"other"}`).want(t, 200, "pending")
	c.call("drop", tmp).want(t, 200, ran)
	works("reject", firstID(t, as(w, approver, r, "approvals", "--json")), "--why", "not that table")
	r.client("db", bystander).call("drop", `{"t":"other"}`).want(t, 200, "not that table")

	grant := firstID(t, as(w, approver, r, "grant", "issue", "--json", "--for", "1h", "--agent", "first", "--action", "db/drop"))
	expect.Holds(t, works("grant", "list"), grant)
	c.call("drop", `{"t":"granted"}`).want(t, 200, ran)
	works("grant", "revoke", grant)
	c.call("drop", `{"t":"revoked"}`).want(t, 200, "pending")
	journalIs(w, "drop tmp\ndrop granted\n")
	fetch(t.Context(), "GET", r.url+"/", "").want(t, 200, "<title>")
}

// With agent_claim = "azp", everyone who uses one client application is the same agent.
func TestPeopleWhoShareAnAgentShareNoAuthority(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Policy("budget", `@id("one-count") forbid (principal, action == Action::"db/count", resource) when { context.history.count >= 1 };`)
	p := withIdentity(w, `agent_claim = "azp"`)
	r := serve(w, "--hold", "0s")
	as := func(person string, args ...string) testenv.Output {
		return as(w, p.Token(oidctest.Claims{"sub": person, "azp": "inbox", "roles": "approver"}), r, args...)
	}
	call := func(person, tool, table string) response {
		return r.client("db", p.Token(oidctest.Claims{"sub": person, "azp": "editor"})).call(tool, `{"t":"`+table+`"}`)
	}
	held := func(person, table string) string {
		t.Helper()
		return regexp.MustCompile(`a-\w{16}`).FindString(call(person, "drop", table).want(t, 200, "pending").body)
	}

	colleagues, own := held("first", "one"), held("second", "one")
	if colleagues == own {
		t.Fatal("two people's calls are one request")
	}
	expect.Holds(t, as("second", "approve", own).Stderr, "own")
	expect.Same(t, "approving a colleague's call", 0, as("second", "approve", colleagues).Code)
	held("second", "one")
	held("third", "one")
	call("first", "drop", "one").want(t, 200, ran)

	expect.Same(t, "approving for a while", 0, as("second", "approve", held("first", "two"), "--for", "1h").Code)
	call("first", "drop", "three").want(t, 200, ran)
	held("second", "three")

	as("second", "reject", held("third", "four"), "--why", "between us")
	call("third", "drop", "four").want(t, 200, "between us")
	lacks(t, call("fourth", "drop", "four").want(t, 200, "pending").body, "between us")

	call("third", "count", "five").want(t, 200, ran)
	call("third", "count", "five").want(t, 200, "one-count")
	call("fourth", "count", "five").want(t, 200, ran)
	journalIs(w, "drop one\ndrop three\ncount five\ncount five\n")
}
