package gate_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

var writeMakefile = request("repo.write.files", `{"path":"Makefile"}`)

func TestCountedGrantsAreSpentOnlyWhenNeeded(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	late := g.issue(grants.Grant{Scopes: scope("repo.write.files", "**"), Uses: 1, Expires: time.Now().Add(2 * time.Hour)})
	soon := g.issue(grants.Grant{Scopes: scope("repo.write.files", "Makefile"), Uses: 1})
	equal(t, nil, g.want(allow, request("repo.write.files", `{"path":"src/a.go"}`)).Spent)
	equal(t, nil, g.want("deny missing_role", request("filesystem/move_file", `{"source":".env","destination":"Makefile"}`)).Spent)
	equal(t, []string{soon}, g.want(allow, writeMakefile).Spent)
	equal(t, []string{late}, g.want(allow, request("filesystem/move_file", `{"source":"a","destination":"b"}`)).Spent)
	g.want(ask, writeMakefile)
}

func TestAGrantHoldsOnlyWithinItsBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := memory(t, `STARTER permit (principal, action == Action::"db/drop", resource) when { principal.hasTag("db") && principal.getTag("db").contains("dev") };`, "", gate.Options{})
		g.issue(grants.Grant{Roles: []string{"secrets_reader"}, Scopes: scope("secrets.read", "config/**")})
		g.issue(grants.Grant{Scopes: scope("repo.write.files", "**"), Agent: "other"})
		g.issue(grants.Grant{Scopes: scope("repo.write.files", "**"), Task: "T"})
		claim := g.issue(grants.Grant{Claims: map[string][]string{"db": {"dev"}}})
		g.issue(grants.Grant{Scopes: scope("a/t", "*")})

		g.want("deny missing_role", request("secrets.read", `{"path":".env"}`))
		g.want(allow, request("secrets.read", `{"path":"config/.env"}`))
		equal(t, []string{claim}, g.want(allow, request("db/drop", `{}`)).Grants)
		g.want(allow, request("a/t", `{}`))
		g.want(ask, request("b/t", `{}`))
		g.want(ask, writeMakefile)
		g.must(g.StartTask(t.Context(), "T", "", ""))
		g.want(allow, writeMakefile)
		g.want(ask, request("repo.write.files", `{"path":"/tmp/elsewhere"}`))
		g.want("deny scope_not_allowed", request("repo.write.files", `{"path":".github/workflows/ci.yml"}`))
		g.must(g.StartTask(t.Context(), "U", "", ""))
		g.must(g.StartTask(t.Context(), "T", "", ""))
		g.want(ask, writeMakefile)
		time.Sleep(time.Hour)
		g.want(ask, request("a/t", `{}`))
	})
}

func TestADeadGrantCannotBeAddedAgain(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	id := g.issue(grants.Grant{Scopes: scope("repo.write.files", "**")})
	g.must(g.Revoke(t.Context(), id[:8], ""))
	status, err := g.Grant(t.Context(), id)
	g.must(err)
	_, err = g.AddGrant(t.Context(), status.Token, "")
	expect.Holds(t, fmt.Sprint(err), "is revoked")
	g.want(ask, writeMakefile)
}

