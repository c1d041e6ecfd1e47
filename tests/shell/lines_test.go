// Package shell tests how the binary judges shell lines under the starter policy.
// The lines in testdata are for dry runs, and must never be executed.
package shell

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// judge returns the decisions of a dry run on the lines.
func judge(w *testenv.Workspace, lines []string, flags ...string) []audit.Record {
	w.T.Helper()
	var calls strings.Builder
	for _, line := range lines {
		command, _ := json.Marshal(line)
		calls.WriteString(`{"tool":"shell","arguments":{"command":` + string(command) + "}}\n")
	}
	return check(w, calls.String(), flags...)
}

func check(w *testenv.Workspace, calls string, flags ...string) []audit.Record {
	w.T.Helper()
	out := w.Pipe(calls, append([]string{"check", "--json", "--calls", "-"}, flags...)...)
	decisions := testenv.Lines[audit.Record](w.T, out.Stdout)
	if len(decisions) != strings.Count(calls, "\n") || len(decisions) == 0 {
		w.T.Fatalf("%d decisions: %s", len(decisions), out.Stderr)
	}
	return decisions
}

func expect(t *testing.T, want, line string, got audit.Record) {
	t.Helper()
	if string(got.Outcome) != want && (want != "stop" || got.Outcome == audit.Allow) {
		t.Errorf("%s, want %s: %s\n\t%s", got.Outcome, want, line, got.Message)
	}
}

func read(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// expectAll checks text that has an outcome and a shell line on each line.
// "stop" is ask or deny, and ⏎ stands for a newline.
func expectAll(t *testing.T, w *testenv.Workspace, text string, flags ...string) {
	t.Helper()
	var wants, lines []string
	for entry := range strings.Lines(text) {
		if want, line, ok := strings.Cut(strings.TrimSpace(entry), " "); ok && want != "#" {
			wants = append(wants, want)
			lines = append(lines, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	for i, got := range judge(w, lines, flags...) {
		expect(t, wants[i], lines[i], got)
	}
}

func TestSharedCases(t *testing.T) {
	calls := read(t, testenv.Root("tests", "cases", "calls.jsonl"))
	lines := strings.Split(calls, "\n")
	wants := testenv.Lines[struct{ Want string }](t, calls)
	for i, got := range check(testenv.New(t), calls) {
		expect(t, wants[i].Want, lines[i], got)
	}
}

func TestLinesByKind(t *testing.T) {
	w := testenv.New(t)
	installTools(w, "tsc", "eslint", "prettier", "jest", "vitest", "mocha", "playwright", "biome", "stylelint", "vite")
	sh(w, "echo node_modules >> .git/info/exclude")
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { expectAll(t, w, read(t, file)) })
	}
}

func TestUsersExtendTheTable(t *testing.T) {
	w := testenv.New(t)
	w.Configure(`[commands.render]
class = "files"
operands = "read write"
flags = { none = "--fast", read = "--theme" }
[commands."./scripts/test.sh"]
class = "test"
[commands.cat]
flags.none = "--rainbow"`)
	expectAll(t, w, `
		allow render --fast README.md docs/out.html
		deny render --theme=.env README.md docs/out.html
		deny render README.md .github/workflows/ci.yml
		ask render --plugin x README.md docs/out.html
		allow ./scripts/test.sh
		ask ./scripts/other.sh
		allow cat --rainbow README.md
		deny cat --rainbow .env`)
}

func TestRecursiveCallsMeetWhatPoliciesName(t *testing.T) {
	w := testenv.New(t)
	w.Write("tests/golden/a.txt", "")
	commitAll(w)
	w.Policy("more", `
		forbid (principal, action == Action::"repo.read.files", resource in Path::"src/util");
		forbid (principal, action, resource) when { resource == Path::"tests/golden/a.txt" && action == Action::"repo.write.files" };
		forbid (principal, action == Action::"repo.read.files", resource in Label::"protected");`)
	expectAll(t, w, `
		deny grep -r x src
		deny rg x
		deny cp -r src tests/copy
		allow grep -r --include=app.go x src
		allow grep -r --exclude-dir=util x src
		deny rm -r tests
		allow rm -r src/util
		deny grep -r --include=*.yml x .
		allow grep -r --include=*.md x .`)
}

func TestAGrantForOneVariableCoversNoOther(t *testing.T) {
	w := testenv.New(t)
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other",
		"--resource", "go test ./...", "--resource", "export DATABASE_URL")
	expectAll(t, w, `
		allow DATABASE_URL=x go test ./...
		ask LD_PRELOAD=x go test ./...
		ask env DATABASE_URL=x PATH=x go test ./...`)
}

func TestStashingCannotTakeTheHookAway(t *testing.T) {
	w := commitAll(testenv.New(t))
	w.Write("README.md", "changed")
	w.Write("notes.txt", "new")
	expectAll(t, w, "allow git stash\nallow git stash -u")
	w.Write(".claude/settings.local.json", "{}")
	expectAll(t, w, "allow git stash\ndeny git stash -u")
	w.Write("policies/starter.cedar", w.Read("policies/starter.cedar")+"// changed\n")
	expectAll(t, w, "deny git stash")
}

func TestARecursiveCallIsToldOfTheNarrowerWay(t *testing.T) {
	if got := judge(testenv.New(t), []string{"grep -r x config"})[0].Message; !strings.Contains(got, `through the folder "config"`) {
		t.Error(got)
	}
}
