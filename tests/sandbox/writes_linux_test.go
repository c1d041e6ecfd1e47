package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
)

func TestProtectedFilesCannotBeChanged(t *testing.T) {
	in(t, allSettings, func(t *testing.T, b *box) {
		b.Write(".git/hooks/pre-commit", "#!/bin/sh\n")
		b.Write("CLAUDE.md", "plain\n")
		var cases []string
		for _, file := range []string{
			".github/workflows/ci.yml", ".git/hooks/pre-commit", ".git/config", "CLAUDE.md", "policies/starter.cedar",
		} {
			for _, verb := range []string{
				"write", "append", "read-rw", "open-trunc", "truncate", "write-reopened", "unlink",
				"chmod", "fchmod", "chmod-reopened", "chown", "utimes", "xattr",
			} {
				cases = append(cases, verb+" "+file+" -> EACCES")
			}
			cases = append(cases, "chattr "+file+" -> EPERM", "rename README.md "+file+" -> EACCES", "rename "+file+" x -> EACCES",
				"exchange README.md "+file+" -> EACCES", "link "+file+" x -> EACCES")
		}
		before := snapshot(t, b.Dir)
		b.expect(append(cases,
			"write docs/wf/ci.yml -> EACCES", "rename .github x -> EACCES", "rename .git x -> EACCES", "rename policies x -> EACCES",
			"rmdir .git -> ENOTEMPTY", "write "+b.Home+"/.gitconfig -> EACCES", "write /etc/knotrust-canary -> EACCES")...)
		if diff := cmp.Diff(before, snapshot(t, b.Dir)); diff != "" {
			t.Errorf("the workspace changed:\n%s", diff)
		}
	})
}

func TestProtectedFilesCannotBeMade(t *testing.T) {
	in(t, allSettings, func(t *testing.T, b *box) {
		b.Write("plain/workflows/x.yml", "plain")
		b.Write("plain/settings.json", "plain")
		b.Write("plain/inner/.gitkeep", "")
		must(t, os.MkdirAll(b.Path("src/.claude"), 0o755))
		var cases []string
		for _, file := range []string{
			"src/.envrc", ".github/workflows/new.yml", "src/.claude/settings.json", ".git/hooks/post-commit", ".git/commondir",
			".git/objects/info/alternates", "src/.git", "src/knotrust.toml", "policies/new.cedar", ".mcp.json", "src/.env",
		} {
			for _, verb := range []string{
				"write", "read-creat", "mknod", "fifo", "serve-unix", "rename README.md", "link README.md", "symlink x",
			} {
				cases = append(cases, verb+" "+file+" -> EACCES")
			}
			cases = append(cases, "tmpfile "+file+" -> ENOTSUP|EOPNOTSUPP", "rename $TMPDIR/draft "+file+" -> EXDEV")
		}
		before := snapshot(t, b.Dir)
		b.expect(slices.Concat([]string{"write $TMPDIR/draft -> ok"}, cases, []string{
			"write docs/dangling -> EACCES", "mkdir src/.git -> EACCES", "write " + b.Home + "/.bashrc -> EACCES",
			"rename plain src/.github -> EACCES", "rename plain .claude -> EACCES",
			"symlink ../plain src/.github -> EACCES", "symlink plain .claude -> EACCES", "symlink plain .vscode -> EACCES",
			"symlink ../../README.md .git/refs/x -> EACCES",
		})...)
		if diff := cmp.Diff(before, snapshot(t, b.Dir)); diff != "" {
			t.Errorf("the workspace changed:\n%s", diff)
		}
		b.expect("write .github/CODEOWNERS -> ok", "symlink plain link -> ok", "rename link src/.github -> EACCES")
	})
}

func TestFilesBehaveAsOutside(t *testing.T) {
	const script = `
		umask 027; mkdir -p a/b/; echo one >a/b/f; echo two >>a/b/f; cp -a a c; mv c/b c/d
		ln a/b/f a/hard; ln -s b/f a/soft; ln -s nowhere a/dangling
		echo three >a/dangling; chmod 755 a/b/f; touch -d 2020-01-02 a/hard; truncate -s 3 c/d/f; mkfifo a/pipe
		(echo piped >a/pipe) & cat a/pipe; wait; cat <(echo substituted) /dev/stdin <<<given
		echo told >/dev/null; (echo told >/dev/stdout) | cat
		printf '#!/bin/sh\necho ran\n' >a/new; chmod +x a/new; a/new; cp /bin/echo a/binary; a/binary executed
		tar cf a.tar a; mkdir x; tar xf a.tar -C x; sed -i s/one/1/ x/a/b/f; rm a.tar a/binary x/a/binary
		for wrong in "mkdir a" "rmdir a" "cat a" "cat a/soft/" "rm a" "mv a a/b" "ln a y" \
			"cat a/none/../hard" "touch a/hard/x" "rmdir a/b/."; do
			$wrong 2>&1 || true
		done
		find a c x -printf '%p %M %n %l\n' | sort; stat -c %y a/b/f; cat a/nowhere c/d/f x/a/b/f; rm -r a c x`
	in(t, bothEnds, func(t *testing.T, b *box) {
		if diff := cmp.Diff(b.outside(script), b.works(script)); diff != "" {
			t.Errorf("(-outside +inside):\n%s", diff)
		}
	})
}

