// Package table is the one list of hosts, the programs that run agents: what
// each is called, where it keeps its settings, and which files are its own.
// Install, the hook and self-protection all read it, so a file that one of them
// knows is known to the others. It imports only the standard library.
package table

import "slices"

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

// row describes one host. Its paths have slashes.
type row struct {
	title string
	// home is the folder of the user's settings, below the home folder or,
	// if inApps is set, below the system's folder for applications' settings.
	home   string
	inApps bool
	// homeVariable replaces that folder, and parentVariable the one above it.
	homeVariable, parentVariable string
	// managed is the administrator's folder on each operating system.
	managed map[string]string

	// files are the settings that knotrust reads, those that take precedence first.
	files []entry
	// alsoInProject and alsoInHome can switch a hook off, or run code before each command.
	alsoInProject, alsoInHome []string

	// notes, output, skills and credentials are globs below home; see [Own].
	// PROJECT stands for the host's name for the workspace.
	notes, output, skills, credentials []string
}

// entry is a [File] before it has a place on a machine.
type entry struct {
	scope Scope
	name  string
	// hooks and ours are as in [File].
	hooks, ours bool
	// servers is the member that holds the MCP servers.
	servers string
	// variable names the file, if it is set.
	variable string
}

const (
	usualServers = "mcpServers"
	codexServers = "mcp_servers"

	// claudeState lies beside Claude Code's folder unless that is moved. It has
	// the user's servers, and each project's private ones.
	claudeState = ".claude.json"
)

var order = []Host{Claude, Codex, Gemini, Copilot, Cursor, VSCode, ClaudeDesktop}

