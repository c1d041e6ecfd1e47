package paths

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// settings are the files and folders, wherever they lie, that decide whether
// and how knotrust is asked: its own, and each host's hooks and MCP servers.
var settings = [...]string{
	"knotrust.toml", "knotrust.lock",
	".mcp.json", ".claude.json", ".claude/settings.json", ".claude/settings.local.json",
	".codex/hooks.json", ".codex/config.toml",
	".gemini/settings.json",
	".cursor/hooks.json", ".cursor/mcp.json",
	".github/hooks", ".github/mcp.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json",
	".copilot/hooks", ".copilot/mcp-config.json", ".copilot/config.json", ".copilot/settings.json",
	".vscode/mcp.json",
}

func settingGlobs() []string {
	globs := []string{
		"**/claude_desktop_config.json", "**/Code*/User/**/mcp.json",
		"/etc/{claude-code,codex,gemini-cli,cursor}/**", "/private/etc/codex/**",
		"/Library/Application Support/{ClaudeCode,GeminiCli,Cursor}/**",
	}
	for _, name := range settings {
		globs = append(globs, "**/"+name+"/**")
	}
	return globs
}

// guardedNow returns every name that a self-protected file of the workspace or
// the home has at this moment. Links change, so it is worked out for each call
// that writes.
func (w *Workspace) guardedNow() []string {
	names := slices.Concat(w.state, w.guarded)
	follow := func(path string) { names = append(names, w.locate(path, route{}).names()...) }
	for _, dir := range []string{w.root, w.home} {
		if dir == "" {
			continue
		}
		last, present := "", false
		for _, name := range settings {
			path := child(dir, filepath.FromSlash(name))
			if first, _, _ := strings.Cut(name, "/"); first != last {
				_, err := os.Lstat(child(dir, first))
				last, present = first, err == nil
			}
			if present {
				follow(path)
			} else {
				names = append(names, path)
			}
		}
	}
	for _, path := range w.guarded {
		p := w.locate(path, route{})
		if names = append(names, p.names()...); !p.dir {
			continue
		}
		entries, _ := os.ReadDir(p.real) // what cannot be listed cannot be loaded
		for _, e := range entries {
			if e.Type()&fs.ModeSymlink != 0 {
				follow(child(p.real, e.Name()))
			}
		}
	}
	return names
}

func foldAll(paths []string) []string {
	folded := make([]string, len(paths))
	for i, path := range paths {
		folded[i] = fold(path)
	}
	return folded
}

// inAny reports whether a name of the place is, or lies in, one of the folded paths.
func inAny(folded []string, p place) bool {
	for _, name := range p.names() {
		name = fold(name)
		if slices.ContainsFunc(folded, func(dir string) bool { return within(dir, name) }) {
			return true
		}
	}
	return false
}

// holdsAny reports whether one of the folded paths lies in the place.
func holdsAny(folded []string, p place) bool {
	dir := fold(p.real)
	return slices.ContainsFunc(folded, func(path string) bool { return within(dir, path) })
}
