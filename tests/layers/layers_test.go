// Package layers tests an organisation's, a user's and a repository's rules together.
package layers

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	userLayer = "../home/.config/knotrust/"
	permitAll = "permit (principal, action, resource);\n"
	ask       = "ask approval_required"
)

type object = map[string]any

// tool sends a Codex hook one call, and returns its record and whether it would run.
func tool(w *testenv.Workspace, name string, input object, flags ...string) (*audit.Record, bool) {
	w.T.Helper()
	text, _ := json.Marshal(object{"hook_event_name": "PreToolUse", "cwd": w.Dir, "tool_name": name, "tool_input": input})
	out := w.Pipe(string(text), append([]string{"hook", "codex", "--hold", "0s"}, flags...)...)
	records := testenv.Lines[*audit.Record](w.T, w.Must("audit", "export"))
	for _, r := range slices.Backward(records) {
		if r.Kind == audit.KindDecision {
			return r, out.Code == 0
		}
	}
	w.T.Fatalf("no decision was recorded: %+v", out)
	return nil, false
}

// want compares the outcome and reason of a live shell line.
func want(w *testenv.Workspace, line, want string) *audit.Record {
	w.T.Helper()
	r, _ := tool(w, "Bash", object{"command": line})
	expect.Same(w.T, line+": "+r.Message, want, strings.TrimSpace(string(r.Outcome)+" "+r.Reason))
	return r
}

