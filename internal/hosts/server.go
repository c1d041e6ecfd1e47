package hosts

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts/settings"
)

// serverEntry is an MCP server in any host's settings.
type serverEntry struct {
	Type    string                    `json:"type"`
	Command string                    `json:"command"`
	Args    []string                  `json:"args"`
	Env     map[string]jsontext.Value `json:"env"`
	URL     string                    `json:"url"`
	HTTPURL string                    `json:"httpUrl"`
	Headers map[string]string         `json:"headers"`

	// Codex names variables to pass on, and has three ways to give a header.
	EnvVars        []jsontext.Value  `json:"env_vars"`
	HTTPHeaders    map[string]string `json:"http_headers"`
	EnvHTTPHeaders map[string]string `json:"env_http_headers"`
	BearerVariable string            `json:"bearer_token_env_var"`
}

// server is an entry and where it stands.
type server struct {
	serverEntry
	name string
	at   location
	// members are the names of all that the entry sets.
	members []string
}

func (s server) path() settings.Path { return s.at.servers.To(s.name) }

// address returns the URL of a remote server.
func (s server) address() string { return cmp.Or(s.HTTPURL, s.URL) }

// serverName returns a host's name for a server as policies know it.
func serverName(name string) string { return strings.ReplaceAll(name, "/", "_") }

func readServers(doc *settings.Document, at location) ([]server, error) {
	if at.servers == nil {
		return nil, nil
	}
	entries, err := settings.Get[map[string]serverEntry](doc, at.servers)
	if err != nil {
		return nil, err
	}
	members, err := settings.Get[map[string]map[string]jsontext.Value](doc, at.servers)
	var servers []server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		servers = append(servers, server{entries[name], name, at, slices.Sorted(maps.Keys(members[name]))})
	}
	return servers, err
}

// wraps reports whether the entry runs "knotrust wrap".
func (e serverEntry) wraps() bool {
	return isKnotrust(e.Command) && len(e.Args) > 0 && e.Args[0] == "wrap"
}

// installed reports whether the entry has the form that install gives it.
// One that a person wrapped in another way is left as it is.
func (e serverEntry) installed() bool {
	return e.wraps() && filepath.IsAbs(e.Command) && len(e.Args) > 5 && e.Args[1] == "--config" && e.Args[3] == "--name"
}

// wrapFlags returns the arguments of wrap that stand before the server's command.
func (e serverEntry) wrapFlags() []string {
	if end := slices.Index(e.Args, "--"); end >= 0 {
		return e.Args[:end]
	}
	return e.Args
}

// recognise returns the built-in map for the package that the entry runs, or
// "", and the arguments that follow the package's name.
func (e serverEntry) recognise() (name string, args []string) {
	known := []struct{ name, pkg, program string }{
		{"filesystem", "@modelcontextprotocol/server-filesystem", "mcp-server-filesystem"},
		{"memory", "@modelcontextprotocol/server-memory", "mcp-server-memory"},
		{"everything", "@modelcontextprotocol/server-everything", "mcp-server-everything"},
		{"github", "@modelcontextprotocol/server-github", "mcp-server-github"},
		{"playwright", "@playwright/mcp", "playwright-mcp"},
		{"git", "@cyanheads/git-mcp-server", "git-mcp-server"},
		{"commands", "mcp-server-commands", "mcp-server-commands"},
	}
	// Only the word that names what runs counts. A server in a container sees
	// other paths than we do, so docker is no launcher here.
	launchers := []string{"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node", "cmd", "exec", "dlx", "x", "/c"}
	words := append([]string{e.Command}, e.Args...)
	for i, word := range words {
		word = strings.ReplaceAll(word, `\`, "/")
		program := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(word), ".exe"), ".cmd")
		if strings.HasPrefix(word, "-") || slices.Contains(launchers, word) || slices.Contains(launchers, program) {
			continue
		}
		for _, k := range known {
			if word == k.pkg || strings.HasPrefix(word, k.pkg+"@") || strings.Contains(word, "node_modules/"+k.pkg+"/") || program == k.program {
				return k.name, words[i+1:]
			}
		}
		break
	}
	return "", nil
}
