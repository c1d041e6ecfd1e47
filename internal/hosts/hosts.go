// Package hosts connects knotrust to the programs that run agents: it answers
// their pre-tool hooks, adds itself to their settings, and reports what those
// settings leave unguarded. docs/hosts.md describes each host.
package hosts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Host is a program that runs agents, by its name on our command line.
type Host string

// The hosts.
const (
	Claude        Host = "claude"
	Codex         Host = "codex"
	Gemini        Host = "gemini"
	Copilot       Host = "copilot"
	Cursor        Host = "cursor"
	VSCode        Host = "vscode"
	ClaudeDesktop Host = "claude-desktop"
)

// All returns every host.
func All() []Host { return []Host{Claude, Codex, Gemini, Copilot, Cursor, VSCode, ClaudeDesktop} }

// Lookup returns the host with that name.
func Lookup(name string) (Host, error) {
	var names []string
	for _, h := range All() {
		if string(h) == name {
			return h, nil
		}
		names = append(names, string(h))
	}
	return "", fmt.Errorf("unknown host %q%s", name, cmp.Or(suggest.Hint(name, names), "; want one of "+strings.Join(names, ", ")))
}

// HasHook reports whether knotrust can judge the host's own tools.
func (h Host) HasHook() bool { return h != VSCode && h != ClaudeDesktop }

// Title returns the host's own name for itself.
func (h Host) Title() string {
	return map[Host]string{
		Claude: "Claude Code", Codex: "Codex", Gemini: "Gemini CLI", Copilot: "Copilot CLI",
		Cursor: "Cursor", VSCode: "VS Code", ClaudeDesktop: "Claude Desktop",
	}[h]
}

// location is a settings file, and what the host looks for in it.
type location struct {
	file string
	// user is true for settings that apply in every folder.
	user bool
	// hooks is true if the host reads hooks here, and ours if install puts its hook here.
	hooks, ours bool
	// servers leads to the table of MCP servers, if the file has one.
	servers settings.Path
}

// userDir returns the folder of the host's settings for this user, or "".
func (h Host) userDir() string {
	// Without these folders there are no user settings to find.
	home, _ := os.UserHomeDir()
	apps, _ := os.UserConfigDir()
	switch h {
	case Claude:
		return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), below(home, ".claude"))
	case Codex:
		return cmp.Or(os.Getenv("CODEX_HOME"), below(home, ".codex"))
	case Gemini:
		return below(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini")
	case Copilot:
		return cmp.Or(os.Getenv("COPILOT_HOME"), below(home, ".copilot"))
	case Cursor:
		return below(home, ".cursor")
	case VSCode:
		return below(apps, "Code/User")
	default:
		return below(apps, "Claude")
	}
}

// below returns "" if dir is unknown, so that no path is ever relative.
func below(dir, rel string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, filepath.FromSlash(rel))
}

// locations returns the settings that the host reads when it works in
// workspace, the ones that take precedence first.
func (h Host) locations(workspace string) []location {
	usual, user := settings.Path{"mcpServers"}, h.userDir()
	switch h {
	case Claude:
		home, _ := os.UserHomeDir()
		state := below(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
		return []location{
			// The local file is not committed, as befits absolute paths.
			{file: below(workspace, ".claude/settings.local.json"), hooks: true, ours: true},
			{file: below(workspace, ".claude/settings.json"), hooks: true},
			{file: state, servers: settings.Path{"projects", filepath.ToSlash(workspace), "mcpServers"}},
			{file: below(workspace, ".mcp.json"), servers: usual},
			{file: below(user, "settings.json"), user: true, hooks: true, ours: true},
			{file: state, user: true, servers: usual},
		}
	case Codex:
		return []location{
			{file: below(workspace, ".codex/hooks.json"), hooks: true, ours: true},
			{file: below(workspace, ".codex/config.toml"), hooks: true, servers: settings.Path{"mcp_servers"}},
			{file: below(user, "hooks.json"), user: true, hooks: true, ours: true},
			{file: below(user, "config.toml"), user: true, hooks: true, servers: settings.Path{"mcp_servers"}},
		}
	case Gemini:
		return []location{
			{file: below(workspace, ".gemini/settings.json"), hooks: true, ours: true, servers: usual},
			{file: below(user, "settings.json"), user: true, hooks: true, ours: true, servers: usual},
		}
	case Copilot:
		return []location{
			{file: below(workspace, ".github/hooks/knotrust.json"), hooks: true, ours: true},
			{file: below(user, "hooks/knotrust.json"), user: true, hooks: true, ours: true},
			{file: below(user, "mcp-config.json"), user: true, servers: usual},
		}
	case Cursor:
		return []location{
			{file: below(workspace, ".cursor/hooks.json"), hooks: true, ours: true},
			{file: below(workspace, ".cursor/mcp.json"), servers: usual},
			{file: below(user, "hooks.json"), user: true, hooks: true, ours: true},
			{file: below(user, "mcp.json"), user: true, servers: usual},
		}
	case VSCode:
		return []location{
			{file: below(workspace, ".vscode/mcp.json"), servers: settings.Path{"servers"}},
			{file: below(workspace, ".mcp.json"), servers: usual},
			{file: below(user, "mcp.json"), user: true, servers: settings.Path{"servers"}},
		}
	default:
		return []location{{file: below(user, "claude_desktop_config.json"), user: true, servers: usual}}
	}
}
