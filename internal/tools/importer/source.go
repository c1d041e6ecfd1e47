// Package importer turns the rules that a person has given to a host into Cedar
// policies and their test cases. docs/import.md describes the result.
//
// A permit is never wider than the rule that it came from, and a forbid never
// narrower. A rule that cannot be written so is left out, with the reason; if it
// is one that restricts, so are the permits that it may have limited.
package importer

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

const maxFile = 4 << 20

// Hosts returns the hosts whose rules can be imported.
func Hosts() []table.Host { return []table.Host{table.Claude, table.Codex} }

// Source is a file of a host's rules.
type Source struct {
	Host table.Host
	// Path is absolute. Name is from the workspace or from "~", where it can be.
	Path, Name string
	// Scope is [table.Project], [table.Private] or [table.User].
	Scope table.Scope

	// stem starts the names of the files and policies that are made from it.
	stem string
	// home is the user's, and root is where a path such as "/src" starts.
	workspace, home, root string
}

// Find returns the files in which the host looks for rules for the workspace, of those that exist.
func Find(machine table.Machine, host table.Host, workspace string) []Source {
	var found []Source
	for _, path := range usualPaths(machine, host, workspace) {
		if _, err := os.Lstat(path); err == nil {
			found = append(found, At(machine, host, workspace, path))
		}
	}
	return found
}

// HoldsRules reports whether the file can be read and has a rule.
func (s Source) HoldsRules() bool {
	rules, _ := s.read() // a mistake is for an import to tell
	return slices.ContainsFunc(rules, func(r *Rule) bool { return r.Outcome != "" })
}

func usualPaths(machine table.Machine, host table.Host, workspace string) (paths []string) {
	dirs := slices.Compact([]string{filepath.Join(workspace, "."+string(host)), machine.UserDir(host)})
	for i, dir := range dirs {
		switch {
		case dir == "":
		case host == table.Claude && i == 0:
			paths = append(paths, filepath.Join(dir, "settings.json"), filepath.Join(dir, "settings.local.json"))
		case host == table.Claude:
			paths = append(paths, filepath.Join(dir, "settings.json"))
		case host == table.Codex:
			entries, _ := os.ReadDir(filepath.Join(dir, "rules")) // most people have no such folder
			for _, entry := range entries {
				if strings.HasSuffix(entry.Name(), ".rules") {
					paths = append(paths, filepath.Join(dir, "rules", entry.Name()))
				}
			}
		}
	}
	return paths
}

// At returns the source at an absolute path. A file in the host's own folder is
// the user's. One that is local, or lies outside the workspace, is private.
func At(machine table.Machine, host table.Host, workspace, path string) Source {
	s := Source{Host: host, Path: path, Name: filepath.ToSlash(path), Scope: table.Private}
	s.workspace = workspace
	s.home = machine.Home
	s.root = workspace
	inWorkspace, isInWorkspace := below(workspace, path)
	inHome, isInHome := below(machine.Home, path)
	_, isUsers := below(machine.UserDir(host), path)
	switch {
	case isInWorkspace && !isUsers:
		s.Name = inWorkspace
	case isInHome:
		s.Name = "~/" + inHome
	}

	base := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	parts := []string{"imported", string(host)}
	switch {
	case isUsers:
		s.Scope = table.User
		s.root = machine.UserDir(host)
		parts = append(parts, "user")
	case strings.HasSuffix(base, ".local"):
		parts = append(parts, "local")
	case isInWorkspace:
		s.Scope = table.Project
	}
	isUsual := slices.Contains(usualPaths(machine, host, workspace), path)
	if !isUsual || host == table.Codex && base != "default" {
		parts = append(parts, base, fmt.Sprintf("%.2x", sha256.Sum256([]byte(s.Name))))
	}
	s.stem = slug(strings.Join(parts, " "), 64)
	return s
}

// below returns a path from a folder, with slashes, if it is that folder or lies in it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), dir != "" && err == nil && filepath.IsLocal(rel)
}

// read returns the file's rules in their order, or an error that names the line.
func (s Source) read() ([]*Rule, error) {
	info, err := os.Stat(s.Path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name one file of rules", s.Name)
	}
	text, err := textfile.Read(s.Path, maxFile)
	if err != nil {
		return nil, err
	}
	if s.Host == table.Claude {
		return s.readClaude(text)
	}
	return s.readCodex(text)
}

func (s Source) mistake(line int, format string, a ...any) error {
	return fmt.Errorf("%s:%d: %s", s.Name, line, masked(fmt.Sprintf(format, a...)))
}
