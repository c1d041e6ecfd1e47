package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

func (c *checkup) checkServers(hooked bool) {
	var all []hosts.Server
	for _, f := range c.files {
		all = append(all, f.servers...)
	}
	for _, server := range all {
		overridden := slices.ContainsFunc(all, func(other hosts.Server) bool {
			return other.Name == server.Name && other.File.Scope == table.Private && server.File.Scope == table.Project
		})
		switch {
		case overridden:
			continue
		case server.Wrapped():
			c.checkWrapped(server, all)
		default:
			c.checkUnwrapped(server, hooked)
		}
		c.checkMap(server)
	}
}

func (c *checkup) checkWrapped(server hosts.Server, all []hosts.Server) {
	flags := server.WrapFlags()
	e := entry{subject: "server " + server.Name, file: server.File.Path, program: server.Command}
	e.config, _ = hosts.FlagValue(flags, "--config")
	e.observe = slices.Contains(flags, "--observe")
	e.mend = "edit the entry, which install did not write"
	if server.InstalledHead() > 0 && !c.CommittedWithUs(e.file) {
		e.mend = c.reinstall(server.File.Scope)
	}
	stale := install.IsCopy(server) && !slices.ContainsFunc(all, func(source hosts.Server) bool { return install.IsCopyOf(server, source) })
	bySignIn := server.Address() != "" && !install.SendsCredential(server)
	switch {
	case !c.checkEntry(e):
	case !hosts.IsThisProgram(server.Command):
		c.add(Note, e.subject, e.file, "is wrapped by another program, "+server.Command+", so the hook asks too", e.mend)
	case stale:
		c.add(Note, e.subject, e.file, "is a wrapped copy of an entry in .mcp.json, which has changed since", e.mend)
	case bySignIn && errors.Is(c.Try(server.Address()), oauth.ErrSignIn):
		c.add(Problem, e.subject, e.file, "needs a sign-in, so its calls fail", "run: "+login(server))
	case bySignIn && oauth.SignedIn(c.State, server.Address()):
		c.add(OK, e.subject, e.file, "wrapped, and signed in", "")
	default:
		c.add(OK, e.subject, e.file, "wrapped", "")
	}
}

// login returns the command that signs in to a server.
func login(server hosts.Server) string {
	line, _ := hosts.Quote("knotrust", "login", server.Address()) // only what no URL holds cannot be quoted
	return line
}

func (c *checkup) checkUnwrapped(server hosts.Server, hooked bool) {
	message, mend := c.whyUnwrapped(server)
	subject := "server " + server.Name
	if hooked {
		c.add(Note, subject, server.File.Path, message+"; the hook judges its tool calls, but cannot see its results or tool list", mend)
		return
	}
	mend = cmp.Or(mend, "see docs/hosts.md, under MCP servers")
	c.add(Problem, subject, server.File.Path, message+"; its calls are not guarded", mend)
}

func (c *checkup) whyUnwrapped(server hosts.Server) (message, mend string) {
	scope := server.File.Scope
	reinstall := c.reinstall(scope)
	shared := scope == table.Project && c.Shared(server.File.Path)
	switch {
	case scope == table.Managed:
		return "left alone, because an administrator set it up", ""
	case scope == table.Project && c.Config == "":
		return "left alone, because install adds nothing to a repository that has no knotrust.toml", ""
	case shared && c.host != table.Claude:
		return "left alone, because git tracks its file", ""
	case shared && !c.Approved(server.Name):
		return "not wrapped, because git tracks its file and you have not approved it in Claude Code", "approve it there, then " + reinstall
	}
	obstacle := c.Obstacle(c.host, server)
	switch {
	case obstacle.SignIn:
		return "left alone, because " + obstacle.Why, "run: " + login(server) + ", then " + reinstall
	case obstacle.Why != "":
		return "left alone, because " + obstacle.Why, ""
	}
	return "not wrapped", reinstall
}

// checkMap reports a server of whose tools knotrust knows only the names.
func (c *checkup) checkMap(server hosts.Server) {
	if c.Project == nil {
		return
	}
	name := server.PolicyName()
	if upstream.Describe(c.Project, server.Upstream(c.dir)).HasMap(c.Project) {
		return
	}
	c.add(Note, "server "+server.Name, "", "has no map, so each call asks unless a policy permits its tool",
		fmt.Sprintf("describe its tools under [maps.%q] in knotrust.toml, or run \"knotrust allow\" after it has asked", name))
}
