package shell

import (
	"os"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// Git removes a tracked file when it switches to a commit that lacks it. So a
// person is asked before a host's file with knotrust's hook is tracked, or loses the hook.

// startsKnotrust finds, in a host's settings, a command that runs "knotrust hook" or "knotrust wrap".
var startsKnotrust = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)knotrust.{0,200}?\b(hook|wrap)\b`) })

// holdsGuard reports whether a file of the checkout is a host's settings that start knotrust.
func holdsGuard(r *repository, name string) bool {
	if !strings.HasPrefix(name, ".") || !in(path.Ext(name), ".json .toml") {
		return false
	}
	info, err := os.Lstat(r.Path(name))
	if err != nil || !info.Mode().IsRegular() || info.Size() > effect.MaxVersion {
		return false
	}
	text, _ := os.ReadFile(r.Path(name)) // nor could the host read it
	return startsKnotrust().Match(text)
}

func (c *call) unguards(why string) {
	command := effectOf(classUnchecked, c.words)
	command.Why = why
	c.command(command)
}

// tracksGuard judges git add on a hook that git does not track yet.
func (c *call) tracksGuard(specs pathspecs) {
	r := c.repository()
	statuses, _ := r.uncommitted() // the command's other questions report the error
	for _, s := range statuses {
		if s.Untracked && specs.covers(s.Name) && holdsGuard(r, s.Name) {
			c.unguards("once git tracks " + s.Name + ", a switch can remove knotrust's hook")
		}
	}
}

// exposeToSwitches judges git add -f on ignored files. Once one is tracked, a
// switch or a stash removes it, and a host's hook may be such a file.
func (c *call) exposeToSwitches(specs pathspecs) {
	for _, p := range specs.wanted {
		unsaved, err := gitrepo.Unrestorable([]string{p.root})
		c.unchecked(err)
		for _, u := range unsaved {
			name, _ := c.repository().Name(u.Path)
			if u.Kind != gitrepo.Ignored || !specs.covers(name) && !isDir(u.Path) {
				continue
			}
			f := effect.File{Path: u.Path, Access: effect.Write, NoFollow: true, Shelved: true}
			if isDir(u.Path) {
				f.Tree = &effect.Tree{}
			}
			c.file(f)
		}
	}
}
