package shell

import (
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestASystemProgramIsKnownByItsPathInTheSandbox(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	expectAll(t, w, `
		allow /opt/homebrew/bin/gh issue list | /usr/bin/head -3
		allow /usr/bin/git fetch
		ask /usr/local/bin/gh issue close 4
		ask /usr/bin/git push
		ask /usr/bin/git fetch && /usr/bin/make test
		ask /usr/bin/frobnicate && gh issue list
		ask /usr/bin/../../tmp/gh issue list && gh issue list
		ask gh issue list; cat .en$(/opt/homebrew/bin/echo x)v
		ask ./gh issue list && gh issue list
		deny /opt/homebrew/bin/gh pr merge 4
		deny /bin/cat .env`, "--contained")
	expectAll(t, w, "ask /opt/homebrew/bin/gh issue list")
	sh(w, "touch .git/hooks/post-merge")
	expectAll(t, w, "ask /usr/bin/git pull", "--contained")
}

func TestHelpStaysInTheSandbox(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	expectAll(t, w, `
		allow gh pr merge --help
		allow gh extension install --help | head
		allow npm install --help
		allow docker run --help && go test ./...
		allow gh pr view --help; gh pr list
		allow git help rebase
		ask gh pr create --title --help
		ask gh extension install a/b --help; gh pr list
		ask npm install left-pad -- --help
		ask docker run --rm alpine --help
		ask ssh example.org reboot --help
		ask git help rebase && git fetch
		deny gh pr merge 4 --body --help`, "--contained")
	expectAll(t, w, "ask npm install --help")
}

func TestGhReads(t *testing.T) {
	expectAll(t, commitAll(testenv.Pair(t)), `
		allow gh pr diff 4 --stat
		allow gh pr diff 4 --exclude '*.sum'
		allow gh issue ls --state closed
		allow gh project item-list 2 --owner acme --format json
		allow gh ruleset view 9
		allow for n in $(gh issue list --json number -q '.[].number'); do gh issue view $n; done
		ask gh pr diff 4 --web
		ask gh project item-delete 2 --id 5
		ask for n in $(gh issue list --json title -q '.[].title'); do gh issue view $n; done`, "--contained")
}

func TestTmuxAndDockerListOnlyNamesAndStates(t *testing.T) {
	expectAll(t, commitAll(testenv.Pair(t)), `
		allow tmux list-panes -a -F '#{pane_id} in #{window_name}'
		allow tmux display-message -p '#S:#I'
		allow tmux -V && tmux has-session -t dev
		allow docker volume ls -q; docker compose version
		ask tmux ls -F '#(make)'
		ask tmux ls -F '#{GITHUB_TOKEN}'
		ask tmux ls -F '#{E:window_name}'
		ask tmux ls -F "$FORMAT"
		ask tmux display-message -p '#(make)'
		ask tmux display-message -p -t 'dev;' kill-server
		ask tmux display-message -pa
		ask tmux display-message hello
		ask tmux -V kill-server; tmux ls
		ask tmux capture-pane -p
		ask docker logs web
		ask docker volume rm data
		ask docker system prune
		ask docker -H tcp://example.org volume ls`, "--contained")
}

func TestTheSandboxDecidesOnThisMachinesPorts(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	expectAll(t, w, `
		allow nc -z -w 1 127.0.0.1 8080
		allow curl --noproxy '*' localhost:8080
		allow curl "http://localhost:8080/users/$(cat README.md)"
		ask nc -z example.org 8080
		ask nc -z -x example.org localhost 8080
		ask nc localhost 8080
		ask nc -z localhost 8080 && gh pr list
		ask curl "http://localhost$REST"
		ask curl "http://localhost:8080$REST"
		ask curl "$BASE/users"
		ask curl http://localhost:8080/$REST
		ask curl "http://example.org/$REST"
		ask curl "http://localhost:8080/$REST" && gh pr list`, "--contained")
	expectAll(t, w, "ask nc -z localhost 8080\nask curl \"http://localhost:8080/$REST\"")
}

func TestARemoteIsKnownByItsAddress(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, "git remote add mirror https://example.org/acme/site.git")
	expectAll(t, w, `
		allow git ls-remote https://example.org/acme/site.git main
		allow git fetch https://example.org/acme/site.git main
		ask git fetch https://example.org/acme/other.git main
		ask git fetch https://example.org/acme/site.git +main:main
		ask git push https://example.org/acme/site.git main`, "--contained")
}

func TestDeletingAMergedBranchLeavesTheOthersKnown(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, `git switch -qc ci; echo more >> .github/workflows/ci.yml; git commit -qam ci
		git switch -qc finished main; git symbolic-ref refs/heads/alias refs/heads/finished`)
	expectAll(t, w, `
		allow git switch main && git pull && git branch -d finished
		ask git switch ci && git branch -d finished
		ask git branch -d main && git switch main
		ask git branch -d @{-1} && git switch main
		ask git branch -d finished && git switch alias
		ask git branch -d finished && git branch -m ci main && git switch main
		ask git switch main && git branch -D finished`, "--contained")
}

func TestRemovingAWorktreeThatIsNotThereLosesNothing(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	sh(w, "git worktree add -q ../busy; echo work > ../busy/notes")
	expectAll(t, w, `
		allow git worktree remove ../gone
		allow git worktree add ../repo-trial && git worktree remove ../repo-trial
		ask git worktree remove --force ../gone
		ask git worktree remove busy
		ask git worktree remove "$PLACE"
		stop ln -s busy ../gone && git worktree remove ../gone`, "--contained")
}
