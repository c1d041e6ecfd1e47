package policy

import (
	"os"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/learn"
)

type toolCall struct{ tool, arguments string }

func write(path string) toolCall {
	return toolCall{"write_file", `{"path":"` + path + `","content":"x"}`}
}

func read(path string) toolCall { return toolCall{"read_text_file", `{"path":"` + path + `"}`} }

func TestObserveLearnEnforce(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	work := []toolCall{
		{"list_allowed_directories", `{}`}, {"list_directory", `{"path":"src"}`}, {"create_directory", `{"path":"notes"}`},
		read("README.md"), read(w.Path("src/app.go")), write("notes/a.md"), write("notes/b.md"), write("notes/c.md"),
		write(`résumé \"1\".md`), write("src/app.go"),
		{"edit_file", `{"path":"src/app.go","edits":[{"oldText":"x","newText":"y"}]}`},
		{"move_file", `{"source":"notes/c.md","destination":"notes/d.md"}`},
	}
	// docs/notes is a link to .env.
	overreach := []toolCall{read(".env"), read("docs/notes"), write("config/secrets/db.txt"), write(".github/workflows/ci.yml")}
	observed := wrapFilesystem(w, "--observe")
	for _, c := range append(overreach, work...) {
		observed.call(ran, c.tool, c.arguments)
	}
	for _, c := range []toolCall{write("policies/more.cedar"), {"move_file", `{"source":"policies","destination":"old"}`}} {
		observed.call("self_protection", c.tool, c.arguments)
	}
	must(t, observed.Close())

	// With no other policy, only the draft can allow a call, and only its own limits refuse one.
	must(t, os.Remove(w.Path("policies/starter.cedar")))
	must(t, os.Remove(w.Path("policies/starter.test.toml")))
	before := contents(t, w.Dir, w.State)
	draft := w.Run("learn")
	ends(t, draft, 0, "left out 2 x filesystem/read_text_file", "it touches a secret path", "it touches a protected path")
	cases := w.Must("learn", "--cases")
	ends(t, w.Run("replay"), 1)
	expect.Same(t, "files after learn and replay", before, contents(t, w.Dir, w.State))
	for _, word := range []string{".env", "docs", "secrets", ".github", "policies"} {
		if strings.Contains(draft.Stdout, word) {
			t.Errorf("the draft names %s:\n%s", word, draft.Stdout)
		}
	}

	w.Must("learn", "--write")
	before[w.Path("policies/learned.cedar")], before[w.Path("policies/learned.test.toml")] = draft.Stdout, cases
	expect.Same(t, "files after --write", before, contents(t, w.Dir, w.State))
	ends(t, w.Run("lint", "--strict"), 0, "no findings")
	ends(t, w.Run("test", "--strict"), 0, " 0 failed")
	ends(t, w.Run("replay"), 1, "18 calls: 4 would change, 0 unknown, 14 the same")
	ends(t, w.Run("learn", "--missing"), 1, "nothing to propose")

	must(t, os.RemoveAll(w.Path("notes")))
	w.Must("trust", "--yes")
	enforced := wrapFilesystem(w, "")
	for _, c := range append(work, write("notes/new.md")) {
		enforced.call(ran, c.tool, c.arguments)
	}
	before = contents(t, w.Dir)
	for _, c := range []toolCall{write("README.md"), write("src/other.go"), write("notes/.env"), write("notes/.envrc"),
		write(".github/workflows/ci.yml"), read("go.mod")} {
		enforced.call("scope_not_allowed", c.tool, c.arguments)
	}
	enforced.call("no_matching_policy", "read_text_file", `{"path":".env"}`)
	wrapFilesystem(w, "--profile review").call("missing_role", "write_file", write("notes/other.md").arguments)
	expect.Same(t, "files after the refusals", before, contents(t, w.Dir))
}

// The hook only judges, so none of these commands runs.
func TestLearnFromAHook(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	bash := func(line string) toolCall { return toolCall{"Bash", `{"command":"` + line + `"}`} }
	fetch := func(url string) toolCall { return toolCall{"WebFetch", `{"url":"` + url + `","prompt":"x"}`} }
	work := []toolCall{bash("go test ./..."), bash("cat README.md"), bash("git status"), bash("npm install"),
		fetch("https://example.org/a")}
	for _, c := range append([]toolCall{bash("frobnicate")}, work...) {
		expect.Same(t, c.arguments, "", hook(w, c.tool, c.arguments, "--observe"))
	}
	for _, c := range []toolCall{bash("knotrust trust --yes"), {"Write", `{"file_path":"policies/more.cedar","content":"x"}`}} {
		expect.Holds(t, hook(w, c.tool, c.arguments, "--observe"), `"deny"`, "self_protection")
	}

	missing := testenv.Lines[learn.Draft](t, w.Must("learn", "--missing", "--json"))[0]
	expect.Same(t, "calls read, and learned from", []int{8, 2}, []int{missing.Calls, missing.Learned})

	// Beside the starter policy first, and then alone.
	ends(t, w.Run("learn", "--write"), 0, `cannot tell what "frobnicate" touches`, "refused and did not run")
	ends(t, w.Run("lint", "--strict"), 0)
	ends(t, w.Run("test", "policies/learned.test.toml"), 0)
	must(t, os.Remove(w.Path("policies/starter.cedar")))
	w.Must("trust", "--yes")
	for _, c := range append(work, fetch("https://example.org/b")) {
		expect.Same(t, c.arguments, "", hook(w, c.tool, c.arguments))
	}
	for _, c := range []toolCall{bash("frobnicate"), bash("cat go.mod"), bash("npm publish"), fetch("https://example.com/"),
		fetch("http://example.org/a")} {
		expect.Holds(t, hook(w, c.tool, c.arguments), `"deny"`)
	}
}

func TestLearnOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	ends(t, w.Run("learn"), 2, "--observe")
	hook(w, "Write", `{"file_path":"a.md","content":"x"}`, "--observe")
	w.Write("policies/mine.test.toml", "# mine")
	before := contents(t, w.Dir)
	for name, cause := range map[string]string{"starter": "starter.cedar exists", "mine": "mine.test.toml exists",
		"../up": "letters and digits"} {
		ends(t, w.Run("learn", "--write", "--name", name), 2, cause)
	}
	expect.Same(t, "files", before, contents(t, w.Dir))
}
