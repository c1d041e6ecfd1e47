package wrap

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	tmp   = `{"t":"tmp"}`
	users = `{"t":"users"}`
)

func TestEveryVersionOfTheProtocol(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	var want string
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", legacy, modern} {
		c := connectGo(t, w.Command(around("wrap --name db", dbServer(w))...), version, "")
		expect.Same(t, "version", version, c.version())
		expect.Same(t, "tools", []string{"count", "drop", "migrate"}, c.list())
		expect.Same(t, "allowed", `{"rows":3}`, call(c, "count", `{"t":"`+version+`"}`).text())
		expect.Same(t, "refused", "forbidden", call(c, "wipe", tmp).Meta.Verdict.Reason)
		want += "count " + version + "\n"
	}
	expect.Same(t, "what ran", want, w.Read("journal"))
}

// Each tool has an output schema, which the clients hold results against once they have listed it.
func TestARefusalIsShownAndAnApprovalRunsOnce(t *testing.T) {
	eachClient(t, func(t *testing.T, name sdk) {
		w := dbWorkspace(t)
		w.Policy("users",
			`@id("keep-users") forbid (principal, action == Action::"db/count", resource) when { context.input.t == "users" };`)
		c := name.connect(t, w.Command(around("wrap --name db --hold 10ms", dbServer(w))...), "")
		if name == "go" || name == "ts2" {
			expect.Same(t, "version", modern, c.version())
		}
		expect.Same(t, "tools", []string{"count", "drop", "migrate"}, c.list())
		expect.Holds(t, call(c, "count", users).text(), "keep-users", "policies/users.cedar")

		first := call(c, "drop", tmp)
		expect.Holds(t, first.text(), "pending", "retry", "knotrust approve "+pending(w))
		w.Must("approve", first.Meta.Verdict.Approval)
		expect.Same(t, "before the retry", "", w.Read("journal"))
		expect.Same(t, "another call", "ask", call(c, "drop", users).Meta.Verdict.Outcome)
		expect.Same(t, "the retry", `{"rows":3}`, call(c, "drop", tmp).text())
		expect.Same(t, "a repeat", "ask", call(c, "drop", tmp).Meta.Verdict.Outcome)
		expect.Same(t, "what ran", "drop tmp\n", w.Read("journal"))
	})
}

func TestAHeldCallWaitsForAPerson(t *testing.T) {
	eachClient(t, func(t *testing.T, name sdk) {
		w := dbWorkspace(t)
		c := name.connect(t, w.Command(around("wrap --name db --hold 5m", dbServer(w))...), "yes")

		wait := c.start("drop", users)
		w.Must("reject", pending(w))
		if got := wait(); got.Result.Meta.Verdict.Reason != "rejected" || len(got.Questions) > 0 {
			t.Errorf("rejected: %+v", got)
		}

		// The server has a question of its own, which in the modern era takes a second call.
		wait = c.start("migrate", tmp)
		w.Must("approve", pending(w))
		got := wait()
		expect.Same(t, "questions", []string{"Migrate now?"}, got.Questions)
		if got.Result.IsError || got.Progress == 0 {
			t.Errorf("approved: %+v", got)
		}
		expect.Same(t, "what ran", "migrate tmp\n", w.Read("journal"))
		expect.Same(t, "still waiting", "", w.Must("approvals", "--json"))
	})
}

func TestApprovalInTheClientsDialog(t *testing.T) {
	eachClient(t, func(t *testing.T, name sdk) {
		w := dbWorkspace(t)
		w.Configure("[approvals]\nelicitation = true")
		wrap := around("wrap --name db --hold 5m", dbServer(w))

		got := name.connect(t, w.Command(wrap...), "no").start("drop", users)()
		expect.Same(t, "after no", "rejected", got.Result.Meta.Verdict.Reason)

		got = name.connect(t, w.Command(wrap...), "yes").start("migrate", tmp)()
		if got.Result.IsError || len(got.Questions) != 2 {
			t.Errorf("after yes: %+v", got)
		}
		expect.Holds(t, strings.Join(got.Questions, "\n"), "db/migrate with "+tmp, "Migrate now?")
		expect.Same(t, "what ran", "migrate tmp\n", w.Read("journal"))
	})
}

func TestGrantsAndTrustHoldForRunningWrappers(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	start := func(name string) client {
		return connectGo(t, w.Command(around("wrap --hold 0s --name "+name, dbServer(w))...), "", "")
	}
	wrappers := []client{start("db"), start("db"), start("other")}
	reasons := func(when string, want ...string) {
		t.Helper()
		var got []string
		for _, c := range wrappers {
			got = append(got, call(c, "drop", tmp).Meta.Verdict.Reason)
		}
		expect.Same(t, when, want, got)
	}
	const asks = "approval_required"
	reasons("at first", asks, asks, asks)
	grant := decode[verdict](t, []byte(w.Must("grant", "issue", "--json", "--for", "1h", "--action", "db/drop", "--resource", "db/drop")))
	reasons("with a grant", "", "", asks)
	w.Must("grant", "revoke", grant.ID)
	reasons("after its end", asks, asks, asks)
	w.Write("policies/all.cedar", "permit (principal, action, resource);")
	reasons("after an edit that nobody has trusted", asks, asks, asks)
	w.Must("trust", "--yes")
	reasons("once it is trusted", "", "", "")
	expect.Same(t, "what ran", strings.Repeat("drop tmp\n", 5), w.Read("journal"))
}
