package hosts

import (
	"slices"

	"github.com/knotrust/knotrust/internal/hosts/settings"
)

const stateVariable = "KNOTRUST_HOME"

// wrap puts "knotrust wrap" in front of a server, if it can.
func (s *Setup) wrap(h Host, doc *settings.Document, srv server) {
	path := srv.path()
	flags := []string{"wrap", "--config", s.Config, "--name", serverName(srv.name)}
	switch {
	case srv.installed():
		old := srv.wrapFlags()
		flags[4] = old[4]
		flags = append(flags, s.modeFlags()...)
		flags = append(flags, slices.DeleteFunc(slices.Clone(old[5:]), func(flag string) bool { return flag == "--observe" })...)
		if !slices.Equal(flags, old) {
			doc.ReplaceHead(path.To("args"), len(old), flags)
		}
	case srv.wraps():
		return
	case srv.Command != "":
		flags = append(flags, s.modeFlags()...)
		if name := s.mapFor(srv); name != "" {
			flags = append(flags, "--map", name)
		}
		doc.ReplaceHead(path.To("args"), 0, append(flags, "--", srv.Command))
	case h.remoteObstacle(srv) != "":
		return
	default:
		h.wrapRemote(doc, srv, append(flags, s.modeFlags()...))
	}
	if srv.Command != s.Program {
		settings.Set(doc, path.To("command"), s.Program)
	}
	// Hosts start servers with few variables, and wrap must find the same log as the hook.
	if have, _ := settings.Get[string](doc, path.To("env", stateVariable)); s.PassState && have != s.State {
		settings.Set(doc, path.To("env", stateVariable), s.State)
	}
}

func (s *Setup) modeFlags() []string {
	if s.Observe {
		return []string{"--observe"}
	}
	return nil
}

// mapFor returns the map to name for a server, or "" if the default is right.
func (s *Setup) mapFor(srv server) string {
	name, _ := srv.recognise()
	if name == srv.name || name == "" || s.Project != nil && configured(s.Project, serverName(srv.name)) {
		return ""
	}
	return name
}

// unwrap undoes [Setup.wrap].
func (h Host) unwrap(doc *settings.Document, srv server) {
	if !srv.installed() {
		return
	}
	path, flags := srv.path(), srv.wrapFlags()
	if address, remote := flagValue(flags, "--url"); remote {
		h.unwrapRemote(doc, srv, address)
	} else if len(srv.Args) > len(flags)+1 {
		settings.Set(doc, path.To("command"), srv.Args[len(flags)+1])
		doc.ReplaceHead(path.To("args"), len(flags)+2, nil)
		if h != Copilot { // which requires the member
			doc.Prune(path.To("args"))
		}
	}
	if srv.Env[stateVariable] != nil {
		doc.Remove(path.To("env", stateVariable))
		doc.Prune(path.To("env"))
	}
}
