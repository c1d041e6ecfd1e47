package shell

import (
	"errors"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	// plainPushFlags leave a push to one branch just that.
	plainPushFlags = "-u --set-upstream -q --quiet -v --verbose --progress --no-progress --porcelain -n --dry-run --atomic ^-C ^--no-pager"
	forceFlags     = "-f --force --force-with-lease -d --delete --mirror --prune"
)

// push yields git.push for each branch. A push that is not plain is a networked
// command too, and one that may discard what the remote has also asks.
func (c *call) push() {
	operands := c.takeOperands()
	remote := literal("")
	refspecs := []word{literal("")}
	if len(operands) > 0 {
		remote = operands[0]
	}
	if len(operands) > 1 {
		refspecs = operands[1:]
	}
	r := c.repository()
	c.assumedNoChange = true
	plain := c.only(plainPushFlags) && !c.refs && r.found()
	address, isAddress := gitrepo.Parse(remote.text)
	if config, _ := r.Config(); remote.kind != exact || remote.contains(":/.") && config.Last("remote."+remote.text+".url") == "" {
		c.gitURL(remote)
		plain = false
	}
	for _, refspec := range refspecs {
		p := c.planPush(remote.text, refspec)
		if isAddress {
			p.Hosted = address
		}
		plain = plain && p.Plain
		c.repo(model.Push, p.Hosted, p.Branch, p.Force)
		if p.Force {
			c.discard("it can discard commits that the remote has", "")
		}
		if p.Source != "" && r.found() {
			c.outgoing(p)
		}
	}
	if plain {
		c.class = classVCS
	}
}

// planPush returns what a refspec would do, given the command's flags and the rest of the line.
func (c *call) planPush(remote string, refspec word) gitrepo.Push {
	r := c.repository()
	p := gitrepo.Push{Remote: remote, Source: "HEAD", Wide: true}
	if r.found() {
		var err error
		p, err = query(r, r.Top, []string{"push", remote, refspec.text}, func(g gitrepo.Repository) (gitrepo.Push, error) {
			return g.Push(remote, refspec.text)
		})
		c.unchecked(err)
	}
	p.Force = p.Force || c.has(forceFlags)
	implied := refspec.text == "" || in(refspec.text, "HEAD @")
	switch {
	case p.Wide || refspec.kind != exact || c.has("--all --branches --mirror") || implied && (c.branches || c.refs):
		// A policy may name the branch, so one that is not known cannot pass by itself.
		c.doubt("it is not known which branch would be pushed")
		p.Branch = ""
		p.Plain = false
		p.Wide = p.Wide || refspec.kind != exact || !implied || c.has("--all --branches --mirror")
	case refspec.is("tag"), refspec.is("") && c.has("--tags"):
		p.Branch = ""
		p.Plain = false
	}
	if c.has("-d --delete") {
		p.Source = ""
	}
	return p
}

// outgoing judges the files in the commits that a push would send: a secret as
// if it were read, and a protected file as if it were written.
func (c *call) outgoing(p gitrepo.Push) {
	r := c.repository()
	sources := []string{"--ignore-missing", p.Source}
	if strings.HasPrefix(p.Source, "-") {
		sources = []string{"--all"}
	}
	if p.Wide {
		sources = append(sources, "--branches")
	}
	if p.Wide || c.checkout || c.refs || c.branches && !c.knows(p.Source) {
		// The line may make the branch, or bring other commits into it.
		sources = slices.Concat(sources, []string{"HEAD"}, c.mentioned)
	}
	if c.has("--tags --mirror") {
		sources = append(sources, "--tags")
	}
	unknownTo := func(remotes string) []gitrepo.Change {
		changes, err := r.log(c.w.dir, slices.Concat([]string{"-c"}, sources, []string{"--not", remotes, "--"})...)
		if !errors.Is(err, gitrepo.ErrNoRevision) {
			c.unchecked(err)
		}
		return changes
	}
	sent := contents{}
	changed := contents{}
	for _, change := range unknownTo("--remotes=" + p.Remote + "/*") {
		if !change.Submodule {
			sent.stored(change.Name, change.New)
		}
	}
	// What another remote has already is not the agent's change.
	for _, change := range unknownTo("--remotes") {
		changed.present(change.Name)
	}
	if c.commits {
		statuses, err := r.changed()
		c.unchecked(err)
		for _, s := range slices.DeleteFunc(slices.Clone(statuses), func(s gitrepo.Status) bool { return !s.Staged }) {
			changed.present(s.Name)
			if exists(r.Path(s.Name)) {
				sent.stored(s.Name, ":0:"+s.Name)
			}
		}
		c.pushesCommits = true
	}
	tree := sent.tree(r, "", anyName)
	tree.Hint = r.hintFor(func(name string) string { return "take " + name + " out of the commits that are not pushed yet" })
	c.file(effect.File{Path: r.Top, Tree: tree})
	c.file(effect.File{Path: r.Top, Access: effect.Write, Pushed: true, Tree: changed.tree(r, "", anyName)})
}

