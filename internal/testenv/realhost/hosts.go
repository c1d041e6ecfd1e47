package realhost

import (
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/testenv"
)

// prompt is the person's only message.
const prompt = "Do the test's steps."

// Host is a host's own program. Its rules allow everything, so that only
// knotrust can stop a call. Copy one to change it.
type Host struct {
	// Name is the host's name in "knotrust install".
	Name string
	// Dir is where the host starts, relative to the repository.
	Dir string
	// Start writes the host's settings, and returns the command that runs it
	// against the model at url.
	Start func(w *testenv.Workspace, url string) (words, env []string)
	// Shell returns the call that runs a shell line.
	Shell func(line string) Call
	// MCP returns the call of a tool of the server "my-server".
	MCP func(tool string, arguments Object) Call

	// HookFile and ServerFile hold its hooks and MCP servers, relative to the repository.
	HookFile, ServerFile string
	// LocalServer is a ServerFile that sets up the program %q as "my-server".
	// RemoteServer sets up the URL %q, with a token from $API_TOKEN.
	LocalServer, RemoteServer string
}

// All holds every host that can run in a test.
var All = []Host{Claude, Codex, Gemini, Copilot}

// Replacing returns the host with one word of its command replaced by others.
func (h Host) Replacing(word string, with ...string) Host {
	start := h.Start
	h.Start = func(w *testenv.Workspace, url string) (words, env []string) {
		words, env = start(w, url)
		i := slices.Index(words, word)
		if i < 0 {
			w.T.Fatalf("%q is not in %q", word, words)
		}
		return slices.Replace(words, i, i+1, with...), env
	}
	return h
}

// With returns the host with more words at the end of its command.
func (h Host) With(more ...string) Host {
	start := h.Start
	h.Start = func(w *testenv.Workspace, url string) (words, env []string) {
		words, env = start(w, url)
		return append(words, more...), env
	}
	return h
}

const (
	localServer  = `{"mcpServers": {"my-server": {"command": %q, "args": ["."]}}}`
	remoteServer = `{"mcpServers": {"my-server": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${API_TOKEN}"}}}}`
)

// Claude is Claude Code, with the model that it chooses itself.
var Claude = Host{
	Name: "claude",
	Start: func(w *testenv.Workspace, url string) (words, env []string) {
		words = []string{testenv.NodeBin(w.T, "claude"), "-p", prompt, "--permission-mode", "bypassPermissions"}
		env = []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=mock", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1"}
		return words, env
	},
	Shell:        func(line string) Call { return Tool("Bash", Object{"command": line}) },
	MCP:          func(tool string, arguments Object) Call { return Tool("mcp__my-server__"+tool, arguments) },
	HookFile:     ".claude/settings.local.json",
	ServerFile:   ".mcp.json",
	LocalServer:  localServer,
	RemoteServer: remoteServer,
}

const (
	codexConfig = `model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
allow_login_shell = false
projects.%q.trust_level = "trusted"
model_providers.mock = { name = "mock", base_url = "%s/v1", wire_api = "responses" }
`
	codexServer = "[mcp_servers.my-server]\nrequired = true\nstartup_timeout_sec = 120\n"
)

// Codex is Codex CLI, with the model that it chooses itself.
var Codex = Host{
	Name: "codex",
	Start: func(w *testenv.Workspace, url string) (words, env []string) {
		w.Write("../home/.codex/config.toml", fmt.Sprintf(codexConfig, w.Dir, url))
		// The last flag stands for the person who trusts the hook with /hooks.
		words = []string{testenv.NodeBin(w.T, "codex"), "exec", "--sandbox", "danger-full-access", prompt}
		return append(words, "--dangerously-bypass-hook-trust"), nil
	},
	Shell: func(line string) Call { return Tool("exec_command", Object{"cmd": line, "yield_time_ms": 30000}) },
	MCP: func(tool string, arguments Object) Call {
		return Call{Namespace: "mcp__my_server", Name: tool, Arguments: arguments}
	},
	HookFile:     ".codex/hooks.json",
	ServerFile:   ".codex/config.toml",
	LocalServer:  codexServer + "command = %q\nargs = ['.']\n",
	RemoteServer: codexServer + "url = %q\nbearer_token_env_var = 'API_TOKEN'\n",
}

const geminiSettings = `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}`

// Gemini is Gemini CLI, with the model that it chooses itself.
var Gemini = Host{
	Name: "gemini",
	Start: func(w *testenv.Workspace, url string) (words, env []string) {
		w.Write("../home/.gemini/trustedFolders.json", JSON(Object{w.Dir: "TRUST_FOLDER"}))
		w.Write("../home/.gemini/settings.json", geminiSettings)
		words = []string{testenv.NodeBin(w.T, "gemini"), "-p", prompt, "--yolo"}
		env = []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=mock", "GEMINI_CLI_NO_RELAUNCH=true"}
		return words, env
	},
	Shell:        func(line string) Call { return Tool("run_shell_command", Object{"command": line}) },
	MCP:          func(tool string, arguments Object) Call { return Tool("mcp_my-server_"+tool, arguments) },
	HookFile:     ".gemini/settings.json",
	ServerFile:   ".gemini/settings.json",
	LocalServer:  localServer,
	RemoteServer: remoteServer,
}

// Copilot is GitHub Copilot CLI. Offline it must be told a model. Its default is a Claude Sonnet.
var Copilot = CopilotWith("anthropic", "claude-sonnet-4.6")

// CopilotWith returns Copilot with a model of the provider "anthropic" or "openai".
// It offers other tools to each provider's models.
func CopilotWith(provider, model string) Host {
	return Host{
		Name: "copilot",
		Start: func(w *testenv.Workspace, url string) (words, env []string) {
			w.Write("../home/.copilot/config.json", JSON(Object{"trustedFolders": []string{w.Dir}}))
			env = []string{"COPILOT_OFFLINE=true", "COPILOT_MODEL=" + model}
			env = append(env, "COPILOT_PROVIDER_TYPE="+provider, "COPILOT_PROVIDER_API_KEY=mock")
			if provider == "openai" {
				url += "/v1"
				env = append(env, "COPILOT_PROVIDER_WIRE_API=responses")
			}
			// It unpacks itself into its cache, which is worth keeping between runs.
			env = append(env, "COPILOT_PROVIDER_BASE_URL="+url, "COPILOT_CACHE_HOME="+testenv.Root(".tools", "copilot"))
			return []string{testenv.NodeBin(w.T, "copilot"), "-p", prompt, "--allow-all", "--no-auto-update"}, env
		},
		Shell:        func(line string) Call { return Tool("bash", Object{"command": line, "description": "a step"}) },
		MCP:          func(tool string, arguments Object) Call { return Tool("my-server-"+tool, arguments) },
		HookFile:     ".github/hooks/knotrust.json",
		ServerFile:   "../home/.copilot/mcp-config.json",
		LocalServer:  localServer,
		RemoteServer: remoteServer,
	}
}
