package gitrepo

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/model/links"
)

// scratch runs a script in a new repository with one commit, and returns the repository.
func scratch(t *testing.T, script string) Repository {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the repository is built by a shell script")
	}
	top := links.Real(t.TempDir())
	t.Setenv("HOME", top)
	t.Setenv("XDG_CONFIG_HOME", top)
	cmd := exec.Command("sh", "-ec", `
		git config --global user.name dev; git config --global user.email dev@example.org
		git init -q -b main repo; cd repo; mkdir src
		echo a > src/a; echo b > src/b; echo build/ > .gitignore
		git add -A; git commit -qm start
		`+script)
	cmd.Dir = top
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r, ok := Find(filepath.Join(top, "repo", "src", "not", "yet"))
	if !ok {
		t.Fatal("no repository was found")
	}
	return r
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWorktreesMustBeListedAndPointBack(t *testing.T) {
	r := scratch(t, `
		git worktree add -q ../linked; git worktree add -q ../gone; rm -r ../gone
		git worktree add -q ../replaced; rm ../replaced/.git; git init -q ../replaced
		mkdir ../forged; cp ../linked/.git ../forged`)
	want := []string{r.Top, r.Path("../linked")}
	same(t, want, r.Worktrees())
	linked, _ := Find(r.Path("../linked/src"))
	same(t, want, linked.Worktrees())
	same(t, []string{r.Common(), r.Top}, []string{linked.Common(), linked.Main()})
}

func TestUnrestorable(t *testing.T) {
	r := scratch(t, `
		mkdir clean; for f in clean/x src/hidden src/staged src/gone; do echo x > $f; done; git add -A; git commit -qm more
		git worktree add -q build/tree; echo work > build/tree/new
		echo more >> src/a; touch src/b; echo new > 'src/:new'; echo more >> src/staged; git add src/staged; rm src/gone
		git update-index --assume-unchanged src/hidden; echo more >> src/hidden
		mkdir -p src/build/deep; echo o > src/build/deep/o; echo x > ../outside`)
	for name, want := range map[string][]Unsaved{
		"clean":          nil,
		"missing":        nil,
		"src/b":          nil,
		"src/build/deep": {{r.Path("src/build/deep"), Ignored}},
		"build":          {{r.Path("build"), Ignored}, {r.Path("build/tree/new"), Untracked}},
		"../outside":     {{r.Path("../outside"), Outside}},
		"src": {
			{r.Path("src/:new"), Untracked}, {r.Path("src/a"), Changed}, {r.Path("src/build"), Ignored},
			{r.Path("src/hidden"), Changed}, {r.Path("src/staged"), Changed},
		},
	} {
		got, err := Unrestorable([]string{r.Path(name)})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		same(t, want, got)
	}
}

func TestNoSettingStartsAProgram(t *testing.T) {
	r := scratch(t, `
		printf '#!/bin/sh\necho "$0" >> "$HOME/ran"\ncat\n' > ../program; chmod +x ../program
		git init -q module; echo x > module/x; git -C module add x; git -C module commit -qm start
		git add module 2>/dev/null; echo more >> src/a; git commit -qam second
		for dir in . module; do
			echo '* filter=f diff=d' > $dir/.git/info/attributes
			cp ../program $dir/.git/hooks/post-index-change
			for key in core.fsmonitor core.pager filter.f.clean diff.d.textconv diff.external gpg.program; do
				git -C $dir config $key "$HOME/program"
			done
		done
		git config log.showSignature true; git config submodule.module.ignore none
		touch -t 200001010000 src/b module/x; echo again >> src/a`)
	index, _ := os.ReadFile(r.Path(".git/index"))
	changed, err := r.Uncommitted()
	same(t, []Status{{Name: "src/a", Unstaged: true}}, changed)
	_, logErr := r.Log("-Smore")
	_, diffErr := r.Diff("HEAD~1", "HEAD")
	_, unsavedErr := Unrestorable([]string{r.Top})
	if err := errors.Join(err, logErr, diffErr, unsavedErr); err != nil || r.Matches("HEAD") {
		t.Fatalf("the changed checkout matches HEAD, or: %v", err)
	}
	if ran, err := os.ReadFile(r.Path("../ran")); err == nil {
		t.Errorf("git ran %s", ran)
	}
	if after, _ := os.ReadFile(r.Path(".git/index")); !slices.Equal(index, after) {
		t.Error("the index was written")
	}
}

func TestLogListsRenamesAndMerges(t *testing.T) {
	r := scratch(t, `
		git mv src/a 'src/:new name'; git commit -qm rename
		git switch -qc side; echo side > side; git add side; git commit -qm side
		git switch -q main; git merge -q --no-ff --no-commit side 2>/dev/null; echo x > slipped; git add slipped; git commit -qm merge`)
	names := func(args ...string) (all []string) {
		changes, err := r.Log(args...)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range changes {
			all = append(all, c.Name)
		}
		return all
	}
	same(t, []string{"slipped"}, names("--no-walk", "--cc", "HEAD"))
	same(t, []string{"src/a", "src/:new name", "src/a"}, names("--follow", "-M", "--", "src/:new name"))
	if _, err := r.Log("nowhere", "--"); !errors.Is(err, ErrNoRevision) {
		t.Errorf("an unknown revision gives %v", err)
	}
}

func TestPush(t *testing.T) {
	r := scratch(t, `
		git remote add origin work:site.git; git config --global url.git@example.org:acme/.insteadOf work:
		git update-ref refs/remotes/origin/dev HEAD; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev
		git tag v1; git switch -qc topic`)
	for refspec, want := range map[string]Push{
		"":                          {Source: "HEAD", Branch: "topic", Plain: true},
		"HEAD:other":                {Source: "HEAD", Branch: "other", Plain: true},
		"topic:refs/heads/main":     {Source: "topic", Branch: "main"},
		"dev":                       {Source: "dev", Branch: "dev"},
		"+topic":                    {Source: "topic", Branch: "topic", Force: true},
		":topic":                    {Branch: "topic", Force: true},
		"v1":                        {Source: "v1"},
		"refs/heads/*:refs/heads/*": {Source: "refs/heads/*", Wide: true},
	} {
		want.Hosted = Hosted{"example.org", "acme", "site"}
		want.Remote = "origin"
		got, err := r.Push("", refspec)
		if err != nil {
			t.Fatal(err)
		}
		same(t, want, got)
	}
}

func TestProjectCode(t *testing.T) {
	for script, want := range map[string]string{
		"git config filter.lfs.clean 'git-lfs clean -- %f'":            "",
		"touch .git/hooks/pre-commit":                                  "",
		"touch .git/hooks/pre-push":                                    "the hook pre-push",
		"mkdir own; touch own/pre-push; git config core.hooksPath own": "the hook pre-push",
		"git config filter.x.smudge 'sh src/a'":                        "the setting filter.x.smudge",
	} {
		got, err := scratch(t, script).ProjectCode([]string{"pre-push"})
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", script, got, err, want)
		}
	}
}
