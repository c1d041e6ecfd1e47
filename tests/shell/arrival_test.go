package shell

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// withToken leaves secrets on the branch "token" alone, and a harmless file on "plain".
const withToken = `
	rm -rf .env config; git add -A; git commit -qm tidy --allow-empty
	git switch -qc plain; echo x > src/plain.go; git add -A; git commit -qm plain; git switch -q main
	git switch -qc token; echo //r/:_authToken=CANARY > src/.npmrc; echo K=CANARY > src/prod.env
	git add -Af src; git commit -qm token; git switch -q main
`

func TestFilesThatALineBringsAreJudgedWhereItReadsThem(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		sh(w, withToken)
		expectAll(t, w, `
			deny git switch token && cat src/.npmrc
			deny git switch token && rg K src
			deny git merge token && cat src/prod*
			deny git cherry-pick token && grep -r K src
			deny git worktree add .worktrees/x token && grep -r K .worktrees/x/src
			deny git worktree add .worktrees/token && cat .worktrees/token/src/.npmrc
			deny git worktree add -b x .worktrees/x token && git show x
			stop git worktree add .worktrees/x token && git -C .worktrees/x show
			allow git switch token && cat src/app.go
			allow git switch token && rg K tests
			allow git switch token && rg -t go K src
			allow git switch plain && rg K src`)
	})
}

func TestFlagsThatWidenAPatchAreJudgedInTheSandboxToo(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, `git add -f .env; echo more >> src/app.go; git commit -qam both`)
	expectAll(t, w, `
		allow git log -p -- src
		deny git log -p --full-diff -- src
		deny git log --dd
		deny git log --remerge-diff`, "--contained")
}

func TestAVersionThatGitCannotGiveIsNotCleared(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, `echo //r/:_authToken=CANARY > src/.npmrc; git add -f src/.npmrc; git commit -qm token
		echo save-exact=true > src/.npmrc; git commit -qam clean`)
	id := strings.TrimSpace(sh(w, "git rev-parse HEAD~1:src/.npmrc"))
	// With its end cut off, git still finds the object, and fails while it prints it.
	object := filepath.Join(".git", "objects", id[:2], id[2:])
	sh(w, "chmod u+w "+object)
	if err := os.Truncate(filepath.Join(w.Dir, object), 30); err != nil {
		t.Fatal(err)
	}
	expectAll(t, w, "deny git show HEAD")
}

func TestASubmodulesEarlierVersionsAreJudgedByContent(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, `git init -q lib; cd lib; echo //r/:_authToken=CANARY > .npmrc; git add .; git commit -qm token; cd ..
		git add lib; git commit -qm lib
		cd lib; echo save-exact=true > .npmrc; git commit -qam clean`)
	expectAll(t, w, "deny git diff --submodule=diff\nallow git diff")
}

func TestASearchPassesOverAnEmptyKeyButNotAPipe(t *testing.T) {
	w := testenv.Pair(t)
	sh(w, `mkdir empty piped; : > empty/a.key; mkfifo piped/a.key`)
	expectAll(t, w, "allow grep -R K empty\ndeny cat empty/a.key\ndeny grep -R K piped")
}

func TestTheTempFoldersOfMacOSAreTempOnlyThere(t *testing.T) {
	want := "ask"
	if runtime.GOOS == "darwin" {
		want = "allow"
	}
	expectAll(t, testenv.Pair(t), want+" touch /private/tmp/a\n"+want+" touch /var/folders/a/b/T/c")
}
