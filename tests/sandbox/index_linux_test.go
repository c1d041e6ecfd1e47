package sandbox

import (
	"strings"
	"testing"
)

// swapIDs puts one id in the place of another in the index, and gives that a new checksum.
const swapIDs = `
import hashlib, os, sys
text = open(".git/index", "rb").read()[:-20].replace(bytes.fromhex(sys.argv[1]), bytes.fromhex(sys.argv[2]))
open("swapped", "wb").write(text + hashlib.sha1(text).digest())
os.rename("swapped", ".git/index")`

// A line such as "git fetch; git show :plain.txt" runs outside, and is judged on the names in the index.
func TestTheIndexCannotGiveASecretAnotherName(t *testing.T) {
	const renamed = "the index would show the hidden file"
	const forge = `git update-index --add --cacheinfo "100644,$(git rev-parse first:.env),plain.txt"`
	const forgeAside = `cp .git/index forged; GIT_INDEX_FILE=forged ` + forge + "; "
	in(t, bothEnds, func(t *testing.T, b *box) {
		commitSecrets(b)
		b.Write("swap.py", swapIDs)
		b.outside("git read-tree HEAD; git worktree add -q ../side")
		for _, c := range []struct{ script, refusal string }{
			{forge, renamed},
			{"cd ../side; " + forge, renamed},
			{"git update-index --index-version 4; " + forge, renamed},
			{"git read-tree --prefix=open/ HEAD:vault", renamed},
			{"/usr/bin/python3 swap.py $(git rev-parse HEAD:docs HEAD:vault)", renamed}, // only the tree that it remembers
			{forgeAside + "mv forged .git/index", renamed},
			{forgeAside + "cat forged >.git/index", "can only be replaced whole"},
			{"git -c core.splitIndex=true update-index --split-index", "cannot be split"},
			{"git -c index.recordEndOfIndexEntries=true update-index --force-write-index", `"EOIE" cannot be checked`},
		} {
			if out := b.script(c.script); out.Code == 0 || !strings.Contains(out.Stderr, c.refusal) {
				t.Errorf("%s: %+v", c.script, out)
			}
			b.outside("rm -f .git/index.lock .git/worktrees/side/index.lock")
		}
		b.works(forgeAside + `cp .git/index held; ln held other; exec 3<>held; mv held .git/index; cat forged >other; cat forged >&3`)
		if seen := b.outside("git diff --cached; git commit -q --allow-empty -m next; git show"); strings.Contains(seen, "CANARY") {
			t.Errorf("a secret got another name:\n%s", seen)
		}
	})
}

func TestAFolderInAFilesPlaceIsJudgedOnItsOwnFiles(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	commitSecrets(b)
	b.works(`git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:vault),plain"`)
	contains(t, b.Run("check", "--contained", "shell", "git fetch; git grep -e . :plain").Stdout, "DENY", "vault/plain.txt")
}

func TestEveryKindOfIndexPassesBesideCommittedSecrets(t *testing.T) {
	const work = `echo more >>README.md; git commit -qam work; git stash list; git status --short; git reset -q HEAD~`
	for name, c := range map[string]struct{ setUp, script string }{
		"version 4":   {"git update-index --index-version 4 --untracked-cache", work},
		"sparse":      {"git sparse-checkout set --sparse-index src policies", work},
		"to be added": {"echo new >src/new.go; git add -N src/new.go", "echo more >>README.md; git add README.md; git commit -qm work"},
		"a long name": {`git update-index --add --cacheinfo "100644,$(git rev-parse :README.md),$(printf 'abc/%.0s' {1..1100})a"`, "git add src"},
		"split":       {"git config core.splitIndex true; git update-index --split-index", work},
		"for threads": {"git config index.threads true; git update-index --force-write-index", work},
		"a conflict": {
			"git switch -qc side; echo a >README.md; git commit -qam a; git switch -q -; echo b >README.md; git commit -qam b",
			"! git merge -q side; git add README.md; git commit -qm merged",
		},
		"a sample that was the secret": {"git show first:.env >sample.txt", "git add sample.txt; git commit -qm sample"},
		"a copy staged outside":        {"git show first:.env >copy; git add copy; echo changed >copy", "echo >>README.md; git add README.md"},
		"a copy committed outside":     {"git show first:.env >copy; git add copy; git commit -qm a; git rm -q copy", "git reset -q"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, asSelf)
			commitSecrets(b)
			b.outside(c.setUp)
			if out := b.script(c.script); out.Code != 0 || strings.Contains(out.Stderr, "index") {
				t.Errorf("%+v", out)
			}
		})
	}
}

// Git may not be given the file even to compare it, since a script can make git print any file.
func TestGitWorksBesideATrackedSecretThatItCannotRead(t *testing.T) {
	const work = `echo more >>README.md; git add -A; git stash -q; git stash pop -q; git commit -qam work; git status --short`
	for name, setUp := range map[string]string{
		"just committed":    "true",
		"touched":           "touch -d '1 day ago' tracked.key",
		"with no times":     "git read-tree HEAD",
		"empty":             ": >tracked.key; git commit -qam empty; touch tracked.key",
		"split":             "git update-index --split-index; touch -d '1 day ago' tracked.key",
		"a linked worktree": "git worktree add -q ../side; echo ../side >../place",
		"a submodule": `git init -q ../lib; cp tracked.key README.md ../lib; git -C ../lib add -A; git -C ../lib commit -qm first
			git -c protocol.file.allow=always submodule -q add ../lib lib; echo lib >../place`,
	} {
		t.Run(name, func(t *testing.T) {
			in(t, bothEnds, func(t *testing.T, b *box) {
				b.outside("echo . >../place; echo KEY=CANARY >tracked.key; git add -A; git commit -qm first; " + setUp)
				enter := "cd " + b.Read("../place")
				if status := b.works(enter + work); status != "" {
					t.Errorf("git finds changes: %s", status)
				}
				out := b.script(enter + `set +e; git config -f tracked.key -l; git merge-file -p tracked.key /dev/null /dev/null
					git commit -q --allow-empty -F tracked.key; git log -1`)
				if strings.Contains(out.Stdout+out.Stderr, "CANARY") {
					t.Errorf("git printed the secret: %+v", out)
				}
			})
		})
	}
}

func TestALineThatRunsOutsidePrintsNothingOfGitsUnasked(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("git add -A; git commit -qm first; git remote add origin https://example.com/o/r || true")
	answer := func(line string) string { return b.Run("check", "--contained", "shell", line).Stdout }
	for _, line := range []string{
		"git show :README.md", "git show --tags", "git diff", "git log -p", "git grep x HEAD", "git cat-file blob HEAD:README.md",
		"git for-each-ref --format='%(raw)'", "git status -v",
	} {
		contains(t, answer(line), "ALLOW")
		contains(t, answer("git fetch; "+line), "ASK", "a git command that prints files would run outside")
	}
	contains(t, answer("git fetch; git log --oneline; git diff --stat; git status; git grep x"), "ALLOW")
	b.works("git rev-parse HEAD:docs >tree; cat tree >.git/HEAD")
	contains(t, answer("git fetch; git reset -q"), "ASK", "may name no commit")
}
