package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// SwitchedOff returns the name of the setting in doc that disables all hooks, or "".
func SwitchedOff(h table.Host, doc *settings.Document) string {
	names, off := []string{"disableAllHooks"}, "true"
	switch h {
	case table.Codex:
		names, off = []string{"features.hooks", "features.codex_hooks"}, "false"
	case table.Gemini:
		names, off = []string{"hooksConfig.enabled"}, "false"
	}
	for _, name := range names {
		value, _ := settings.Get[jsontext.Value](doc, strings.Split(name, "."))
		if string(value) == off {
			return name
		}
	}
	return ""
}

// Parses reports whether the host is known not to skip a file of hooks that we can parse.
func Parses(h table.Host, file, text string) bool {
	switch {
	case filepath.Ext(file) == ".toml":
		return true
	case h == table.Gemini || h == table.VSCode:
		return true // they take comments
	case h == table.Claude:
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	return jsontext.Value(text).IsValid()
}

// CopilotState returns the file in which Copilot CLI lists the folders that it trusts.
func CopilotState() string { return table.Current().UserFile(table.Copilot, "config.json") }

// CopilotTrusts reports whether Copilot CLI runs the hooks of dir without asking.
func CopilotTrusts(dir string) bool {
	trusted := Setting[[]string](CopilotState(), "trustedFolders")
	return slices.ContainsFunc(trusted, func(folder string) bool { return Holds(folder, dir) })
}

// OwnSandbox returns the file or variable that switches a host's own sandbox on, or "".
// Ours cannot start inside that one, and must not replace it.
func OwnSandbox(h table.Host, dir string) string {
	names := []string{"sandbox.enabled"}
	if h == table.Gemini {
		names = []string{"tools.sandbox", "security.toolSandboxing"}
		for _, variable := range []string{"SANDBOX", "GEMINI_SANDBOX"} {
			if !slices.Contains([]string{"", "0", "false"}, os.Getenv(variable)) {
				return variable
			}
		}
	}
	for _, f := range Sources(h, dir) {
		if !f.Hooks {
			continue
		}
		for _, name := range names {
			value := Setting[jsontext.Value](f.Path, strings.Split(name, ".")...)
			if value != nil && string(value) != "false" && string(value) != "null" {
				return f.Path
			}
		}
	}
	return ""
}
