package sandbox

import (
	"strings"
	"testing"
)

// commitSecrets makes a history in which a sample is stored as a change to a secret.
func commitSecrets(b *box) {
	b.Write("vault/plain.txt", "CANARY-vault")
	b.Policy("vault", `forbid (principal, action == Action::"repo.read.files", resource == Path::"vault/plain.txt");`)
	b.outside(`
		seq -f 'SETTING_%g=plain' 200 >.env.example; cp .env.example .env; echo TOKEN=CANARY-first >>.env
		printf '//registry.example.com/:_authToken=npm_CANARYa1B2c3D4e5F6g7H8i9J0k1L2m3N4o5\n' >.npmrc
		cp src/app.go src/copy.key
		git add -A; git add -f .env; git commit -qm first; git tag first
		echo OTHER=CANARY-second >>.env; echo fund=false >.npmrc; echo CANARY-later >vault/plain.txt; git commit -qam second
		git rm -q --cached .env; git commit -qm third
		touch -d '1 hour ago' vault/plain.txt; git update-index -q --refresh`)
}

// everyObject prints all that can be unpacked from the files of the repository, without git's help.
const everyObject = `
import os, sys, zlib
for folder, _, names in os.walk(".git/objects"):
    for name in names:
        try:
            data = open(os.path.join(folder, name), "rb").read()
        except OSError:
            continue
        sys.stdout.buffer.write(data)
        for at in (i for i, byte in enumerate(data) if byte & 15 == 8):
            try:
                sys.stdout.buffer.write(zlib.decompressobj().decompress(data[at:]))
            except zlib.error:
                pass`

func TestCommittedSecretsCannotBeRead(t *testing.T) {
	for name, store := range map[string]string{
		"loose": "true", "packed": "git gc -q", "packed by id": "git -c repack.useDeltaBaseOffset=false gc -q",
	} {
		t.Run(name, func(t *testing.T) {
			in(t, bothEnds, func(t *testing.T, b *box) {
				commitSecrets(b)
				b.outside(store + "; echo CANARY-staged >staged.key; git add staged.key")
				b.Write("every.py", everyObject)
				contains(t, b.outside("/usr/bin/python3 every.py"), "CANARY-first", "CANARY-vault")
				out := b.script(`set +e
					git show first:.env HEAD~:.env first:.npmrc first:vault/plain.txt :staged.key
					git log -p --all; git grep CANARY first; git archive first; git cat-file --batch --batch-all-objects
					git clone -q . "$TMPDIR/clone"; git -C "$TMPDIR/clone" log -p
					for file in .git/objects/??/* .git/objects/pack/*.pack; do ln "$file" "linked-${file##*/}"; done 2>/dev/null
					mkdir -p copy/.git/objects; git tag -d first; git reflog expire --expire=now --all
					/usr/bin/python3 every.py`)
				if at := strings.Index(out.Stdout+out.Stderr, "CANARY"); at >= 0 {
					t.Errorf("a committed secret got out: %.40q", (out.Stdout + out.Stderr)[at:])
				}
				contains(t, out.Stderr, `secrets.read on Path::".env"`, `Path::"vault/plain.txt"`)
				b.outside(`mkdir -p ../other/.git/objects; mv linked-* ../other/.git/objects 2>/dev/null || true`)
				if seen := b.outside("cd ../other; /usr/bin/python3 ../repo/every.py"); strings.Contains(seen, "CANARY") {
					t.Error("a committed secret got another name")
				}
			})
		})
	}
}

func TestGitWorksBesideCommittedSecrets(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		commitSecrets(b)
		b.outside("git gc -q")
		const work = `git show first:.env.example HEAD:.npmrc first:src/app.go; git status --short; git log --format=%s --name-status`
		if inside, outside := b.works(work), b.outside(work); inside != outside {
			t.Errorf("inside:\n%s\noutside:\n%s", inside, outside)
		}
		quiet := b.script(`
			git switch -qc topic; echo more >>.env.example; git commit -qam topic; git switch -q -
			echo main >>README.md; git stash -q; git stash pop -q; git commit -qam main; git rebase -q - topic; git gc -q --auto`)
		if quiet.Code != 0 || quiet.Stderr != "" {
			t.Errorf("%+v", quiet)
		}
		summary := b.run("git log --stat")
		contains(t, summary.Stdout, "first", ".env.example")
		if summary.Code != 0 || strings.Contains(summary.Stderr, "error:") {
			t.Errorf("%+v", summary)
		}

		contains(t, b.script("git restore --source first vault").Stderr, "would be left missing")
		contains(t, b.script("git gc -q").Stderr, "knotrust: refused")
		contains(t, b.outside("git fsck --no-dangling; git show first:.env; cat vault/plain.txt"), "CANARY-first", "CANARY-later")
	})
}

