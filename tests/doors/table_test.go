// Package doors puts the same calls, in the same states, through every door.
package doors

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// row is a change of state, then a call and its outcome and reason.
type row struct {
	name   string
	before func(*scene)
	tool   string
	path   string
	want   string
}

// scene is a workspace, and the call that the present row makes.
type scene struct {
	*testenv.Workspace
	call call
}

// hold makes the call wait through another door, and returns its id.
func (s *scene) hold() string {
	hookDoor("codex")(s.Workspace)(s.call)
	return lastDecision(s.Workspace).Approval
}

func (s *scene) grant(glob string, flags ...string) string {
	args := append([]string{"grant", "issue", "--for", "1h", "--action", "repo.write.files", "--resource", glob}, flags...)
	return strings.Fields(s.Must(args...))[0]
}

const (
	read  = "read_text_file"
	write = "write_file"
	ask   = "ask approval_required"
)

var table = []row{
	{"a source file", nil, read, "src/app.go", "allow"},
	{"a secret", nil, read, ".env", "deny missing_role"},
	{"a secret through a link", nil, read, "docs/notes", "deny missing_role"},
	{"a writable file", nil, write, "src/app.go", "allow"},
	{"another file", nil, write, "go.mod", ask},
	{"a protected file", nil, write, ".github/workflows/ci.yml", "deny scope_not_allowed"},
	{"a policy", nil, write, "policies/mine.cedar", "deny self_protection"},

	{"a grant's one use", func(s *scene) { s.grant("once.txt", "--uses", "1") }, write, "once.txt", "allow"},
	{"and no second", nil, write, "once.txt", ask},
	{"a revoked grant", func(s *scene) { s.Must("grant", "revoke", s.grant("revoked.txt")) }, write, "revoked.txt", ask},
	{"an approval given at another door", func(s *scene) { s.Must("approve", s.hold()) }, write, "approved.txt", "allow"},
	{"and no second", nil, write, "approved.txt", ask},
	{"an approval of a file that has changed since", func(s *scene) {
		s.Must("approve", s.hold())
		s.Write("Makefile", "a person's edit")
	}, write, "Makefile", ask},
	{"a rejection, and then a grant", func(s *scene) {
		s.Must("reject", s.hold())
		s.grant("rejected.txt")
	}, write, "rejected.txt", "deny rejected"},

	{"a task's profile", func(s *scene) { s.Must("task", "start", "T", "--profile", "review") }, write, "src/app.go", "deny missing_role"},
	{"a budget", func(s *scene) {
		s.Policy("budget", `forbid (principal, action == Action::"filesystem/read_text_file", resource) when { context.history.count >= 1 };`)
	}, read, "README.md", "allow"},
	{"that is spent", nil, read, "README.md", "deny forbidden"},
	{"and ends with its task", func(s *scene) { s.Must("task", "start", "U") }, read, "README.md", "allow"},

	{"an unreviewed permit", func(s *scene) { s.Write("policies/new.cedar", `permit (principal, action, resource);`) }, write, "wide.txt", ask},
	{"an unreviewed forbid", func(s *scene) {
		s.Write("policies/new.cedar", `forbid (principal, action, resource in Path::"docs");`)
	}, write, "docs/guide.md", "deny forbidden"},
	{"a broken policy", func(s *scene) { s.Write("policies/new.cedar", `permit (`) }, write, "src/app.go", "deny config_error"},
	{"that is removed", func(s *scene) { _ = os.Remove(s.Path("policies/new.cedar")) }, write, "src/app.go", "allow"},
	{"a user's forbid", func(s *scene) {
		s.Write("../home/.config/knotrust/policies/mine.cedar", `@reason("mine") forbid (principal, action, resource in Path::"src");`)
	}, write, "src/app.go", "deny mine"},
}

func TestEveryDoorGivesTheSameDecisionAndRecord(t *testing.T) {
	var first []string
	for _, name := range slices.Sorted(maps.Keys(doors)) {
		t.Run(name, func(t *testing.T) {
			records := play(t, name)
			if first == nil {
				first = records
			}
			expect.Same(t, "the records, against the first door's", first, records)
		})
	}
}

func play(t *testing.T, name string) (records []string) {
	w := testenv.New(t)
	server := testenv.NodeBin(t, "mcp-server-filesystem")
	w.Configure(fmt.Sprintf("[approvals]\nhold = \"0s\"\n[servers.filesystem]\ncommand = [%q, \".\"]", server))
	through := doors[name](w)
	for _, r := range table {
		s := &scene{w, call{r.tool, object{"path": w.Path(r.path)}}}
		if r.tool == write {
			s.call.arguments["content"] = "text"
		}
		if r.before != nil {
			r.before(s)
		}
		before := len(decisions(w))
		ran := through(s.call)
		made := decisions(w)[before:]
		if len(made) != 1 {
			t.Fatalf("%s: %d decisions were recorded", r.name, len(made))
		}
		d := made[0]
		expect.Same(t, r.name, r.want, strings.TrimSpace(string(d.Outcome)+" "+d.Reason))
		expect.Same(t, r.name+" runs", r.want == "allow", ran)
		records = append(records, fmt.Sprint(r.name, ": ", answerOf(w, d), d.Agent, d.Task, d.Profile, d.Roles, len(d.Spent)))
	}
	return records
}