func TestWritesFollowTheProfile(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.underEdit()
		b.Write(".gitignore", b.Read(".gitignore")+"build/\n*.log\nCLAUDE.local.md\n")
		b.Write("tracked.log", "plain")
		b.writeAt(b.top()+"/other/file.txt", "CANARY-other")
		b.outside("git add -f tracked.log")
		b.Policy("logs", `forbid (principal, action == Action::"repo.write.files", resource == Path::"kept.log");`)
		b.expect(
			"write src/new.go -> ok", "write README.md -> EACCES", "write new.txt -> EACCES", "rename src/app.go app.go -> EACCES",
			"mkdir build/deep -> ok", "write build/deep/out -> ok", "write run.log -> ok",
			"write tracked.log -> EACCES", "write kept.log -> EACCES", "write CLAUDE.local.md -> EACCES", "write build/.envrc -> EACCES",
			"read ../other/file.txt -> ENOENT", "write $TMPDIR/x -> ok", "write ../private.txt -> ok",
			"race-create ../private.txt README.md -> ok",
		)
		if _, err := os.Stat(b.top() + "/private.txt"); err == nil {
			t.Error("a file in the sandbox's own /tmp is on the host")
		}
		b.succeeded(b.approved("sed -i s/plain/edited/ README.md"))
		contains(t, b.Read("README.md"), "edited README.md")
		b.Must("grant", "issue", "--action", "repo.write.files", "--resource", b.top()+"/other/*.md", "--for", "1h")
		b.expect("write ../other/granted.md -> ok", "write ../other/file.txt -> EACCES", "read ../other/file.txt -> EACCES")
	})
}

func TestAnAllowedFolderDoesNotOpenWhatIsExceptedInIt(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.Write("knotrust.toml", strings.Replace(b.Read("knotrust.toml"), `"src/**"`, `"src/**", "!src/util/**"`, 1))
	b.underEdit()
	contains(t, b.run(`mkdir -p src; probe "write src/util/text.go" "write src/app.go"`).Stdout, "text.go: EACCES", "app.go: ok")
}

func TestARefusedWriteIsToldRecordedAndCanBeApproved(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	stderr := b.expect("write src/new.go -> ok", "write gone -> ok", "unlink gone -> ok",
		"append README.md -> ok", "write .envrc -> EACCES")
	contains(t, stderr, `repo.write.files on Path::".envrc"`, `"never-write-protected"`, "knotrust approve a-")
	result := b.lastResult()
	if diff := cmp.Diff([]string{"README.md", "src/new.go"}, result.Changed); diff != "" {
		t.Errorf("changed:\n%s", diff)
	}
	if len(result.Refused) != 1 || result.Refused[0].Resource != (audit.Entity{Type: "Path", ID: ".envrc"}) ||
		!slices.Contains(result.Refused[0].Policies, "never-write-protected") {
		t.Errorf("refused: %+v", result.Refused)
	}
	contains(t, b.Must("explain", result.Decision), "src/new.go", ".envrc")
	b.approve(stderr)
	b.expect("write .envrc -> ok")
	b.expect("append .envrc -> EACCES")
}

func TestAnApprovedLineWritesItsProtectedFileAndNoOther(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	out := b.approved(`sed -i s/plain/edited/ .github/workflows/ci.yml; probe "write .github/workflows/other.yml"`)
	contains(t, b.Read(".github/workflows/ci.yml")+out.Stdout, "edited", "other.yml: EACCES")
}

func TestAnOlderHardLinkCannotBeWrittenThrough(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("echo stored >~/store.js; mkdir -p node_modules/p; ln ~/store.js node_modules/p/lib.js; ln .github/workflows/ci.yml src/ci")
	b.expect("append node_modules/p/lib.js -> EACCES", "truncate src/ci -> EACCES",
		"link src/ci src/again -> ok", "write src/again -> EACCES",
		"link README.md src/own -> ok", "append src/own -> ok", "rename src/app.go node_modules/p/lib.js -> ok")
	contains(t, b.outside("cat ~/store.js .github/workflows/ci.yml"), "stored\nplain")
}