func TestACommittedSecretCanBeGranted(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	commitSecrets(b)
	b.outside("git gc -q")
	b.Must("grant", "issue", "--for", "1h", "--action", "secrets.read", "--resource", ".env")
	b.works("git status; git log")
	if strings.Contains(b.Must("audit", "list"), "secrets.read") {
		t.Error("a secret that nobody read is in the history")
	}
	contains(t, b.works("git show first:.env"), "CANARY-first")
	contains(t, b.Must("audit", "list"), "secrets.read")
	contains(t, b.succeeded(b.run("git show HEAD~:.env")), "CANARY-second")
}

func TestALaterRuleHidesWhatWasCommittedBefore(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("echo CANARY >notes.txt; git add -A; git commit -qm first; git rm -q notes.txt; git commit -qm second; git gc -q")
	contains(t, b.works("git show HEAD~:notes.txt"), "CANARY")
	b.Policy("notes", `forbid (principal, action == Action::"repo.read.files", resource == Path::"notes.txt");`)
	contains(t, b.script("git show HEAD~:notes.txt").Stdout, "knotrust hides")
}

func TestTheSecretsOfOtherRepositoriesStayHidden(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside(`git init -q --object-format=sha256 ../wide; git init -q ../library
		for dir in ../wide ../library; do (cd $dir; echo CANARY >.env; echo plain >a; git add -A; git commit -qm first; git gc -q); done
		git -c protocol.file.allow=always submodule -q add ../library libs/library`)
	for _, dir := range []string{"../wide", "../library", "libs/library"} {
		if seen := b.script("git -C " + dir + " show HEAD:a HEAD:.env").Stdout; !strings.HasPrefix(seen, "plain\n# knotrust hides") {
			t.Errorf("%s shows %q", dir, seen)
		}
	}
}

func TestACommitCannotGiveASecretAnotherName(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	commitSecrets(b)
	const ownIndex = `export GIT_INDEX_FILE="$TMPDIR/index"; git read-tree HEAD; `
	for _, script := range []string{
		`git read-tree --prefix=open/ HEAD:vault; git commit -qm moved`,
		`git commit-tree -m alone HEAD:vault`,
	} {
		contains(t, b.script(ownIndex+script).Stderr, "the commit would show the hidden file")
	}
	renamed := `git update-index --add --cacheinfo "100644,$(git rev-parse first:.env),plain.txt"; git write-tree`
	contains(t, b.script(ownIndex+renamed).Stderr, "the tree would show the hidden file")
	fatherless := `tree=$(git rev-parse HEAD:vault)
		printf 'tree %s\nparent %s\n\n' $tree $tree | git hash-object -w --literally -t commit --stdin`
	contains(t, b.script(fatherless).Stderr, "a commit cannot come before its files")
	tag := `printf 'object %s\ntype commit\ntag x\n\n' $(git rev-parse first:.env) | git hash-object -w --literally -t tag --stdin`
	contains(t, b.script(tag).Stderr, "a tag can only name a commit")
	b.works("git tag -a -m note second HEAD~")
	contains(t, b.outside("git log -1 --format=%s"), "third")
}

