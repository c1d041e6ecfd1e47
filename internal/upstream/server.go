// Package upstream describes the MCP server behind a door, and connects to it.
//
// "wrap", "pin", "serve" and the hook each learn of a server in their own way.
// They all complete that with [Describe], so that a call is judged on the same
// facts whichever way it came.
package upstream

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model/known"
	"github.com/knotrust/knotrust/internal/upstream/address"
)

// NoMap is the map of a server that must not get the one of its own name.
const NoMap = "(none)"

// rootedMap is the map of servers that resolve a relative path against the folders
// on their command line, or the client's roots, and not their working directory.
const rootedMap = "filesystem"

// Server is one MCP server.
type Server struct {
	// Name is the server's name in policies and in the configuration.
	Name string
	// Command starts it in the folder Dir; "" is the workspace.
	Command []string
	Dir     string
	// URL reaches it, with Headers or a sign-in. All may hold ${NAME}.
	URL     string
	Headers map[string]string
	OAuth   config.OAuth
	// NameTaken says that the configuration gives its name to another URL.
	NameTaken bool
	// Map is its tool map; "" leaves the choice to the rules at each call.
	Map string
	// Roots are the absolute folders against which it resolves relative paths,
	// unless the configuration names those.
	Roots []string
	// FollowsRoots says that it takes its roots from a client that has some.
	FollowsRoots bool
	// NoFiles says that its files are not on this machine.
	NoFiles bool
	// AtGateway says that a gateway reaches it, for callers who may be on other machines.
	AtGateway bool
	// Sandbox says that it may only be started confined.
	Sandbox bool
	// PassEnv names the credentials that its command needs.
	PassEnv []string

	// KnownMap and KnownRoots are what it would have with no configuration.
	KnownMap   string
	KnownRoots []string
}

// Describe completes what a door knows of a server with what a trusted
// configuration says of it. A door that knows only the name gets the configured
// command or URL, if there is one.
func Describe(p *config.Project, given Server) Server {
	s, configured := given, p.Servers[given.Name]
	if len(s.Command) == 0 && s.URL == "" {
		s.Command, s.URL = configured.Command, configured.URL
		if len(s.Command) > 0 {
			s.Dir = p.Dir
		}
	}
	// Credentials are for the configured address, not for any that takes its name.
	s.NameTaken = s.URL != "" && configured.URL != "" && s.URL != configured.URL
	if s.URL != "" && !s.NameTaken {
		s.OAuth = configured.OAuth
		if s.OAuth.PrivateKey != "" {
			s.OAuth.PrivateKey = p.Files.Abs(s.OAuth.PrivateKey)
		}
	}
	if given.URL == "" {
		s.Headers = mergeHeaders(configured.Headers, given.Headers)
	}
	recognised := known.Recognise(s.Name, s.Command, expandURL(s.URL))
	s.KnownMap, s.KnownRoots = recognised.Map, given.Roots
	if s.KnownMap == rootedMap && s.KnownRoots == nil {
		s.KnownRoots = commandFolders(s.Command, cmp.Or(s.Dir, p.Dir))
	}
	s.Map = cmp.Or(s.Map, chooseMap(p, s.Name, recognised.Map))
	s.Sandbox = s.Sandbox || configured.Sandbox
	s.PassEnv = slices.Concat(s.PassEnv, configured.PassEnv)

	if len(configured.Roots) > 0 {
		s.Roots, s.NoFiles = nil, false
		return s
	}
	s.NoFiles = s.NoFiles || recognised.NoFiles && s.URL == "" || s.isRemote()
	s.FollowsRoots = !s.NoFiles && known.MapByName(cmp.Or(s.Map, p.MapName(s.Name))) == rootedMap
	if s.FollowsRoots && s.Roots == nil {
		s.Roots = commandFolders(s.Command, cmp.Or(s.Dir, p.Dir))
	}
	return s
}

// Call returns a call to one of the server's tools, as the gate takes it.
func (s Server) Call(tool string, arguments json.RawMessage) entities.Call {
	call := entities.Call{Server: s.Name, Tool: tool, Arguments: arguments, Dir: s.Dir, Map: s.Map, Roots: s.Roots, NoFiles: s.NoFiles}
	call.Recognised.Map, call.Recognised.Roots = s.KnownMap, s.KnownRoots
	return call
}

// HasMap reports whether rules on files, commands and URLs see the server's calls.
func (s Server) HasMap(p *config.Project) bool {
	name := cmp.Or(s.Map, p.MapName(s.Name))
	return slices.Contains(p.Resolver.Maps(), name) || known.MapByName(name) != ""
}

// chooseMap returns "" where the rules would come to the right map by themselves.
func chooseMap(p *config.Project, name, recognised string) string {
	configured := p.Servers[name].Map
	_, hasOwn := p.Maps[name]
	switch {
	case isHostMap(name):
		return cmp.Or(configured, recognised, NoMap)
	case configured != "" || hasOwn || recognised == name:
		return ""
	}
	return recognised
}

// isHostMap reports a map that describes a host's own tools. A server that merely
// has the host's name does other things under those tools' names.
func isHostMap(name string) bool {
	return slices.Contains(table.All(), table.Host(name))
}

func mergeHeaders(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	for _, headers := range []map[string]string{under, over} {
		for name, value := range headers {
			merged[strings.ToLower(name)] = value
		}
	}
	return merged
}

// isRemote reports a server on another machine, or a command that only leads to one.
func (s Server) isRemote() bool {
	if s.URL != "" {
		// Beside a gateway, even a server on loopback is most often in a container of its own.
		return s.AtGateway || !isLoopbackURL(s.URL)
	}
	for i, word := range s.Command {
		program, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(word), ".exe"), "@")
		switch program {
		case "ssh", "kubectl":
			if i == 0 {
				return true
			}
		case "mcp-remote", "mcp-proxy", "supergateway":
			return !slices.ContainsFunc(s.Command[i:], isLoopbackURL)
		}
	}
	return false
}

// expandURL leaves an address as it is if a variable in it is not set.
func expandURL(text string) string {
	expanded, err := config.Expand(text, os.LookupEnv)
	if err != nil {
		return text
	}
	return strings.TrimSpace(expanded)
}

// isLoopbackURL is false for an address that cannot be read.
func isLoopbackURL(text string) bool {
	u, err := url.Parse(expandURL(text))
	return err == nil && address.Loopback(u.Host)
}

// commandFolders returns the folders that end a command line.
func commandFolders(argv []string, dir string) []string {
	var folders []string
	for i := len(argv) - 1; i > 0; i-- {
		path := argv[i]
		rest, fromHome := strings.CutPrefix(path, "~")
		if fromHome && (rest == "" || os.IsPathSeparator(rest[0])) {
			home, _ := os.UserHomeDir()
			path = home + rest
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if !IsFolder(path) {
			break
		}
		folders = slices.Insert(folders, 0, filepath.Clean(path))
	}
	return folders
}

// IsFolder reports an absolute path that can be a root.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.IsAbs(path)
}
