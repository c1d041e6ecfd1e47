package sandbox

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// scanLife is how long a list of the workspace's secrets is used.
const scanLife = time.Minute

// linkedByTools are the folders that package managers and compilers fill with hard links of their own.
var linkedByTools = []string{"/.git/objects/", "/node_modules/", "/site-packages/", "/target/debug/", "/target/release/"}

// secretLinkedTo returns the secret that a file is a hard link to, or "".
func (p *policy) secretLinkedTo(r broker.Read) string {
	if r.Links < 2 || r.Type != broker.Regular || !withinAny(p.checkouts, r.Real) && !p.isTemp(r.Real) {
		return ""
	}
	if slices.ContainsFunc(linkedByTools, func(folder string) bool { return strings.Contains(r.Real, folder) }) {
		return ""
	}
	if secret := p.linkedSecrets()[r.File]; secret != r.Real {
		return secret
	}
	return ""
}

func (p *policy) findLinkedSecrets() map[broker.FileID]string {
	linked := map[broker.FileID]string{}
	for _, checkout := range p.checkouts {
		for _, path := range p.inside.Rules().Resolver.Secrets(checkout) {
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil && stat.Nlink > 1 {
				file := broker.FileID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // its size differs between processors
				linked[file] = path
			}
		}
	}
	return linked
}

var errLinked = errors.New("it has other names, as in a package manager's store, which would change unjudged; replace it instead")

// sparesOtherNames refuses to write into a file that has hard links from before this sandbox.
func (p *policy) sparesOtherNames(change broker.Change) bool {
	if change.Operation != broker.Overwrite || change.Type != broker.Regular || p.hasOnlyJudgedNames(change.Path) {
		return true
	}
	p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, errLinked)
	return false
}

func (p *policy) hasOnlyJudgedNames(file broker.Path) bool {
	_, linkedHere := p.linkedHere.Load(file.File)
	return file.Links < 2 || linkedHere
}

// noteLink remembers a file whose every name this sandbox may write.
func (p *policy) noteLink(file broker.Path) {
	if p.hasOnlyJudgedNames(file) {
		p.linkedHere.Store(file.File, true)
	}
}

var errGitsOwn = errors.New("git's own files may have no other name, under which they could be changed unchecked")

// linksNoGitFile refuses a hard link into or out of the repository's folder, but for the one that gives an object its name.
func (p *policy) linksNoGitFile(changes []broker.Change) bool {
	if p.git == nil || changes[0].Operation != broker.Share {
		return true
	}
	isGits := func(c broker.Change) bool { return within(p.git.Common(), c.Real) }
	isNoObject := func(c broker.Change) bool {
		_, isObject := p.objectAt(c.Real)
		return !isObject || !isGits(c)
	}
	if !slices.ContainsFunc(changes, isGits) || !slices.ContainsFunc(changes, isNoObject) {
		return true
	}
	p.report.fail(model.WriteFiles, p.idOf(changes[len(changes)-1].Real), model.Forbidden, errGitsOwn)
	return false
}
