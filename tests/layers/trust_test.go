package layers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func grantFrobnicate(w *testenv.Workspace) {
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other", "--resource", "frobnicate")
}

func move(w *testenv.Workspace, to string) *testenv.Workspace {
	if err := os.Rename(w.Dir, w.Path(to)); err != nil {
		w.T.Fatal(err)
	}
	return at(w, to)
}

func copyFiles(from, to *testenv.Workspace) {
	for _, name := range []string{"knotrust.toml", "policies/starter.cedar"} {
		to.Write(name, from.Read(name))
	}
}

func TestARepositoryIsKnownByMoreThanItsPath(t *testing.T) {
	w := testenv.Bare(t)
	git(w, "remote", "add", "origin", "https://github.com/example/shop.git")
	w.Must("init")
	grantFrobnicate(w)
	moved := move(w, "../moved")

	successor := beside(moved, "repo")
	expect.Holds(t, successor.Run("check", "shell", "ls").Stderr, "no knotrust.toml")
	stranger := beside(moved, "stranger")
	for _, other := range []*testenv.Workspace{successor, stranger} {
		git(other, "remote", "add", "origin", "https://github.com/other/shop.git")
		copyFiles(moved, other)
		other.Must("trust", "--yes")
		want(other, "frobnicate", ask)
	}
}

func TestAMovedRepositoryKeepsItsLog(t *testing.T) {
	w := testenv.New(t)
	grantFrobnicate(w)
	moved := move(w, "../moved")
	moved.Must("trust", "--yes")
	want(moved, "frobnicate", "allow")
}

func TestUntrustedFilesInASubfolderTakeNothingFromTheWorkspace(t *testing.T) {
	w := testenv.New(t)
	w.Must("init", "--user")
	w.Policy("team", `forbid (principal, action, resource in Path::"docs");`)
	w.Write("docs/knotrust.toml", `project = "inner"`)
	w.Write("docs/policies/all.cedar", permitAll)
	want(at(w, "docs"), "cat guide.md", "deny untrusted_config")
}

func TestATaskAndTheCopiesOutlastInit(t *testing.T) {
	w := testenv.Bare(t)
	w.Must("init", "--user")
	want(w, "rm README.md", "allow")
	w.Must("task", "start", "T", "--profile", "review")
	w.Must("init")
	want(w, "touch src/new.go", "deny missing_role")
	expect.Holds(t, w.Must("undo", "--list"), "README.md")
}

func TestFilesThatReturnAfterTheirRemovalAreUnreviewed(t *testing.T) {
	w := testenv.New(t)
	w.Must("init", "--user")
	config := w.Read("knotrust.toml")
	os.Remove(w.Path("knotrust.toml"))
	w.Must("trust", "--yes")
	w.Write("knotrust.toml", config+"# changed\n")
	want(w, "ls", "allow")
	os.Remove(w.Path("knotrust.toml"))
	want(w, "ls", "allow")
}

func TestAnUnboundWorkspaceCannotLeaveItsLogByANewID(t *testing.T) {
	w := testenv.Bare(t)
	w.Must("init", "--profile", "review")
	w.Must("init", "--user")
	os.RemoveAll(filepath.Join(w.State, "workspaces"))
	w.Write("knotrust.toml", "project = \"fresh\"\nprofile = \"edit\"\n")
	want(w, "touch src/new.go", "deny missing_role")
}

func TestAWorktreesOwnTrustAndTaskInTheLogStillHold(t *testing.T) {
	w := testenv.New(t)
	commit(w)
	git(w, "worktree", "add", "-q", "../tree")
	tree := at(w, "../tree")
	// Without its link to git, the folder gets records under its own path.
	link := tree.Read(".git")
	os.Remove(tree.Path(".git"))
	git(tree, "init", "-q")
	git(tree, "remote", "add", "origin", w.Dir)
	tree.Policy("own", `forbid (principal, action, resource in Path::"docs");`)
	tree.Must("task", "start", "T", "--profile", "review")
	os.RemoveAll(tree.Path(".git"))
	tree.Write(".git", link)

	tree.Write("policies/own.cedar", "// nothing")
	want(tree, "cat docs/guide.md", "deny forbidden")
	want(tree, "touch src/new.go", "deny missing_role")
	tree.Must("task", "end")
	tree.Must("trust", "--yes")
	want(tree, "cat docs/guide.md > src/new.go", "allow")
}

func TestAMistakeShowsNothingOfALinkedSecret(t *testing.T) {
	w := testenv.New(t)
	if err := os.Symlink("../.env", w.Path("policies/x.cedar")); err != nil {
		t.Fatal(err)
	}
	out := w.Pipe(`{"tool_name":"Bash","tool_input":{"command":"ls"}}`, "hook", "codex")
	expect.Holds(t, out.Stderr, "is a link to a file whose name does not end in .cedar")
	expect.Same(t, "the secret is shown", false, strings.Contains(out.Stderr, "DB_PASSWORD"))
}
