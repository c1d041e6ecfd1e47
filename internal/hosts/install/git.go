package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// git returns what git prints in the workspace, and whether it succeeded. Without
// git or a repository nothing succeeds, and nothing needs hiding either.
func (s *Setup) git(args ...string) (string, bool) {
	cmd := exec.Command("git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir = s.Workspace
	cmd.Env = append(os.Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1")
	out, err := cmd.Output()
	return string(out), err == nil
}

// inCheckout returns the path, from the top of the checkout, of the file that
// writing to path would change. It reports false if that lies outside.
func (s *Setup) inCheckout(path string) (string, bool) {
	path, err := followLinks(path)
	if err != nil {
		return "", false
	}
	rel, err := filepath.Rel(hosts.GitRoot(s.Workspace), path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// Shared reports whether git tracks a file, or is told never to ignore it. What
// install wrote there would reach other people, and a checkout could take it away.
func (s *Setup) Shared(path string) bool {
	rel, inside := s.inCheckout(path)
	if !inside {
		return false
	}
	if _, tracked := s.git("ls-files", "--error-unmatch", "--", ":(top,literal)"+rel); tracked {
		return true
	}
	rule, _ := s.git("check-ignore", "--verbose", "--", filepath.Join(hosts.GitRoot(s.Workspace), rel))
	return negatedRule().MatchString(rule)
}

var negatedRule = hosts.Pattern(`^[^\t]*:\d+:!`)

// CommittedWithUs reports whether git's own copy of a file has knotrust in it,
// so that taking it out would be a change to commit.
func (s *Setup) CommittedWithUs(path string) bool {
	rel, inside := s.inCheckout(path)
	if !inside {
		return false
	}
	text, tracked := s.git("cat-file", "blob", ":"+rel)
	return tracked && strings.Contains(text, "knotrust")
}

// openExclude starts a change to the repository's private list of ignored files.
func (s *Setup) openExclude(h table.Host) (c Change, found bool, err error) {
	if s.Scope != table.Project {
		return Change{}, false, nil
	}
	out, found := s.git("rev-parse", "--git-path", "info/exclude")
	if !found {
		return Change{}, false, nil
	}
	path := filepath.FromSlash(strings.TrimSuffix(out, "\n"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Workspace, path)
	}
	old, err := hosts.Read(path)
	return s.change(path, old, path+string(h)+s.Workspace), true, err
}

// excludeEntry returns the lines that have git ignore a file for a host.
func (s *Setup) excludeEntry(h table.Host, path string) string {
	rel, inside := s.inCheckout(path)
	if !inside {
		return ""
	}
	pattern := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(rel)
	return "# knotrust install " + string(hosts.HookName(h)) + "\n/" + pattern + "\n"
}

// exclude returns the change that keeps files out of "git status", "git add" and "git stash -u".
func (s *Setup) exclude(h table.Host, files []string) ([]Change, error) {
	c, found, err := s.openExclude(h)
	if err != nil || !found {
		return nil, err
	}
	c.new = c.old
	for _, path := range files {
		entry := s.excludeEntry(h, path)
		if strings.Contains(c.new.Text, entry) {
			continue
		}
		if c.new.Text != "" && !strings.HasSuffix(c.new.Text, "\n") {
			entry = "\n" + entry
		}
		c.new = hosts.Content{Text: c.new.Text + entry, Exists: true}
	}
	c.remember(s.withoutEntries(h, c))
	return []Change{c}, nil
}

// include undoes [Setup.exclude].
func (s *Setup) include(h table.Host) ([]Change, error) {
	c, found, err := s.openExclude(h)
	if err != nil || !found {
		return nil, err
	}
	c.new = s.withoutEntries(h, c)
	c.undoes = true
	return []Change{c}, nil
}

func (s *Setup) withoutEntries(h table.Host, c Change) hosts.Content {
	if original, fits := c.receipt.original(c.old); fits {
		return original
	}
	content := c.old
	for _, f := range s.machine.Files(h, s.Workspace) {
		if f.Scope == table.Project {
			content.Text = strings.ReplaceAll(content.Text, s.excludeEntry(h, f.Path), "")
		}
	}
	return content
}
