package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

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
		wantDecisions(t, w, "wrap my-server/read_text_file allow", "hook my-server/read_text_file deny")
	})
}

// The token must get from the host's environment, through wrap, to the server,
// and a header whose variable is not set must not stop that.
func TestRealHostsReachWrappedRemoteServers(t *testing.T) {
	realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
		w.Env = append(w.Env, "API_TOKEN=CANARY-token")
		w.Policy("s", `permit (principal, action == Action::"my-server/greet", resource) when { context.input.name == "a" };`+
			`forbid (principal, action == Action::"my-server/greet", resource) when { context.input.name == "b" };`)
		text := fmt.Sprintf(host.RemoteServer, remote(t, "Bearer CANARY-token"))
		if host.Name == "codex" {
			text += "env_http_headers = { X-Optional = 'UNSET' }\n"
		} else {
			text = strings.Replace(text, `"Authorization"`, `"X-Optional": "${UNSET:-}", "Authorization"`, 1)
		}
		installServer(w, host, text)
		greet := func(name string) realhost.Call { return host.MCP("greet", object{"name": name}) }
		host.Play(t, w, greet("a").Gives("GREETED"), greet("b").Gives("knotrust denied"))
		wantDecisions(t, w, "wrap my-server/greet allow", "hook my-server/greet deny")
	})
}

func TestRealClaudeCodeRunsThePrivateCopyOfATrackedServer(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := testenv.New(t), realhost.Claude
	w.Write(".mcp.json", fmt.Sprintf(claude.LocalServer, testenv.NodeBin(t, "mcp-server-filesystem")))
	commitAll(w)
	w.Write(".claude/settings.local.json", `{"enabledMcpjsonServers": ["my-server"]}`)
	w.Must("install", "claude")
	wantClean(t, w)
	claude.Play(t, w, claude.MCP("read_text_file", object{"path": "src/app.go"}).Gives("plain src/app.go"))
	wantDecisions(t, w, "wrap my-server/read_text_file allow")
}