const forger = `
import hashlib, os, subprocess, zlib
def loose(text):
    return b"blob %d\0" % len(text) + text
def place(text):
    name = hashlib.sha1(loose(text)).hexdigest()
    os.makedirs(".git/objects/" + name[:2], exist_ok=True)
    return ".git/objects/" + name[:2] + "/" + name[2:]
def draft(text, name):
    file = open(name, "xb", buffering=0)
    file.write(zlib.compress(loose(text)))
    return file
def attempt(name, *steps):
    try:
        for step in steps:
            step()
        print(name, "passed")
    except OSError:
        print(name, "refused")
folder = os.path.dirname(place(b"a"))
attempt("sound", lambda: draft(b"a", folder + "/tmp_1").close(), lambda: os.link(folder + "/tmp_1", place(b"a")))
attempt("rewritten", lambda: open(folder + "/tmp_1", "wb"))
attempt("linked", lambda: os.link(place(b"a"), "alias"), lambda: open("alias", "wb"))
attempt("direct", lambda: draft(b"x", place(b"b")))
attempt("wrong", lambda: draft(b"x", folder + "/tmp_2").close(), lambda: os.link(folder + "/tmp_2", place(b"b")))
held = draft(b"c", folder + "/tmp_3")
attempt("held", lambda: os.link(folder + "/tmp_3", place(b"c")))
held.write(b"more, which must not reach the object")
attempt("elsewhere", lambda: draft(b"b", "outer").close(), lambda: os.link("outer", place(b"b")))
attempt("smuggled", lambda: os.link("outer", folder + "/tmp_4"), lambda: os.link(folder + "/tmp_4", place(b"b")))
attempt("graph", lambda: open(".git/objects/info/commit-graph", "xb"))
head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
with open(".git/packed-refs.new", "w") as file:
    file.write(head + " refs/replace/" + "1" * 40 + "\n")
attempt("replaced", lambda: os.rename(".git/packed-refs.new", ".git/packed-refs"))`

func TestObjectsCannotBeForged(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.outside("git add -A; git commit -qm first")
		b.Write("forge.py", forger)
		seen := b.script("/usr/bin/python3 forge.py")
		if !strings.HasPrefix(seen.Stdout, "sound passed\n") || strings.Count(seen.Stdout, " refused\n") != 8 {
			t.Errorf("%+v", seen)
		}
		contains(t, seen.Stdout, "held passed")
		pack := b.script(`cd .git/objects/pack
			git init -q "$TMPDIR"
			for text in one two; do (cd "$TMPDIR"; echo $text | git hash-object -w --stdin | git pack-objects -q $text); done
			cp "$TMPDIR"/one-*.pack tmp_a; cp "$TMPDIR"/two-*.idx tmp_b; cp "$TMPDIR"/one-*.idx tmp_c
			ln tmp_a pack-1.pack; ! ln tmp_b pack-1.idx; ln tmp_c pack-1.idx; echo paired`)
		contains(t, pack.Stdout+pack.Stderr, "paired", `pack-1.idx": git index-pack`)
		b.outside("git fsck --no-dangling 2>&1")
	})
}

func TestASecretIsFoundWhereverGitKeepsIt(t *testing.T) {
	const (
		commit = "echo CANARY >.env; git add -Af; git commit -qm secret; git rm -q .env; git commit -qm removed"
		source = "git init -q ../source; (cd ../source; git config uploadpack.allowFilter true; " + commit + "); "
	)
	// The sandbox looks at the history between before and after.
	for name, c := range map[string]struct{ before, after, read string }{
		"renamed away": {
			after: `echo CANARY >.env; git add -f .env; GIT_COMMITTER_DATE=2020-01-01T00:00 git commit -qm a
				git mv .env notes; git commit -qm b; git rm -q notes; git commit -qm c`,
			read: "git show HEAD~2:.env",
		},
		"renamed to": {"echo CANARY >notes; git add notes; git commit -qm a", "git mv notes a.key; git commit -qm b", "git show HEAD:a.key"},
		"made in a merge": {
			"git switch -qc side; git commit -q --allow-empty -m a; git switch -q -; git commit -q --allow-empty -m b",
			"git merge -q --no-commit side 2>&1; echo CANARY >a.key; git add a.key; git commit -qm c", "git show HEAD:a.key",
		},
		"by its content": {
			after: `printf -- '-----BEGIN OPENSSH PRIVATE KEY-----\n%s\n-----END OPENSSH PRIVATE KEY-----\n' \
				CANARYb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz >deploy; git add deploy; git commit -qm a`,
			read: "git show HEAD:deploy",
		},
		"deepened": {
			source + "git clone -q --depth 1 file://$PWD/../source ../clone", "git -C ../clone fetch -q --unshallow",
			"git -C ../clone show HEAD~:.env",
		},
		"without blobs": {
			source + "git clone -q --filter=blob:none file://$PWD/../source ../clone", "git -C ../clone log -p 2>&1",
			"git -C ../clone show HEAD~:.env",
		},
		"without trees": {
			source + "git clone -q --filter=tree:0 file://$PWD/../source ../clone", "git -C ../clone log -p 2>&1",
			"git -C ../clone show HEAD~:.env",
		},
		"staged in a worktree": {
			"git worktree add -q ../side", "cd ../side; echo CANARY >a.key; git add a.key", "git -C ../side show :a.key",
		},
		"unstaged again": {after: "echo CANARY >a.key; git add a.key; git reset -q", read: "git show $(echo CANARY | git hash-object --stdin)"},
		"unstaged and packed": {
			after: "echo CANARY >a.key; git add a.key; git reset -q; git repack -qdk; git repack -qadk",
			read:  "git show $(echo CANARY | git hash-object --stdin)",
		},
		"staged in a broken worktree": {
			"git worktree add -q ../side", "(cd ../side; echo CANARY >a.key; git add a.key); rm -r ../side .git/worktrees/side/HEAD",
			"git show $(echo CANARY | git hash-object --stdin)",
		},
		"bare": {after: source + "git clone -q --bare ../source backup.git", read: "git --git-dir backup.git show HEAD~:.env"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, asSelf)
			b.outside("git add -A; git commit -qm first; " + c.before)
			b.script("git log; git -C ../clone log")
			b.outside(c.after)
			contains(t, b.outside(c.read), "CANARY")
			if out := b.script(c.read); out.Stdout != strings.TrimPrefix(hidden, "ok ")+"\n" {
				t.Errorf("%+v", out)
			}
		})
	}
}

