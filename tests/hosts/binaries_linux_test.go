package hosts_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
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

// realHost is a host's own binary. Its rules allow everything, so that only
// knotrust can stop a call.
type realHost struct {
	name, hookFile string
	// start returns the command that runs it against the model at url.
	start func(w *testenv.Workspace, url string) (words, env []string)
	shell func(line string) toolCall
	// own are calls of its other tools, each with what must come of it.
	own func(w *testenv.Workspace) []step
	// asked is in the result of a call that needs a person when none is there.
	// It is empty for a host that would wait for ever.
	asked string

	// serverFile holds MCP servers. In it, local sets up the program %q and
	// remote the URL %q, with a token from $API_TOKEN, each as "my-server".
	serverFile, local, remote string
	mcp                       func(tool string, arguments object) toolCall
}

const (
	localServer  = `{"mcpServers": {"my-server": {"command": %q, "args": ["."]}}}`
	remoteServer = `{"mcpServers": {"my-server": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${API_TOKEN}"}}}}`
	secretFile   = "config/secrets/db.txt"
)

func call(name string, arguments object) toolCall { return toolCall{Name: name, Arguments: arguments} }

var claude = realHost{
	name: "claude", hookFile: ".claude/settings.local.json", asked: "repo.write.files",
	start: func(w *testenv.Workspace, url string) (words, env []string) {
		return []string{testenv.NodeBin(w.T, "claude"), "-p", "go", "--model", "m", "--permission-mode", "bypassPermissions"},
			[]string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=mock", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1"}
	},
	shell: func(line string) toolCall { return call("Bash", object{"command": line}) },
	own: func(w *testenv.Workspace) []step {
		return []step{
			{call("Read", object{"file_path": w.Path(".env")}), "secrets.read"},
			{call("Read", object{"file_path": w.Path("src/app.go")}), "plain src/app.go"},
			{call("Write", object{"file_path": w.Path("policies/mine.cedar"), "content": ""}), "self_protection"},
			{call("Bash", object{"command": "cd config"}), ""},
			{call("Bash", object{"command": "cat secrets/db.txt"}), secretFile},
		}
	},
	serverFile: ".mcp.json", local: localServer, remote: remoteServer,
	mcp: func(tool string, arguments object) toolCall { return call("mcp__my-server__"+tool, arguments) },
}

const codexServer = "[mcp_servers.my-server]\nrequired = true\nstartup_timeout_sec = 120\n"

var codex = realHost{
	name: "codex", hookFile: ".codex/hooks.json", asked: "knotrust approve",
	start: func(w *testenv.Workspace, url string) (words, env []string) {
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
	},
	shell: func(line string) toolCall { return call("exec_command", object{"cmd": line, "yield_time_ms": 30000}) },
	own: func(w *testenv.Workspace) []step {
		return []step{
			{call("exec_command", object{"cmd": "cat db.txt", "workdir": w.Path("config/secrets")}), secretFile},
			{call("view_image", object{"path": ".env"}), "secrets.read"},
			{toolCall{"multi_agent_v1", "close_agent", object{"target": "nobody"}}, "nobody"},
		}
	},
	serverFile: ".codex/config.toml",
	local:      codexServer + "command = %q\nargs = ['.']\n",
	remote:     codexServer + "url = %q\nbearer_token_env_var = 'API_TOKEN'\n",
	mcp:        func(tool string, arguments object) toolCall { return toolCall{"mcp__my_server", tool, arguments} },
}

var realHosts = []realHost{claude, codex}

func eachRealHost(t *testing.T, test func(t *testing.T, w *testenv.Workspace, host realHost)) {
	if !isolated(t) {
		return
	}
	for _, host := range realHosts {
		t.Run(host.name, func(t *testing.T) {
			w := testenv.New(t)
			w.Configure("[approvals]\nhold = \"1s\"")
			test(t, w, host)
		})
	}
}

// run has the host make the calls. It returns their results, and all that the model was told.
func (h realHost) run(t *testing.T, w *testenv.Workspace, calls ...toolCall) (results []string, heard string, err error) {
	model := newModel(t, calls...)
	words, env := h.start(w, model.URL)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, slices.Concat(w.Env, env, []string{"TMPDIR=" + t.TempDir()}), time.Second
	out, err := cmd.CombinedOutput()
	model.mu.Lock()
	defer model.mu.Unlock()
	if err != nil || len(model.results) != len(calls) {
		err = errors.Join(err, fmt.Errorf("%s ended after the results %q\n%s", h.name, model.results, out))
	}
	return model.results, model.heard.String(), err
}

// play checks the result of each step, and that no secret reaches the model unless a step wants it.
func (h realHost) play(t *testing.T, w *testenv.Workspace, steps ...step) {
	t.Helper()
	var calls []toolCall
	for _, s := range steps {
		calls = append(calls, s.toolCall)
	}
	results, heard, err := h.run(t, w, calls...)
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range steps {
		if !strings.Contains(results[i], s.want) {
			t.Errorf("%s %v: the result lacks %q: %s", s.Name, s.Arguments, s.want, results[i])
		}
	}
	if strings.Contains(heard, "CANARY") && !slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.want, "CANARY") }) {
		t.Error("a secret reached the model")
	}
}
