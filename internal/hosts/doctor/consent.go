package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// checkConsent reports what a person has yet to tell the host before it runs the
// hook in one of the files. Install never gives that consent for them.
func (c *checkup) checkConsent(hooked []table.File) {
	hasScope := func(scope table.Scope) bool {
		return slices.ContainsFunc(hooked, func(f table.File) bool { return f.Scope == scope })
	}
	switch {
	case c.host == table.Gemini:
		c.checkGeminiTrust()
	case hasScope(table.Managed):
	case c.host == table.Codex:
		c.checkCodexTrust(hooked)
	case c.host == table.Copilot && !hasScope(table.User) && !hosts.CopilotTrusts(c.dir):
		c.add(Problem, "hook", hosts.CopilotState(), `Copilot CLI does not trust this folder, so "copilot -p" skips the hook`,
			c.reinstall(table.Project))
	}
}

// checkCodexTrust reports the consents without which Codex skips a hook: to the
// hook, and to the folder if the hook is in the workspace.
func (c *checkup) checkCodexTrust(hooked []table.File) {
	file := table.Current().UserFile(table.Codex, "config.toml")
	trusts := func(dir string) bool { return hosts.Setting[string](file, "projects", dir, "trust_level") == "trusted" }
	if !slices.ContainsFunc([]string{c.dir, hosts.GitRoot(c.dir), c.Workspace}, trusts) {
		hooked = slices.DeleteFunc(slices.Clone(hooked), func(f table.File) bool { return f.Scope == table.Project })
	}
	if len(hooked) == 0 {
		c.add(Problem, "hook", file, "Codex does not trust this folder, so it ignores .codex here", "start codex here and trust the folder")
		return
	}
	type hookState struct {
		Hash    string `json:"trusted_hash"`
		Enabled *bool  `json:"enabled"`
	}
	for key, state := range hosts.Setting[map[string]hookState](file, "hooks", "state") {
		if c.isCodexKey(key, hooked) && state.Hash != "" && (state.Enabled == nil || *state.Enabled) {
			c.add(Note, "hook", file, "Codex skips a hook that has changed since you trusted it",
				"after each install, look at /hooks in codex")
			return
		}
	}
	c.add(Problem, "hook", file, "Codex skips the hook until you trust it", "start codex, type /hooks, and trust each knotrust hook")
}

// isCodexKey reports whether key is Codex's name for a hook of ours in one of the
// files: the file, the event, and the hook's group and place in it.
func (c *checkup) isCodexKey(key string, hooked []table.File) bool {
	for _, f := range c.files {
		for _, hook := range f.hooks {
			group := f.Path + ":pre_tool_use:" + hook.Path[2] + ":"
			if strings.HasPrefix(key, group) && slices.ContainsFunc(hooked, f.Equal) {
				return true
			}
		}
	}
	return false
}

// checkGeminiTrust reports a folder in which Gemini CLI runs no hooks at all.
func (c *checkup) checkGeminiTrust() {
	machine := table.Current()
	enabled := hosts.Setting[*bool](machine.UserFile(table.Gemini, "settings.json"), "security", "folderTrust", "enabled")
	if enabled != nil && !*enabled {
		return
	}
	file := machine.UserFile(table.Gemini, "trustedFolders.json")
	var nearest, level string
	for rule, says := range hosts.Setting[map[string]string](file) {
		dir := rule
		if says == "TRUST_PARENT" {
			dir = filepath.Dir(rule)
		}
		if hosts.Holds(dir, c.dir) && len(rule) > len(nearest) {
			nearest, level = rule, says
		}
	}
	switch level {
	case "":
		c.add(Note, "hook", file, "Gemini CLI will ask whether you trust this folder, and runs the hook only if you do",
			"start gemini here and trust the folder")
	case "DO_NOT_TRUST":
		c.add(Problem, "hook", file, "Gemini CLI does not trust this folder, so it skips the hook",
			"start gemini here, type /permissions, and trust the folder")
	}
}