func TestAClockSetBackRevivesNothing(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	unused, used := g.issue(grants.Grant{Scopes: scope("repo.write.files", "**")}), g.issue(grants.Grant{Scopes: scope("a/t", "*"), Uses: 1})
	g.want(allow, request("a/t", `{}`))
	status, err := g.Grant(t.Context(), used)
	g.must(err)
	// A record from two hours on is what a clock that is then set back leaves behind.
	g.must(g.Log().Update(t.Context(), func(*state.State) ([]*audit.Record, error) {
		return []*audit.Record{{Kind: audit.KindResult, Time: time.Now().Add(2 * time.Hour)}}, nil
	}))
	for range 2 {
		equal(t, nil, g.want(ask, writeMakefile).Grants)
	}
	_, err = g.AddGrant(t.Context(), status.Token, "")
	expect.Holds(t, fmt.Sprint(err), "check the clock")
	if _, err := g.Grant(t.Context(), unused); !errors.Is(err, gate.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAnApprovalCoversOneCallAndItsChain(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	drop := request("db/drop", `{"t":"tmp"}`)
	held := g.want(ask, drop)
	equal(t, held.Approval, g.want(ask, drop).Approval)
	pending, err := g.Pending(t.Context())
	g.must(err)
	equal(t, `1 {"t":"tmp"}`, fmt.Sprint(len(pending), " ", string(pending[0].Arguments)))

	answered := make(chan *gate.Decision)
	go func() { answered <- g.Await(t.Context(), held, time.Minute, nil) }()
	_, err = g.Approve(t.Context(), gate.Approval{ID: held.Approval})
	g.must(err)
	first := <-answered
	equal(t, gate.Run, first.Next())

	g.want(ask, request("db/drop", `{"t":"users"}`))
	g.Finish(first, gate.Result{Continuation: "round-1"})
	next, other := drop, request("db/drop", `{"t":"users"}`)
	next.Continuation, other.Continuation = "round-1", "round-1"
	g.want(ask, other)
	g.Finish(g.want(allow, next), gate.Result{Continuation: "round-2"})
	g.want(ask, next)
	next.Continuation = "round-2"
	g.want(allow, next)
	g.want(ask, drop)
}

func TestARejectionStandsUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := memory(t, "STARTER", "", gate.Options{})
		held := g.want(ask, writeMakefile)
		equal(t, gate.Wait, g.Await(t.Context(), held, time.Second, nil).Next())
		g.must(g.Reject(t.Context(), held.Approval, "", "use the script"))
		expect.Holds(t, g.want("deny rejected", writeMakefile).Text(), "use the script")
		if _, err := g.Approve(t.Context(), gate.Approval{ID: held.Approval}); !errors.Is(err, gate.ErrNotFound) {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Hour)
		g.want(ask, writeMakefile)
	})
}

func TestApprovingForAWhileSignsTheNarrowestGrant(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{Identity: gate.Identity{Task: "T", Roles: []string{"secrets_reader"}}})
	odd := request("filesystem/move_file", `{"source":"src/a.go","destination":"[x]*.go"}`)
	grant, err := g.Approve(t.Context(), gate.Approval{ID: g.want(ask, odd).Approval, For: time.Hour})
	g.must(err)
	equal(t, scope("repo.write.files", `\[x\]\*.go`), grant.Scopes)
	equal(t, "T", grant.Task)
	g.want(allow, odd)
	g.want(allow, odd)
	g.want(ask, request("repo.write.files", `{"path":"x1.go"}`))

	grant, err = g.offer(g.want(ask, request("shell", `{"command":"./seed --password=CANARY"}`)))
	if text := fmt.Sprint(grant, err); !strings.Contains(text, "./seed") || strings.Contains(text, "CANARY") {
		t.Errorf("got %s", text)
	}
	g.want(allow, request("secrets.read", `{"path":".env"}`))
	_, err = g.offer(g.want(ask, request("net.fetch", `{"url":"https://example.org"}`)))
	expect.Holds(t, fmt.Sprint(err), "an approval of each net.fetch")
}

func TestAHeldCallThatWasAlteredCannotBeApproved(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	harmless, harmful := g.want(ask, request("db/drop", `{"t":"tmp"}`)), g.want(ask, request("db/drop", `{"t":"users"}`))
	data, err := g.Log().Fetch(t.Context(), "held-"+harmless.Approval)
	g.must(err)
	g.must(g.Log().Keep(t.Context(), "held-"+harmful.Approval, data, harmful.Expires))
	_, err = g.Approve(t.Context(), gate.Approval{ID: harmful.Approval})
	expect.Holds(t, fmt.Sprint(err), "does not match its hash")
}

