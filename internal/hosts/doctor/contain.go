package doctor

import (
	"slices"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

const inside = "commands run in knotrust's sandbox"

// checkContainment reports whether the host's commands get into the sandbox, on a machine that has one.
func (c *checkup) checkContainment() {
	contained := slices.ContainsFunc(c.hooks(), func(hook hosts.Hook) bool { return hook.Contain })
	if c.host == table.Claude {
		contained = c.checkPrefix()
		c.checkSkillCommands(contained)
	}
	if !c.Contain || !slices.Contains([]table.Host{table.Claude, table.Gemini, table.Copilot}, c.host) {
		return
	}
	const outside = "commands run outside knotrust's sandbox, so unknown code asks"
	own := hosts.OwnSandbox(c.host, c.dir)
	switch {
	case own != "":
		c.add(Note, "sandbox", own, outside+": it cannot start inside the host's own", "")
	case contained:
		c.add(OK, "sandbox", "", inside, "")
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
		c.add(Problem, "sandbox", f.Path, *prefix+" is missing or changed, so commands, hooks and MCP servers may fail", c.reinstall(f.Scope))
		return false
	}
	return c.checkEntry(entry{subject: "sandbox", file: *prefix, mend: c.reinstall(f.Scope), program: command.Program, config: command.Config})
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
