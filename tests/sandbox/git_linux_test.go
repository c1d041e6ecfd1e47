package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestGitWorksInside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.Write("tests/tracked.key", "CANARY-tracked")
		b.outside("git add -A; git commit -qm first; git branch -M main; touch tests/tracked.key")
		b.Write("untracked.key", "CANARY-untracked")
		out := b.script(`
			test "$(git status --porcelain)" = "?? untracked.key"
			git switch -qc topic; echo topic >src/topic.go; git add -A; git commit -qm topic; git mv src/util src/lib; git commit -qm move
			git switch -q main; echo main >>src/app.go; git stash -q; git stash pop -q; git commit -qam main
			git switch -q topic; git rebase -q main; GIT_SEQUENCE_EDITOR="sed -i 2s/pick/fixup/" git rebase -qi main
			git switch -q main; git merge -q --no-ff -m merge topic; git revert --no-edit -m 1 HEAD; git cherry-pick topic
			git tag v1; git update-ref -d refs/heads/topic; git log --format=%s; git ls-files`)
		if out.Code != 0 || strings.Contains(out.Stderr, "knotrust") || strings.Contains(out.Stdout, "untracked.key") {
			t.Fatalf("%+v", out)
		}
		contains(t, out.Stdout, "merge\n", "src/lib/text.go", "tests/tracked.key")
		if status := b.outside("git status --porcelain; git diff v1"); status != "?? untracked.key\n" {
			t.Errorf("git outside sees:\n%s", status)
		}
		b.expect("read tests/tracked.key -> EACCES")
	})
}

func TestGitsUpkeepWorksInside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.outside("git add -A; git commit -qm first; git gc -q; echo more >>README.md; git commit -qam second")
		b.works("git gc -q; git repack -qad; git fsck --no-dangling; git clone -q . $TMPDIR/copy")
		contains(t, b.outside("git fsck --no-dangling; git count-objects -v"), "count: 0", "packs: 1")
	})
}

func TestGitCannotBeGivenSettings(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.outside("git add -A; git commit -qm first; git worktree add -q ../linked")
		before := b.Read(".git/config")
		out := b.script(`! git config core.fsmonitor ./run.sh && ! git init -q src/nested`)
		if out.Code != 0 || b.Read(".git/config") != before {
			t.Errorf("%+v", out)
		}
		b.expect("write .git/commondir -> EACCES", "write .git/COMMONDIR/x -> ENOENT", "write .git/config.worktree -> EACCES",
			"write .git/info/attributes -> EACCES", "write .git/worktrees/linked/commondir -> EACCES",
			"write .git/worktrees/linked/gitdir -> EACCES", "write .git/worktrees/linked/config.worktree -> EACCES",
			"write ../linked/.git -> EACCES", "rename .git/refs .git/hooks2 -> EACCES", "rename .git moved -> EACCES")
	})
}

func TestNoFolderCanBeMadeToLookLikeARepository(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("git init -q --bare tests/fixture")
	b.expect("write HEAD -> EACCES", "symlink x src/HEAD -> EACCES", "rename README.md src/HEAD -> EACCES", "write ../HEAD -> EACCES",
		"write tests/fixture/config -> EACCES", "write tests/fixture/hooks/post-commit -> EACCES", "write .git/refs/heads/HEAD -> EACCES",
		"write .git/refs/config -> EACCES", "write src/head -> ok", "write src/config -> ok", "write $TMPDIR/HEAD -> ok")
}

func TestOnlyGitRemovesHistory(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("git add -A; git commit -qm first; git branch tmp_work; git pack-refs --all; git commit -q --allow-empty -m second")
	contains(t, b.script("rm -rf .git/objects .git/refs .git").Stderr, "only git may remove it")
	contains(t, b.outside("git fsck; git log --format=%s; git branch"), "second\nfirst\n", "tmp_work")
}

func TestALinkedWorktreeWorksInside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.outside("git add -A; git commit -qm first; git branch old")
		b.succeeded(b.run("git worktree add -q -b topic .worktrees/topic"))
		b.outside("git worktree add -q -b side ~/side")
		for _, dir := range []string{b.Path(".worktrees/topic"), b.Home + "/side"} {
			cmd := b.unread(`echo new >src/new.go; git add -A; git commit -qm new; echo more >>README.md; git stash -q; git rebase -q old`)
			cmd.Dir = dir
			b.succeeded(b.output(cmd))
		}
		b.works("git pack-refs --all; git update-ref -d refs/heads/old")
		contains(t, b.outside("git log --format=%s side; git stash list"), "new\nfirst\n", "stash@{1}")
	})
}

func TestGitCannotWriteAProtectedFileForAProgram(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside(`git add -A; git commit -qm first; git switch -qc other
		echo changed >.github/workflows/ci.yml; git commit -qam ci; git switch -q -`)
	out := b.script("git switch -q other")
	contains(t, out.Stderr, `Path::".github/workflows/ci.yml"`, "never-write-protected")
	contains(t, b.Read(".github/workflows/ci.yml"), "plain")

	// Plumbing puts a file in a commit without writing it, so the push must be judged on it.
	b.outside("git switch -qf -; git remote add origin https://example.com/a/b.git; git update-ref refs/remotes/origin/topic HEAD")
	b.works(`git switch -qc topic
		git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.github/workflows/x.yml"
		git commit -qm hidden`)
	if _, err := os.Stat(b.Path(".github/workflows/x.yml")); err == nil {
		t.Error("the workflow is in the work tree")
	}
	verdict := b.Run("check", "--contained", "shell", "command=git push origin topic")
	if verdict.Code == 0 {
		t.Error("the push is allowed unasked")
	}
	contains(t, verdict.Stdout, ".github/workflows/x.yml")
}

func TestASubmoduleInAFolderTakesCommits(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside(`git init -q ../library; git -C ../library commit -q --allow-empty -m first
		git -c protocol.file.allow=always submodule -q add ../library libs/library`)
	b.works("cd libs/library; echo new >new.go; git add -A; git commit -qm second")
	const folder = ".git/modules/libs/library"
	b.expect("write "+folder+"/config -> EACCES", "write "+folder+"/hooks/post-commit -> EACCES", "write "+folder+"/commondir -> EACCES",
		"write .git/modules/libs/config -> EACCES")
}
