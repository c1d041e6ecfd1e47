package shell

import (
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// refused returns the distinct actions of a decision that were not allowed, sorted.
func refused(d audit.Record) string {
	var actions []string
	for _, q := range d.Requests {
		if q.Outcome != audit.Allow {
			actions = append(actions, q.Action)
		}
	}
	slices.Sort(actions)
	return strings.Join(slices.Compact(actions), " ")
}

func TestPublishingYieldsItsCapability(t *testing.T) {
	w := commitAll(testenv.New(t))
	const (
		networked = "shell.run.networked_command"
		forced    = "git.push " + networked + " shell.run.other"
	)
	for line, want := range map[string]string{
		"git push -u origin topic":        "git.push",
		"git push origin HEAD:topic":      "git.push",
		"git push origin main":            "git.push " + networked,
		"git push origin topic:main":      "git.push " + networked,
		"git push origin +topic":          forced,
		"git push -f origin topic":        forced,
		"git push origin :topic":          forced,
		"git push --mirror origin":        forced,
		"gh pr create --title x --body y": "github.create_pr",
		"gh pr merge 7 --squash":          "github.merge_pr",

		"gh api repos/acme/site/pulls/7":                                networked,
		"gh api repos/acme/site/pulls -f head=x":                        "github.create_pr " + networked,
		"gh api -X PUT repos/acme/site/pulls/7/m%65rge":                 "github.merge_pr " + networked,
		"gh api graphql -f query='mutation { mergePullRequest }'":       "github.merge_pr " + networked,
		"gh api repos/acme/site/issues/7/comments -f body='see /merge'": "remote.write " + networked,
	} {
		if got := refused(judge(w, []string{line})[0]); got != want {
			t.Errorf("%s needs %q, want %q", line, got, want)
		}
	}
}

func TestTheNetworkRoleDiscardsAndReleasesNothing(t *testing.T) {
	w := commitAll(released(t))
	expectAll(t, w, `
		allow git push origin main
		allow git push -u origin HEAD:topic
		ask git push --force origin main
		ask git push --force-with-lease origin topic
		ask git push --delete origin topic
		ask git push origin "$BRANCH"
		ask git fetch origin +main:topic
		ask gh release create v1 --notes x`, "--role", "network_runner")
}

func TestAPolicyCanNameAPushsBranchAndForce(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	w.Policy("push", `forbid (principal, action == Action::"git.push", resource) when { resource.branch == "main" || resource.force };`)
	expectAll(t, w, `
		deny git push
		deny git push origin HEAD
		deny git push origin "$(git branch --show-current)"
		deny git push origin topic topic:refs/heads/main
		deny git push -f origin topic
		deny git push origin :topic
		ask git push origin main:topic`)
}

func TestAPushIsJudgedOnItsCommits(t *testing.T) {
	w := commitAll(released(t))
	sh(w, `git switch -qc plain; echo more >> README.md; echo '# more' >> knotrust.toml; git commit -qam plain; git switch -q main
		git switch -qc ci; echo more >> .github/workflows/ci.yml; git commit -qam ci; git switch -q main
		git switch -qc leak; git add -f .env; git commit -qm leak; git rm -q --cached .env; git commit -qm untrack; git switch -q main
		echo more >> .github/workflows/ci.yml`)
	expectAll(t, w, `
		allow git push origin plain
		allow git add src && git commit -m x && git push origin HEAD:topic
		deny git push origin ci
		deny git push origin leak
		deny git push origin leak:plain
		deny git push --all origin
		deny git merge leak && git push origin HEAD:topic
		deny git commit -am x && git push origin HEAD:topic`, "--role", "network_runner")
	sh(w, "git update-ref refs/remotes/origin/leak leak; git update-ref refs/remotes/origin/ci ci")
	expectAll(t, w, "allow git push origin leak ci", "--role", "network_runner")
}

func TestANamedHostIsAFetch(t *testing.T) {
	w := released(t)
	w.Policy("domains", `forbid (principal, action == Action::"net.fetch", resource) unless { resource in Domain::"example.org" };`)
	expectAll(t, w, `
		deny pip install https://other.test/a.whl
		deny pip install 'a @ git+https://other.test/a.git'
		deny pip install -e git+ssh://git@other.test/a.git
		deny pip install --index-url https://other.test/simple a
		deny uv add git+https://other.test/a
		deny npm install https://other.test/a.tgz
		deny npm install a@git@other.test:a/b.git
		deny npm install github:a/b
		deny pnpm add a/b
		deny npm install --registry=https://other.test a
		deny go get other.test/x@latest
		deny go install other.test/x/...@v1
		deny go list -m other.test/x@latest
		deny cargo add --git https://other.test/a
		deny git fetch https://other.test/a.git
		allow pip install requests==2.32.0 https://example.org/a.whl -e '.[dev]'
		allow npm install -D @types/node@22 left-pad
		allow go get example.org/x ./...`, "--role", "network_runner")
}

func TestReadingTheOwnRemoteNeedsNoPrompt(t *testing.T) {
	expectAll(t, commitAll(testenv.Pair(t)), `
		allow git fetch
		allow git fetch --prune origin main
		allow git checkout main && git pull --ff-only
		allow git ls-remote --heads origin
		allow gh auth status
		allow gh search issues flaky --repo acme/site
		allow gh api 'repos/{owner}/{repo}/pulls?state=open' --jq '.[].title'
		allow gh api repos/acme/site/pulls/$(gh pr view --json number -q .number)/comments
		allow gh api -X GET search/issues -f q=flaky
		allow gh api graphql -F n=7 -f query='query($n: Int!) { viewer { login } }'
		ask git fetch https://other.test/a.git
		ask git fetch ../elsewhere
		ask git submodule update --init
		ask gh api repos/acme/site/issues -f title=x
		ask gh api --method=delete repos/acme/site
		ask gh api -H 'X-HTTP-Method-Override: DELETE' repos/acme/site
		ask gh api repos/acme/site/issues --input README.md
		ask gh api graphql -f query='query A { a } mutation B { addStar }'
		ask gh api graphql -F query=@README.md
		ask gh api graphql -f query="$QUERY"
		ask gh api https://other.test/user
		ask gh api "$ENDPOINT"
		ask npm ci
		ask curl localhost:3000
		deny gh api repos/acme/site/contents/.env`)
	expectAll(t, commitAll(testenv.New(t)), "deny git fetch\ndeny gh api user\ndeny npm ci")
}