func git(w *testenv.Workspace, args ...string) {
	w.T.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.org"}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.T.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

func commit(w *testenv.Workspace) {
	git(w, "add", "-A")
	git(w, "commit", "-qm", "Change")
}

// at returns the same home and state, working in another folder.
func at(w *testenv.Workspace, rel string) *testenv.Workspace {
	other := *w
	other.Dir = w.Path(rel)
	return &other
}

// beside returns a new repository that shares w's home and state.
func beside(w *testenv.Workspace, name string) *testenv.Workspace {
	other := at(w, "../"+name)
	other.Write("src/app.go", "package app\n")
	git(other, "init", "-q")
	return other
}

func TestTheUsersLayerGuardsEveryRepositoryAndAddsNoFile(t *testing.T) {
	w := testenv.Bare(t)
	commit(w)
	w.Must("init", "--user")
	other := beside(w, "other")
	want(w, "cat src/app.go", "allow")
	denied := want(at(w, "src"), "cat ../.env", "deny missing_role")
	expect.Same(t, "the workspace", w.Dir, denied.Workspace)
	expect.Holds(t, w.Must("explain"), "~/.config/knotrust/policies/starter.cedar")
	expect.Holds(t, want(w, "touch .github/workflows/x.yml", ask).Message, "of the user layer")
	want(w, "echo x > "+w.Path(userLayer+"policies/mine.cedar"), "deny self_protection")
	want(w, "touch knotrust.toml", "deny self_protection")

	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other", "--resource", "frobnicate")
	want(w, "frobnicate", "allow")
	want(other, "frobnicate", ask)
	expect.Same(t, "the other repository's log", false, strings.Contains(other.Must("audit", "export"), ".env"))

	git(w, "init", "-q", "src/nested")
	expect.Same(t, "a nested repository's workspace", w.Dir, want(at(w, "src/nested"), "ls", "allow").Workspace)
	os.RemoveAll(w.Path("src/nested"))
	status := exec.Command("git", "status", "--porcelain")
	status.Dir = w.Dir
	if out, err := status.Output(); err != nil || len(out) > 0 {
		t.Errorf("git status: %v %s", err, out)
	}
	expect.Holds(t, at(w, "../home").Run("check", "shell", "ls").Stderr, "too wide to be a workspace")
}

func TestTheUsersLayerIsPersonalRulesBesideARepositorysOwn(t *testing.T) {
	w := testenv.New(t)
	w.Must("init", "--user")
	w.Write("policies/starter.cedar", strings.Replace(w.Read("policies/starter.cedar"), `Role::"test_runner"`, `Role::"admin"`, 1))
	w.Must("trust", "--yes")
	want(w, "go test ./...", "deny missing_role") // the user's starter permits nothing here
	want(w, "touch Makefile", ask)                // nor does the user's profile count

	w.Write(userLayer+"policies/mine.cedar", `
@id("read-workspace") forbid (principal, action, resource in Path::"docs");
permit (principal, action == Action::"shell.run.other", resource) when { resource.program == "frobnicate" };`)
	want(w, "frobnicate", "allow")
	expect.Holds(t, want(w, "cat docs/guide.md", "deny forbidden").Message, `"user:read-workspace" of the user layer (~/.config/knotrust/policies/mine.cedar:2)`)
}

func TestAnUntrustedCloneRunsUnderTheUsersPolicyAndItsOwnForbids(t *testing.T) {
	w := testenv.Bare(t)
	w.Must("init", "--user")
	w.Write("knotrust.toml", `project = "theirs"`)
	w.Write("policies/theirs.cedar", permitAll+`forbid (principal, action, resource in Path::"docs");`)
	want(w, "cat src/app.go", "allow")
	want(w, "cat .env", "deny missing_role")
	want(w, "cat docs/guide.md", "deny forbidden")
	w.Must("trust", "--yes")
	want(w, "cat .env", "allow")
}

func TestABrokenLayerIsNamedAndDenies(t *testing.T) {
	for file, test := range map[string]struct{ text, says string }{
		"knotrust.toml":       {"\ntrust_locale = true", "~/.config/knotrust/knotrust.toml:2:1: unknown key"},
		"policies/mine.cedar": {"\n\npermit (", "~/.config/knotrust/policies/mine.cedar:3"},
	} {
		w := testenv.New(t)
		w.Write(userLayer+file, test.text)
		out := w.Pipe(`{"tool_name":"Bash","tool_input":{"command":"ls"}}`, "hook", "codex")
		expect.Same(t, "the hook's status", 2, out.Code)
		expect.Holds(t, out.Stderr, test.says)
		expect.Holds(t, w.Run("lint").Stdout, strings.TrimSuffix(test.says, ":1: unknown key"))
	}
	w := testenv.New(t)
	w.Env = append(w.Env, "KNOTRUST_ORG="+w.Path("../missing"))
	expect.Holds(t, w.Run("check", "shell", "ls").Stderr, "KNOTRUST_ORG")
}

func TestACopiedProjectIDClaimsNoGrants(t *testing.T) {
	w := testenv.New(t)
	commit(w)
	git(w, "remote", "add", "origin", "https://github.com/example/shop.git")
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other", "--resource", "frobnicate")

	for origin, answer := range map[string]string{"git@github.com:example/shop.git": "allow", "https://github.com/other/shop.git": ask, "": ask} {
		other := beside(w, fmt.Sprint("copy", len(origin)))
		if origin != "" {
			git(other, "remote", "add", "origin", origin)
		}
		for _, name := range []string{"knotrust.toml", "policies/starter.cedar"} {
			other.Write(name, w.Read(name))
		}
		other.Must("trust", "--yes")
		want(other, "frobnicate", answer)
	}
}

func TestAPulledChangeNarrowsAtOnceAndWidensAfterTrust(t *testing.T) {
	w := testenv.New(t)
	commit(w)
	git(w, "clone", "-q", ".", "../upstream")
	upstream := at(w, "../upstream")
	upstream.Write("policies/team.cedar", `// a comment
permit (principal, action == Action::"shell.run.other", resource);
forbid (principal, action, resource in Path::"docs");`)
	upstream.Write("knotrust.toml", regexp.MustCompile(`(?m)^secret = \[`).ReplaceAllString(w.Read("knotrust.toml"), `$0"README.md", "!.env", `))
	commit(upstream)
	git(w, "pull", "-q", upstream.Dir)

	want(w, "go test ./... && cat src/app.go > tests/copy.go", "allow")
	expect.Holds(t, want(w, "cat docs/guide.md", "deny forbidden").Message, "nobody has trusted yet")
	want(w, "cat README.md", "deny missing_role")
	want(w, "cat .env", "deny missing_role")
	want(w, "frobnicate", ask)
	w.Must("trust", "--yes")
	want(w, "frobnicate", "allow")

	git(w, "checkout", "-q", "HEAD~1")
	expect.Holds(t, w.Must("trust"), "Nothing changed")
	want(w, "cat docs/guide.md", "allow")
}

func TestAnUnreviewedProjectIDOrStoreMovesNothing(t *testing.T) {
	w := testenv.New(t)
	w.Must("task", "start", "T", "--profile", "review")
	w.Write("knotrust.toml", "project = \"fresh\"\nprofile = \"edit\"\n")
	expect.Same(t, "the task", "T", want(w, "touch src/new.go", "deny missing_role").Task)
}

func TestTheLastTrustedFilesHoldWhenTheyAreGone(t *testing.T) {
	w := testenv.New(t)
	w.Must("init", "--user")
	w.Policy("team", `forbid (principal, action, resource in Path::"docs");`)
	for _, name := range []string{"policies", "knotrust.toml"} {
		os.RemoveAll(w.Path(name))
		want(w, "cat src/app.go", "allow")
		want(at(w, "src"), "cat ../docs/guide.md", "deny forbidden")
	}
	expect.Holds(t, w.Must("trust", "--yes"), "-forbid")
	want(w, "cat docs/guide.md", "allow")
}

func TestAWorktreeSharesTrustTaskAndGrants(t *testing.T) {
	w := testenv.New(t)
	commit(w)
	w.Must("task", "start", "T")
	w.Must("grant", "issue", "--for", "1h", "--action", "repo.write.files", "--resource", "Makefile")
	git(w, "worktree", "add", "-q", "../tree")
	tree := at(w, "../tree")
	expect.Same(t, "the task", "T", want(tree, "touch Makefile src/new.go", "allow").Task)

	// A folder that only says that it is a worktree is none.
	pretender := at(w, "../pretender")
	pretender.Write(".git", tree.Read(".git"))
	for _, name := range []string{"knotrust.toml", "policies/starter.cedar"} {
		pretender.Write(name, w.Read(name))
	}
	want(pretender, "ls", "deny untrusted_config")
}

func TestEachConfigurationFileOfAFolderHasItsOwnTrust(t *testing.T) {
	w := testenv.New(t)
	w.Write("second.toml", "project = \"second\"\nprofile = \"review\"")
	w.Must("trust", "--yes", "--config", "second.toml")
	want(w, "touch src/new.go", "allow")
	for _, name := range []string{"second.toml", "mistyped.toml"} {
		out := w.Pipe(`{"tool_name":"Bash","tool_input":{"command":"touch src/new.go"}}`, "hook", "codex", "--config", name)
		expect.Same(t, name, 2, out.Code)
	}
}

func TestTheReleasedStateFolderNeedsNoBinding(t *testing.T) {
	w := testenv.New(t)
	os.RemoveAll(filepath.Join(w.State, "workspaces"))
	w.Write("policies/more.cedar", permitAll)
	want(w, "ls", "allow")
	want(w, "frobnicate", ask)
}
