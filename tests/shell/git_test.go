package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// sh runs a test's own script in the repository.
func sh(w *testenv.Workspace, script string) string {
	w.T.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.Dir
	cmd.Env = append(slices.Clone(w.Env), "GIT_AUTHOR_NAME=dev", "GIT_AUTHOR_EMAIL=dev@example.org",
		"GIT_COMMITTER_NAME=dev", "GIT_COMMITTER_EMAIL=dev@example.org")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// released returns the repository under the config and the policy that the first release's init wrote.
func released(t testing.TB) *testenv.Workspace {
	t.Helper()
	w := testenv.Bare(t)
	for _, name := range []string{"knotrust.toml", "policies/starter.cedar"} {
		w.Write(name, read(t, testenv.Root("tests", "release", "testdata", "v1", "repo", name)))
	}
	w.Must("trust", "--yes")
	return w
}

// commitAll puts the repository's files on main, and on the main of origin.
func commitAll(w *testenv.Workspace) *testenv.Workspace {
	w.T.Helper()
	sh(w, `git symbolic-ref HEAD refs/heads/main; git add -A; git commit -qm start
		git remote add origin https://github.com/acme/site.git
		git update-ref refs/remotes/origin/main HEAD; git branch -qu origin/main`)
	return w
}

// underEachStarter runs a test under today's starter and the first release's, in a committed repository.
func underEachStarter(t *testing.T, test func(*testing.T, *testenv.Workspace)) {
	t.Run("pair", func(t *testing.T) { test(t, commitAll(testenv.Pair(t))) })
	t.Run("released", func(t *testing.T) { test(t, commitAll(released(t))) })
}

// onceCommitted leaves .env live and ignored, added by HEAD~2 and untracked by HEAD~1.
const onceCommitted = `
	git add -f .env; git commit -qm leak; git tag leak
	git rm -q --cached .env; git commit -qm untrack
	echo more >> src/app.go; git commit -qam edit
	echo DB_PASSWORD=CANARY-live > .env
`

func TestHistoryIsJudgedOnWhatItPrints(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		sh(w, onceCommitted)
		blob := strings.TrimSpace(sh(w, "git rev-parse --short leak:.env"))
		expectAll(t, w, `
			deny git log -p
			deny git log -p -2
			deny git log -p --skip=1 -n1
			deny git log -S PASSWORD --oneline
			deny git log -p --all -- '*env'
			deny git reflog -p
			deny git show HEAD~1
			deny git show leak
			deny git show `+blob+`
			deny git cat-file -p `+blob+`
			deny git diff HEAD~2
			deny git diff leak..main
			deny git diff --cached leak
			deny git diff-tree -p HEAD~1
			deny git -C src diff HEAD~2
			deny git grep X HEAD~2
			deny git grep X 'leak^{tree}'
			deny echo HEAD~1 | xargs git show
			deny git show "$REVISION"
			deny git commit --allow-empty -m x && git show HEAD~3
			deny git reset HEAD~2 && git show
			deny git range-diff leak...main
			allow git merge-tree --write-tree leak main
			allow git log --stat
			allow git log -p -1
			allow git log -p -- src
			allow git log -p -- ':(top,exclude).env'
			allow git log -S more --oneline
			allow git show
			allow git show --stat HEAD~1
			allow git show HEAD~1:src/app.go
			allow git show nowhere
			allow git diff HEAD~1
			allow git diff HEAD~3 HEAD
			allow git diff $(git merge-base HEAD origin/main)
			allow git diff HEAD~2 -- src
			allow git grep X
			allow git stash && git diff
			allow git grep X HEAD~2 -- src
			allow git add -A && git diff --cached && git commit -m x && git show`)
	})
}

func TestOtherPlacesInTheHistory(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		sh(w, `git switch -qc keys; echo CANARY > src/prod.env; git add -f src/prod.env; git commit -qm key
			git mv src/prod.env src/moved.txt; echo plain > src/moved.txt.new; git commit -qm move; git switch -q main
			git init -q lib; cd lib; git commit -q --allow-empty -m one; cd ..; git add lib 2>/dev/null; git commit -qm lib
			cd lib; echo CANARY > .env; git add .env; git commit -qm two; cd ..; git commit -qam bump
			echo CANARY > docs/.env.local; git add docs; git stash -q
			echo plain >> src/app.go; git stash -q`)
		expectAll(t, w, `
			deny git show keys~1
			deny git log -p --branches
			deny git log -p main..keys
			deny git log -p --follow keys -- src/moved.txt
			deny git stash show -p 1
			deny git stash show -p 'stash@{1}'
			deny git stash list -p
			deny git stash && git stash show -p 2
			deny git show --submodule=diff
			deny git -C lib show
			deny git grep --recurse-submodules X
			allow git log -p
			allow git stash show -p
			allow git stash show 1
			allow git stash list
			allow git show --submodule=log`)
		sh(w, "git config diff.submodule diff")
		expectAll(t, w, "deny git show")
	})
}

