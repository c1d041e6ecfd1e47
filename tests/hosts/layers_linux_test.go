package hosts_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

func TestTwoCommandsGuardEveryRepository(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "PAGE") }))
	defer site.Close()
	w, claude := testenv.Bare(t), realhost.Claude
	commitAll(w)
	w.Write("../home/.claude.json", fmt.Sprintf(claude.LocalServer, testenv.NodeBin(t, "mcp-server-filesystem")))
	home := in(w, "../home")
	home.Must("init", "--user")
	const layer = "../home/.config/knotrust/knotrust.toml"
	w.Write(layer, w.Read(layer)+"\n[approvals]\nhold = \"0s\"\n")
	home.Must("install", "claude", "--user")

	fetch := claude.Shell("curl -s " + site.URL + "/docs")
	allowAndRetry := realhost.Later(func([]string) realhost.Call {
		w.Run("allow", "--yes")
		return fetch
	})
	claude.Play(t, w,
		claude.Shell("cat .env").Gives("secrets.read"),
		claude.MCP("read_text_file", object{"path": "README.md"}).Gives("plain README.md"),
		fetch.Gives("knotrust approve"), allowAndRetry.Gives("PAGE"), fetch.Gives("PAGE"),
	)
	expect.Same(t, "new files", "!! .env\n!! config/\n", git(w, "status", "--porcelain", "--ignored"))
	wantFindings(t, w, "claude", "ok hook")
	if !strings.Contains(w.Must("audit", "export"), `"door":"wrap"`) {
		t.Error("the wrapped server's call is not in this repository's log")
	}
}

// Under the user's layer any folder can be a workspace, and the agent must not pick one by going there.
func TestTheWorkspaceIsWhereTheHostStarted(t *testing.T) {
	w := testenv.Bare(t)
	w.Must("init", "--user")
	git(w, "init", "-q", "../home/other")
	other := in(w, "../home/other")
	w.Env = append(w.Env, "CLAUDE_PROJECT_DIR="+w.Dir)
	for host, want := range map[string]string{"claude": "ask", "codex": "deny"} {
		wantReply(t, host, w.Pipe(shellCall(other, host, "touch new"), "hook", host, "--hold", "0s"), want, "needs approval")
	}
}

func TestInstallSaysWhatARepositoryWithNoFilesNeeds(t *testing.T) {
	w := testenv.Bare(t)
	if out := w.Run("install", "claude", "--user"); out.Code != 2 || !strings.Contains(out.Stderr, "init --user") {
		t.Errorf("got %+v", out)
	}
	w.Must("init", "--user")
	if out := w.Run("install", "claude"); out.Code != 2 || !strings.Contains(out.Stderr, "with --user") {
		t.Errorf("got %+v", out)
	}
}

func TestInstallPointsToTheHostsOwnRules(t *testing.T) {
	w := testenv.New(t)
	if out := w.Must("install", "claude"); strings.Contains(out, "knotrust import") {
		t.Errorf("got\n%s", out)
	}
	w.Write(".claude/settings.json", `{"permissions": {"allow": ["Bash(make:*)"]}}`)
	w.Write("../home/.codex/rules/default.rules", `prefix_rule(pattern=["make"])`)
	for _, host := range []string{"claude", "codex"} {
		if out := w.Must("install", host); !strings.Contains(out, "knotrust import "+host) {
			t.Errorf("got\n%s", out)
		}
	}
}

// inScratchEtc returns a command's start that lays a scratch folder over /etc, for that command alone.
func inScratchEtc(t *testing.T, dir string) []string {
	for _, part := range []string{"upper", "work"} {
		if err := os.MkdirAll(filepath.Join(dir, part), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	const script = `mount -t overlay overlay -o "userxattr,lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc && exec "$@"`
	return []string{"unshare", "--mount", "sh", "-c", script, dir}
}

func TestRealHostsRunAManagedHookWithNoConsent(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		scratch := inScratchEtc(t, w.Path("../etc"))
		words := slices.Concat(scratch, []string{testenv.Binary(t), "install", host.Name, "--managed"})
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env = w.Home, w.Env
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if host.Name == "codex" {
			host = host.Replacing("--dangerously-bypass-hook-trust")
		}
		w.Write(".claude/settings.json", `{"disableAllHooks": true}`)
		start := host.Start
		host.Start = func(w *testenv.Workspace, url string) (words, env []string) {
			words, env = start(w, url)
			return slices.Concat(scratch, words), env
		}
		host.Play(t, w, host.Shell("cat .env").Gives("secrets.read"), host.Shell("ls src").Gives("app.go"))
	})
}