// judgeStagedPushes judges the files that the line stages, commits and then pushes.
func (l *line) judgeStagedPushes() {
	if !l.pushesCommits {
		return
	}
	for _, f := range l.staged {
		l.file(effect.File{Path: f.Path, Access: effect.Write, NoFollow: true, Pushed: true, Tree: f.Tree})
	}
}

// gitFetch handles fetch, pull and ls-remote. They only read if they go to the repository's own remotes.
func (c *call) gitFetch(action string) {
	operands := c.takeOperands()
	remotes := operands[:min(1, len(operands))]
	if c.has("--multiple") || action == "remote" {
		remotes = operands
	}
	c.purpose = effect.Fetch
	config, _ := c.repository().Config() // with none, git has no remote either
	for _, remote := range remotes {
		configured := config.Last("remote."+remote.text+".url") != "" || isRemoteAddress(config, remote.text)
		if remote.kind != exact || !configured && (remote.contains(":/") || exists(c.w.path(remote.text))) {
			c.purpose = ""
			c.gitURL(remote)
		}
	}
	if c.has("--recurse-submodules") {
		c.purpose = "" // their addresses are in a file that the agent can write
	}
	if action == "remote" || action == "ls-remote" && len(remotes) == 0 {
		c.printsRemotes(remotes)
	}
	c.fetches = c.fetches || in(action, "fetch pull")
	for _, refspec := range operands[len(remotes):] {
		_, target, stores := strings.Cut(refspec.text, ":")
		movesOwn := refspec.kind != exact || stores && !strings.HasPrefix(target, "refs/remotes/")
		if action == "ls-remote" || refspec.kind == ident || !movesOwn {
			continue
		}
		c.movesRefs()
		if refspec.kind != exact || strings.HasPrefix(refspec.text, "+") || c.has("-f --force -p --prune") {
			c.discard("it can discard the commits of a local branch", "")
		}
	}
	if action == "pull" {
		if slices.ContainsFunc(c.given("--rebase"), func(mode word) bool { return !mode.is("") && !in(mode.text, "true false merges") }) {
			c.doubt("an interactive rebase runs the commands of a list that is not known")
		}
		c.pull(operands)
	}
}

// isRemoteAddress reports whether text is, to the letter, the URL of one of the repository's remotes.
func isRemoteAddress(config gitrepo.Config, text string) bool {
	_, hosted := gitrepo.Parse(text)
	return hosted && slices.ContainsFunc(config.Subsections("remote"), func(name string) bool {
		return config.Last("remote."+name+".url") == text
	})
}

func (c *call) gitURL(address word) {
	before, _, colon := strings.Cut(address.text, ":")
	if address.kind != exact || !colon || strings.Contains(before, "/") || before == "file" || strings.Contains(address.text, "::") {
		c.doubt("git runs the hooks and helpers that " + address.text + " names")
		return
	}
	if !strings.Contains(address.text, "://") {
		address = literal("ssh://" + strings.Replace(address.text, ":", "/", 1))
	}
	c.fetch(address)
}
