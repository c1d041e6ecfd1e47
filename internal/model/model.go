// Package model names the fixed parts of the Cedar model, which
// schema/model.cedarschema declares.
package model

import "strings"

// The groups of actions.
const (
	ToolsCall = "tools.call"
	ShellRun  = "shell.run"
)

// Capabilities returns the actions of effect requests.
func Capabilities() []string {
	return []string{
		"repo.read.files", "repo.write.files", "secrets.read",
		"shell.run.local", "shell.run.tests", "shell.run.networked_command", "shell.run.other",
		"net.fetch", "git.push", "github.create_pr", "github.merge_pr", "remote.read", "remote.write",
		"resources.read", "prompts.get", "sampling.create",
	}
}

// Roles returns the roles that every project has.
func Roles() []string {
	return []string{"code_writer", "test_runner", "network_runner", "secrets_reader", "admin"}
}

// Labels returns the labels that every project has.
func Labels() []string { return []string{"secret", "writable", "protected", "knotrust"} }

// Group returns the group that an action is in, or "".
func Group(action string) string {
	switch {
	case strings.Contains(action, "/"):
		return ToolsCall
	case strings.HasPrefix(action, ShellRun+"."):
		return ShellRun
	}
	return ""
}

// OnFiles reports whether an action's resource is a Path.
func OnFiles(action string) bool {
	return action == "repo.read.files" || action == "repo.write.files" || action == "secrets.read"
}

// LiteralGlob returns the glob that matches only id.
func LiteralGlob(id string) string {
	var glob strings.Builder
	for _, r := range id {
		if strings.ContainsRune(`*?[]{}\`, r) {
			glob.WriteByte('\\')
		}
		glob.WriteRune(r)
	}
	return glob.String()
}

// GlobStart returns text that every id that the glob matches starts with.
func GlobStart(glob string) string {
	if i := strings.IndexAny(glob, `*?[{\`); i >= 0 {
		return strings.TrimSuffix(glob[:i], "/") // "src/**" matches "src"
	}
	return glob
}
