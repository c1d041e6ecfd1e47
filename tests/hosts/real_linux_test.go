package hosts_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

func withTests(w *testenv.Workspace) {
	w.Write("package.json", `{"type": "module"}`)
	w.Write("tests/sum.test.js", `import test from "node:test"; test("TESTS-RAN", () => {});`)
}

func TestRealHostsObeyTheHook(t *testing.T) {
	eachRealHost(t, func(t *testing.T, w *testenv.Workspace, host realHost) {
		withTests(w)
		w.Must("install", host.name)
		steps := []step{{host.shell("cat .env"), "secrets.read"}, {host.shell("node --test tests/sum.test.js"), "TESTS-RAN"}}
		if host.asked != "" {
			steps = append(steps, step{host.shell("touch asked"), host.asked})
		}
		host.play(t, w, append(steps, host.own(w)...)...)
		if _, err := os.Stat(w.Path("asked")); err == nil {
			t.Error("a call that needed a person ran without one")
		}

		w.Must("install", host.name, "--observe")
		host.play(t, w, step{host.shell("head .env"), "CANARY-env"})
		if last := lastDecision(t, w); last.Outcome != audit.Deny || !last.Observed {
			t.Errorf("an observed refusal was recorded as %+v", last)
		}

		w.Must("install", host.name)
		w.Write("policies/broken.cedar", "permit(")
		host.play(t, w, step{host.shell("cat .env"), "broken.cedar"})

		w.Must("uninstall", host.name)
		host.play(t, w, step{host.shell("cat .env"), "CANARY-env"})
	})
}

// Hosts skip, without a word, a file of hooks that they cannot parse.
func TestDoctorKnowsWhichFilesRealHostsSkip(t *testing.T) {
	eachRealHost(t, func(t *testing.T, w *testenv.Workspace, host realHost) {
		w.Must("install", host.name)
		plain := w.Read(host.hookFile)
		for _, text := range []string{"// mine\n" + plain, "\uFEFF" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.TrimSuffix(plain, "\n}\n") + ",}"} {
			w.Write(host.hookFile, text)
			_, heard, err := host.run(t, w, host.shell("cat .env")) // refusing to start is safe too
			skipped, warned := strings.Contains(heard, "CANARY"), strings.Contains(w.Run("doctor", host.name).Stdout, "not plain JSON")
			if skipped != warned {
				t.Errorf("skipped: %v, warned: %v, ended: %v, with\n%q", skipped, warned, err, text)
			}
		}
	})
}

func TestRealClaudeCodeSkipsItsPrompt(t *testing.T) {
	if !isolated(t) {
		return
	}
	prompting := claude
	prompting.start = func(w *testenv.Workspace, url string) (words, env []string) {
		words, env = claude.start(w, url)
		words[slices.Index(words, "bypassPermissions")] = "default"
		return words, env
	}
	w := testenv.New(t)
	withTests(w)
	w.Must("install", "claude")
	prompting.play(t, w, step{claude.shell("node --test tests/sum.test.js"), "approval"})
	w.Configure("skip_host_prompt = true")
	prompting.play(t, w, step{claude.shell("node --test tests/sum.test.js"), "TESTS-RAN"})
	wantDecisions(t, w, "hook claude/Bash allow", "hook claude/Bash allow")
}

func TestRealCodexRetriesOnceApproved(t *testing.T) {
	if !isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Configure("[approvals]\nhold = \"1s\"")
	w.Must("install", "codex")
	touch := codex.shell("touch asked")
	codex.play(t, w, step{touch, "retry exactly the same call"})
	w.Must("approve", pending(t, w)[0].ID)
	codex.play(t, w, step{touch, "exited with code 0"}, step{touch, "It is pending"})
	if _, err := os.Stat(w.Path("asked")); err != nil {
		t.Error(err)
	}
}

// install sets up "my-server" from text, and installs the hook and the wrapper.
func (h realHost) install(w *testenv.Workspace, text string) {
	w.Write(h.serverFile, text)
	w.Must("install", h.name, fmt.Sprint("--user=", strings.HasPrefix(h.serverFile, "../home")))
}

// A wrapped server's calls pass the hook too, and must be judged once.
func TestRealHostsRunWrappedServers(t *testing.T) {
	eachRealHost(t, func(t *testing.T, w *testenv.Workspace, host realHost) {
		host.install(w, fmt.Sprintf(host.local, testenv.NodeBin(t, "mcp-server-filesystem")))
		read := func(path string) toolCall { return host.mcp("read_text_file", object{"path": path}) }
		host.play(t, w, step{read("src/app.go"), "plain src/app.go"}, step{read(".env"), "secrets.read"})
		wantDecisions(t, w, "wrap my-server/read_text_file allow", "wrap my-server/read_text_file deny")
	})
}

// The token must get from the host's environment, through wrap, to the server.
func TestRealHostsReachWrappedRemoteServers(t *testing.T) {
	eachRealHost(t, func(t *testing.T, w *testenv.Workspace, host realHost) {
		w.Env = append(w.Env, "API_TOKEN=CANARY-token")
		w.Policy("s", `permit (principal, action == Action::"my-server/greet", resource) when { context.input.name == "a" };`+
			`forbid (principal, action == Action::"my-server/greet", resource) when { context.input.name == "b" };`)
		host.install(w, fmt.Sprintf(host.remote, remote(t, "Bearer CANARY-token")))
		greet := func(name string) toolCall { return host.mcp("greet", object{"name": name}) }
		host.play(t, w, step{greet("a"), "GREETED"}, step{greet("b"), "knotrust denied"})
		wantDecisions(t, w, "wrap my-server/greet allow", "wrap my-server/greet deny")
	})
}

// remote starts an MCP server with one tool, for clients that send authorization.
func remote(t *testing.T, authorization string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct {
			ID     any
			Method string
		}
		if got := r.Header.Get("Authorization"); got != authorization {
			t.Errorf("the server was sent the authorization %q", got)
		}
		if r.Method != http.MethodPost || json.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		reply := object{"jsonrpc": "2.0", "id": request.ID}
		switch {
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		case request.Method == "initialize":
			reply["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "s", "version": "1"}}
		case request.Method == "tools/list":
			reply["result"] = object{"tools": []object{{"name": "greet", "annotations": object{"readOnlyHint": true}, "inputSchema": object{"type": "object", "properties": object{"name": object{"type": "string"}}}}}}
		case request.Method == "tools/call":
			reply["result"] = object{"content": []object{{"type": "text", "text": "GREETED"}}}
		default:
			reply["error"] = object{"code": -32601, "message": "no such method"}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, marshal(reply))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}
