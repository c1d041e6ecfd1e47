package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/upstream"
)

// describeMCP returns the call of an MCP tool, and whether it is certain to reach a wrap that judges as we do.
func (x *exchange) describeMCP(rules *judge.Rules) (call entities.Call, wrapped bool) {
	in := x.in
	start := cmp.Or(in.startDir(), rules.Dir)
	all, complete := listServers(in.sender, start)
	name, tool := in.splitMCP(all)
	candidates := in.candidates(all, name)
	if in.sender == table.Gemini {
		complete = true
	}
	wrapped = complete && len(candidates) > 0
	for _, server := range candidates {
		wrapped = wrapped && x.judgesAlike(server, rules)
	}

	server := hosts.Server{Name: name}
	if len(candidates) > 0 {
		server = candidates[0]
	}
	// A cloned repository can name any program knotrust, and so must not choose the name or the map.
	if server.Wrapped() && !hosts.IsThisProgram(server.Command) {
		server.ServerEntry = withoutWrap(server.ServerEntry)
	}
	known := server.Upstream(start)
	known.NoFiles = in.ClaudeServer.Source == "claudeai" || strings.HasPrefix(name, "claude.ai ")
	described := upstream.Describe(rules.Project, known)
	if described.FollowsRoots && len(described.Roots) > 0 && !slices.Contains(described.Roots, start) {
		described.Roots = append([]string{start}, described.Roots...) // a host may offer it its own folder instead
	}
	return described.Call(tool, []byte(in.Arguments)), wrapped
}

func withoutWrap(entry hosts.ServerEntry) hosts.ServerEntry {
	inner := hosts.ServerEntry{Command: entry.Command, Dir: entry.Dir, URL: entry.Address()}
	argv := entry.Argv()
	if len(argv) > 0 {
		inner.Command, inner.Args = argv[0], argv[1:]
	}
	return inner
}

// listServers returns the MCP servers of a host that started in dir, and whether every file could be read.
func listServers(h table.Host, dir string) (all []hosts.Server, complete bool) {
	complete = true
	for _, f := range hosts.Sources(h, dir) {
		if f.Servers == nil {
			continue
		}
		doc, _, err := hosts.Load(f.Path)
		var servers []hosts.Server
		if err == nil {
			servers, err = hosts.Servers(doc, f)
		}
		if err == nil && h == table.Copilot && f.Scope == table.Project && servers == nil {
			servers = bareServers(doc, f)
		}
		all = append(all, servers...)
		complete = complete && err == nil
	}
	return all, complete
}

// bareServers returns the names in a file that lists its servers at the top, as Copilot CLI allows.
func bareServers(doc *settings.Document, f table.File) []hosts.Server {
	members, _ := settings.Get[map[string]jsontext.Value](doc, nil) // a document is an object
	var servers []hosts.Server
	for name := range members {
		servers = append(servers, hosts.Server{Name: name, File: f})
	}
	return servers
}

// candidates returns each entry that the named server may be, the likeliest first.
func (in *input) candidates(all []hosts.Server, name string) []hosts.Server {
	running := in.GeminiServer
	if running.Name != "" { // it tells what it really runs
		entry := hosts.ServerEntry{Command: running.Command, Args: running.Args, Dir: running.Dir, URL: running.URL}
		return []hosts.Server{{Name: name, ServerEntry: entry}}
	}
	// A server from a plug-in or a flag has a source that is none of these.
	claudeSources := map[table.Scope]string{
		table.Project: "project", table.Private: "local", table.User: "user", table.Managed: "enterprise",
	}
	return slices.DeleteFunc(slices.Clone(all), func(server hosts.Server) bool {
		source := in.ClaudeServer.Source
		return server.Name != name || source != "" && source != claudeSources[server.File.Scope]
	})
}

// judgesAlike reports whether an entry runs this very program's wrap, on these
// rules, and stops what we would stop.
func (x *exchange) judgesAlike(server hosts.Server, rules *judge.Rules) bool {
	flags := server.WrapFlags()
	if !server.Wrapped() || !hosts.IsThisProgram(server.Command) {
		return false
	}
	named, _ := hosts.FlagValue(flags, "--config")
	state := server.Variable(hosts.StateVariable)
	observes := func(flag string) bool {
		return strings.HasPrefix(flag, "--observe") || strings.HasPrefix(flag, "-observe")
	}
	switch {
	case slices.ContainsFunc(flags, observes) && !x.Gate.Observe:
		return false
	case state != "" && !hosts.SameFile(state, rules.State), server.Variable("KNOTRUST_CONFIG") != "":
		return false
	case named == "": // it finds them from the folder in which the host starts it
		return server.Dir == "" && hosts.InWorkspace(rules.Files.Main(), cmp.Or(x.in.startDir(), rules.Dir))
	}
	return hosts.SameConfig(named, rules.Files.Path)
}
