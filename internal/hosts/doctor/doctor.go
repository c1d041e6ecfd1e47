// Package doctor reads a host's settings, and says what they guard and what they do not.
package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// Status says how a finding stands.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Note    Status = "note"    // worth knowing; calls are still judged
	Problem Status = "problem" // calls are not judged, or all are denied
)

// Finding is one line of a report on what is guarded.
type Finding struct {
	Status  Status     `json:"status"`
	Host    table.Host `json:"host,omitempty"`
	Subject string     `json:"subject"`
	File    string     `json:"file,omitempty"`
	Message string     `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend,omitempty"`
}

// HasProblem reports whether any finding is a problem.
func HasProblem(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Problem })
}

// InUse reports whether the host has settings for the workspace or for this user.
func InUse(h table.Host, workspace string) bool {
	machine := table.Current()
	// Hosts read some of each other's files, and those show only that their first reader is in use.
	borrowed := func(f table.File) bool {
		name := filepath.Base(f.Path)
		return name == ".mcp.json" && h != table.Claude || f.Hooks && h == table.VSCode
	}
	present := func(f table.File) bool { return hosts.Exists(f.Path) && !borrowed(f) }
	return hosts.Exists(machine.UserDir(h)) || slices.ContainsFunc(machine.Files(h, workspace), present)
}

// checkup gathers the findings on one host.
type checkup struct {
	*install.Setup
	host table.Host
	// dir is where the host would start.
	dir      string
	files    []file
	findings []Finding
}

// file is a settings file that could be read.
type file struct {
	table.File
	doc     *settings.Document
	text    string
	hooks   []hosts.Hook
	servers []hosts.Server
}

// Check reports on a host that starts in dir. It runs nothing of the host's.
func Check(s *install.Setup, h table.Host, dir string) []Finding {
	if h == table.Cursor || h == table.VSCode {
		dir = openedFolder(s.Workspace, dir)
	}
	c := &checkup{Setup: s, host: h, dir: dir}
	for _, f := range hosts.Sources(h, dir) {
		c.read(f)
	}
	hooked := c.checkHooks()
	if hooked {
		c.checkContainment()
	}
	c.checkServers(hooked)
	return c.findings
}

// openedFolder returns the folder that a person opens in an editor: the workspace, in dir's worktree.
func openedFolder(workspace, dir string) string {
	for _, folder := range config.Upward(dir) {
		if hosts.SameFile(config.MainCheckout(folder), workspace) {
			return folder
		}
	}
	return workspace
}

func (c *checkup) read(at table.File) {
	doc, content, err := hosts.Load(at.Path)
	f := file{File: at, doc: doc, text: content.Text}
	if err == nil {
		f.servers, err = hosts.Servers(doc, at)
	}
	if err == nil && at.Hooks {
		f.hooks, err = hosts.Hooks(c.host, doc)
	}
	if err != nil {
		c.add(Problem, "settings", "", err.Error(), "mend the file")
		return
	}
	f.hooks = slices.DeleteFunc(f.hooks, func(hook hosts.Hook) bool { return !hook.Entry.CoversAll() || !hook.AppliesIn(c.dir) })
	c.files = append(c.files, f)
}

// add leaves out a repeat, since one file or fault can be met in several ways.
func (c *checkup) add(status Status, subject, file, message, mend string) {
	finding := Finding{status, c.host, subject, file, message, mend}
	if !slices.Contains(c.findings, finding) {
		c.findings = append(c.findings, finding)
	}
}

// reinstall returns the command that renews the settings of a scope.
func (c *checkup) reinstall(scope table.Scope) string {
	if c.Config == "" && scope != table.Managed {
		scope = table.User // the workspace has no configuration to install
	}
	if scope == table.Managed || scope == table.User && c.host != table.ClaudeDesktop {
		return fmt.Sprintf("run: knotrust install %s --%s", c.host, scope)
	}
	return fmt.Sprintf("run: knotrust install %s", c.host)
}

// entry is a command in a host's settings that runs knotrust.
type entry struct {
	subject, file, mend string
	program, config     string
	observe             bool
}

// checkEntry reports an entry's faults, and whether it has none.
func (c *checkup) checkEntry(e entry) bool {
	sound := true
	report := func(status Status, message string) {
		c.add(status, e.subject, e.file, message, e.mend)
		sound = false
	}
	if _, err := exec.LookPath(e.program); err != nil {
		report(Problem, e.program+" cannot be run")
	}
	if filepath.IsAbs(e.config) {
		named, _ := config.Find(e.config, "") // only a search can fail
		if _, err := os.Stat(named); err != nil {
			report(Problem, "uses "+named+", which is not there, so every call is denied")
		} else if !hosts.SameConfig(named, c.Config) {
			report(Note, "follows the policy of "+named+", not this one")
		}
	}
	if e.observe {
		report(Problem, "only observes: calls are recorded, and none is stopped")
	}
	return sound
}
