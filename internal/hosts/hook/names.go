package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// unnamedServer stands for the server of an MCP call when the host does not say which it is.
const unnamedServer = "mcp"

func (in *input) isMCP() bool {
	switch in.sender {
	case table.Gemini:
		return in.GeminiServer.Name != ""
	case table.Copilot:
		return strings.Contains(in.Tool, "-") // as none of its own tools does
	case table.Cursor:
		return in.Event == hosts.CursorMCP || strings.HasPrefix(in.Tool, "MCP:")
	case table.VSCode:
		return strings.HasPrefix(in.Tool, "mcp_")
	}
	return strings.HasPrefix(in.Tool, "mcp__")
}

// splitMCP returns the server and tool of an MCP call, by the names in the host's settings.
func (in *input) splitMCP(servers []hosts.Server) (name, tool string) {
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	switch {
	case in.sender == table.Gemini:
		return in.GeminiServer.Name, cmp.Or(in.GeminiServer.Tool, in.Tool)
	case in.sender == table.Cursor:
		return cmp.Or(in.CursorServer, in.cursorServer(servers), unnamedServer), strings.TrimPrefix(in.Tool, "MCP:")
	case in.sender == table.Copilot:
		return split(in.Tool, "-", append(names, "github-mcp-server"), spellings) // it has that one built in
	case in.sender == table.VSCode:
		return split(strings.TrimPrefix(in.Tool, "mcp_"), "_", names, vscodeSpellings)
	case in.ClaudeServer.Name != "":
		_, tool = split(strings.TrimPrefix(in.Tool, "mcp__"), "__", []string{in.ClaudeServer.Name}, spellings)
		return in.ClaudeServer.Name, tool
	}
	return split(strings.TrimPrefix(in.Tool, "mcp__"), "__", names, spellings)
}

// cursorServer returns the server whose command or URL Cursor gave, or "".
func (in *input) cursorServer(servers []hosts.Server) string {
	i := slices.IndexFunc(servers, func(server hosts.Server) bool {
		line := strings.Join(append([]string{server.Command}, server.Args...), " ")
		byURL := in.CursorURL != "" && in.CursorURL == server.URL
		return byURL || in.CursorCommand != "" && (in.CursorCommand == server.Name || in.CursorCommand == line)
	})
	if i < 0 {
		return ""
	}
	return servers[i].Name
}

// split parts a server's name from a tool's. The longest known name wins, and
// two that the host spells alike leave the server unnamed.
func split(joined, separator string, names []string, spell func(string) []string) (name, tool string) {
	longest := 0
	for _, candidate := range names {
		for _, spelt := range spell(candidate) {
			rest, matches := strings.CutPrefix(joined, spelt+separator)
			switch {
			case matches && len(spelt) > longest:
				name, tool = candidate, rest
				longest = len(spelt)
			case matches && len(spelt) == longest && candidate != name:
				name = unnamedServer
			}
		}
	}
	if name == "" {
		name, tool, _ = strings.Cut(joined, separator)
	}
	if name == "" || tool == "" {
		return unnamedServer, joined
	}
	return name, tool
}

var (
	notWordOrDash = hosts.Pattern(`[^\w-]`)
	notWord       = hosts.Pattern(`\W`)
	notInVSCode   = hosts.Pattern(`[^a-z0-9_.-]+`)
)

// spellings returns a server's name with the characters replaced that hosts dislike.
func spellings(name string) []string {
	return []string{notWordOrDash().ReplaceAllString(name, "_"), notWord().ReplaceAllString(name, "_")}
}

func vscodeSpellings(name string) []string {
	const longest = 13
	name = notInVSCode().ReplaceAllString(strings.ToLower(name), "_")
	return []string{name, name[:min(len(name), longest)]}
}
