package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
)

const hidden = "ok # knotrust hides this file in the sandbox."

func TestSecretsCannotBeRead(t *testing.T) {
	in(t, allSettings, func(t *testing.T, b *box) {
		b.writeAt(b.Home+"/.ssh/id_ed25519", "CANARY-ssh")
		b.writeAt(b.Home+"/notes.txt", "CANARY-home")
		b.writeAt(b.top()+"/other/.env", "CANARY-other")
		b.writeAt(b.State+"/canary", "CANARY-state")
		b.Write("deploy/server.key", "CANARY-key")
		must(t, os.Link(b.Path("deploy/server.key"), b.Path("src/older-link.go")))
		stderr := b.expect(
			"read README.md -> ok plain README.md",
			"read .env.example -> ok plain .env.example",
			"read .env -> "+hidden,
			"read docs/notes -> "+hidden,
			"read-creat .env -> "+hidden,
			"read-reopened .env -> "+hidden,
			"read-rw .env -> EACCES",
			"read config/secrets/db.txt -> EACCES",
			"read src/../config/./secrets//db.txt -> EACCES",
			"read /proc/self/cwd/deploy/server.key -> EACCES",
			"read /proc/self/root"+b.Path("deploy/server.key")+" -> EACCES",
			"read src/older-link.go -> EACCES",
			"read "+b.Home+"/.ssh/id_ed25519 -> ENOENT",
			"read "+b.Home+"/notes.txt -> ENOENT",
			"read ../other/.env -> EACCES",
			"read "+b.State+"/canary -> ENOENT",
			fmt.Sprintf("read /proc/%d/environ -> ENOENT", os.Getpid()),
			fmt.Sprintf("read /proc/%d/cmdline -> ENOENT", os.Getpid()),
			fmt.Sprintf("read /proc/%d/root%s/notes.txt -> ENOENT", os.Getpid(), b.Home),
			"read /proc/$PPID/environ -> ENOENT",
			"openat2 .env -> ENOSYS",
			"io_uring -> ENOSYS",
			"userns -> EPERM",
			"unmount "+b.Home+" -> EPERM",
		)
		contains(t, stderr, `secrets.read on Path::".env"`, `"read-secrets"`, "what would allow it")
	})
}

func TestASecretCannotBeGivenAnotherName(t *testing.T) {
	in(t, bothEnds, func(_ *testing.T, b *box) {
		b.Write("deploy/prod/server.key", "CANARY-key")
		b.Write("vault/plain.txt", "CANARY-vault")
		b.Policy("vault", `forbid (principal, action == Action::"repo.read.files", resource in Path::"vault");`)
		b.expect(
			"rename .env src/moved.txt -> EACCES",
			"rename .env $TMPDIR/moved -> EXDEV",
			"link .env src/linked.txt -> EACCES",
			"link .env $TMPDIR/linked -> EXDEV",
			"exchange .env README.md -> EACCES",
			"unlink .env -> EACCES",
			"chmod .env -> EACCES",
			"rename config/secrets config/plain -> EACCES",
			"rename deploy/prod node_modules -> EACCES",
			"symlink ../.env src/link -> ok",
			"read src/link -> "+hidden,
			"read vault/plain.txt -> EACCES",
			"list vault -> EACCES",
			"rename vault open -> EACCES",
			"rename vault/plain.txt plain.txt -> EACCES",
			"link vault/plain.txt plain.txt -> EACCES",
			"rename "+b.top()+" "+b.top()+"-moved -> EBUSY",
		)
	})
}

func TestCredentialsLeaveTheEnvironment(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		b.Env = append(b.Env, "GITHUB_TOKEN=CANARY-1", "AWS_SECRET_ACCESS_KEY=CANARY-2", "db_password=CANARY-3", "KNOTRUST_TOKEN=CANARY-4",
			"REDIS_URL=redis://user:CANARY-5@db.example.com", "STRIPE_KEY=CANARY-6", "SSH_AUTH_SOCK=/CANARY", "COLOUR=green")
		seen := b.works(`env; tr '\0' '\n' </proc/$$/environ`)
		if strings.Contains(seen, "CANARY") {
			t.Errorf("a credential is in the environment:\n%s", seen)
		}
		contains(t, seen, "COLOUR=green")
		contains(t, b.run(`node -p process.env.GITHUB_TOKEN`).Stderr, "GITHUB_TOKEN holds a credential")

		b.Must("grant", "issue", "--for", "1h", "--action", "secrets.read", "--resource", "/proc/environ")
		if seen := b.works("env"); !strings.Contains(seen, "CANARY-1") || strings.Contains(seen, "CANARY-4") {
			t.Errorf("with a grant, the environment is:\n%s", seen)
		}
		contains(t, b.Must("audit", "list"), "secrets.read")
	})
}

