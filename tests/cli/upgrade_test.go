package cli

import (
	"path"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// earlier returns a trusted workspace as the first release's init left it, after the edit.
func earlier(t *testing.T, edit func(name, text string) string) *testenv.Workspace {
	t.Helper()
	w := testenv.Bare(t)
	const config = `version = 1
project = "shop"

[profiles]
review = []
edit = ["code_writer", "test_runner"]

[labels]
writable = ["src/**"]
`
	w.Write("knotrust.toml", edit("knotrust.toml", config+starter.ListsV1))
	for _, f := range starter.Files() {
		w.Write(f.Name, edit(f.Name, f.Earlier[0]))
	}
	w.Must("trust", "--yes")
	return w
}

func unedited(_, text string) string { return text }

func outcome(w *testenv.Workspace, line string) string {
	word, _, _ := strings.Cut(w.Run("check", "shell", "command="+line).Stdout, " ")
	return word
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	w := earlier(t, unedited)
	expect.Same(t, "a secret that the lists lack", "DENY", outcome(w, "cat prod.env"))
	expect.Same(t, "an install before", "DENY", outcome(w, "npm ci"))

	declined := w.Pipe("n\n", "init", "--upgrade")
	expect.Holds(t, declined.Stdout, `+@id("write-workspace")`, `+profile = "pair"`, "Nothing was changed")
	expect.Same(t, "the policy after a no", starter.Files()[0].Earlier[0], w.Read(starter.PolicyFile))
	expect.Holds(t, w.Run("init", "--upgrade").Stderr, "pass --yes")

	expect.Holds(t, w.Must("init", "--upgrade", "--yes"), "Upgraded, and trusted")
	for _, f := range starter.Files() {
		expect.Same(t, f.Name, f.Text, w.Read(f.Name))
	}
	expect.Same(t, "an install after", "ASK", outcome(w, "npm ci"))
	expect.Holds(t, w.Must("trust"), "Nothing changed")
	expect.Holds(t, w.Must("init", "--upgrade"), "up to date")
}

func TestUpgradeKeepsEdits(t *testing.T) {
	t.Parallel()
	const own = "\n@id(\"no-notes\")\nforbid (principal, action, resource in Path::\"notes\");\n"
	w := earlier(t, func(name, text string) string {
		if name == starter.PolicyFile {
			text = strings.Replace(text, `Label::"secret"] };`, `Label::"secret"] || resource in Path::"generated" };`, 1) + own
		}
		text = strings.Replace(text, "secret = [", `secret = ["customers/**",`, 1)
		return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	})
	w.Write("policies/unseen.cedar", `@id("unseen") permit (principal, action, resource == Path::"a");`)
	out := w.Run("init", "--upgrade", "--yes")
	expect.Same(t, "the status", 1, out.Code)
	expect.Holds(t, out.Stdout, "policies/starter.cedar:17: conflict", `+unless { principal in Role::"supervised"`, "knotrust trust")
	expect.Holds(t, w.Read(starter.PolicyFile), "@id(\"write-workspace\")\r\n")
	for _, line := range []string{"touch generated/a", "touch notes/a", "cat customers/a"} {
		expect.Same(t, line, "DENY", outcome(w, line))
	}
	expect.Same(t, "a write under pair", "ALLOW", outcome(w, "touch Makefile"))
	expect.Holds(t, w.Run("trust").Stdout, `+@id("unseen")`)
}

func TestAnUpgradeThatDoesNotLoadChangesNothing(t *testing.T) {
	t.Parallel()
	w := earlier(t, unedited)
	w.Policy("mine", `@id("write-workspace") permit (principal, action, resource == Path::"a");`)
	expect.Holds(t, w.Run("init", "--upgrade", "--yes").Stderr, "nothing was changed", "write-workspace")
	expect.Holds(t, w.Must("trust"), "Nothing changed")
}

func TestWithoutSupervisionTheStarterAllowsWhatItAlwaysDid(t *testing.T) {
	t.Parallel()
	const unsupervised = `@id("unsupervised") forbid (principal in Role::"supervised", action, resource);`
	w := testenv.New(t)
	w.Write(path.Join("first", "all.cedar"), starter.Files()[0].Earlier[0]+unsupervised)
	w.Policy("unsupervised", unsupervised)
	expect.Holds(t, w.Must("diff", "first"), "actions: 17 equal\n")
}

func TestTheProgramGuardsItself(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	expect.Holds(t, w.Run("check", "repo.write.files", "path="+testenv.Binary(t)).Stdout, "DENY", "self_protection")
}