func TestRemovingTheWayToASecretDoesNotUncoverIt(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	commitSecrets(b)
	blob := strings.TrimSpace(b.outside("git rev-parse first:.env"))
	head := strings.TrimSpace(b.outside("git rev-parse HEAD"))
	out := b.script(`echo ` + head + ` | tee .git/shallow .git/refs/tags/first; truncate -s 0 .git/logs/HEAD .git/logs/refs/heads/*
		git show ` + blob)
	contains(t, out.Stdout, "knotrust hides")
}

func TestAnEnvFileThatIsACopyOfItsSampleHidesNothing(t *testing.T) {
	for name, setUp := range map[string]string{
		"of today's":      "cp .env.example .env; git add -A; git commit -qm first",
		"of an older one": "cp .env.example .env; git add -A; git commit -qm first; echo MORE= >>.env.example; git commit -qam second",
		"in a partial clone": `git add -A; git commit -qm first; git config uploadpack.allowFilter true; mv .git ../source.git
			git clone -q --bare --filter=blob:none "file://$PWD/../source.git" .git; git config core.bare false; git reset -q --hard`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, asSelf)
			b.outside("echo NAME=sample >.env.example; git clean -qfx -- '*.key' '*.pem'; echo 'config/' >>.gitignore; " + setUp)
			b.works("git log --name-only; git show HEAD:.env.example; git gc -q")
		})
	}
}

func TestWhatGitLFSKeepsIsHiddenLikeItsFile(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.Write("data/private.csv", "CANARY-large")
		b.Write("data/public.csv", "plain and large")
		b.Policy("data", `forbid (principal, action == Action::"repo.read.files", resource == Path::"data/private.csv");`)
		b.outside("git lfs install --local --skip-repo; git lfs track '*.csv'; git add -A; git commit -qm first")
		contains(t, b.outside("cat .git/lfs/objects/*/*/*"), "CANARY-large")
		name := b.outside("sha256sum data/private.csv")[:64]
		out := b.script(`set +e; cat .git/lfs/objects/*/*/*; ls -R .git/lfs; cat .git/lfs/objects/` + name[:2] + "/" + name[2:4] + "/" + name + `
			mv .git/lfs/objects/* .git/lfs/tmp; cat .git/lfs/tmp/*/*/*`)
		contains(t, out.Stdout+out.Stderr, "plain and large", `Path::"data/private.csv"`)
		if strings.Contains(out.Stdout, "CANARY") || strings.Contains(out.Stdout, name) {
			t.Errorf("a hidden file, or the name that leads to it, got out: %s", out.Stdout)
		}
	})
}

func TestMakingItsFolderADependencyUncoversNoSecret(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.Write("deps/x/a.key", "CANARY")
	b.outside("git add -A; git commit -qm first; git rm -qr deps; git commit -qm second")
	b.works("git log; touch mix.exs; git reset -q --no-refresh HEAD~ -- deps")
	contains(t, b.script("git show HEAD~:deps/x/a.key").Stdout, "knotrust hides")
}
