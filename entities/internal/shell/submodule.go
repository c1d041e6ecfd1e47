package shell

import (
	"slices"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// submodulePatches adds what is printed of submodules, where their own patches are asked for.
func (c *call) submodulePatches(all contents, changes []gitrepo.Change) {
	r := c.repository()
	config, _ := r.Config() // the command's other questions report the error
	formats := c.given("--submodule")
	if config.Last("diff.submodule") != "diff" && !slices.ContainsFunc(formats, func(w word) bool { return !in(w.text, "log short") }) {
		return
	}
	c.submodules(r, "", all, changes, func(module *repository, inner contents, moves []gitrepo.Change) []gitrepo.Change {
		statuses, err := module.changed()
		c.unchecked(err)
		inner.edits(statuses, true)
		var found []gitrepo.Change
		for _, move := range moves {
			between, err := module.diff(module.Top, move.Old, move.New, "--")
			if move.Old == "" || move.New == "" || err != nil {
				between, err = module.everything()
			}
			c.unchecked(err)
			found = append(found, between...)
		}
		inner.patches(found)
		return found
	})
}

// lookInside fills inner with a submodule's files, and returns its own changes.
// moves are the changes of its commit in the repository above.
type lookInside func(module *repository, inner contents, moves []gitrepo.Change) []gitrepo.Change

// submodules visits each submodule that is checked out, to any depth.
func (c *call) submodules(r *repository, prefix string, all contents, changes []gitrepo.Change, look lookInside) {
	index, err := r.index()
	c.unchecked(err)
	for _, f := range index {
		if !f.Submodule {
			continue
		}
		module := c.checkoutAt(r.Path(f.Name))
		if module.Top != r.Path(f.Name) {
			continue
		}
		moves := slices.DeleteFunc(slices.Clone(changes), func(change gitrepo.Change) bool { return change.Name != f.Name })
		// Its working tree is compared with the commit in the index.
		moves = append(moves, gitrepo.Change{Old: f.Object, New: "HEAD"})
		inner := contents{}
		found := look(module, inner, moves)
		all.nest(prefix+f.Name, module, inner)
		c.submodules(module, prefix+f.Name+"/", all, found, look)
	}
}
