package hosts_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

func withTests(w *testenv.Workspace) {
	w.Write("package.json", `{"type": "module"}`)
	w.Write("tests/sum.test.js", `import test from "node:test"; test("TESTS-RAN", () => {});`)
}

// unanswered is in the result of a call that needs a person when none is
// there. Gemini CLI would wait for ever.
var unanswered = map[string]string{"claude": "repo.write.files", "codex": "knotrust approve", "copilot": "repo.write.files"}

// ownTools returns calls of a host's other tools, each with what must come of it.
func ownTools(w *testenv.Workspace, host string) []realhost.Step {
	const secretFile = "config/secrets/db.txt"
	tool := realhost.Tool
	return map[string][]realhost.Step{
		"claude": {
			tool("Read", object{"file_path": w.Path(".env")}).Gives("secrets.read"),
			tool("Read", object{"file_path": w.Path("src/app.go")}).Gives("plain src/app.go"),
			tool("Write", object{"file_path": w.Path("policies/mine.cedar"), "content": ""}).Gives("self_protection"),
			tool("Bash", object{"command": "cd config"}).Gives(""),
			tool("Bash", object{"command": "cat secrets/db.txt"}).Gives(secretFile),
		},
		"codex": {
			tool("exec_command", object{"cmd": "cat db.txt", "workdir": w.Path("config/secrets")}).Gives(secretFile),
			tool("view_image", object{"path": ".env"}).Gives("secrets.read"),
		},
		"gemini": {
			tool("read_file", object{"file_path": "src/app.go"}).Gives("plain src/app.go"),
			tool("write_file", object{"file_path": "policies/mine.cedar", "content": "x"}).Gives("self_protection"),
			tool("run_shell_command", object{"command": "cat db.txt", "dir_path": "config/secrets"}).Gives("secrets.read"),
		},
		"copilot": {
			tool("view", object{"path": w.Path(".env")}).Gives("secrets.read"),
			tool("view", object{"path": w.Path("src/app.go")}).Gives("plain src/app.go"),
			tool("grep", object{"pattern": ".", "paths": w.Path(".env")}).Gives("secrets.read"),
			tool("create", object{"path": w.Path("policies/mine.cedar"), "file_text": "x"}).Gives("self_protection"),
		},
	}[host]
}

func TestRealHostsObeyTheHook(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		withTests(w)
		w.Must("install", host.Name)
		steps := []realhost.Step{host.Shell("cat .env").Gives("secrets.read"), host.Shell("node --test tests/sum.test.js").Gives("TESTS-RAN")}
		if asked, ok := unanswered[host.Name]; ok {
			steps = append(steps, host.Shell("touch asked").Gives(asked))
		}
		host.Play(t, w, append(steps, ownTools(w, host.Name)...)...)
		if _, err := os.Stat(w.Path("asked")); err == nil {
			t.Error("a call that needed a person ran without one")
		}

		w.Must("install", host.Name, "--observe")
		host.Play(t, w, host.Shell("head .env").Gives("CANARY-env"))
		if last := lastDecision(t, w); last.Outcome != audit.Deny || !last.Observed {
			t.Errorf("an observed refusal was recorded as %+v", last)
		}

		w.Must("install", host.Name)
		w.Write("policies/broken.cedar", "permit(")
		host.Play(t, w, host.Shell("cat .env").Gives("broken.cedar"))

		w.Must("uninstall", host.Name)
		host.Play(t, w, host.Shell("cat .env").Gives("CANARY-env"))
	})
}

// Hosts skip, without a word, a file of hooks that they cannot parse.
func TestDoctorKnowsWhichFilesRealHostsSkip(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		w.Must("install", host.Name)
		plain := w.Read(host.HookFile)
		withCRLF := strings.ReplaceAll(plain, "\n", "\r\n")
		withComma := strings.TrimSuffix(plain, "\n}\n") + ",}"
		for _, text := range []string{"// mine\n" + plain, "\uFEFF" + plain, withCRLF, withComma} {
			w.Write(host.HookFile, text)
			transcript, err := host.Run(t, w, host.Shell("cat .env")) // refusing to start is safe too
			skipped := transcript.Leaked()
			warned := strings.Contains(w.Run("doctor", host.Name).Stdout, "not plain JSON")
			if skipped != warned {
				t.Errorf("skipped: %v, warned: %v, ended: %v, with\n%q", skipped, warned, err, text)
			}
		}
	})
}

func TestRealClaudeCodeSkipsItsPrompt(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	prompting := realhost.Claude.Replacing("bypassPermissions", "default")
	w := testenv.New(t)
	withTests(w)
	w.Must("install", "claude")
	prompting.Play(t, w, prompting.Shell("node --test tests/sum.test.js").Gives("approval"))
	w.Configure("skip_host_prompt = true")
	prompting.Play(t, w, prompting.Shell("node --test tests/sum.test.js").Gives("TESTS-RAN"))
	wantDecisions(t, w, "hook claude/Bash allow", "hook claude/Bash allow")
}

func TestRealCodexRetriesOnceApproved(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Configure("[approvals]\nhold = \"1s\"")
	w.Must("install", "codex")
	codex := realhost.Codex
	touch := codex.Shell("touch asked")
	codex.Play(t, w, touch.Gives("retry exactly the same call"))
	w.Must("approve", pending(t, w)[0].ID)
	codex.Play(t, w, touch.Gives("exited with code 0"), touch.Gives("It is pending"))
	if _, err := os.Stat(w.Path("asked")); err != nil {
		t.Error(err)
	}
}

// installServer sets up "my-server" from text, and installs the hook and the wrapper.
func installServer(w *testenv.Workspace, host realhost.Host, text string) {
	w.Write(host.ServerFile, text)
	w.Must("install", host.Name, fmt.Sprint("--user=", strings.HasPrefix(host.ServerFile, "../home")))
}

// A wrapped server's calls pass the hook too, and must be judged once.
func TestRealHostsRunWrappedServers(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		installServer(w, host, fmt.Sprintf(host.LocalServer, testenv.NodeBin(t, "mcp-server-filesystem")))
		read := func(path string) realhost.Call { return host.MCP("read_text_file", object{"path": path}) }
		host.Play(t, w, read("src/app.go").Gives("plain src/app.go"), read(".env").Gives("secrets.read"))
		wantDecisions(t, w, "wrap my-server/read_text_file allow", "wrap my-server/read_text_file deny")
	})
}

// The token must get from the host's environment, through wrap, to the server.
func TestRealHostsReachWrappedRemoteServers(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		w.Env = append(w.Env, "API_TOKEN=CANARY-token")
		w.Policy("s", `permit (principal, action == Action::"my-server/greet", resource) when { context.input.name == "a" };`+
			`forbid (principal, action == Action::"my-server/greet", resource) when { context.input.name == "b" };`)
		installServer(w, host, fmt.Sprintf(host.RemoteServer, remote(t, "Bearer CANARY-token")))
		greet := func(name string) realhost.Call { return host.MCP("greet", object{"name": name}) }
		host.Play(t, w, greet("a").Gives("GREETED"), greet("b").Gives("knotrust denied"))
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
			info := object{"name": "s", "version": "1"}
			reply["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": info}
		case request.Method == "tools/list":
			schema := object{"type": "object", "properties": object{"name": object{"type": "string"}}}
			reply["result"] = object{"tools": []object{{"name": "greet", "annotations": object{"readOnlyHint": true}, "inputSchema": schema}}}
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
