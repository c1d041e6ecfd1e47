package hosts

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
)

// unnamedServer stands for the server of an MCP call when the host does not say which it is.
const unnamedServer = "mcp"

// route returns the call to judge. It returns false if another door of
// knotrust is about to judge it, so that it is asked about and counted once.
func (in *input) route(named, sender Host, p *config.Project) (entities.Call, bool) {
	call := entities.Call{Server: string(sender), Tool: in.Tool, Arguments: []byte(in.Arguments), Dir: in.Dir}
	if event := in.otherEvent(named, sender); event != "" && sender.runsHook(p.Dir, event) {
		return call, false
	}
	if !in.isMCP(sender) {
		return call, true
	}

	servers := sender.servers(p.Dir)
	name, tool := in.splitMCP(sender, servers)
	call.Server, call.Tool = serverName(name), tool
	servers = slices.DeleteFunc(servers, func(s server) bool { return s.name != name })
	switch source := in.ClaudeServer.Source; {
	case in.GeminiServer.Name != "": // it tells what it really runs
		servers = []server{{serverEntry: serverEntry{Command: in.GeminiServer.Command, Args: in.GeminiServer.Args}}}
	case source != "":
		// A server from a plug-in or a flag is in none of the files.
		servers = slices.DeleteFunc(servers, func(s server) bool { return s.at.claudeSource() != source })
	}
	if len(servers) > 0 && !slices.ContainsFunc(servers, func(s server) bool { return !s.wraps() }) {
		return call, false
	}
	if len(servers) > 0 && !configured(p, call.Server) {
		var args []string
		if call.Map, args = servers[0].recognise(); call.Map == "filesystem" && p.Servers[call.Server].Roots == nil {
			call.Roots = roots(p.Dir, args)
		}
	}
	return call, true
}

// configured reports whether knotrust.toml chooses a server's map.
func configured(p *config.Project, server string) bool {
	_, own := p.Maps[server]
	return own || p.Servers[server].Map != ""
}

// roots returns each folder against which a file server may resolve a relative
// path: the workspace, which hosts offer it, and those in its arguments.
func roots(workspace string, args []string) []string {
	dirs := []string{workspace}
	for _, dir := range args {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workspace, dir)
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// claudeSource returns Claude Code's word for where a server is set up.
func (at location) claudeSource() string {
	switch {
	case at.user:
		return "user"
	case at.servers[0] == "projects":
		return "local"
	}
	return "project"
}

func (in *input) isMCP(h Host) bool {
	switch h {
	case Gemini:
		return in.GeminiServer.Name != ""
	case Copilot:
		return strings.Contains(in.Tool, "-") // as none of its own tools does
	case Cursor:
		return in.Event == cursorMCP || strings.HasPrefix(in.Tool, "MCP:")
	}
	return strings.HasPrefix(in.Tool, "mcp__")
}

// splitMCP returns the server and tool of an MCP call, by the names in the host's settings.
func (in *input) splitMCP(h Host, servers []server) (name, tool string) {
	switch h {
	case Gemini:
		return in.GeminiServer.Name, cmp.Or(in.GeminiServer.Tool, in.Tool)
	case Cursor:
		i := slices.IndexFunc(servers, func(s server) bool {
			line := strings.Join(append([]string{s.Command}, s.Args...), " ")
			return in.URL != "" && in.URL == s.URL || in.Command != "" && (in.Command == s.name || in.Command == line)
		})
		if name = in.CursorServer; name == "" && i >= 0 {
			name = servers[i].name
		}
		return cmp.Or(name, unnamedServer), strings.TrimPrefix(in.Tool, "MCP:")
	}

	// These hosts join the two names, after replacing the characters that they dislike.
	joined, separator := strings.TrimPrefix(in.Tool, "mcp__"), "__"
	var names []string
	for _, s := range servers {
		names = append(names, s.name)
	}
	if h == Copilot {
		separator, names = "-", append(names, "github-mcp-server") // its built-in server
	} else if in.ClaudeServer.Name != "" {
		names = []string{in.ClaudeServer.Name}
	}
	for _, candidate := range names {
		for _, spelt := range []string{identifier(candidate, "_-"), identifier(candidate, "_")} {
			if rest, ok := strings.CutPrefix(joined, spelt+separator); ok && len(candidate) > len(name) {
				name, tool = candidate, rest
			}
		}
	}
	if name != "" {
		return name, tool
	}
	if name, tool, _ = strings.Cut(joined, separator); name == "" || tool == "" {
		name, tool = unnamedServer, joined
	}
	return cmp.Or(in.ClaudeServer.Name, name), tool
}

// servers returns the MCP servers in a host's settings. A file that cannot be
// read has none, so that the hook judges their calls itself.
func (h Host) servers(workspace string) []server {
	var all []server
	for _, at := range h.locations(workspace) {
		if at.servers == nil {
			continue
		}
		if doc, _, err := load(at.file); err == nil {
			servers, _ := readServers(doc, at)
			all = append(all, servers...)
		}
	}
	return all
}

// otherEvent returns the event under which the sender may put this same call to
// a hook of ours that can do more with it, or "".
func (in *input) otherEvent(named, sender Host) string {
	switch {
	case sender == Cursor && in.Event == cursorTool:
		// These follow preToolUse and say more, and two of them can prompt.
		kind, _, _ := strings.Cut(in.Tool, ":")
		return map[string]string{"Shell": cursorShell, "Read": cursorRead, "MCP": cursorMCP}[kind]
	case sender == Copilot && named != Copilot:
		return Copilot.events()[0]
	}
	return ""
}

// runsHook reports whether the host runs our hook for every tool on that event.
func (h Host) runsHook(workspace, event string) bool {
	return slices.ContainsFunc(h.locations(workspace), func(at location) bool {
		if !at.hooks || h == Copilot && !at.user && !copilotTrusts(workspace) {
			return false
		}
		doc, now, err := load(at.file)
		if err != nil || !h.reads(now.text) || h.switchedOff(doc) != "" {
			return false
		}
		hooks, _ := h.installedHooks(doc) // none, if it fails
		return slices.ContainsFunc(hooks, func(f installedHook) bool {
			_, missing := exec.LookPath(f.words[0])
			return f.event == event && f.coversAll() && missing == nil
		})
	})
}
