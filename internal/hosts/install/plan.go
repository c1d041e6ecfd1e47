package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// target is a settings file, and our part in it.
type target struct {
	table.File
	// within is set where the part is a hook for one workspace in the user's settings.
	within string
	// unwanted says that we should have no part here, even after install.
	unwanted bool
}

// targets returns the files that install and uninstall edit.
func (s *Setup) targets(h table.Host) ([]target, error) {
	scope := s.Scope
	if h == table.ClaudeDesktop && scope == table.Project {
		scope = table.User
	}
	files := s.machine.Files(h, s.Workspace)
	var targets []target
	for _, f := range files {
		if f.Scope == table.Managed {
			f.Servers = nil // each user's wrap needs that user's state folder
		}
		inScope := f.Scope == scope || f.Scope == table.Private && scope == table.Project
		if inScope && (f.Ours || f.Servers != nil) {
			targets = append(targets, target{File: f, unwanted: f.Scope == table.Project && s.Shared(f.Path)})
		}
	}
	switch {
	case len(targets) == 0 && scope == table.Managed:
		return nil, fmt.Errorf("%s has no managed settings for hooks; use --user", h.Title())
	case len(targets) == 0:
		return nil, fmt.Errorf("there is no home folder in which to find the settings of %s", h.Title())
	}
	i := slices.IndexFunc(files, func(f table.File) bool { return f.Scope == table.User && f.Ours })
	if scope == table.Project && i >= 0 {
		companion := target{File: files[i], within: s.Workspace, unwanted: s.reachesEverywhere(h, targets)}
		companion.Servers = nil
		targets = append(targets, companion)
	}
	return targets, nil
}

// reachesEverywhere reports whether the host finds the workspace's own hook from
// every subfolder and worktree. If not, the user's settings need one too.
func (s *Setup) reachesEverywhere(h table.Host, targets []target) bool {
	hooked := slices.ContainsFunc(targets, func(t target) bool { return t.Ours && !t.unwanted })
	return h == table.Claude && hooked && hosts.Exists(s.Workspace+"/.git")
}

// Install returns the changes that add the hook to a host and wrap its servers.
func (s *Setup) Install(h table.Host) ([]Change, error) {
	targets, err := s.targets(h)
	if err != nil {
		return nil, err
	}
	var changes []Change
	var hidden []string
	for _, t := range targets {
		plan := s.add
		if t.unwanted {
			plan = s.remove
		}
		planned, err := plan(h, t)
		if err != nil {
			return nil, err
		}
		changes = append(changes, planned...)
		file := planned[slices.IndexFunc(planned, func(c Change) bool { return c.File == t.Path })]
		if t.Scope == table.Project && !t.unwanted && strings.Contains(file.new.Text, "knotrust") {
			hidden = append(hidden, t.Path)
		}
	}
	excluded, err := s.exclude(h, hidden)
	return differences(append(excluded, changes...)), err
}

// Uninstall returns the changes that undo [Setup.Install].
func (s *Setup) Uninstall(h table.Host) ([]Change, error) {
	targets, err := s.targets(h)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, t := range targets {
		planned, err := s.remove(h, t)
		if err != nil {
			return nil, err
		}
		changes = append(changes, planned...)
	}
	included, err := s.include(h)
	return differences(append(changes, included...)), err
}

// add returns the change that puts our part in a file, after any that it depends on.
func (s *Setup) add(h table.Host, t target) ([]Change, error) {
	c, doc, err := s.open(t)
	if err != nil {
		return nil, err
	}
	original, err := s.without(h, t, c)
	if err != nil {
		return nil, err
	}
	var script []Change
	if t.Ours {
		command, err := s.addHooks(h, t, doc)
		if err != nil {
			return nil, err
		}
		if h == table.Claude {
			script, err = s.addClaudeSettings(t, doc, command, &c.receipt)
		}
		if err != nil {
			return nil, err
		}
	}
	if t.Scope == table.Private {
		s.copyShared(doc, t.File)
	}
	servers, err := hosts.Servers(doc, t.File)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		s.wrap(h, doc, server)
	}
	c.servers = append(c.servers, servers...)
	c.new, err = edited(c.old, doc)
	if err != nil {
		return nil, err
	}
	c.remember(original)
	if len(script) > 0 && script[0].new.Exists {
		return append(script, c), nil
	}
	return append([]Change{c}, script...), nil
}

// remove returns the change that takes our part out of a file, before any that it frees.
func (s *Setup) remove(h table.Host, t target) ([]Change, error) {
	c, _, err := s.open(t)
	if err != nil {
		return nil, err
	}
	c.undoes = true
	if t.unwanted && t.Scope == table.Project && s.CommittedWithUs(t.Path) {
		c.new = c.old
		return []Change{c}, nil
	}
	c.new, err = s.without(h, t, c)
	if err != nil {
		return nil, err
	}
	if h != table.Claude || !t.Ours {
		return []Change{c}, nil
	}
	script, err := s.removePrefixScript(t)
	return append([]Change{c}, script...), err
}

// open returns a file as it is, in a change that has yet to be given its new content.
func (s *Setup) open(t target) (Change, *settings.Document, error) {
	doc, old, err := hosts.Load(t.Path)
	if err != nil {
		return Change{}, nil, err
	}
	c := s.change(t.Path, old, fmt.Sprintf("%q%q%s", t.Path, t.Servers, t.within))
	if t.Scope == table.Managed {
		c.mode = 0o644
	}
	c.servers, err = hosts.Servers(doc, t.File)
	return c, doc, err
}

// without returns the file of a change as it would be without our part.
func (s *Setup) without(h table.Host, t target, c Change) (hosts.Content, error) {
	if original, fits := c.receipt.original(c.old); fits {
		return original, nil
	}
	doc, err := settings.Parse(t.Path, c.old.Text)
	if err != nil {
		return hosts.Content{}, err
	}
	if t.Ours {
		if err := removeHooks(h, t, doc); err != nil {
			return hosts.Content{}, err
		}
	}
	if t.Ours && h == table.Claude {
		removeClaudeSettings(t, doc, c.receipt)
	}
	for _, server := range c.servers {
		unwrap(h, doc, server)
	}
	return edited(c.old, doc)
}

// edited returns old with the edits of doc, which was parsed from it.
func edited(old hosts.Content, doc *settings.Document) (hosts.Content, error) {
	text, err := doc.Text()
	return hosts.Content{Text: text, Exists: old.Exists || text != ""}, err
}
