package hosts

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/settings"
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
	Status  Status `json:"status"`
	Host    Host   `json:"host,omitempty"`
	Subject string `json:"subject"`
	File    string `json:"file,omitempty"`
	Message string `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend,omitempty"`
}

// InUse reports whether the host has settings here or for this user.
func (s *Setup) InUse(h Host) bool {
	_, err := os.Stat(h.userDir())
	return err == nil || slices.ContainsFunc(h.locations(s.Workspace), func(at location) bool {
		_, err := os.Stat(at.file)
		return err == nil && (h != VSCode || filepath.Base(at.file) != ".mcp.json")
	})
}

// checkup gathers the findings on one host.
type checkup struct {
	*Setup
	host     Host
	findings []Finding
}

func (c *checkup) add(status Status, subject, file, message, mend string) {
	c.findings = append(c.findings, Finding{status, c.host, subject, file, message, mend})
}

func (c *checkup) problems() int {
	return len(slices.DeleteFunc(slices.Clone(c.findings), func(f Finding) bool { return f.Status != Problem }))
}

// reinstall returns the command that renews a file.
func (c *checkup) reinstall(at location) string {
	if at.user && c.host != ClaudeDesktop {
		return fmt.Sprintf("run: knotrust install %s --user", c.host)
	}
	return fmt.Sprintf("run: knotrust install %s", c.host)
}

// Check reads a host's settings, and says what they guard and what they do not.
// It runs nothing.
func (s *Setup) Check(h Host) []Finding {
	c := &checkup{Setup: s, host: h}
	var servers []server
	var hookFiles, events, read []string
	for _, at := range h.locations(s.Workspace) {
		doc, now, err := load(at.file)
		var found []server
		var hooks []installedHook
		if err == nil {
			found, err = readServers(doc, at)
		}
		if err == nil && at.hooks {
			hooks, err = h.installedHooks(doc)
		}
		if again := slices.Contains(read, at.file); err != nil && !again {
			c.add(Problem, "settings", "", err.Error(), "mend the file")
		} else if err == nil && now.exists && !again {
			c.settings(at, doc, now.text, len(hooks) > 0)
		}
		read, servers = append(read, at.file), append(servers, found...)
		for _, hook := range hooks {
			if hook.coversAll() {
				hookFiles = append(hookFiles, at.file)
			}
			if hook.coversAll() && !slices.Contains(events, hook.event) {
				events = append(events, hook.event)
				c.hook(at, hook)
			}
		}
	}

	hooked := false
	switch {
	case !h.HasHook():
		c.add(Note, "hook", "", "knotrust has no hook for this host: only wrapped MCP servers are guarded", "")
	case !slices.Contains(events, h.events()[0]):
		c.add(Problem, "hook", "", "not installed: the host's own tools are not guarded", c.reinstall(location{}))
	default:
		c.consent(hookFiles)
		if hooked = c.problems() == 0; hooked {
			c.add(OK, "hook", hookFiles[0], "judges the host's own tools", "")
		}
	}
	for _, srv := range servers {
		c.server(srv, hooked)
	}
	return slices.Compact(c.findings) // Cursor's events share their faults
}

// settings reports what in a file keeps the host from running the hook.
func (c *checkup) settings(at location, doc *settings.Document, text string, holdsHook bool) {
	if name := c.host.switchedOff(doc); name != "" && at.hooks {
		c.add(Problem, "hook", at.file, name+" switches all hooks off", "remove that setting")
	}
	if holdsHook && filepath.Ext(at.file) == ".json" && !c.host.reads(text) {
		c.add(Problem, "hook", at.file, "the file is not plain JSON, so the host may skip it, and the hook with it",
			"remove comments, trailing commas and any byte order mark")
	}
}

// switchedOff returns the name of the setting in doc that disables hooks, or "".
func (h Host) switchedOff(doc *settings.Document) string {
	path, off := settings.Path{"disableAllHooks"}, "true"
	switch h {
	case Codex:
		path, off = settings.Path{"features", "hooks"}, "false"
	case Gemini:
		path, off = settings.Path{"hooksConfig", "enabled"}, "false"
	}
	if value, _ := settings.Get[jsontext.Value](doc, path); string(value) != off {
		return ""
	}
	return strings.Join(path, ".")
}

// reads reports whether the host is known not to skip a file of hooks that we can parse.
func (h Host) reads(text string) bool {
	switch h {
	case Gemini:
		return true // it takes comments, and does not start on a file that it cannot parse
	case Claude:
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	return jsontext.Value(text).IsValid()
}

// command reports the faults of a command that runs knotrust, and whether it found none.
// If install wrote the command, it can also renew it.
func (c *checkup) command(subject string, at location, installed bool, program string, flags []string) bool {
	before, mend := len(c.findings), "edit the entry, which install did not write"
	if installed {
		mend = c.reinstall(at)
	}
	if _, err := exec.LookPath(program); err != nil {
		c.add(Problem, subject, at.file, program+" cannot be run", mend)
	}
	if named, ok := flagValue(flags, "--config"); ok && filepath.IsAbs(named) {
		named, _ = config.Find(named, "") // an absolute name cannot fail
		if _, err := os.Stat(named); err != nil {
			c.add(Problem, subject, at.file, "uses "+named+", which is not there, so every call is denied", mend)
		} else if !sameFile(named, c.Config) {
			c.add(Note, subject, at.file, "follows the policy of "+named+", not this one", mend)
		}
	}
	if slices.Contains(flags, "--observe") {
		c.add(Problem, subject, at.file, "only observes: calls are recorded, and none is stopped", mend)
	}
	return len(c.findings) == before
}

func (c *checkup) hook(at location, hook installedHook) {
	c.command("hook", at, at.ours, hook.words[0], hook.words)
	unit, patience := time.Second, hostTimeout
	switch c.host {
	case Gemini:
		unit, patience = time.Millisecond, time.Minute
	case Copilot, Cursor:
		patience = 30 * time.Second
	}
	if set := cmp.Or(hook.TimeoutSec, hook.Timeout); set > 0 {
		patience = time.Duration(set * float64(unit))
	}
	needed := DefaultDeadline
	if c.Project != nil && (c.host == Codex || c.host == Cursor) {
		needed += min(c.Project.Approvals.Hold, maxHold)
	}
	if patience <= needed && hook.OnFailure != "block" && !hook.FailClosed {
		c.add(Problem, "hook", at.file, fmt.Sprintf("the host runs a call after waiting %v, and the hook may need %v", patience, needed),
			"raise the hook's time-out")
	}
}

func (c *checkup) server(srv server, hooked bool) {
	subject, file := "server "+srv.name, srv.at.file
	if srv.wraps() {
		if c.command(subject, srv.at, srv.installed(), srv.Command, srv.wrapFlags()) {
			c.add(OK, subject, file, "wrapped", "")
		}
		return
	}
	message, mend := "not wrapped", c.reinstall(srv.at)
	if obstacle := c.host.remoteObstacle(srv); srv.Command == "" && obstacle != "" {
		message, mend = "left alone, because "+obstacle, ""
	}
	if hooked {
		c.add(Note, subject, file, message+"; the hook judges its tool calls, but cannot see its results or tool list", mend)
	} else {
		c.add(Problem, subject, file, message+"; its calls are not guarded", cmp.Or(mend, "see docs/hosts.md, under Remote servers"))
	}
}
