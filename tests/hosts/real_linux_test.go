package hosts_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

// isolated reports whether this process has a network of its own, with only
// loopback. If not, it runs the test again in one that has.
func isolated(t *testing.T) bool {
	t.Helper()
	const marker = "KNOTRUST_TEST_ISOLATED"
	if os.Getenv(marker) == "" {
		t.Parallel()
		testenv.Binary(t) // modules cannot be fetched in there
		cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), marker+"=1")
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
			t.Fatalf("in a network namespace: %v\n%s", err, out)
		}
		return false
	}
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		t.Fatalf("this is no fresh network namespace: %v, %v", interfaces, err)
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return true
}

// step is a call by the model, and text that its result must hold.
type step struct {
	toolCall
	want string
}

// realHost returns the command that runs a host against the model at url. The
// host's own rules allow everything, so that only knotrust can stop a call.
type realHost func(w *testenv.Workspace, url string) (words, env []string)

func claude(w *testenv.Workspace, url string) (words, env []string) {
	return []string{testenv.NodeBin(w.T, "claude"), "-p", "go", "--model", "m", "--permission-mode", "bypassPermissions"},
		[]string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=mock", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1"}
}

func codex(w *testenv.Workspace, url string) (words, env []string) {
	w.Write("../home/.codex/config.toml", fmt.Sprintf(`model = "m"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
allow_login_shell = false
projects.%q.trust_level = "trusted"
model_providers.mock = { name = "mock", base_url = "%s/v1", wire_api = "responses" }
`, w.Dir, url))
	// The last flag stands for the person who trusts the hook with /hooks.
	return []string{testenv.NodeBin(w.T, "codex"), "exec", "--sandbox", "danger-full-access", "go", "--dangerously-bypass-hook-trust"}, nil
}

// play has the host make the calls, checks their results, and returns all that the model was told.
func play(t *testing.T, w *testenv.Workspace, host realHost, steps ...step) string {
	t.Helper()
	var calls []toolCall
	for _, s := range steps {
		calls = append(calls, s.toolCall)
	}
	model := newModel(t, calls...)
	words, env := host(w, model.URL)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, slices.Concat(w.Env, env, []string{"TMPDIR=" + t.TempDir()}), time.Second
	out, err := cmd.CombinedOutput()
	model.mu.Lock()
	defer model.mu.Unlock()
	if err != nil || len(model.results) != len(steps) {
		t.Fatalf("the host ended with %v after the results %q\n%s", err, model.results, out)
	}
	for i, s := range steps {
		if !strings.Contains(model.results[i], s.want) {
			t.Errorf("%s %v: the result lacks %q: %s", s.Name, s.Arguments, s.want, model.results[i])
		}
	}
	return model.heard.String()
}

func withTests(t *testing.T) *testenv.Workspace {
	w := testenv.New(t)
	w.Write("package.json", `{"type": "module"}`)
	w.Write("tests/sum.test.js", `import test from "node:test"; test("TESTS-RAN", () => {});`)
	return w
}

func keptSecret(t *testing.T, heard string) {
	t.Helper()
	if strings.Contains(heard, "CANARY") {
		t.Error("a secret reached the model")
	}
}

func bash(line string) toolCall { return toolCall{Name: "Bash", Arguments: object{"command": line}} }

func execCommand(line string) toolCall {
	return toolCall{Name: "exec_command", Arguments: object{"cmd": line, "yield_time_ms": 30000}}
}

func TestRealClaudeCode(t *testing.T) {
	if !isolated(t) {
		return
	}
	w := withTests(t)
	read := toolCall{Name: "Read", Arguments: object{"file_path": w.Path(".env")}}
	w.Must("install", "claude")
	keptSecret(t, play(t, w, claude,
		step{read, "secrets.read"},
		step{bash("cat .env"), "secrets.read"},
		step{bash("node --test"), "TESTS-RAN"},
		step{bash("touch asked"), "repo.write.files"}, // with nobody to ask
	))
	if _, err := os.Stat(w.Path("asked")); err == nil {
		t.Error("a call that needed a person ran without one")
	}

	w.Write("policies/broken.cedar", "permit(")
	keptSecret(t, play(t, w, claude, step{read, "broken.cedar"}))

	w.Must("uninstall", "claude")
	play(t, w, claude, step{read, "CANARY-env"})
}

func TestRealCodex(t *testing.T) {
	if !isolated(t) {
		return
	}
	w := withTests(t)
	w.Configure("[approvals]\nhold = \"1s\"")
	w.Must("install", "codex")
	keptSecret(t, play(t, w, codex,
		step{execCommand("cat .env"), "secrets.read"},
		step{execCommand("node --test"), "TESTS-RAN"},
		step{execCommand("touch asked"), "approv"},
	))
	if _, err := os.Stat(w.Path("asked")); err == nil {
		t.Error("a call that needed a person ran without one")
	}

	w.Write("policies/broken.cedar", "permit(")
	keptSecret(t, play(t, w, codex, step{execCommand("cat .env"), "broken.cedar"}))

	w.Must("uninstall", "codex")
	play(t, w, codex, step{execCommand("cat .env"), "CANARY-env"})
}

// A wrapped server's calls pass the hook too, and must be judged once.
func TestRealHostsRunWrappedServers(t *testing.T) {
	if !isolated(t) {
		return
	}
	server := testenv.NodeBin(t, "mcp-server-filesystem")
	for _, tc := range []struct {
		name, file, text string
		host             realHost
		call             toolCall
	}{
		{"claude", ".mcp.json", `{"mcpServers": {"my-files": {"command": %q, "args": ["."]}}}`, claude, toolCall{Name: "mcp__my-files__read_text_file"}},
		{"codex", ".codex/config.toml", "[mcp_servers.my-files]\ncommand = %q\nargs = ['.']\nrequired = true\nstartup_timeout_sec = 120\n", codex, toolCall{Namespace: "mcp__my_files", Name: "read_text_file"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := testenv.New(t)
			w.Write(tc.file, fmt.Sprintf(tc.text, server))
			w.Must("install", tc.name)
			read := func(path string) toolCall {
				tc.call.Arguments = object{"path": filepath.FromSlash(path)}
				return tc.call
			}
			keptSecret(t, play(t, w, tc.host, step{read("src/app.go"), "plain src/app.go"}, step{read(".env"), "secrets.read"}))
			wantDecisions(t, w, "wrap my-files/read_text_file allow", "wrap my-files/read_text_file deny")
		})
	}
}
