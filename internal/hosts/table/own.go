package table

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Own holds the files that hosts keep for their agents outside the workspace,
// as absolute globs with slashes, "**" and braces.
type Own struct {
	// Notes are plans, memory and scratch files, which an agent reads and writes.
	Notes []string
	// Output is what a host saved of long results, for its agent to read.
	Output []string
	// Skills are the user's skills, commands and plug-ins. An agent reads them,
	// and a change to them steers later agents.
	Skills []string
	// Credentials are the hosts' own sign-ins.
	Credentials []string
}

// Own returns the hosts' own files for a workspace, whose roots are its
// worktrees. It leaves out the memory and output of other workspaces.
func (m Machine) Own(roots ...string) Own {
	var own Own
	for _, h := range order {
		r := rows[h]
		own.Notes = append(own.Notes, m.globs(h, r.notes, roots)...)
		own.Output = append(own.Output, m.globs(h, r.output, roots)...)
		own.Skills = append(own.Skills, m.globs(h, r.skills, roots)...)
		own.Credentials = append(own.Credentials, m.globs(h, r.credentials, roots)...)
	}
	if m.Home != "" {
		own.Skills = append(own.Skills, literal(m.Home)+"/.agents/skills/**")
	}
	for _, root := range roots {
		project := projectName(Claude, root)
		own.Notes = append(own.Notes, fmt.Sprintf("%s/{%s,%[2]s-*}/**", literal(m.claudeTemp()), project))
	}
	return own
}

// claudeTemp returns the folder of Claude Code's scratch files and of its background commands' output.
func (m Machine) claudeTemp() string {
	if m.OS == "windows" {
		return filepath.Join(cmp.Or(m.pathIn("CLAUDE_CODE_TMPDIR"), os.TempDir()), "claude")
	}
	dir := cmp.Or(m.pathIn("CLAUDE_CODE_TMPDIR"), m.pathIn("TMPDIR"), "/tmp")
	if m.OS == "darwin" {
		dir = cmp.Or(m.pathIn("CLAUDE_CODE_TMPDIR"), "/private/tmp")
	}
	return filepath.Join(dir, fmt.Sprint("claude-", os.Getuid()))
}

func (m Machine) globs(h Host, patterns, roots []string) []string {
	dir := m.UserDir(h)
	if dir == "" {
		return nil
	}
	var globs []string
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "PROJECT") {
			globs = append(globs, literal(dir)+"/"+pattern)
			continue
		}
		for _, root := range roots {
			globs = append(globs, literal(dir)+"/"+strings.ReplaceAll(pattern, "PROJECT", projectName(h, root)))
		}
	}
	return globs
}

// projectName returns a glob for the folder in which a host keeps what belongs to root.
func projectName(h Host, root string) string {
	plain := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
	if h == Gemini {
		words := strings.FieldsFunc(strings.ToLower(filepath.Base(root)), func(r rune) bool { return !plain(r) })
		return cmp.Or(strings.Join(words, "-"), "project")
	}
	name := strings.Map(func(r rune) rune {
		if plain(r) {
			return r
		}
		return '-'
	}, root)
	const longest = 200 // Claude Code puts a hash in place of the rest
	if len(name) > longest {
		return name[:longest] + "*"
	}
	return name
}

// literal returns a glob that matches only dir.
func literal(dir string) string {
	var glob strings.Builder
	for _, r := range filepath.ToSlash(dir) {
		if strings.ContainsRune(`*?[]{}\`, r) {
			glob.WriteByte('\\')
		}
		glob.WriteRune(r)
	}
	return glob.String()
}