func TestAnApproverIsBoundByTheirCeilingAndIsNotTheCaller(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	g := memory(t, "STARTER", fmt.Sprintf("\n[issuers.ops]\nkey = %q\nactions = [\"net.fetch\"]", keys.FormatPublic(public)), gate.Options{Identity: gate.Identity{By: "caller"}})
	_, err := g.Approve(t.Context(), gate.Approval{ID: g.want(ask, writeMakefile).Approval, Signer: key})
	expect.Holds(t, fmt.Sprint(err), "above the ceiling")
	fetch := request("net.fetch", `{"url":"https://example.org"}`)
	id := g.want(ask, fetch).Approval
	if _, err := g.Approve(t.Context(), gate.Approval{ID: id, Signer: key, By: "caller"}); !errors.Is(err, gate.ErrOwnCall) {
		t.Errorf("got %v", err)
	}
	_, err = g.Approve(t.Context(), gate.Approval{ID: id, Signer: key, By: "approver"})
	g.must(err)
	g.want(allow, fetch)
}

func TestRequestsApprovalsAndHistoryBelongToThePerson(t *testing.T) {
	g := memory(t, `STARTER forbid (principal, action == Action::"memory/read_graph", resource) when { context.history.count >= 1 };`, "", gate.Options{})
	as := func(person string, req gate.Request) gate.Request {
		req.Identity = &gate.Identity{Agent: "cli", By: person, Verified: true}
		return req
	}
	approve := func(d *gate.Decision, period time.Duration) error {
		_, err := g.Approve(t.Context(), gate.Approval{ID: d.Approval, By: "approver", For: period})
		return err
	}
	drop := request("db/drop", `{}`)
	theirs, own := g.want(ask, as("first", drop)), g.want(ask, as("approver", drop))
	equal(t, true, errors.Is(approve(own, 0), gate.ErrOwnCall))
	g.must(approve(theirs, 0))
	g.want(ask, as("approver", drop))
	g.want(ask, as("second", drop))
	g.want(allow, as("first", drop))

	g.must(approve(g.want(ask, as("first", drop)), time.Hour))
	g.want(allow, as("first", drop))
	g.want(ask, as("approver", drop))

	g.must(g.Reject(t.Context(), g.want(ask, as("second", drop)).Approval, "approver", "not you"))
	g.want("deny rejected", as("second", drop))
	g.want(ask, as("third", drop))

	budgeted := request("memory/read_graph", `{}`)
	g.want(allow, as("first", budgeted))
	g.want("deny forbidden", as("first", budgeted))
	g.want(allow, as("second", budgeted))
}

func TestOnePersonCannotFillTheInbox(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	queued := func(person string, calls int) (n int) {
		for i := range calls {
			req := request("db/drop", fmt.Sprintf(`{"n":%d}`, i))
			req.Identity = &gate.Identity{By: person, Verified: true}
			if g.want(ask, req).Next() == gate.Wait {
				n++
			}
		}
		return n
	}
	for i := range 10 {
		equal(t, 100, queued(fmt.Sprint("busy", i), 110))
	}
	equal(t, 10, queued("late", 20))
}

func TestAnExpiredRequestIsNoApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := memory(t, "STARTER", "", gate.Options{})
		held := g.want(ask, writeMakefile)
		after := g.Await(t.Context(), held, time.Hour+time.Second, nil)
		equal(t, []bool{true, true}, []bool{after.Next() == gate.Wait, after.Approval != held.Approval})
	})
}

func TestADeclinedPromptLeavesTheHistory(t *testing.T) {
	g := memory(t, `permit (principal, action, resource) when { principal.approved || context.history.count > 0 };`, "", gate.Options{})
	req := request("s/t", `{"b":1,"a":2}`)
	req.Prompt, req.Session = true, "one"
	prompted := g.want(ask, req)
	g.must(g.FinishPrompted(t.Context(), req, gate.Declined))
	e, err := g.Explain(t.Context(), prompted.ID)
	g.must(err)
	expect.Holds(t, e.Text(), "declined at the host's prompt")

	g.want(ask, req)
	req.Arguments = []byte(`{"a":2, "b":1}`)
	g.must(g.FinishPrompted(t.Context(), req, gate.RanAndSucceeded))
	g.must(g.FinishPrompted(t.Context(), req, gate.Declined)) // too late
	g.want(allow, req)
}
