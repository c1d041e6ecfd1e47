//go:build unix

package table_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/hosts/table"
)

func machine(variables map[string]string) table.Machine {
	return table.Machine{Home: "/home/a[1]", OS: "linux", Getenv: func(name string) string { return variables[name] }}
}

func matches(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}

func TestEverySettingsFileIsGuarded(t *testing.T) {
	moved := map[string]string{
		"CLAUDE_CONFIG_DIR": "/m/a", "CODEX_HOME": "/m/b", "COPILOT_HOME": "/m/c", "GEMINI_CLI_HOME": "/m/d", "XDG_CONFIG_HOME": "/m/e",
		"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "/m/f", "GEMINI_CLI_TRUSTED_FOLDERS_PATH": "/m/g",
	}
	for _, m := range []table.Machine{machine(nil), machine(moved)} {
		globs := table.GuardedGlobs()
		for _, name := range table.GuardedNames() {
			globs = append(globs, "**/"+name+"/**")
		}
		for _, path := range m.GuardedPaths() {
			globs = append(globs, path+"/**")
		}
		for _, h := range table.All() {
			for _, f := range m.Files(h, "/repo/src") {
				if !matches(globs, f.Path) {
					t.Errorf("%s: %s is not guarded", h, f.Path)
				}
			}
		}
	}
}

func TestOnlyMovedSettingsNeedPaths(t *testing.T) {
	if got := machine(nil).GuardedPaths(); got != nil {
		t.Errorf("got %q", got)
	}
	want := []string{"/m/config.json", "/m/hooks", "/m/mcp-config.json", "/m/settings.json"}
	if diff := cmp.Diff(want, machine(map[string]string{"COPILOT_HOME": "/m/"}).GuardedPaths()); diff != "" {
		t.Error(diff)
	}
}

func TestNoHomeGivesNoRelativePath(t *testing.T) {
	m := machine(nil)
	m.Home = ""
	own := m.Own("/repo")
	paths := slices.Concat(own.Notes, own.Output, own.Skills, own.Credentials)
	for _, h := range table.All() {
		for _, f := range m.Files(h, "") {
			paths = append(paths, f.Path)
		}
	}
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") {
			t.Errorf("%q is relative", path)
		}
	}
}

func TestOwnFilesAreThoseOfThisWorkspace(t *testing.T) {
	own := machine(map[string]string{"CODEX_HOME": "/m"}).Own("/src/My.app")
	kinds := map[string][]string{"notes": own.Notes, "output": own.Output, "skills": own.Skills, "credentials": own.Credentials}
	for path, want := range map[string]string{
		"~/.claude/plans/a.md":                                  "notes",
		"~/.claude/projects/-src-My-app/memory/MEMORY.md":       "notes",
		"~/.claude/projects/-src-My-app-2/memory/MEMORY.md":     "",
		"~/.claude/projects/-src-My-app-web/1/tool-results/a":   "output",
		"~/.claude/projects/-src-other/1/tool-results/a":        "",
		"~/.claude/projects/-src-My-app/transcript.jsonl":       "",
		"~/.claude/skills/pdf/SKILL.md":                         "skills",
		"~/.claude/settings.json":                               "",
		"~/.gemini/tmp/my-app/1/plans/a.md":                     "notes",
		"~/.gemini/tmp/my-app-1/tool-outputs/session-1/out.txt": "output",
		"/m/auth.json": "credentials",
	} {
		got := ""
		for kind, globs := range kinds {
			if matches(globs, strings.Replace(path, "~", "/home/a[1]", 1)) {
				got += kind
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
