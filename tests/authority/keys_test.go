package authority

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestJoseAgreesAndBadTokensAreRefused(t *testing.T) {
	w := newWorld(t)
	grant := w.issue("--role", "network_runner", "--uses", "2")
	key, err := keys.LoadLocal(w.State)
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	out, err := testenv.Node(t, "jose.mjs", grant.Token, encode(key.Seed()), encode(keys.Public(key))).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	type claims struct {
		JTI, Aud  string
		Exp, Uses int64
		Roles     []string
	}
	seen := testenv.Lines[struct {
		Kid      string
		Payload  claims
		Variants map[string]string
	}](t, string(out))[0]
	expect.Same(t, "claims", claims{grant.ID, grant.Project, grant.Expires.Unix(), 2, []string{"network_runner"}}, seen.Payload)
	expect.Holds(t, w.Must("grant", "key", "--json"), seen.Kid)

	for name, cause := range map[string]string{
		"altered": "bad signature", "expired": "it expired at", "endless": "needs an expiry", "project": "wrong project",
		"typ": "wrong typ", "hmac": `wrong algorithm "HS256"`, "none": `wrong algorithm "none"`,
		"version": "version 2", "unknown": "only_on_tuesdays", "short": "cut short",
	} {
		w.refused(seen.Variants[name], cause, "grant", "add", "-")
	}
	expect.Same(t, "grants", 1, strings.Count(w.Must("grant", "list", "--all", "--json"), "\n"))
	expect.Holds(t, w.Pipe(seen.Variants["good"], "grant", "add", "-").Stdout, "from-jose  live")
}

// trustIssuer lets a key give network_runner, and write files.
func trustIssuer(w *world, key string) {
	w.Configure(fmt.Sprintf("[issuers.ops]\nkey = %q\nroles = [\"network_runner\"]\nactions = [\"repo.write.files\"]",
		strings.TrimSpace(key)))
}

func TestColleaguesGrantWithinCeiling(t *testing.T) {
	w := newWorld(t)
	// The colleague has the same files, and a state folder of their own.
	colleague := *w.Workspace
	colleague.Env = append(slices.Clip(w.Env), "KNOTRUST_HOME="+t.TempDir())
	sign := func(flags ...string) string {
		return colleague.Must(append([]string{"grant", "issue", "--for", "1h", "--sign-only"}, flags...)...)
	}
	token := sign("--action", "repo.write.files", "--resource", "scripts/**")
	w.refused(token, "not trusted", "grant", "add", "-")
	expect.Same(t, "the colleague's own grants", "", colleague.Must("grant", "list", "--json"))

	trustIssuer(w, colleague.Must("grant", "key"))
	w.refused(sign("--role", "admin"), `the role "admin" is above the ceiling`, "grant", "add", "-")
	w.refused(sign("--action", "secrets.read", "--resource", "**"), `the action "secrets.read" is above the ceiling`, "grant", "add", "-")
	w.Write("mailed.txt", "\ufeff\r\n"+token[:70]+"\r\n"+token[70:])
	grant := w.grant("grant", "add", "mailed.txt")
	expect.Same(t, "issuer", "ops", grant.Issuer)
	w.shell("claude", "touch scripts/a.sh")
	w.shell("claude", "touch other/a.sh")

	// Lowering the ceiling takes back what was given.
	w.Write("knotrust.toml", strings.Replace(w.Read("knotrust.toml"), `actions = ["repo.write.files"]`, "", 1))
	w.Must("trust", "--yes")
	w.shell("claude", "touch scripts/a.sh")
	expect.Same(t, "verdicts", []string{"allow", "ask", "ask"}, w.verdicts())
	expect.Same(t, "state", "invalid", w.grant("grant", "show", grant.ID).State)
}

// sshKey makes a key with ssh-keygen, trusts it, and returns its file.
func sshKey(w *world, passphrase string) string {
	path := filepath.Join(w.Home, "key")
	out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-C", "ops key", "-f", path).CombinedOutput()
	if err != nil {
		w.T.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(path + ".pub")
	if err != nil {
		w.T.Fatal(err)
	}
	trustIssuer(w, string(public))
	return path
}

func TestKeyFileWithPassphrase(t *testing.T) {
	w := newWorld(t)
	key := sshKey(w, "correct hörse")
	issue := func(typed string) string {
		cmd := w.Command("grant", "issue", "--for", "1h", "--role", "network_runner", "--key", key)
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		screen := bufio.NewReader(terminal)
		prompt, _ := screen.ReadString(':')
		expect.Holds(t, prompt, "Passphrase for")
		fmt.Fprint(terminal, typed)
		rest, _ := io.ReadAll(screen) // a terminal ends with an error
		_ = cmd.Wait()
		return string(rest)
	}
	expect.Holds(t, issue("wrong\n"), "incorrect")
	expect.Holds(t, issue("\x03"), "interrupted")
	expect.Same(t, "grants", "", w.Must("grant", "list", "--json"))
	expect.Holds(t, issue("correct hörse\n"), "live", "issuer    ops")
}

func TestSSHAgentWithoutLocalKey(t *testing.T) {
	w := newWorld(t)
	key := sshKey(w, "")
	w.Configure("trust_local = false")
	w.refused("", "SSH_AUTH_SOCK", "grant", "key", "--ssh-agent")

	socket := filepath.Join(w.Home, "s")
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+socket)
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	started, err := agent.StdoutPipe()
	if err == nil {
		err = agent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() })
	if _, err := bufio.NewReader(started).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	add := exec.Command("ssh-add", key)
	add.Env = w.Env
	if out, err := add.CombinedOutput(); err != nil {
		t.Fatalf("ssh-add: %v\n%s", err, out)
	}

	w.refused("", "trust_local is false", "grant", "issue", "--for", "1h", "--role", "network_runner")
	w.refused("", "ops key", "grant", "key", "--ssh-agent", "--key", "another")
	expect.Same(t, "issuer", "ops", w.issue("--role", "network_runner", "--ssh-agent", "--key", "ops key").Issuer)

	// An approval is bounded by the ceiling too.
	w.wrap("db", "1ms").call("drop", dropTmp)
	id := w.held().ID
	w.refused("", "above the ceiling", "approve", id, "--ssh-agent")
	w.Must("reject", id)
	files, write := w.wrap("filesystem", "1ms"), fmt.Sprintf(`{"path":%q,"content":"x"}`, w.Path("Makefile"))
	files.call("write_file", write)
	w.Must("approve", w.held().ID, "--ssh-agent")
	expect.Same(t, "the approved write ran", true, files.call("write_file", write).ran())
}
