package hosts

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

const (
	// HostTimeout is how long install tells a host to wait for the hook. A host
	// that gives up lets the call run, so the hook always answers sooner.
	HostTimeout = 10 * time.Minute
	// MaxHold leaves time to answer before the host stops waiting.
	MaxHold = HostTimeout - time.Minute
	// DefaultDeadline is shorter than every host's default patience.
	DefaultDeadline = 20 * time.Second
)

// The hook events that need more than their place in a list.
const (
	CursorTool  = "preToolUse"
	CursorShell = "beforeShellExecution"
	CursorMCP   = "beforeMCPExecution"
	CursorRead  = "beforeReadFile"

	ClaudeFailure = "PostToolUseFailure"
	ClaudeBatch   = "PostToolBatch"
	// ClaudeTurn is the first event after a person declines a call and so ends the turn.
	ClaudeTurn = "UserPromptSubmit"
)

// BeforeEvents returns the events on which a host asks about a call. The first covers every tool.
func BeforeEvents(h table.Host) []string {
	switch h {
	case table.Gemini:
		return []string{"BeforeTool"}
	case table.Copilot, table.VSCode:
		return []string{"preToolUse"}
	case table.Cursor:
		return []string{CursorTool, CursorShell, CursorMCP, CursorRead}
	}
	return []string{"PreToolUse"}
}

// AfterEvents returns the events that show what came of a host's prompt. A host
// that is never told to prompt needs none.
func AfterEvents(h table.Host) []string {
	switch h {
	case table.Claude:
		return []string{"PostToolUse", ClaudeFailure, ClaudeBatch, ClaudeTurn}
	case table.Gemini:
		return []string{"AfterTool"}
	case table.Copilot, table.VSCode:
		return []string{"postToolUse", "postToolUseFailure"}
	}
	return nil
}

// HookName returns the host's name on its hook's command line. VS Code shares Copilot CLI's hook.
func HookName(h table.Host) table.Host {
	if h == table.VSCode {
		return table.Copilot
	}
	return h
}

// HookEntry is a hook, or a group of them, in any host's settings.
type HookEntry struct {
	Matcher    string      `json:"matcher,omitzero"`
	Sequential bool        `json:"sequential,omitzero"`
	Hooks      []HookEntry `json:"hooks,omitzero"`
	Name       string      `json:"name,omitzero"`
	Type       string      `json:"type,omitzero"`
	Command    string      `json:"command,omitzero"`
	Bash       string      `json:"bash,omitzero"`
	PowerShell string      `json:"powershell,omitzero"`
	Timeout    float64     `json:"timeout,omitzero"`
	TimeoutSec float64     `json:"timeoutSec,omitzero"`
	OnFailure  string      `json:"onFailure,omitzero"`
	FailClosed bool        `json:"failClosed,omitzero"`
}

// Line returns the hook's command line.
func (e HookEntry) Line() string { return cmp.Or(e.Bash, e.PowerShell, e.Command) }

// LineMember returns the name of the member that holds the command line.
func (e HookEntry) LineMember() string {
	switch {
	case e.Bash != "":
		return "bash"
	case e.PowerShell != "":
		return "powershell"
	}
	return "command"
}

// CoversAll reports whether the hook runs for every tool.
func (e HookEntry) CoversAll() bool { return slices.Contains([]string{"", "*", ".*"}, e.Matcher) }

// Hook is a hook in a host's settings that runs knotrust.
type Hook struct {
	Command
	Entry HookEntry
	Event string
	// Path leads to the hook, and Outer to its group if it is alone in one.
	Path, Outer settings.Path
}

// AppliesIn reports whether the hook judges a host that started in dir.
func (h Hook) AppliesIn(dir string) bool { return h.Within == "" || InWorkspace(h.Within, dir) }

// Hooks returns knotrust's hooks in one of a host's settings files.
func Hooks(h table.Host, doc *settings.Document) ([]Hook, error) {
	var found []Hook
	for _, event := range slices.Concat(BeforeEvents(h), AfterEvents(h)) {
		consider := func(entry HookEntry, path, outer settings.Path) {
			command, ours := ParseCommand(entry.Line())
			if ours && HookName(command.Host) == HookName(h) {
				found = append(found, Hook{command, entry, event, path, outer})
			}
		}
		groups, err := settings.Get[[]HookEntry](doc, settings.Path{"hooks", event})
		if err != nil {
			return nil, err
		}
		for i, group := range groups {
			top := settings.Path{"hooks", event, strconv.Itoa(i)}
			consider(group, top, top)
			for j, entry := range group.Hooks {
				entry.Matcher = group.Matcher
				entry.Sequential = group.Sequential
				path := top.To("hooks", strconv.Itoa(j))
				if len(group.Hooks) == 1 {
					consider(entry, path, top)
				} else {
					consider(entry, path, path)
				}
			}
		}
	}
	return found, nil
}
