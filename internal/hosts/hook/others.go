package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// anotherHookFollows reports whether the host also puts this call to a hook of
// ours that takes precedence. Only Cursor and Copilot CLI need that worked out:
// the others give a call an id, or run hooks that are alike once.
func (x *exchange) anotherHookFollows(rules *judge.Rules) bool {
	in := x.in
	if in.sender != table.Cursor && in.sender != table.Copilot {
		return false
	}
	event := hosts.BeforeEvents(in.sender)[0]
	if in.sender == table.Cursor {
		event = in.cursorEvent()
	}
	// The event that says most comes first, then the host's own hook, then one that is not for a single workspace.
	borrowed := hosts.HookName(in.named) != in.sender || in.sender == table.Cursor && event != in.Event
	if !borrowed && x.Within == "" {
		return false
	}
	return slices.ContainsFunc(runningHooks(in.sender, cmp.Or(in.startDir(), rules.Dir)), func(other hosts.Hook) bool {
		return other.Event == event && (borrowed || other.Within == "") && x.isAsStrict(other.Command, rules)
	})
}

// cursorEvent returns the event of Cursor's that says most about this call.
func (in *input) cursorEvent() string {
	if slices.Contains(hosts.BeforeEvents(table.Cursor)[1:], in.Event) {
		return in.Event
	}
	kind, _, _ := strings.Cut(in.Tool, ":")
	return cmp.Or(map[string]string{"Shell": hosts.CursorShell, "Read": hosts.CursorRead, "MCP": hosts.CursorMCP}[kind], hosts.CursorTool)
}

// isAsStrict reports whether another hook judges by these rules, and stops what we would stop.
func (x *exchange) isAsStrict(other hosts.Command, rules *judge.Rules) bool {
	sameRules := hosts.SameConfig(other.Config, rules.Files.Path) || other.Config == "" && x.Config == ""
	return sameRules && !other.After && (!other.Observe || x.Gate.Observe) && hosts.IsThisProgram(other.Program)
}

// runningHooks returns the hooks of ours that a host which started in dir is sure to run for every tool.
func runningHooks(h table.Host, dir string) []hosts.Hook {
	var running []hosts.Hook
	for _, f := range hosts.Sources(h, dir) {
		if !f.Hooks {
			continue
		}
		doc, content, err := hosts.Load(f.Path)
		if err != nil {
			continue
		}
		if hosts.SwitchedOff(h, doc) != "" && !f.Ours {
			return nil
		}
		loaded := h != table.Copilot || f.Scope != table.Project || hosts.CopilotTrusts(dir)
		if loaded && hosts.SwitchedOff(h, doc) == "" && hosts.Parses(h, f.Path, content.Text) {
			hooks, _ := hosts.Hooks(h, doc) // none, if they cannot be read
			running = append(running, hooks...)
		}
	}
	return slices.DeleteFunc(running, func(hook hosts.Hook) bool { return !hook.Entry.CoversAll() || !hook.AppliesIn(dir) })
}
