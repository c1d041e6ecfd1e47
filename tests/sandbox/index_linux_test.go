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
			{"git update-index --split-index", "core.splitIndex"},
			{"git -c index.threads=2 update-index --force-write-index", "index.threads"},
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
		"a conflict": {
			"git switch -qc side; echo a >README.md; git commit -qam a; git switch -q -; echo b >README.md; git commit -qam b",
			"! git merge -q side; git add README.md; git commit -qm merged",
		},
		"a sample that was the secret": {"git show first:.env >sample.txt", "git add sample.txt; git commit -qm sample"},
		"a copy staged outside":        {"git show first:.env >copy; git add copy; echo changed >copy", "echo more >>README.md; git add README.md"},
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
