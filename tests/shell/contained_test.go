package shell

import (
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestTheSandboxLiftsOnlyWhatItMakesSafe(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, onceCommitted+"echo work >> src/app.go")
	expectAll(t, w, `
		allow python3 -c 'print(1)' && ./scripts/anything --now
		allow FOO=bar npx tsc
		allow npm run dev & curl -s localhost:3000/health; kill $!
		allow git commit -am x && go test ./...
		allow git commit --no-verify -m x
		ask git commit --no-verify -m x && gh pr checks
		ask rm -rf src
		ask git reset --hard
		ask make clean-db
		ask npm run db:reset
		ask git format-patch --stdout HEAD~3
		ask curl https://example.org
		ask curl localhost:3000 example.org
		ask curl http://localhost@example.org
		ask npm ci
		ask docker run alpine
		ask tmux send-keys ls Enter
		ask knotrust run --unconfined -c ls
		deny git log -p --unknown-flag
		deny git cat-file --batch --batch-all-objects
		deny python3 tool.py .env`, "--contained")
}

func TestALineThatNeedsTheHostRunsNoOwnCodeUnasked(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	w.Configure("[commands.\"./tidy\"]\nclass = \"files\"\n[commands.deployer]\nclass = \"inspect\"\nhost = true")
	sh(w, "git init -q ../made")
	expectAll(t, w, `
		ask git -C ../made fetch
		ask cd ../made && gh pr view 7
		allow cd ../made && git status
		allow cd .. && gh pr view 7 -R acme/site
		allow gh pr view 7 | jq .title > /dev/null
		allow git fetch && git merge origin/main
		allow git commit -m x && gh pr checks
		allow ./tidy && go test ./...
		allow deployer
		ask git pull && go test ./...
		ask gh pr view 7 | python3 -c 'print(1)'
		ask gh pr view "$NUMBER"
		ask gh pr view 7 && ./tidy
		ask deployer && make test
		ask gh pr view 7; curl localhost:3000`, "--contained")
	sh(w, "touch .git/hooks/pre-commit .git/hooks/post-merge")
	expectAll(t, w, `
		allow git commit -m x
		allow git fetch
		ask git commit -m x && gh pr checks
		ask git pull`, "--contained")
	expectAll(t, w, "allow git pull && go test ./...")
}

// Inside, git could not write these files. It runs outside, and asks, since a program inside can make commits.
func TestGitLeavesTheSandboxToChangeWhatThatShields(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, `git switch -qc ci; echo more >> .github/workflows/ci.yml; git commit -qam ci
		git switch -qc plain main; echo more >> README.md; git commit -qam plain; git switch -q main`)
	expectAll(t, w, `
		allow git switch plain && go test ./...
		ask git switch ci
		ask git fetch && git merge ci
		ask git worktree add ../repo-ci ci
		allow git worktree add ../repo-plain plain
		allow git worktree add -b topic ../repo-topic
		ask git fetch && git cherry-pick ci
		ask git fetch && git branch other ci && git merge other
		ask git fetch && git rebase --continue
		allow git rebase --continue
		allow git fetch && git merge plain
		allow git fetch && git rebase origin/main
		allow git fetch && git switch not-fetched-yet
		allow git fetch && git worktree add ../repo-new -b new origin/not-fetched-yet
		ask git fetch && git branch other ci && git worktree add ../repo-new other
		allow git switch main && git pull
		ask git switch ci && go test ./...
		ask git branch -d plain && go test ./...
		ask git merge ci && go test ./...
		ask git switch -c topic origin/main && go test ./...
		ask git worktree add ../repo-topic && go test ./...`, "--contained")
}

func TestGitLeavesTheSandboxToSign(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, "git config --global commit.gpgSign true")
	expectAll(t, w, `
		allow git commit -m x
		allow go test ./... && git -c commit.gpgsign=false commit -m x
		ask go test ./... && git commit -m x`, "--contained")
}
