package entities

import (
	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/ignore"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/internal/model"
)

// Access is one thing that a program in the sandbox does to one file.
type Access struct {
	// Action is repo.read.files or repo.write.files, or secrets.read for that request alone.
	Action model.Action
	// Path is real and absolute. Aliases are the names that the file had on the way through links.
	Path    string
	Aliases []string
	Exists  bool
	Folder  bool
	// Link is true for a symbolic link that is being put in place.
	Link bool
	// Foreign is true for a file of the system or of a dependency, whose content makes it no secret.
	Foreign bool
	// Stored is set for a version in git's history, in place of the file on disk.
	Stored *Stored
}

// Stored is a version of a file. Without Text, IsSecret says what the built-in rules make of it.
type Stored = paths.Stored

func (a Access) found() paths.Found {
	f := paths.Found{Path: a.Path, Aliases: a.Aliases, Exists: a.Exists, Folder: a.Folder, Link: a.Link, Foreign: a.Foreign, Stored: a.Stored}
	switch {
	case a.Action == model.WriteFiles:
		f.Access = effect.Write
	case a.Folder:
		f.Access = effect.List
	}
	return f
}

// Viewer turns a running program's accesses into requests. It looks at the
// workspace's links once, so it should be replaced now and then. It is not safe
// for concurrent use.
type Viewer struct {
	resolver *Resolver
	paths    *paths.Viewer
}

// View returns a viewer.
func (r *Resolver) View() *Viewer { return &Viewer{resolver: r, paths: r.workspace.View()} }

// Resolve returns the requests of an access, as effects of a contained call of the tool.
func (v *Viewer) Resolve(server, tool string, a Access) *Resolved {
	b := &builder{Resolver: v.resolver, tool: newTool(server, tool)}
	b.out = &Resolved{Dir: v.resolver.workspace.Root(), Tool: b.tool.id, Contained: true}
	for _, t := range v.paths.Touches(a.found()) {
		b.path(a.Action, t)
		if a.Action == model.ReadFiles && t.Access == effect.Read && t.Has(model.Secret) {
			b.path(model.ReadSecrets, t)
		}
	}
	return b.out
}

// Kind returns a text that an access shares only with those whose files have the same labels,
// and lie in the same folders of those that [Options.Named] knows. It fails for a file that stands out.
func (v *Viewer) Kind(a Access) (kind string, usual bool) { return v.paths.Kind(a.found()) }

// Entity returns the Path entity of a real path.
func (v *Viewer) Entity(path string) types.EntityUID { return uid("Path", validText(v.paths.ID(path))) }

// Openings returns where the globs of each label that may permit something start outside the workspace.
func (v *Viewer) Openings() map[model.Label][]string { return v.paths.Openings() }

// Checkouts returns the workspace's real path, and then its place in each other worktree.
func (v *Viewer) Checkouts() []string { return v.resolver.workspace.Roots() }

// Secrets returns the secret files below a folder, as far as a bounded walk finds them.
func (r *Resolver) Secrets(dir string) []string {
	found, _ := r.workspace.Secrets(dir)
	return found
}

// GitIgnores returns a test of whether git's rules name a path below root. rel has "/", and
// its folders are not looked at. The rules are read once, and it is safe for concurrent use.
func GitIgnores(root string) func(rel string, folder bool) bool { return ignore.Git(root) }
