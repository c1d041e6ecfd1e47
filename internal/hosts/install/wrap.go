package install

import (
	"slices"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/upstream"
)

// wrap puts "knotrust wrap" in front of a server, if it can.
func (s *Setup) wrap(h table.Host, doc *settings.Document, server hosts.Server) {
	path := server.Path()
	flags := s.wrapFlags(server)
	switch {
	case server.InstalledHead() > 0:
		old := server.WrapFlags()
		flags = append(flags, keptFlags(old[server.InstalledHead():])...)
		if !slices.Equal(flags, old) {
			doc.ReplaceHead(path.To("args"), len(old), flags)
		}
	case server.Wrapped():
		return
	case server.Command != "":
		doc.ReplaceHead(path.To("args"), 0, append(flags, "--", server.Command))
	case s.Obstacle(h, server).Why != "":
		return
	default:
		wrapRemote(doc, server, flags)
	}
	if server.Command != s.Program {
		settings.Set(doc, path.To("command"), s.Program)
	}
	// Hosts start servers with few variables, and wrap must find the same log as the hook.
	if s.PassState && server.Variable(hosts.StateVariable) != s.State {
		settings.Set(doc, path.To("env", hosts.StateVariable), s.State)
	}
}

// wrapFlags returns the arguments that install chooses for a server.
func (s *Setup) wrapFlags(server hosts.Server) []string {
	flags := []string{"wrap", "--config", s.Config}
	if s.Config == "" {
		flags = []string{"wrap", hosts.NearestConfig}
	}
	flags = append(flags, "--name", server.PolicyName())
	if s.Observe {
		flags = append(flags, "--observe")
	}
	// Wrap finds the map by itself too. Naming it shows the person which one applies.
	given := server.Upstream(s.Workspace)
	if given.Map == "" && s.Config != "" && s.Project != nil {
		name := upstream.Describe(s.Project, given).Map
		if name != "" && name != upstream.NoMap {
			flags = append(flags, "--map", name)
		}
	}
	return flags
}

// keptFlags returns what stays of an installed entry's later flags.
func keptFlags(old []string) []string {
	return withHeaderVariables(slices.DeleteFunc(slices.Clone(old), func(flag string) bool { return flag == "--observe" }))
}

// unwrap undoes [Setup.wrap].
func unwrap(h table.Host, doc *settings.Document, server hosts.Server) {
	path := server.Path()
	switch {
	case IsCopy(server):
		doc.Remove(path)
		return
	case server.InstalledHead() == 0:
		return
	case len(server.Argv()) > 0:
		settings.Set(doc, path.To("command"), server.Argv()[0])
		doc.ReplaceHead(path.To("args"), len(server.WrapFlags())+2, nil)
		if h != table.Copilot { // which requires the member
			doc.Prune(path.To("args"))
		}
	case server.Address() != "":
		unwrapRemote(h, doc, server)
	}
	if server.Env[hosts.StateVariable] != nil {
		doc.Remove(path.To("env", hosts.StateVariable))
		doc.Prune(path.To("env"))
	}
}
