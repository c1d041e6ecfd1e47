package authority

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestOverlappingSingleUseGrants(t *testing.T) {
	w := newWorld(t)
	w.issue("--action", "db/drop", "--uses", "1")
	w.issue("--action", "tools.call", "--resource", "db/*", "--uses", "1")
	db := w.wrap("db", "1ms")
	for range 3 {
		db.call("drop", dropTmp)
	}
	expect.Same(t, "verdicts", []string{"allow", "allow", "ask"}, w.verdicts())
	expect.Same(t, "calls", 2, len(w.ran()))
	expect.Same(t, "grants in force", "No grants.\n", w.Must("grant", "list"))
	for _, g := range testenv.Lines[inbox.Grant](t, w.Must("grant", "list", "--all", "--json")) {
		expect.Same(t, g.ID, "used1", fmt.Sprint(g.State, g.Used))
	}
}

func TestGrantAndRevokeReachRunningDoors(t *testing.T) {
	w := newWorld(t)
	first, second := w.wrap("db", "1ms"), w.wrap("db", "1ms")
	try := func() []bool { return []bool{first.call("drop", dropTmp).ran(), second.call("drop", dropUsers).ran()} }
	expect.Same(t, "before", []bool{false, false}, try())
	grant := w.issue("--action", "db/drop")
	expect.Same(t, "granted", []bool{true, true}, try())
	expect.Holds(t, w.Must("grant", "list"), grant.ID, "live", "db/drop with any arguments")
	w.Must("grant", "revoke", grant.ID[:len(grant.ID)-2])
	expect.Same(t, "revoked", []bool{false, false}, try())
	expect.Holds(t, w.Must("grant", "show", grant.ID), "revoked")
	w.refused(grant.Token, "is revoked", "grant", "add", "-")
}

func TestGrantNamesItsServer(t *testing.T) {
	w := newWorld(t)
	w.issue("--action", "db/drop")
	expect.Same(t, "ran on db, other", []bool{true, false},
		[]bool{w.wrap("db", "1ms").call("drop", dropTmp).ran(), w.wrap("other", "1ms").call("drop", dropTmp).ran()})
}

func TestClaimsReachPolicies(t *testing.T) {
	w := newWorld(t)
	w.Policy("claims", `@id("drop-on-dev") permit (principal, action == Action::"db/drop", resource)
when { principal.hasTag("db") && principal.getTag("db").contains("dev") };`)
	db := w.wrap("db", "1ms")
	w.issue("--claim", "db=prod")
	w.issue("--claim", "db=dev", "--agent", "another")
	db.call("drop", dropTmp)
	w.issue("--claim", "db=dev", "--claim", "db=test")
	db.call("drop", dropTmp)
	expect.Same(t, "verdicts", []string{"ask", "allow"}, w.verdicts())
}

func TestMistakenGrantsAreRefused(t *testing.T) {
	w := newWorld(t)
	w.refused("", "--for needs a duration", "grant", "issue", "--role", "admin")
	for _, tc := range []struct {
		cause string
		flags []string
	}{
		{"gives nothing", nil},
		{"network_runner", []string{"--role", "network_runer"}},
		{"repo.write.files", []string{"--action", "repo.write.file", "--resource", "a"}},
		{"needs a --resource", []string{"--action", "repo.write.files"}},
		{"needs an --action", []string{"--role", "admin", "--resource", "src/**"}},
		{"would match no file", []string{"--action", "repo.write.files", "--resource", "./src/**"}},
		{"would match no URL", []string{"--action", "net.fetch", "--resource", "example.org/**"}},
		{"not a valid glob", []string{"--action", "repo.write.files", "--resource", "src/["}},
		{"--uses must be 1 or more", []string{"--role", "admin", "--uses", "0"}},
		{"--task is empty", []string{"--role", "admin", "--task", ""}},
		{"not NAME=VALUE", []string{"--claim", "db"}},
		{"its own key", []string{"--role", "admin", "--sign-only", "--gateway", "http://127.0.0.1"}},
	} {
		w.refused("", tc.cause, append([]string{"grant", "issue", "--for", "1h"}, tc.flags...)...)
	}
	expect.Same(t, "grants", "", w.Must("grant", "list", "--all", "--json"))
}

func TestReviewEditPublishWithoutRestart(t *testing.T) {
	w := newWorld(t)
	files, github := w.wrap("filesystem", "1ms"), w.wrap("github", "1ms")
	type able struct{ Read, Write, Publish, Merge bool }
	try := func() able {
		return able{
			files.call("read_text_file", fmt.Sprintf(`{"path":%q}`, w.Path("src/app.go"))).ran(),
			files.call("write_file", fmt.Sprintf(`{"path":%q,"content":"x"}`, w.Path("src/app.go"))).ran(),
			github.call("create_pull_request", `{"owner":"o","repo":"r","title":"t","head":"h","base":"main"}`).ran(),
			github.call("merge_pull_request", `{"owner":"o","repo":"r","pullNumber":1}`).ran(),
		}
	}
	w.Must("task", "start", "ISSUE-1", "--profile", "review")
	expect.Same(t, "review", able{Read: true}, try())
	w.Must("task", "start", "ISSUE-1", "--profile", "edit")
	expect.Same(t, "edit", able{Read: true, Write: true}, try())
	grant := w.issue("--approve-task", "ISSUE-1")
	expect.Same(t, "publish", able{Read: true, Write: true, Publish: true}, try())

	expect.Holds(t, w.Must("task", "start", "ISSUE-2"), "Ended task ISSUE-1", "Task ISSUE-2, profile edit")
	expect.Same(t, "the next task", able{Read: true, Write: true}, try())
	lasting := w.issue("--role", "network_runner")
	want := "Ended task ISSUE-2, with its grants and history.\n" + lasting.ID + " names no task and stays in force: role network_runner\n"
	expect.Same(t, "task end", want, w.Must("task", "end"))
	w.refused("", "no task", "task", "end")
	w.Must("task", "start", "ISSUE-1", "--profile", "review")
	expect.Same(t, "the first task again", able{Read: true}, try())
	expect.Same(t, "its grant", "ended", w.grant("grant", "show", grant.ID).State)
}

func TestApprovedTaskPublishesOnlyThatTask(t *testing.T) {
	w := newWorld(t)
	w.Must("task", "start", "ISSUE-2")
	w.issue("--approve-task", "ISSUE-1")
	w.issue("--action", "github.merge_pr", "--resource", "**")
	github := w.wrap("github", "1ms")
	for _, task := range []string{"ISSUE-2", "ISSUE-1"} {
		w.Must("task", "start", task)
		github.call("create_pull_request", `{"owner":"o","repo":"r","title":"ISSUE-1","head":"h","base":"main","body":"task_id: ISSUE-1"}`)
		github.call("merge_pull_request", `{"owner":"o","repo":"r","pullNumber":1}`)
	}
	expect.Same(t, "verdicts", []string{"deny missing_attribute", "deny missing_role", "allow", "deny missing_role"}, w.verdicts())
}
