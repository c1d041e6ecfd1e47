package install

import (
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// copyVariable marks a private copy of a server from a tracked .mcp.json. It
// holds a digest of the entry that was copied.
const copyVariable = "KNOTRUST_COPY_OF"

// IsCopy reports whether install copied the entry from a tracked file.
func IsCopy(server hosts.Server) bool { return server.Variable(copyVariable) != "" }

// IsCopyOf reports whether the entry is a copy of source as that is now.
func IsCopyOf(server, source hosts.Server) bool {
	return server.Name == source.Name && server.Variable(copyVariable) == entryDigest(source)
}

func entryDigest(server hosts.Server) string {
	text, _ := json.Marshal(server.Members) // it was read from JSON
	entry := jsontext.Value(text)
	_ = entry.Canonicalize()
	return ".mcp.json#" + digest(string(entry))[:12]
}

// copyShared copies the servers of a tracked .mcp.json to Claude Code's private
// settings for the workspace. There they take precedence, and can be wrapped.
func (s *Setup) copyShared(doc *settings.Document, private table.File) {
	shared := table.File{Path: filepath.Join(s.Workspace, ".mcp.json"), Scope: table.Project, Servers: []string{"mcpServers"}}
	var sources []hosts.Server
	if s.Shared(shared.Path) {
		sources = slices.DeleteFunc(serversIn(shared), func(server hosts.Server) bool {
			return server.Wrapped() || !s.Approved(server.Name) || s.Obstacle(table.Claude, server).Why != ""
		})
	}
	present, _ := hosts.Servers(doc, private) // the caller has read them
	var taken []string
	for _, server := range present {
		current := slices.ContainsFunc(sources, func(source hosts.Server) bool { return IsCopyOf(server, source) })
		if IsCopy(server) && !current {
			doc.Remove(server.Path())
		} else {
			taken = append(taken, server.Name)
		}
	}
	for _, source := range sources {
		if !slices.Contains(taken, source.Name) {
			path := settings.Path(private.Servers).To(source.Name)
			settings.Set(doc, path, source.Members)
			settings.Set(doc, path.To("env", copyVariable), entryDigest(source))
		}
	}
}

// Approved reports whether the person has let Claude Code start a server of
// .mcp.json. A private copy starts unasked, so it must not stand in for that consent.
func (s *Setup) Approved(name string) bool {
	type consent struct {
		All      bool     `json:"enableAllProjectMcpServers"`
		Enabled  []string `json:"enabledMcpjsonServers"`
		Disabled []string `json:"disabledMcpjsonServers"`
	}
	approved := false
	for _, f := range s.machine.Files(table.Claude, s.Workspace) {
		var given consent
		switch {
		case f.Scope == table.Private:
			given = hosts.Setting[consent](f.Path, f.Servers[:2]...)
		case f.Hooks:
			given = hosts.Setting[consent](f.Path)
		}
		if slices.Contains(given.Disabled, name) {
			return false
		}
		approved = approved || given.All || slices.Contains(given.Enabled, name)
	}
	return approved
}
