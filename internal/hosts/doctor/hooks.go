package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// checkHooks reports whether the host's calls are judged.
func (c *checkup) checkHooks() bool {
	if !c.host.HasHook() {
		c.add(Note, "hook", "", "knotrust has no hook for this host: only wrapped MCP servers are guarded", "")
		return false
	}
	var hooked []table.File
	for _, f := range c.files {
		c.checkSwitches(f)
		for _, hook := range f.hooks {
			if slices.Contains(hosts.BeforeEvents(c.host), hook.Event) {
				c.checkHook(f, hook)
			}
			if hook.Event == hosts.BeforeEvents(c.host)[0] {
				hooked = append(hooked, f.File)
			}
		}
	}
	if len(hooked) == 0 {
		c.add(Problem, "hook", "", "not installed: the host's own tools are not guarded", c.reinstall(table.Project))
		return false
	}
	c.checkConsent(hooked)
	if HasProblem(c.findings) {
		return false
	}
	c.add(OK, "hook", hooked[0].Path, "judges the host's own tools", "")
	c.checkReach(hooked)
	return true
}

// hooks returns all of ours that apply.
func (c *checkup) hooks() []hosts.Hook {
	var all []hosts.Hook
	for _, f := range c.files {
		all = append(all, f.hooks...)
	}
	return all
}

// checkSwitches reports what in a file keeps the host from running the hook.
func (c *checkup) checkSwitches(f file) {
	if !f.Hooks {
		return
	}
	// Only an administrator can switch off the hooks that an administrator set, except in Gemini CLI and Codex.
	firm := (c.host == table.Claude || c.host == table.Copilot) && c.hasManagedHook() && f.Scope != table.Managed
	name := hosts.SwitchedOff(c.host, f.doc)
	if name != "" && !firm {
		c.add(Problem, "hook", f.Path, name+" switches all hooks off", "remove that setting")
	}
	for _, name := range []string{"allowManagedHooksOnly", "allow_managed_hooks_only"} {
		only, _ := settings.Get[bool](f.doc, settings.Path{name})
		if only && f.Scope == table.Managed && !c.hasManagedHook() {
			c.add(Problem, "hook", f.Path, name+" switches off all but an administrator's hooks", c.reinstall(table.Managed))
		}
	}
	disabled, _ := settings.Get[[]string](f.doc, settings.Path{"hooksConfig", "disabled"})
	for _, hook := range c.hooks() {
		if !hook.After && slices.Contains(disabled, cmp.Or(hook.Entry.Name, hook.Entry.Line())) {
			c.add(Problem, "hook", f.Path, "hooksConfig.disabled switches the hook off", "take it out of that list")
		}
	}
	if len(f.hooks) > 0 && !hosts.Parses(c.host, f.Path, f.text) {
		c.add(Problem, "hook", f.Path, "the file is not plain JSON, so the host may skip it, and the hook with it",
			"remove comments, trailing commas and any byte order mark")
	}
}

func (c *checkup) hasManagedHook() bool {
	return slices.ContainsFunc(c.files, func(f file) bool { return f.Scope == table.Managed && len(f.hooks) > 0 })
}

func (c *checkup) checkHook(f file, hook hosts.Hook) {
	e := entry{subject: "hook", file: f.Path, program: hook.Program, config: hook.Config, observe: hook.Observe}
	switch {
	case !f.Ours:
		e.mend = "edit the entry, which install did not write"
	case hook.Within != "":
		e.mend = c.reinstall(table.Project)
	default:
		e.mend = c.reinstall(f.Scope)
	}
	c.checkEntry(e)
	if hook.After {
		c.add(Problem, "hook", f.Path, "has --after on an event before the tool, so it stops nothing", e.mend)
	}

	needed := hosts.DefaultDeadline
	if c.Project != nil {
		needed += min(c.Project.Approvals.Hold, hosts.MaxHold)
	}
	failsOpen := hook.Entry.OnFailure != "block" && !hook.Entry.FailClosed
	patience := timeout(c.host, hook.Entry)
	if patience <= needed && failsOpen {
		message := fmt.Sprintf("the host runs a call after waiting %v, and the hook may need %v", patience, needed)
		c.add(Problem, "hook", f.Path, message, "raise the hook's time-out")
	}
}

// timeout returns how long the host waits for a hook.
func timeout(h table.Host, hook hosts.HookEntry) time.Duration {
	set := cmp.Or(hook.TimeoutSec, hook.Timeout)
	switch {
	case h == table.Gemini:
		return cmp.Or(time.Duration(set*float64(time.Millisecond)), time.Minute)
	case set > 0:
		return time.Duration(set * float64(time.Second))
	case h == table.Claude || h == table.Codex:
		return 10 * time.Minute
	}
	return 30 * time.Second
}

// checkReach reports what a working hook from an earlier install still misses.
func (c *checkup) checkReach(hooked []table.File) {
	onlyHere := !slices.ContainsFunc(hooked, func(f table.File) bool { return f.Scope != table.Project })
	switch {
	case onlyHere && c.host == table.Gemini:
		c.add(Note, "hook", hooked[0].Path, "is not loaded when Gemini CLI starts in a subfolder or a worktree", c.reinstall(table.Project))
	case onlyHere && c.host != table.Claude:
		c.add(Note, "hook", hooked[0].Path, "is not loaded when the host starts in a worktree", c.reinstall(table.Project))
	}
	hearsAnswers := slices.ContainsFunc(c.hooks(), func(hook hosts.Hook) bool { return hook.After })
	if len(hosts.AfterEvents(c.host)) > 0 && !hearsAnswers {
		c.add(Note, "hook", hooked[0].Path, "does not learn how you answer the host's prompts", c.reinstall(hooked[0].Scope))
	}
}
