package shell

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// movesRefs notes a command after which a branch or a tag may name any commit.
func (c *call) movesRefs() {
	c.refs = true
	c.repoints = true
}

// deletesMergedBranches reports a git branch -d of local branches whose names are known.
func (c *call) deletesMergedBranches() bool {
	if c.name != "git branch" || !c.has("-d --delete") || !c.only("-d --delete -q --quiet ^-C") {
		return false
	}
	// @{-1} and its like stand for other names.
	return !slices.ContainsFunc(c.operands, func(name word) bool { return name.kind != exact || name.contains("@") })
}

// mayRepoint reports whether the line's changes to branches and tags may give a revision another meaning.
func (c *call) mayRepoint(revision word) bool {
	if !c.refs {
		return false
	}
	deleted := slices.ContainsFunc(c.deleted, func(name string) bool { return strings.EqualFold(name, revision.text) })
	return c.repoints || deleted || !c.isLocalBranch(revision)
}

// isLocalBranch reports whether a revision is the name of a local branch, which is no alias for another.
func (c *call) isLocalBranch(revision word) bool {
	if revision.kind != exact || revision.dashed() {
		return false
	}
	args := []string{"rev-parse", "--symbolic-full-name", revision.text}
	output, err := query(c.repository(), c.w.dir, args, func(g gitrepo.Repository) ([]byte, error) { return g.Run(args...) })
	return err == nil && strings.TrimSpace(string(output)) == "refs/heads/"+revision.text
}
