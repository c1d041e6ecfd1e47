// Package hosts reads the settings of the programs that run agents: which MCP
// servers they start, and which hooks of knotrust they run. Below it, table
// lists the hosts and their files, settings edits such a file in place, hook
// answers a host's calls, install changes its settings, and doctor reports on
// them. docs/hosts.md describes each host.
package hosts

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Lookup returns the host with that name.
func Lookup(name string) (table.Host, error) {
	var names []string
	for _, h := range table.All() {
		if string(h) == name {
			return h, nil
		}
		names = append(names, string(h))
	}
	hint := cmp.Or(suggest.Hint(name, names), "; want one of "+strings.Join(names, ", "))
	return "", fmt.Errorf("unknown host %q%s", name, hint)
}

// Sources returns the settings that a host reads when it starts in dir, those that take precedence first.
func Sources(h table.Host, dir string) []table.File {
	machine := table.Current()
	root := GitRoot(dir)
	var files []table.File
	add := func(folder string, reads func(table.File) bool) {
		for _, f := range machine.Files(h, folder) {
			known := slices.ContainsFunc(files, f.Equal)
			if reads(f) && !known {
				files = append(files, f)
			}
		}
	}
	switch h {
	case table.Claude:
		add(dir, func(f table.File) bool { return f.Scope != table.Private })
		// A repository has one set of personal settings, in its main checkout.
		add(config.MainCheckout(root), func(f table.File) bool { return f.Ours || f.Scope == table.Private })
		for _, folder := range config.Upward(dir) {
			add(folder, func(f table.File) bool { return f.Servers != nil && f.Scope == table.Project })
		}
	case table.Codex, table.Copilot:
		for _, folder := range config.Upward(dir) {
			// Copilot CLI takes hooks from the top of a checkout only.
			add(folder, func(f table.File) bool {
				return Holds(root, folder) && (h == table.Codex || !f.Hooks || folder == root)
			})
		}
	default:
		add(dir, func(table.File) bool { return true })
	}
	slices.SortStableFunc(files, func(a, b table.File) int { return a.Rank - b.Rank })
	return files
}

// GitRoot returns the top of the checkout that holds dir, or else dir.
func GitRoot(dir string) string {
	for _, folder := range config.Upward(dir) {
		if Exists(filepath.Join(folder, ".git")) {
			return folder
		}
	}
	return dir
}

// InWorkspace reports whether dir lies in the workspace, or in the same folder of one of its worktrees.
func InWorkspace(workspace, dir string) bool {
	return Holds(workspace, dir) || Holds(workspace, config.MainCheckout(dir))
}

// SameConfig reports whether two values of --config name one file, in whichever worktree.
func SameConfig(a, b string) bool {
	inMain := func(flag string) string {
		file, _ := config.Find(flag, "") // only a search can fail
		return filepath.Join(config.MainCheckout(filepath.Dir(file)), filepath.Base(file))
	}
	return filepath.IsAbs(a) && filepath.IsAbs(b) && (a == b || SameFile(inMain(a), inMain(b)))
}

// Pattern returns a regular expression that is compiled on first use, since a hook starts anew for each call.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
