package known_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/model/known"
)

// describe gives the map, the arguments, and "remote" for a server without our files.
func describe(s known.Server) string {
	words := append([]string{s.Map}, s.Args...)
	if s.NoFiles {
		words = append(words, "remote")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestCommands(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /a /b":          "filesystem /a /b",
		`cmd /c npx.cmd -y @playwright/mcp@latest`:                                "playwright",
		`node C:\x\node_modules\@upstash\context7-mcp\dist\index.js`:              "context7",
		"/usr/bin/env A=1 pnpm dlx shadcn@latest mcp":                             "shadcn mcp",
		"uvx mcp-server-git --repository .":                                       "git-reference --repository .",
		"uvx mcp-server-time==0.6.2":                                              "time",
		"python3.12 -m mcp_server_fetch":                                          "fetch",
		"uvx --from git+https://github.com/oraios/serena serena start-mcp-server": "serena start-mcp-server",
		"uv run --directory /src/serena other":                                    "",
		"/opt/github-mcp-server stdio":                                            "github stdio",
		"docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1 stdio":   "github stdio remote",
		"podman run --name mcp/time --pull=always docker.io/mcp/fetch@sha256:00":  "fetch remote",
		"docker run -i --rm -v .:/w mcp/filesystem /w":                            "remote",
		"docker exec -i box mcp-server-filesystem":                                "remote",
		"npx mcp-remote@latest https://mcp.sentry.dev/mcp":                        "sentry remote",
		"npx @somebody/mcp-server-git":                                            "",
		"npx @playwright/mcp-other":                                               "",
		"./mine.sh mcp-server-filesystem":                                         "",
		"npx -y":                                                                  "",
	} {
		if got := describe(known.Recognise("github", strings.Fields(command), "")); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"https://api.githubcopilot.com/mcp/x/issues": "github remote",
		"https://MCP.supabase.com/mcp?project_ref=a": "supabase remote",
		"https://mcp.context7.com@example.org/":      "remote",
		"https://mcp.context7.com.example.org/":      "remote",
		"http://mcp.context7.com/mcp":                "remote",
		"http://localhost:8931/mcp":                  "",
		"https://${HOST}/mcp":                        "remote",
	} {
		if got := describe(known.Recognise("github", nil, address)); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"plugin:playwright:playwright":               "playwright",
		"plugin_chrome-devtools-mcp_chrome-devtools": "chrome-devtools",
		"sequential_thinking":                        "sequential-thinking",
		"sequentialthinking":                         "sequential-thinking",
		"claude_ai_Sentry":                           "sentry",
		"github-mcp-server":                          "github",
		"mcp-server-fetch":                           "fetch",
		"Context7":                                   "context7",
		"plugin_mine_my_git":                         "",
		"plugin_mine_claude":                         "",
		"Claude":                                     "",
		"my-filesystem":                              "",
	} {
		if got := known.Recognise(name, nil, "").Map; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
