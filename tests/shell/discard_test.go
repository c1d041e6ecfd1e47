package shell

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestDiscardingWorkAsks(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		sh(w, `echo build/ >> .git/info/exclude; mkdir src/build; echo o > src/build/o
			echo work >> src/app.go; echo work > tests/new_test.go`)
		expectAll(t, w, `
			ask rm -rf src
			ask rm -r tests/
			ask rm src/*.go
			ask cd src && rm -f *.go
			ask for f in tests/*; do rm "$f"; done
			ask find src -delete
			ask find tests -name '*_test.go' -exec rm {} +
			ask git ls-files -m | xargs rm
			ask mv src/app.go src/util && rm -r src/util
			ask truncate -s 0 src/*.go
			ask find src -name '*.go' -exec truncate -s0 {} +
			allow truncate -s 0 src/app.go
			ask git rm -rf src
			ask git restore src
			ask git restore src/app.go
			ask git checkout -- src
			ask git checkout HEAD src/app.go
			ask git merge --abort
			ask git rebase --skip
			ask git show HEAD:src/app.go > src/app.go
			ask git cat-file -p HEAD:src/app.go | tee src/app.go
			ask git reset --hard
			ask make clean-db
			ask npm run test:clean-database
			allow rm src/app.go
			allow rm -f tests/new_test.go
			allow git rm -f src/app.go
			allow rm -rf src/build src/util src/missing
			allow find src -name o -delete
			allow git rm -r src/util
			allow git restore src/util tests
			allow git restore --staged src
			allow git show HEAD:src/app.go > src/old.go
			allow git stash
			allow make clean`)
		for _, d := range judge(w, []string{"rm -rf src", "git restore src"}) {
			if !strings.Contains(d.Message, "src/app.go") || !strings.Contains(d.Message, "stash") {
				t.Errorf("the message names neither the work nor a way to keep it: %s", d.Message)
			}
		}
	})
}

func TestAbortingAnUntouchedConflictLosesNothing(t *testing.T) {
	w := commitAll(testenv.New(t))
	sh(w, `git switch -qc side; echo side > src/app.go; git commit -qam side
		git switch -q main; echo main > src/app.go; git commit -qam main; git merge -q side || :`)
	expectAll(t, w, "allow git merge --abort\nallow git checkout --theirs src/app.go")
	w.Write("src/app.go", "resolved")
	expectAll(t, w, "ask git merge --abort")
}

func TestSwitchesAreJudgedOnWhatTheyDestroy(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		sh(w, `git switch -qc notes; mkdir src/local; echo old > src/local/notes; git add src; git commit -qm notes
			git switch -q main; echo src/local >> .git/info/exclude; echo mine > src/local`+onceCommitted+`
			git branch safe HEAD~1; git update-ref refs/remotes/origin/old leak
			git switch -qc again; git add -f .env; git commit -qm again; git switch -q main; echo CANARY-live > .env`)
		expectAll(t, w, `
			deny git checkout HEAD~2 && git checkout main
			deny git switch --detach leak
			deny git switch -c topic leak
			deny git checkout old
			deny git checkout -
			deny git checkout leak -- .
			deny git revert HEAD~1
			deny git cherry-pick leak
			deny git merge again
			deny git rebase origin/main
			deny git reset --hard leak
			deny git checkout safe && git checkout HEAD~1
			deny git clean -fdx
			deny git stash --all
			ask git switch notes
			ask git merge notes
			allow git switch safe
			allow git checkout -b topic
			allow git checkout HEAD~3
			allow git revert HEAD
			allow git merge safe
			allow git rebase HEAD~1`)
	})
}

func TestGitCannotRemoveAnIgnoredHook(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	w.Write(".claude/settings.local.json", "{}")
	sh(w, "rm -r .env config; echo .claude/settings.local.json >> .git/info/exclude")
	expectAll(t, w, `
		allow git add -A && git stash -u
		deny git add -f .claude/settings.local.json
		deny git add -f .claude
		deny git stash -a
		deny git clean -fdX`)
}

func TestASwitchThatRemovesATrackedHookAsks(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	w.Write(".codex/hooks.json", `{"command": "knotrust hook codex"}`)
	expectAll(t, w, "ask git add -A\nallow git add src")
	sh(w, `git branch before; git add -A; git commit -qm hook
		git switch -qc longer; echo >> .codex/hooks.json; git commit -qam longer; git switch -q main`)
	expectAll(t, w, "ask git switch before\nask git revert HEAD\nallow git switch longer\nallow git merge longer")
}