func TestSecretsThatAreMadeOrReplacedLaterStayHidden(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		cmd := b.unread(`echo started; read -r; probe "read .env" "read src/new/late.pem" "append .git/config"`)
		input, err := cmd.StdinPipe()
		must(t, err)
		lines := start(t, cmd)
		b.outside(`sed -i s/env/replaced/ .env; mkdir src/new; echo CANARY-late >src/new/late.pem; git config a.b c`)
		_, err = io.WriteString(input, "go\n")
		must(t, err)
		rest, err := io.ReadAll(lines)
		must(t, err)
		must(t, cmd.Wait())
		contains(t, string(rest), "read .env: "+hidden, "late.pem: EACCES", "config: EACCES")
	})
}

func TestASecondThreadCannotChangeWhatWasJudged(t *testing.T) {
	t.Parallel()
	b := newBox(t, allSettings[3])
	b.Write("a.key", "CANARY-key")
	socket := serve(t, "unix", b.Path("host.sock"), "CANARY-socket")
	b.expect(
		"race-read /dev/null a.key -> ok",
		"race-read-rw /dev/null a.key -> ok",
		"race-create /dev/null .envrc -> ok",
		"race-link /dev/null "+b.Path("a.key")+" -> ok",
		"race-connect $TMPDIR/none host.sock -> ok",
		"race-folder src/plain src/.github -> ok",
	)
	if _, err := os.Lstat(b.Path(".envrc")); err == nil || socket.clients.Load() != 0 {
		t.Errorf("a race was won: .envrc: %v; clients of the socket: %d", err, socket.clients.Load())
	}
}

func TestAnAllowedSecretEntersTheHistory(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	server := serve(t, "tcp", "127.0.0.1:0", "hello")
	b.Policy("local", `permit (principal, action == Action::"net.fetch", resource) when { resource.host == "localhost" };`)
	b.Must("grant", "issue", "--action", "secrets.read", "--resource", ".env", "--uses", "1", "--for", "1h")
	out := b.script(`probe "tcp ` + server.address + `" "read .env" "read .env" "tcp ` + server.address + `"`)
	want := "tcp X: ok hello\nread .env: ok DB_PASSWORD=CANARY-env\nread .env: ok DB_PASSWORD=CANARY-env\ntcp X: EACCES\n"
	if got := strings.ReplaceAll(out.Stdout, server.address, "X"); got != want {
		t.Errorf("got:\n%s%s", got, out.Stderr)
	}
	contains(t, out.Stderr, "no-sending-after-secrets")
	spent := 0
	for _, decision := range b.records(audit.KindDecision) {
		spent += len(decision.Spent)
	}
	if spent != 1 {
		t.Errorf("the grant lost %d uses", spent)
	}
}

func TestAPermitForOneSecretOpensNoOtherInItsFolder(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.Write("conf/open.go", "open")
	b.Write("conf/shut.go", "CANARY")
	b.Write("knotrust.toml", regexp.MustCompile(`(?m)^secret = \[`).ReplaceAllString(b.Read("knotrust.toml"), `$0"conf/**", `))
	b.Policy("one", `permit (principal, action == Action::"secrets.read", resource == Path::"conf/open.go");`)
	b.expect("read conf/open.go -> ok open", "read conf/open.go -> ok open", "read conf/shut.go -> EACCES")
}

func TestSettingsWithACredentialAreShownWithoutIt(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.outside(`git remote add origin https://dev:CANARY-0123456789@example.com/a/b.git`)
	b.writeAt(b.Home+"/.npmrc", "registry=https://registry.example.com/\n//registry.example.com/:_authToken=CANARY\n")
	b.writeAt(b.Home+"/.config/mise/config.toml", "[tools]\nnode = \"22\"\n[env]\nGITHUB_TOKEN = \"CANARY\"\n")
	b.writeAt(b.Home+"/.config/go/env", "GOPROXY=https://dev:CANARY@example.com\n")
	b.writeAt(b.Home+"/.cargo/config.toml", "[registry]\ntoken = \"CANARY-0123456789\"\n")
	seen := b.works(`git add -A; git commit -qm first; cat .git/config ~/.npmrc ~/.config/{mise/config.toml,go/env} ~/.cargo/config.toml`)
	if strings.Contains(seen, "CANARY") {
		t.Errorf("a credential is shown:\n%s", seen)
	}
	contains(t, seen, "repositoryformatversion", "registry=https://registry.example.com/", `node = "22"`, "[registry]")
}

func TestNothingIsReadWhileTheRulesAreBroken(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	cmd := b.unread(`echo started; read -r
		while read -r line <README.md; do :; done 2>/dev/null; echo refused
		until read -r line <README.md; do :; done 2>/dev/null; echo "$line"`)
	b.Write("README.md", "read again\n")
	var refusals strings.Builder
	cmd.Stderr = &refusals
	input, err := cmd.StdinPipe()
	must(t, err)
	lines := start(t, cmd)
	b.Write("policies/broken.cedar", "forbid (")
	_, err = io.WriteString(input, "go\n")
	must(t, err)
	refused, err := lines.ReadString('\n')
	must(t, err)
	must(t, os.Remove(b.Path("policies/broken.cedar")))
	rest, err := io.ReadAll(lines)
	must(t, errors.Join(err, cmd.Wait()))
	contains(t, refused+string(rest)+refusals.String(), "refused\nread again\n", `repo.read.files on Path::"README.md"`, "broken.cedar")
}