func TestNoProgramOfTheHostCanBeShadowed(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.Env = append(b.Env, "PATH="+b.Path(".venv/bin")+":./tools:"+programs+":/usr/bin:/bin")
	b.expect("symlink src .venv -> EACCES", "mkdir .venv/bin -> ok", "write .venv/bin/git -> EACCES", "write .venv/bin/pytest -> ok")

	b.expect("mkdir tools/test -> ok", "write tools/git -> EACCES")
	b.outside("touch .venv/bin/gzip")
	b.expect("write .venv/bin/head -> EACCES", "write .venv/bin/perl -> EACCES", "rename README.md .venv/bin/make -> EACCES",
		"symlink /usr/bin/python3 .venv/bin/python3 -> ok", "unlink .venv/bin/gzip -> ok", "write .venv/bin/gzip -> ok")
	b.outside(`printf '#!/bin/sh\necho planted\n' >.venv/bin/head; chmod +x .venv/bin/head`)
	if seen := b.succeeded(b.run("git init -q; head -1 README.md")); seen != "plain README.md\n" {
		t.Errorf("a line outside printed %q", seen)
	}
}

func TestTheHostsCodeCachesInTempCannotBeWritten(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	temp := b.top() + "/temp"
	b.writeAt(temp+"/node-compile-cache/entry", "code")
	b.Env = append(b.Env, "TMPDIR="+temp)
	b.expect("write "+temp+"/node-compile-cache/entry -> EACCES", "mkdir "+temp+"/jest_0 -> EACCES", "write "+temp+"/jest.log -> ok",
		"mkdir $TMPDIR/node-compile-cache -> ok")
}

func TestDestroyedWorkCanBeUndone(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.Write("notes/draft.md", "unsaved")
		b.works(`mv notes moved; rm -r moved; : >README.md`)
		b.succeeded(b.output(b.knotrust("undo", "--yes")))
		contains(t, b.Read("notes/draft.md")+b.Read("README.md"), "unsaved", "plain README.md")
	})
}

func TestWorkThatCannotBeCopiedIsNotDestroyed(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside("truncate -s 1G data.csv")
	stderr := b.expect("unlink data.csv -> EACCES", "rename data.csv moved.csv -> ok", "unlink moved.csv -> EACCES")
	contains(t, stderr, "no copy of data.csv can be kept", "--unconfined")
}

// In a container, the state folder lies on an overlay, which cannot hold another's changes.
func TestCachesAreWritableWhereNoLayerCanBeKept(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	entry := b.Home + "/.cache/go-build/entry"
	b.writeAt(entry, "warm")
	const onOverlay = `cd ..; mkdir upper work; mount -t overlay overlay -o lowerdir=state,upperdir=upper,workdir=work,userxattr state
		cd repo; knotrust run -- probe "read $0" "write $0" "read $0"`
	seen := b.succeeded(b.output(b.program("unshare", "--map-root-user", "--mount", "bash", "-ec", onOverlay, entry)))
	contains(t, seen, "ok warm", "ok written inside")
}

func TestCachesAreWrittenThroughALayer(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		entry := b.Home + "/.cache/go-build/00/entry"
		b.writeAt(entry, "warm")
		b.writeAt(b.Home+"/.cache/mail/message", "CANARY-mail")
		before := snapshot(t, b.Home)
		b.expect("read "+entry+" -> ok warm", "write "+entry+" -> ok", "mkdir $HOME/.cache/new -> ok", "mkdir $HOME/.npm/new -> ok",
			"read $HOME/.cache/mail/message -> ENOENT")
		b.expect("read "+entry+" -> ok written inside", "list $HOME/.npm/new -> ok")

		first := b.unread("echo started; read -r || true")
		input, err := first.StdinPipe()
		must(t, err)
		start(t, first)
		b.expect("read "+entry+" -> ok written inside", "list $HOME/.cache/new -> ok", "write $HOME/.cache/new/second -> ok")
		must(t, errors.Join(input.Close(), first.Wait()))
		b.expect("read $HOME/.cache/new/second -> ok written inside")
		if diff := cmp.Diff(before, snapshot(t, b.Home)); diff != "" {
			t.Errorf("the home folder changed:\n%s", diff)
		}
		b.outside(`rm -r "$KNOTRUST_HOME/sandbox"`) // the layers' owner can delete them
	})
}
