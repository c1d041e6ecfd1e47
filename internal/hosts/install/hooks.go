package install

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// owns reports whether a hook belongs to this install. The user's settings hold
// those of other workspaces too.
func (t target) owns(hook hosts.Hook) bool { return t.Scope != table.User || hook.Within == t.within }

// command returns the hook's command for a file.
func (s *Setup) command(h table.Host, t target) hosts.Command {
	c := hosts.Command{Program: s.Program, Host: hosts.HookName(h), Config: s.Config, Within: t.within, Observe: s.Observe}
	if h == table.Gemini && t.Scope == table.Project {
		c.Within = s.Workspace // it runs two hooks with the same line once
	}
	c.Contain = (c.Host == table.Gemini || c.Host == table.Copilot) && s.contains(c.Host)
	return c
}

// contains reports whether a host's commands are to go into the sandbox.
func (s *Setup) contains(h table.Host) bool {
	return s.Contain && !s.Observe && hosts.OwnSandbox(h, s.Workspace) == ""
}

// addHooks makes the host run our command around every tool, and returns that
// command. Flags that a person added to an earlier one stay.
func (s *Setup) addHooks(h table.Host, t target, doc *settings.Document) (hosts.Command, error) {
	command := s.command(h, t)
	if err := removeIf(h, doc, isOrphan); err != nil {
		return command, err
	}
	found, err := hosts.Hooks(h, doc)
	if err != nil {
		return command, err
	}
	found = slices.DeleteFunc(found, func(hook hosts.Hook) bool { return !t.owns(hook) || !hook.Entry.CoversAll() })
	command.Others = s.addedFlags(h, t, found)

	version, _ := settings.Get[float64](doc, settings.Path{"version"})
	if version == 0 && (command.Host == table.Cursor || command.Host == table.Copilot) {
		settings.Set(doc, settings.Path{"version"}, 1)
	}
	after := command
	after.After = true
	after.Contain = false
	for _, event := range hosts.BeforeEvents(h) {
		err = errors.Join(err, setHook(doc, event, command, found))
	}
	for _, event := range hosts.AfterEvents(h) {
		err = errors.Join(err, setHook(doc, event, after, found))
	}
	return command, err
}

// addedFlags returns the flags that a person gave the hook. A workspace's hook
// in the user's settings takes those of the one in the workspace.
func (s *Setup) addedFlags(h table.Host, t target, found []hosts.Hook) []string {
	for _, f := range s.machine.Files(h, s.Workspace) {
		if t.within == "" || f.Scope != table.Project || !f.Ours || s.Shared(f.Path) {
			continue
		}
		if doc, _, err := hosts.Load(f.Path); err == nil {
			inWorkspace, _ := hosts.Hooks(h, doc) // a mistake there has stopped the plan already
			found = append(inWorkspace, found...)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found[0].Others
}

// setHook renews our hook for an event, or adds one.
func setHook(doc *settings.Document, event string, command hosts.Command, found []hosts.Hook) error {
	i := slices.IndexFunc(found, func(hook hosts.Hook) bool { return hook.Event == event })
	if i >= 0 && len(command.Others) == 0 {
		command.Others = found[i].Others
	}
	line, err := command.Line()
	if err != nil {
		return err
	}
	entry := newEntry(command, line)
	if i < 0 {
		path := settings.Path{"hooks", event}
		others, _ := settings.Get[[]hosts.HookEntry](doc, path) // it was read before
		if others == nil {
			settings.Set(doc, path, []hosts.HookEntry{entry})
		} else {
			settings.Set(doc, path.To(strconv.Itoa(len(others))), entry)
		}
		return nil
	}
	old := found[i]
	if line != old.Entry.Line() {
		settings.Set(doc, old.Path.To(old.Entry.LineMember()), line)
	}
	if entry.Sequential && !old.Entry.Sequential {
		settings.Set(doc, old.Path[:3].To("sequential"), true)
	}
	return nil
}

// newEntry returns a hook in its host's form.
func newEntry(command hosts.Command, line string) hosts.HookEntry {
	seconds := hosts.HostTimeout.Seconds()
	hook := hosts.HookEntry{Type: "command", Command: line, Timeout: seconds}
	switch command.Host {
	case table.Cursor:
		return hosts.HookEntry{Command: line, Timeout: seconds, FailClosed: true}
	case table.Copilot:
		if runtime.GOOS == "windows" {
			return hosts.HookEntry{Type: "command", PowerShell: line, TimeoutSec: seconds}
		}
		return hosts.HookEntry{Type: "command", Bash: line, TimeoutSec: seconds}
	case table.Gemini:
		hook.Timeout *= 1000
		// Side by side, another hook's version of a command could replace ours.
		return hosts.HookEntry{Matcher: ".*", Sequential: !command.After, Hooks: []hosts.HookEntry{hook}}
	case table.Claude:
		if !command.After {
			hook.OnFailure = "block"
		}
	}
	return hosts.HookEntry{Matcher: "*", Hooks: []hosts.HookEntry{hook}}
}

func removeHooks(h table.Host, t target, doc *settings.Document) error {
	return removeIf(h, doc, func(hook hosts.Hook) bool { return t.owns(hook) || isOrphan(hook) })
}

// isOrphan reports a hook for a workspace that has been moved or deleted.
func isOrphan(hook hosts.Hook) bool {
	_, err := os.Stat(hook.Within)
	return hook.Within != "" && errors.Is(err, fs.ErrNotExist)
}

func removeIf(h table.Host, doc *settings.Document, unwanted func(hosts.Hook) bool) error {
	found, err := hosts.Hooks(h, doc)
	for _, hook := range slices.Backward(found) {
		if unwanted(hook) {
			doc.Remove(hook.Outer)
			doc.Prune(settings.Path{"hooks", hook.Event})
			doc.Prune(settings.Path{"hooks"})
		}
	}
	return err
}
