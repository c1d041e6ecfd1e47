package hosts

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts/settings"
)

// consent reports what a person has yet to tell the host before it runs the
// hook in one of hookFiles. Install never gives that consent for them.
func (c *checkup) consent(hookFiles []string) {
	switch c.host {
	case Codex:
		c.codexTrust(hookFiles[0])
	case Gemini:
		c.geminiTrust()
	case Copilot:
		c.copilotTrust(hookFiles[len(hookFiles)-1]) // the user's comes last, and needs none
	}
}

// codexTrust reports the two consents without which Codex skips a hook.
func (c *checkup) codexTrust(hookFile string) {
	file := below(Codex.userDir(), "config.toml")
	doc, _, err := load(file)
	if err != nil {
		return // reported already
	}
	level, _ := settings.Get[string](doc, settings.Path{"projects", c.Workspace, "trust_level"})
	if level != "trusted" && filepath.Dir(hookFile) != Codex.userDir() {
		c.add(Problem, "hook", file, "Codex does not trust this folder, so it ignores .codex here", "start codex here and trust the folder")
	}
	states, _ := settings.Get[map[string]struct {
		Hash    string `json:"trusted_hash"`
		Enabled *bool  `json:"enabled"`
	}](doc, settings.Path{"hooks", "state"})
	for key, state := range states {
		if strings.HasPrefix(key, hookFile+":pre_tool_use:") && state.Hash != "" && (state.Enabled == nil || *state.Enabled) {
			c.add(Note, "hook", file, "Codex skips a hook that has changed since you trusted it", "after each install, look at /hooks in codex")
			return
		}
	}
	c.add(Problem, "hook", file, "Codex skips the hook until you trust it", "start codex, type /hooks, and trust the knotrust hook")
}

// geminiTrust reports a folder in which Gemini CLI runs no hooks.
func (c *checkup) geminiTrust() {
	if on := readSetting[*bool](below(Gemini.userDir(), "settings.json"), "security", "folderTrust", "enabled"); on != nil && !*on {
		return
	}
	file := cmp.Or(os.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), below(Gemini.userDir(), "trustedFolders.json"))
	var nearest, level string
	for rule, says := range readSetting[map[string]string](file) {
		dir := rule
		if says == "TRUST_PARENT" {
			dir = filepath.Dir(rule)
		}
		if holds(dir, c.Workspace) && len(rule) > len(nearest) {
			nearest, level = rule, says
		}
	}
	switch level {
	case "":
		c.add(Note, "hook", file, "Gemini CLI will ask whether you trust this folder, and runs the hook only if you do", "start gemini here and trust the folder")
	case "DO_NOT_TRUST":
		c.add(Problem, "hook", file, "Gemini CLI does not trust this folder, so it skips the hook", "start gemini here, type /permissions, and trust the folder")
	}
}

// copilotTrust reports a folder whose hooks Copilot CLI skips.
func (c *checkup) copilotTrust(hookFile string) {
	if !copilotTrusts(c.Workspace) && !holds(Copilot.userDir(), hookFile) {
		c.add(Problem, "hook", copilotState(), "Copilot CLI does not trust this folder, so \"copilot -p\" skips the hook",
			"start copilot here and have it remember the folder, or run: knotrust install copilot --user")
	}
}

func copilotState() string { return below(Copilot.userDir(), "config.json") }

func copilotTrusts(workspace string) bool {
	return slices.ContainsFunc(readSetting[[]string](copilotState(), "trustedFolders"), func(dir string) bool { return holds(dir, workspace) })
}

// readSetting returns a value from a file, or the zero value if it cannot be read.
func readSetting[T any](file string, path ...string) (value T) {
	if doc, _, err := load(file); err == nil {
		value, _ = settings.Get[T](doc, path)
	}
	return value
}

// holds reports whether path is dir, or lies below it.
func holds(dir, path string) bool {
	for !sameFile(dir, path) {
		if filepath.Dir(path) == path {
			return false
		}
		path = filepath.Dir(path)
	}
	return true
}
