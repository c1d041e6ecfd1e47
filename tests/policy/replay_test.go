package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// changes returns a line for each group that replay reports.
func changes(w *testenv.Workspace, flags ...string) (lines []string) {
	w.T.Helper()
	out := w.Run(append([]string{"replay", "--json"}, flags...)...)
	for _, g := range testenv.Lines[replay.Group](w.T, out.Stdout) {
		if g.Call != "" { // or else it is the totals
			lines = append(lines, fmt.Sprintf("%s -> %s %d %s: %s %v", g.Was, g.Now, g.Count, g.Call, g.Reason, g.Policies))
		}
	}
	ends(w.T, out, min(len(lines), 1))
	return lines
}

func TestReplayGroupsChanges(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	files := wrapFilesystem(w, "")
	files.call("approval_required", "write_file", write("Makefile").arguments)
	for _, c := range []toolCall{read("docs/guide.md"), write("docs/a.md"), write(w.Path("docs/b.md")), write("src/a.go")} {
		files.call(ran, c.tool, c.arguments)
	}
	must(t, files.Close())
	expect.Same(t, "with the same policies", nil, changes(w))

	const policies = `
@id("no-docs") forbid (principal, action, resource in Path::"docs");
@id("make") permit (principal, action == Action::"repo.write.files", resource == Path::"Makefile");`
	want := []string{
		"allow -> deny 2 filesystem/write_file: forbidden [no-docs]",
		"allow -> deny 1 filesystem/read_text_file: forbidden [no-docs]",
		"ask -> allow 1 filesystem/write_file:  [make]",
	}
	w.Write("policies/new.cedar", policies)
	expect.Same(t, "with new policies", want, changes(w))
	expect.Same(t, "one tool", want[1:2], changes(w, "--tool", "read_text_file"))
	ends(t, w.Run("replay"), 1, "5 calls: 4 would change, 0 unknown, 1 the same", "docs/a.md")

	clone := testenv.New(t)
	clone.Write("policies/new.cedar", policies)
	log := w.Must("audit", "export")
	for form, save := range harmless {
		clone.Write("log.jsonl", save(log))
		expect.Same(t, "in another clone, saved with "+form, want, changes(clone, "--log", "log.jsonl"))
	}
	ends(t, clone.Pipe("\n\nnot a record\n", "replay", "--log", "-"), 2, "input:3: not a record")
}

func TestReplayAdmitsWhatTheLogLacks(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	token := "ghp_" + strings.Repeat("aB3", 12)
	files := wrapFilesystem(w, "")
	for _, content := range []string{"plain TODO", "token " + token, strings.Repeat("long ", 20_000) + "TODO"} {
		files.call(ran, "write_file", `{"path":"src/a.go","content":"`+content+`"}`)
	}
	must(t, files.Close())
	expect.Same(t, "the hook", "", hook(w, "Bash", `{"command":"echo `+token+`"}`))
	if strings.Contains(w.Must("audit", "export"), token) {
		t.Fatal("the log holds the token")
	}

	const onWrite = `@id("new") forbid (principal, action == Action::"filesystem/write_file", resource) when `
	for policy, want := range map[string][]string{
		"": nil,
		onWrite + `{ context.input.path like "*.go" };`: {"allow -> deny 3 filesystem/write_file: forbidden [new]"},
		onWrite + `{ context.input.content like "*TODO*" };`: {
			"allow -> deny 1 filesystem/write_file: forbidden [new]",
			`allow -> unknown 2 filesystem/write_file: a policy reads the argument "content", which the log does not hold in full []`,
		},
		`@id("new") forbid (principal, action == Action::"shell.run.local", resource) when { resource.text like "*ghp_*" };`: {
			`allow -> unknown 1 claude/Bash: the policy "new" reads the argument "command", which the log does not hold in full []`,
		},
	} {
		w.Write("policies/new.cedar", policy)
		expect.Same(t, policy, want, changes(w))
	}
}
