package hosts

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/internal/hosts/settings"
)

// hostTimeout is how long install tells a host to wait for the hook. A host
// that gives up lets the call run, so the hook always answers sooner.
const hostTimeout = 10 * time.Minute

// The hook events of Cursor.
const (
	cursorTool  = "preToolUse"
	cursorShell = "beforeShellExecution"
	cursorMCP   = "beforeMCPExecution"
	cursorRead  = "beforeReadFile"
)

// hookEntry is a hook, or a group of them, in any host's settings.
type hookEntry struct {
	Matcher    string      `json:"matcher,omitzero"`
	Hooks      []hookEntry `json:"hooks,omitzero"`
	Type       string      `json:"type,omitzero"`
	Command    string      `json:"command,omitzero"`
	Bash       string      `json:"bash,omitzero"`
	PowerShell string      `json:"powershell,omitzero"`
	Timeout    float64     `json:"timeout,omitzero"`
	TimeoutSec float64     `json:"timeoutSec,omitzero"`
	OnFailure  string      `json:"onFailure,omitzero"`
	FailClosed bool        `json:"failClosed,omitzero"`
}

func (h Host) events() []string {
	switch h {
	case Gemini:
		return []string{"BeforeTool"}
	case Copilot:
		return []string{"preToolUse"}
	case Cursor:
		return []string{cursorTool, cursorShell, cursorMCP, cursorRead}
	default:
		return []string{"PreToolUse"}
	}
}

// entry returns the hook that runs words before every tool.
func (h Host) entry(words []string) (hookEntry, error) {
	line, err := h.commandLine(words)
	seconds := hostTimeout.Seconds()
	group := func(matcher string, hook hookEntry) hookEntry {
		hook.Type, hook.Command = "command", line
		return hookEntry{Matcher: matcher, Hooks: []hookEntry{hook}}
	}
	switch {
	case h == Claude:
		return group("*", hookEntry{Timeout: seconds, OnFailure: "block"}), err
	case h == Codex:
		return group("*", hookEntry{Timeout: seconds}), err
	case h == Gemini:
		return group(".*", hookEntry{Timeout: seconds * 1000}), err
	case h == Cursor:
		return hookEntry{Command: line, Timeout: seconds, FailClosed: true}, err
	case runtime.GOOS == "windows":
		return hookEntry{Type: "command", PowerShell: line, TimeoutSec: seconds}, err
	default:
		return hookEntry{Type: "command", Bash: line, TimeoutSec: seconds}, err
	}
}

// commandLine quotes words for the shell in which the host runs hooks.
func (h Host) commandLine(words []string) (line string, err error) {
	powerShell := runtime.GOOS == "windows" && h != Claude
	quoted := make([]string, len(words))
	for i, word := range words {
		if word = filepath.ToSlash(word); powerShell {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", "''") + "'"
		} else if quoted[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return "", err
		}
	}
	if powerShell {
		quoted[0] = "& " + quoted[0]
	}
	return strings.Join(quoted, " "), nil
}

// isKnotrust reports whether program names this program, or one called knotrust.
func isKnotrust(program string) bool {
	self, _ := os.Executable()
	return strings.TrimSuffix(filepath.Base(program), ".exe") == "knotrust" || program != "" && program == self
}

// installedHook is a hook in a host's settings that runs "knotrust hook HOST".
type installedHook struct {
	hookEntry
	event string
	// path leads to the hook, and outer to its group if it is alone in one.
	path, outer settings.Path
	words       []string
}

// member returns the name of the member that holds the command line.
func (e hookEntry) member() string {
	switch {
	case e.Bash != "":
		return "bash"
	case e.PowerShell != "":
		return "powershell"
	}
	return "command"
}

func (e hookEntry) line() string { return cmp.Or(e.Bash, e.PowerShell, e.Command) }

// coversAll reports whether the hook runs for every tool.
func (e hookEntry) coversAll() bool { return slices.Contains([]string{"", "*", ".*"}, e.Matcher) }

func (h Host) installedHooks(doc *settings.Document) ([]installedHook, error) {
	var found []installedHook
	for _, event := range h.events() {
		consider := func(e hookEntry, path, outer settings.Path) {
			words, err := shell.Fields(strings.TrimPrefix(e.line(), "& "), nil)
			if err == nil && len(words) > 2 && isKnotrust(words[0]) && words[1] == "hook" && slices.Contains(words[2:], string(h)) {
				found = append(found, installedHook{e, event, path, outer, words})
			}
		}
		entries, err := settings.Get[[]hookEntry](doc, settings.Path{"hooks", event})
		if err != nil {
			return nil, err
		}
		for i, entry := range entries {
			top := settings.Path{"hooks", event, strconv.Itoa(i)}
			consider(entry, top, top)
			for j, hook := range entry.Hooks {
				hook.Matcher = entry.Matcher
				if path := top.To("hooks", strconv.Itoa(j)); len(entry.Hooks) == 1 {
					consider(hook, path, top)
				} else {
					consider(hook, path, path)
				}
			}
		}
	}
	return found, nil
}

// addHook makes every tool run words first. A hook of ours that is there
// already gets the new command line, and keeps the flags that a person added.
func (h Host) addHook(doc *settings.Document, words []string) error {
	found, err := h.installedHooks(doc)
	if err != nil {
		return err
	}
	if version, _ := settings.Get[float64](doc, settings.Path{"version"}); version == 0 && (h == Cursor || h == Copilot) {
		settings.Set(doc, settings.Path{"version"}, 1)
	}
	for _, event := range h.events() {
		if i := slices.IndexFunc(found, func(f installedHook) bool { return f.event == event && f.coversAll() }); i >= 0 {
			line, err := h.commandLine(slices.Concat(words, withoutOurs(found[i].words[2:], string(h))))
			if err != nil {
				return err
			}
			if line != found[i].line() {
				settings.Set(doc, found[i].path.To(found[i].member()), line)
			}
			continue
		}
		path := settings.Path{"hooks", event}
		entry, err := h.entry(words)
		if err != nil {
			return err
		}
		if others, _ := settings.Get[[]hookEntry](doc, path); others == nil {
			settings.Set(doc, path, []hookEntry{entry})
		} else {
			settings.Set(doc, path.To(strconv.Itoa(len(others))), entry)
		}
	}
	return nil
}

// withoutOurs returns a hook's arguments without the host's name and the flags that install sets.
func withoutOurs(args []string, host string) []string {
	var others []string
	named := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--config":
			i++
		case arg == host && !named:
			named = true
		case arg != "--observe" && !strings.HasPrefix(arg, "--config="):
			others = append(others, arg)
		}
	}
	return others
}

func (h Host) removeHook(doc *settings.Document) error {
	found, err := h.installedHooks(doc)
	for _, f := range slices.Backward(found) {
		doc.Remove(f.outer)
		doc.Prune(settings.Path{"hooks", f.event})
		doc.Prune(settings.Path{"hooks"})
	}
	return err
}

// flagValue returns the value of a flag in either of its spellings, and whether it is there.
func flagValue(args []string, flag string) (string, bool) {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value, true
		}
		if arg == flag && i+1 < len(args) {
			return args[i+1], true
		}
	}
	return "", false
}
