package doctor

import (
	"slices"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/sandbox"
)

// Sandbox starts a sandbox, and says whether this machine can contain commands.
func Sandbox() Finding {
	if err := sandbox.Probe(); err != nil {
		const cannot = "this machine cannot contain commands, so unknown code asks: "
		return Finding{Status: Note, Subject: "sandbox", Message: cannot + err.Error()}
	}
	return Finding{Status: OK, Subject: "sandbox", Message: "this machine can contain commands"}
}

// CanContain reports whether a host's commands can be put in the sandbox.
func CanContain(h table.Host) bool {
	return h == table.Claude || h == table.Gemini || h == table.Copilot
}

// checkContainment reports whether the host's commands get into the sandbox, on a machine that has one.
func (c *checkup) checkContainment() {
	contained := slices.ContainsFunc(c.hooks(), func(hook hosts.Hook) bool { return hook.Contain })
	if c.host == table.Claude {
		contained = c.checkPrefix()
		c.checkSkillCommands(contained)
	}
	if !c.Contain || !CanContain(c.host) {
		return
	}
	const outside = "commands run outside knotrust's sandbox, so unknown code asks"
	own := hosts.OwnSandbox(c.host, c.dir)
	switch {
	case own != "":
		c.add(Note, "sandbox", own, outside+": it cannot start inside the host's own", "")
	case contained:
		c.add(OK, "sandbox", "", "commands run in knotrust's sandbox", "")
	case c.host == table.Claude && install.ForeignPrefix(c.dir) != "":
		c.add(Note, "sandbox", install.ForeignPrefix(c.dir), outside+": "+hosts.PrefixVariable+" names another program", "")
	default:
		c.add(Note, "sandbox", "", outside, c.reinstall(table.Project))
	}
}

// checkPrefix reports whether Claude Code gives its commands to a working prefix of ours.
func (c *checkup) checkPrefix() bool {
	f, prefix := firstSetting[string](c, "env", hosts.PrefixVariable)
	if prefix == nil || !hosts.IsPrefix(*prefix) {
		return false
	}
	command, intact := hosts.ReadPrefix(*prefix)
	if !intact {
		message := *prefix + " is missing or changed, so commands, hooks and MCP servers may fail"
		c.add(Problem, "sandbox", f.Path, message, c.reinstall(f.Scope))
		return false
	}
	e := entry{subject: "sandbox", file: *prefix, mend: c.reinstall(f.Scope), program: command.Program, config: command.Config}
	return c.checkEntry(e)
}

// checkSkillCommands reports that a skill's text can start a command which nothing judges.
func (c *checkup) checkSkillCommands(prefixed bool) {
	f, disabled := firstSetting[bool](c, install.SkillShellSetting)
	const message = "a skill's inline commands run with no hook"
	switch {
	case prefixed: // the prefix judges them
	case disabled == nil:
		c.add(Problem, "hook", "", message, c.reinstall(table.Project))
	case !*disabled:
		c.add(Problem, "hook", f.Path, message, "set "+install.SkillShellSetting+" to true")
	}
}

// firstSetting returns the value that takes precedence and its file, or nil if no file sets it.
func firstSetting[T any](c *checkup, path ...string) (table.File, *T) {
	for _, f := range c.files {
		value, _ := settings.Get[*T](f.doc, path) // the host ignores a value of the wrong type too
		if f.Hooks && value != nil {
			return f.File, value
		}
	}
	return table.File{}, nil
}
