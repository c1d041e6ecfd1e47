package table

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Scope says whom a settings file applies to.
type Scope string

// The scopes.
const (
	Project Scope = "project" // in the workspace
	Private Scope = "private" // for the workspace, but in the user's files
	User    Scope = "user"    // for every folder
	Managed Scope = "managed" // for every user, by an administrator
)

// File is a settings file, and what the host looks for in it.
type File struct {
	// Path is absolute.
	Path  string
	Scope Scope
	// Hooks is true if the host reads hooks here, and Ours if install puts its hook here.
	Hooks, Ours bool
	// Servers are the members that lead to the MCP servers, if the file has any.
	Servers []string
	// Rank is lower for the settings that take precedence.
	Rank int
}

// Equal reports whether both are the same part of one file.
func (f File) Equal(other File) bool {
	return f.Path == other.Path && slices.Equal(f.Servers, other.Servers)
}

// Machine is what decides where the hosts' files are.
type Machine struct {
	// Home is the user's home folder, or empty if there is none.
	Home string
	// OS is a value of [runtime.GOOS].
	OS     string
	Getenv func(name string) string
}

// Local returns this machine, with the given home folder.
func Local(home string) Machine {
	return Machine{Home: home, OS: runtime.GOOS, Getenv: os.Getenv}
}

// Current returns this machine, with this user's home folder.
func Current() Machine {
	home, _ := os.UserHomeDir() // without one, there are no user settings to find
	return Local(home)
}

// UserDir returns the folder of the host's settings for this user, or "".
func (m Machine) UserDir(h Host) string {
	r := rows[h]
	if r.inApps {
		return below(m.appsDir(), r.home)
	}
	parent := cmp.Or(m.pathIn(r.parentVariable), m.Home)
	return cmp.Or(m.pathIn(r.homeVariable), below(parent, r.home))
}

// ManagedDir returns the folder of the host's settings for every user, or "".
func (m Machine) ManagedDir(h Host) string {
	dirs := rows[h].managed
	return filepath.FromSlash(cmp.Or(dirs[m.OS], dirs["linux"]))
}

func (m Machine) appsDir() string {
	switch m.OS {
	case "windows":
		return m.pathIn("AppData")
	case "darwin":
		return below(m.Home, "Library/Application Support")
	}
	return cmp.Or(m.pathIn("XDG_CONFIG_HOME"), below(m.Home, ".config"))
}

// pathIn returns the absolute path that a variable names, or "".
func (m Machine) pathIn(variable string) string {
	if variable == "" || m.Getenv(variable) == "" {
		return ""
	}
	name, _ := filepath.Abs(m.Getenv(variable)) // it fails only with no working folder
	return name
}

// below returns "" if dir is unknown, so that no path is ever relative.
func below(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// Files returns the settings that the host reads when it starts in dir, those
// that take precedence first. With an empty dir, it returns those of every folder.
func (m Machine) Files(h Host, dir string) []File {
	var files []File
	for rank, e := range rows[h].files {
		f := File{Path: m.place(h, e, dir), Scope: e.scope, Hooks: e.hooks, Ours: e.ours, Rank: rank}
		if e.scope == Private {
			f.Servers = []string{"projects", filepath.ToSlash(dir)}
		}
		if e.servers != "" {
			f.Servers = append(f.Servers, e.servers)
		}
		if f.Path != "" && (e.scope != Private || dir != "") {
			files = append(files, f)
		}
	}
	return files
}

// UserFile returns the place of a file that the table lists in the host's folder.
func (m Machine) UserFile(h Host, name string) string {
	for _, e := range rows[h].files {
		if e.scope == User && e.name == name {
			return m.place(h, e, "")
		}
	}
	return ""
}

func (m Machine) place(h Host, e entry, dir string) string {
	switch {
	case m.pathIn(e.variable) != "":
		return m.pathIn(e.variable)
	case e.name == claudeState:
		return below(cmp.Or(m.pathIn(rows[h].homeVariable), m.Home), e.name)
	case strings.HasPrefix(e.name, "~/"):
		return below(m.Home, e.name[2:])
	case e.scope == Project:
		return below(dir, e.name)
	case e.scope == Managed:
		return below(m.ManagedDir(h), e.name)
	}
	return below(m.UserDir(h), e.name)
}

// GuardedNames returns the files and folders that are a host's settings in
// whichever folder they lie, such as ".codex/hooks.json". They are sorted, have
// slashes, and hold no pattern.
func GuardedNames() []string {
	names := []string{claudeState, "claude_desktop_config.json"}
	for _, r := range rows {
		names = append(names, r.alsoInProject...)
		for _, name := range r.alsoInHome {
			names = append(names, path.Join(r.home, name))
		}
		for _, e := range r.files {
			switch {
			case e.scope == Project:
				names = append(names, e.name)
			case e.scope == User && !r.inApps && e.name != claudeState:
				names = append(names, path.Join(r.home, e.name))
			}
		}
	}
	return outermost(names, "/")
}

// GuardedGlobs returns the settings that no list of names can cover: those of
// each edition and profile of VS Code, and each system's managed folders. It adds
// the folder in which Gemini CLI's shell writes after a command, and would follow a link.
func GuardedGlobs() []string {
	temp := os.TempDir()
	if resolved, err := filepath.EvalSymlinks(temp); err == nil {
		temp = resolved
	}
	globs := []string{"**/Code*/User/**/mcp.json", literal(temp) + "/gemini-shell-*/**"}
	for _, r := range rows {
		for _, dir := range r.managed {
			globs = append(globs, dir+"/**")
		}
	}
	slices.Sort(globs)
	return globs
}

// GuardedPaths returns, as sorted absolute paths, the settings that the
// environment has moved to where [GuardedNames] and [GuardedGlobs] miss them.
// It is empty on most machines.
func (m Machine) GuardedPaths() []string {
	usual := m
	usual.Getenv = func(string) string { return "" }
	unmoved := usual.settingPaths()
	moved := slices.DeleteFunc(m.settingPaths(), func(name string) bool { return slices.Contains(unmoved, name) })
	return outermost(moved, string(filepath.Separator))
}

func (m Machine) settingPaths() []string {
	var paths []string
	for h, r := range rows {
		for _, f := range m.Files(h, "") {
			paths = append(paths, f.Path)
		}
		for _, name := range r.alsoInHome {
			paths = append(paths, below(m.UserDir(h), name))
		}
	}
	return paths
}

// outermost sorts paths, and drops repeats and those that lie in another.
func outermost(paths []string, separator string) []string {
	slices.Sort(paths)
	var kept []string
	for _, name := range slices.Compact(paths) {
		inside := slices.ContainsFunc(kept, func(dir string) bool { return strings.HasPrefix(name, dir+separator) })
		if name != "" && !inside {
			kept = append(kept, name)
		}
	}
	return kept
}