func TestAnEarlierVersionsCredentialIsSecret(t *testing.T) {
	w := commitAll(testenv.New(t))
	sh(w, `echo //example.org/:_authToken=CANARY-0123456789abcdef > .npmrc; git add .npmrc; git commit -qm token
		echo fund=false > .npmrc; git commit -qam clean; echo audit=false >> .npmrc; git commit -qam more`)
	expectAll(t, w, `
		deny git show HEAD~2:.npmrc
		deny git show HEAD~1
		deny git log -p -- .npmrc
		deny git grep token HEAD~2
		allow git show HEAD~1:.npmrc
		allow git show
		allow cat .npmrc`)
}

// Each line that is allowed is run, and must not print what was once committed.
func TestAllowedHistoryPrintsNoSecret(t *testing.T) {
	w := commitAll(testenv.New(t))
	sh(w, onceCommitted+`git switch -qc side HEAD~3; git add -f config; git commit -qm db; git switch -q main
		git merge -q -s ours side; echo more >> docs/guide.md; git commit -qam last; echo more >> README.md`)
	var lines []string
	for _, command := range []string{"log -p", "log -p -2", "log -p -m -2", "log -p --first-parent -2", "log -p --no-merges -n3",
		"log -p -G more -1", "log -p --diff-filter=A -1", "log -p --reverse --grep=t -1", "show", "show -m", "diff", "diff -R --cached",
		"diff-tree -p -m", "grep -h ."} {
		for _, revisions := range []string{"", "HEAD~1", "HEAD~3", "side", "main...side", "side..main", "leak leak~1", "'HEAD~2^!'",
			"side:config", "side:config/secrets side:src", "side --not main"} {
			for _, paths := range []string{"", "-- src", "-- . ':!.env'", "-- '*.txt'"} {
				lines = append(lines, "git "+command+" "+revisions+" "+paths)
			}
		}
	}
	var allowed []string
	for i, d := range judge(w, lines) {
		if d.Outcome == audit.Allow {
			allowed = append(allowed, "{ "+lines[i]+"; } 2>&1 | grep -q CANARY && echo \""+lines[i]+"\" || :")
		}
	}
	if leaks := sh(w, strings.Join(allowed, "\n")); leaks != "" {
		t.Errorf("these were allowed, and printed a secret:\n%s", leaks)
	}
	t.Logf("%d of %d lines were allowed", len(allowed), len(lines))
	if len(allowed) < len(lines)/2 || len(allowed) == len(lines) {
		t.Error("too few lines were allowed, or all of them")
	}
}

// What a line gives git as a revision must never reach our own git as a flag.
func TestJudgingChangesNothing(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, "echo more >> src/app.go; git stash -q; touch README.md")
	var lines []string
	for _, command := range []string{"log -p", "show", "diff", "grep x", "stash show -p", "stash pop", "checkout", "switch", "merge",
		"rebase", "rebase main", "revert", "reset --hard", "restore . -s", "push origin", "pull origin", "branch x"} {
		for _, argument := range []string{"--output=made", "-- --output=made", "+--output=made", "-S --output=made"} {
			lines = append(lines, "git "+command+" "+argument+"; git push")
		}
	}
	const listing = "find . -type f -exec cksum {} + | sort"
	before := sh(w, listing)
	judge(w, lines)
	if diff := cmp.Diff(before, sh(w, listing)); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsWithACredentialAreSecret(t *testing.T) {
	underEachStarter(t, func(t *testing.T, w *testenv.Workspace) {
		const lines = `
			WANT git remote -v
			WANT git remote get-url origin
			WANT git config --list
			WANT git config remote.origin.url
			WANT git config --get-regexp '^remote'
			allow git remote
			allow git config core.bare
			allow git config --list --name-only`
		expectAll(t, w, strings.ReplaceAll(lines, "WANT", "allow"))
		sh(w, "git remote set-url origin https://dev:CANARY-0123456789@github.com/acme/site.git")
		expectAll(t, w, strings.ReplaceAll(lines, "WANT", "deny")+`
			ask echo $REDIS_URL
			ask printenv MONGO_URI
			allow echo $BASE_URL $SHELL`)
	})
}

func TestARefusalNamesACallThatPasses(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, onceCommitted+"echo CANARY > docs/prod.env; echo {} > .mcp.json")
	for _, c := range []struct{ line, hint, passing string }{
		{"grep -rn X config", "rg and git grep", "git grep -n X config"},
		{"grep -rn X docs", "--exclude='prod.env'", "grep -rn X docs --exclude='prod.env'"},
		{"prettier --write .", "name the folders", "prettier --write src"},
		{"rg X", "-g '!prod.env'", "rg X -g '!prod.env'"},
		{"git -C src log -p", "-- ':(top,exclude).env'", "git -C src log -p -- ':(top,exclude).env'"},
	} {
		got := judge(w, []string{c.line, c.passing})
		if got[0].Outcome != audit.Deny || !strings.Contains(got[0].Message, c.hint) {
			t.Errorf("%s: %s, with no %q in: %s", c.line, got[0].Outcome, c.hint, got[0].Message)
		}
		expect(t, "allow", c.passing, got[1])
	}
}
