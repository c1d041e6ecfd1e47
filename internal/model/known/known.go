// Package known recognises the MCP servers that have a built-in map, by what a
// host's settings say of them: a command, a URL or only a name.
package known

import (
	"net/url"
	"slices"
	"strings"
)

// server lists what one MCP server goes by. A container's files are not ours,
// so a server that works on files has no image here.
type server struct {
	mapName string
	// packages are on npm. programs are the names of commands, of Python
	// packages and of Python modules.
	packages, programs []string
	images, hosts      []string
	// names are what people call it, beside the map's name.
	names []string
}

var servers = []server{
	{mapName: "chrome-devtools", packages: []string{"chrome-devtools-mcp"}, programs: []string{"chrome-devtools-mcp"}},
	{mapName: "commands", packages: []string{"mcp-server-commands"}, programs: []string{"mcp-server-commands"}},
	{
		mapName: "context7", packages: []string{"@upstash/context7-mcp"}, programs: []string{"context7-mcp"},
		images: []string{"mcp/context7"}, hosts: []string{"mcp.context7.com"},
	},
	{
		mapName: "everything", packages: []string{"@modelcontextprotocol/server-everything"},
		programs: []string{"mcp-server-everything"}, images: []string{"mcp/everything"},
	},
	{mapName: "fetch", programs: []string{"mcp-server-fetch", "mcp_server_fetch"}, images: []string{"mcp/fetch"}},
	{mapName: "filesystem", packages: []string{"@modelcontextprotocol/server-filesystem"}, programs: []string{"mcp-server-filesystem"}},
	{mapName: "git", packages: []string{"@cyanheads/git-mcp-server"}, programs: []string{"git-mcp-server"}},
	{mapName: "git-reference", programs: []string{"mcp-server-git", "mcp_server_git"}},
	{
		mapName: "github", packages: []string{"@modelcontextprotocol/server-github"},
		programs: []string{"mcp-server-github", "github-mcp-server"},
		images:   []string{"ghcr.io/github/github-mcp-server", "mcp/github"}, hosts: []string{"api.githubcopilot.com"},
	},
	{
		mapName: "memory", packages: []string{"@modelcontextprotocol/server-memory"},
		programs: []string{"mcp-server-memory"}, images: []string{"mcp/memory"},
	},
	{
		mapName: "playwright", packages: []string{"@playwright/mcp"}, programs: []string{"playwright-mcp", "mcp-server-playwright"},
		images: []string{"mcr.microsoft.com/playwright/mcp", "mcp/playwright"},
	},
	{mapName: "sentry", packages: []string{"@sentry/mcp-server"}, programs: []string{"sentry-mcp"}, hosts: []string{"mcp.sentry.dev"}},
	{
		mapName: "sequential-thinking", packages: []string{"@modelcontextprotocol/server-sequential-thinking"},
		programs: []string{"mcp-server-sequential-thinking"}, images: []string{"mcp/sequentialthinking"},
		names: []string{"sequentialthinking"},
	},
	{mapName: "serena", programs: []string{"serena", "serena-agent", "serena-mcp-server"}},
	{mapName: "shadcn", packages: []string{"shadcn"}, programs: []string{"shadcn"}},
	{
		mapName: "supabase", packages: []string{"@supabase/mcp-server-supabase"}, programs: []string{"mcp-server-supabase"},
		hosts: []string{"mcp.supabase.com"},
	},
	{mapName: "time", programs: []string{"mcp-server-time", "mcp_server_time"}, images: []string{"mcp/time"}},
}

// Server is what can be told of an MCP server from its settings.
type Server struct {
	// Map is the name of its built-in map, or "".
	Map string
	// Args are the words that follow its package, program or image, if it was recognised.
	Args []string
	// NoFiles is true if the paths that it sees are not this machine's: it is
	// remote, or runs in a container.
	NoFiles bool
}

// Recognise tells a server by its command or its URL. With neither, it goes by
// the name, which may be a plug-in's.
func Recognise(name string, command []string, address string) Server {
	switch {
	case address != "":
		return byURL(address)
	case len(command) > 0:
		return byCommand(command)
	}
	return Server{Map: MapByName(name)}
}

// MapByName returns the map for a server's name, or "". It sees through letter
// case, an "mcp" before or after, and the prefix that a host gives to a
// plug-in's server, as in "plugin:playwright:playwright". It never returns the
// map of a host's own tools.
func MapByName(name string) string {
	name = strings.ToLower(name)
	for _, separator := range []string{":", "_"} {
		if rest, ok := strings.CutPrefix(name, "plugin"+separator); ok {
			_, name, _ = strings.Cut(rest, separator)
		}
	}
	name = strings.NewReplacer("_", "-", " ", "-", ".", "-").Replace(name)
	for _, prefix := range []string{"claude-ai-", "mcp-", "server-"} {
		name = strings.TrimPrefix(name, prefix)
	}
	for _, suffix := range []string{"-server", "-mcp"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return find(func(s server) bool { return s.mapName == name || slices.Contains(s.names, name) })
}

func byURL(address string) Server {
	parsed, err := url.Parse(address)
	if err != nil {
		return Server{NoFiles: true}
	}
	host := strings.ToLower(parsed.Hostname())
	return Server{
		Map:     find(func(s server) bool { return parsed.Scheme == "https" && slices.Contains(s.hosts, host) }),
		NoFiles: !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host),
	}
}

func find(matches func(server) bool) string {
	i := slices.IndexFunc(servers, matches)
	if i < 0 {
		return ""
	}
	return servers[i].mapName
}
