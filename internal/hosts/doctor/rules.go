package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// OwnRules returns a note for each file in which the person has rules of the host's own that could be imported.
func OwnRules(h table.Host, dir string) []Finding {
	var findings []Finding
	for _, file := range ruleFiles(h, dir) {
		line, _ := hosts.Quote("knotrust", "import", string(h), file) // only what no path holds cannot be quoted
		findings = append(findings, Finding{
			Status: Note, Host: h, Subject: "rules", File: file,
			Message: fmt.Sprintf("%s has rules of its own, which knotrust does not follow", h.Title()),
			Mend:    "to turn them into policies, run: " + line,
		})
	}
	return findings
}

func ruleFiles(h table.Host, dir string) []string {
	var files []string
	for _, f := range hosts.Sources(h, dir) {
		switch {
		case f.Scope == table.Managed || !f.Hooks:
		case h == table.Claude && hasPermissions(f.Path):
			files = append(files, f.Path)
		case h == table.Codex && f.Ours:
			files = append(files, codexRules(filepath.Join(filepath.Dir(f.Path), "rules"))...)
		}
	}
	return files
}

func hasPermissions(file string) bool {
	return slices.ContainsFunc([]string{"allow", "ask", "deny"}, func(list string) bool {
		return len(hosts.Setting[[]string](file, "permissions", list)) > 0
	})
}

func codexRules(dir string) []string {
	entries, _ := os.ReadDir(dir) // most people have no such folder
	var files []string
	for _, e := range entries {
		if filepath.Ext(e.Name()) == ".rules" {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files
}
