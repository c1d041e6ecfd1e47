package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// SkillShellSetting stops the commands that a skill's text starts, for which Claude Code runs no hook.
const SkillShellSetting = "disableSkillShellExecution"

var prefixSetting = settings.Path{"env", hosts.PrefixVariable}

// addClaudeSettings closes the ways in which Claude Code runs a command past the
// hook. It returns the change to the prefix's script, which a hook for one
// workspace cannot have in settings that apply to all.
func (s *Setup) addClaudeSettings(t target, doc *settings.Document, command hosts.Command, r *receipt) ([]Change, error) {
	if t.within != "" {
		return nil, nil
	}
	chosen, err := settings.Get[*bool](doc, settings.Path{SkillShellSetting})
	if err != nil {
		return nil, err
	}
	if chosen == nil {
		settings.Set(doc, settings.Path{SkillShellSetting}, true)
		r.Added = []string{SkillShellSetting}
	}

	path := s.prefixPath(t)
	// Claude Code takes what follows " -" for the prefix's arguments.
	if !s.contains(table.Claude) || ForeignPrefix(s.Workspace) != "" || strings.Contains(path, " -") {
		removePrefix(doc)
		return s.removePrefixScript(t)
	}
	current, err := settings.Get[string](doc, prefixSetting)
	if err != nil {
		return nil, err
	}
	if current != path {
		settings.Set(doc, prefixSetting, path)
	}
	script := Change{File: path, mode: 0o755, new: hosts.Content{Exists: true}}
	script.old, err = hosts.Read(path)
	if err != nil {
		return nil, err
	}
	script.new.Text, err = hosts.PrefixScript(command)
	return []Change{script}, err
}

// prefixPath returns the place of the script for a settings file, where no agent can change it.
func (s *Setup) prefixPath(t target) string {
	if t.Scope == table.Managed {
		return filepath.Join(s.machine.ManagedDir(table.Claude), hosts.PrefixName)
	}
	return filepath.Join(s.State, "installs", hosts.PrefixName+"-"+digest(t.Path)[:12])
}

// ForeignPrefix returns the file or variable that gives Claude Code a shell prefix which is not ours, or "".
func ForeignPrefix(dir string) string {
	foreign := func(prefix string) bool { return prefix != "" && !hosts.IsPrefix(prefix) }
	for _, f := range hosts.Sources(table.Claude, dir) {
		if f.Hooks && foreign(hosts.Setting[string](f.Path, prefixSetting...)) {
			return f.Path
		}
	}
	if foreign(os.Getenv(hosts.PrefixVariable)) {
		return hosts.PrefixVariable
	}
	return ""
}

func removeClaudeSettings(t target, doc *settings.Document, r receipt) {
	if t.within != "" {
		return
	}
	removePrefix(doc)
	if slices.Contains(r.Added, SkillShellSetting) {
		doc.Remove(settings.Path{SkillShellSetting})
	}
}

func removePrefix(doc *settings.Document) {
	current, _ := settings.Get[string](doc, prefixSetting) // what is no string is not ours
	if hosts.IsPrefix(current) {
		doc.Remove(prefixSetting)
		doc.Prune(prefixSetting[:1])
	}
}

func (s *Setup) removePrefixScript(t target) ([]Change, error) {
	if t.within != "" {
		return nil, nil
	}
	old, err := hosts.Read(s.prefixPath(t))
	return []Change{{File: s.prefixPath(t), old: old}}, err
}