var rows = map[Host]row{
	Claude: {
		title: "Claude Code", home: ".claude", homeVariable: "CLAUDE_CONFIG_DIR",
		managed: map[string]string{
			"linux": "/etc/claude-code", "darwin": "/Library/Application Support/ClaudeCode", "windows": "C:/Program Files/ClaudeCode",
		},
		files: []entry{
			{scope: Managed, name: "managed-settings.d/knotrust.json", hooks: true, ours: true},
			{scope: Managed, name: "managed-settings.json", hooks: true},
			{scope: Managed, name: "managed-mcp.json", servers: usualServers},
			{scope: Project, name: ".claude/settings.local.json", hooks: true, ours: true},
			{scope: Project, name: ".claude/settings.json", hooks: true},
			{scope: Private, name: claudeState, servers: usualServers},
			{scope: Project, name: ".mcp.json", servers: usualServers},
			{scope: User, name: "settings.json", hooks: true, ours: true},
			{scope: User, name: claudeState, servers: usualServers},
		},
		alsoInHome:  []string{"shell-snapshots", "session-env"},
		notes:       []string{"plans/**", "projects/PROJECT/memory/**"},
		output:      []string{"projects/{PROJECT,PROJECT-*}/*/tool-results/**"},
		skills:      []string{"{skills,commands,agents}/**", "plugins/{cache,marketplaces}/**"},
		credentials: []string{".credentials.json"},
	},
	Codex: {
		title: "Codex", home: ".codex", homeVariable: "CODEX_HOME",
		managed: map[string]string{"linux": "/etc/codex", "darwin": "/private/etc/codex", "windows": "C:/ProgramData/OpenAI/Codex"},
		files: []entry{
			{scope: Managed, name: "hooks.json", hooks: true, ours: true},
			{scope: Managed, name: "requirements.toml", hooks: true},
			{scope: Project, name: ".codex/hooks.json", hooks: true, ours: true},
			{scope: Project, name: ".codex/config.toml", hooks: true, servers: codexServers},
			{scope: User, name: "hooks.json", hooks: true, ours: true},
			{scope: User, name: "config.toml", hooks: true, servers: codexServers},
			{scope: Managed, name: "config.toml", hooks: true, servers: codexServers},
		},
		notes:       []string{"memories/**"},
		skills:      []string{"{skills,prompts}/**", "plugins/cache/**"},
		credentials: []string{"auth.json", ".credentials.json"},
	},
	Gemini: {
		title: "Gemini CLI", home: ".gemini", parentVariable: "GEMINI_CLI_HOME",
		managed: map[string]string{
			"linux": "/etc/gemini-cli", "darwin": "/Library/Application Support/GeminiCli", "windows": "C:/ProgramData/gemini-cli",
		},
		files: []entry{
			{
				scope: Managed, name: "settings.json", variable: "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
				hooks: true, ours: true, servers: usualServers,
			},
			{scope: Project, name: ".gemini/settings.json", hooks: true, ours: true, servers: usualServers},
			{scope: User, name: "settings.json", hooks: true, ours: true, servers: usualServers},
			{scope: Managed, name: "system-defaults.json", variable: "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", hooks: true, servers: usualServers},
			{scope: User, name: "trustedFolders.json", variable: "GEMINI_CLI_TRUSTED_FOLDERS_PATH"},
		},
		notes:       []string{"tmp/{PROJECT,PROJECT-[0-9]*}/{memory,plans,*/plans}/**"},
		output:      []string{"tmp/{PROJECT,PROJECT-[0-9]*}/tool-outputs/**"},
		skills:      []string{"{skills,commands,agents}/**", "extensions/*/skills/**"},
		credentials: []string{"{oauth_creds,mcp-oauth-tokens,a2a-oauth-tokens}.json"},
	},
	Copilot: {
		title: "Copilot CLI", home: ".copilot", homeVariable: "COPILOT_HOME",
		managed: map[string]string{
			"linux": "/etc/github-copilot", "darwin": "/private/etc/github-copilot", "windows": "C:/ProgramData/GitHub/Copilot",
		},
		files: []entry{
			{scope: Managed, name: "policy.d/knotrust.json", hooks: true, ours: true},
			{scope: Project, name: ".github/hooks/knotrust.json", hooks: true, ours: true},
			{scope: Project, name: ".github/copilot/settings.local.json", hooks: true},
			{scope: Project, name: ".github/copilot/settings.json", hooks: true},
			{scope: Project, name: ".mcp.json", servers: usualServers},
			{scope: Project, name: ".github/mcp.json", servers: usualServers},
			{scope: User, name: "hooks/knotrust.json", hooks: true, ours: true},
			{scope: User, name: "settings.json", hooks: true},
			{scope: User, name: "mcp-config.json", servers: usualServers},
			{scope: User, name: "config.json"},
		},
		alsoInProject: []string{".github/hooks"},
		alsoInHome:    []string{"hooks"},
		notes:         []string{"session-state/*/plan.md", "session-state/*/files/**"},
		skills:        []string{"{skills,agents,installed-plugins}/**"},
		credentials:   []string{"mcp-oauth-config/**"},
	},
	Cursor: {
		title: "Cursor", home: ".cursor",
		managed: map[string]string{
			"linux": "/etc/cursor", "darwin": "/Library/Application Support/Cursor", "windows": "C:/ProgramData/Cursor",
		},
		files: []entry{
			{scope: Managed, name: "hooks.json", hooks: true, ours: true},
			{scope: Project, name: ".cursor/hooks.json", hooks: true, ours: true},
			{scope: Project, name: ".cursor/mcp.json", servers: usualServers},
			{scope: User, name: "hooks.json", hooks: true, ours: true},
			{scope: User, name: "mcp.json", servers: usualServers},
		},
		notes:  []string{"plans/**"},
		skills: []string{"{skills,skills-cursor}/**"},
	},
	VSCode: {
		title: "VS Code", home: "Code/User", inApps: true,
		files: []entry{
			// It loads the files of hooks that Copilot CLI does.
			{scope: Project, name: ".github/hooks/knotrust.json", hooks: true, ours: true},
			{scope: Project, name: ".vscode/mcp.json", servers: "servers"},
			{scope: Project, name: ".mcp.json", servers: usualServers},
			{scope: User, name: vscodeUserHooks, hooks: true, ours: true},
			{scope: User, name: "mcp.json", servers: "servers"},
		},
	},
	ClaudeDesktop: {
		title: "Claude Desktop", home: "Claude", inApps: true,
		files: []entry{{scope: User, name: "claude_desktop_config.json", servers: usualServers}},
	},
}

// vscodeUserHooks lies below the home folder, whatever COPILOT_HOME says.
const vscodeUserHooks = "~/.copilot/hooks/knotrust.json"

// All returns every host.
func All() []Host { return slices.Clone(order) }

// Title returns the host's own name for itself.
func (h Host) Title() string { return rows[h].title }

// HasHook reports whether knotrust can judge the host's own tools.
func (h Host) HasHook() bool {
	return slices.ContainsFunc(rows[h].files, func(e entry) bool { return e.ours })
}
