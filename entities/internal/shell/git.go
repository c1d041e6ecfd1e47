package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// git handles what the table cannot say of a git command.
func (c *call) git(action string) {
	if in(action, "checkout switch reset merge rebase cherry-pick branch tag") && c.class != classInspect {
		c.mention(slices.Concat(c.operands, c.given("--onto")))
	}
	switch action {
	case "diff", "show", "log", "diff-tree", "reflog", "stash-list", "stash-show":
		c.history(action)
	case "status":
		if c.has("-v --verbose") && c.repository().found() {
			c.status()
		}
	case "cat-file":
		c.printsStored()
		if c.why != "" {
			c.reveal(c.anyContents()) // as with --batch
		}
	case "compare":
		c.takeOperands()
		if !c.has("--write-tree -s --no-patch") {
			c.printsStored()
			c.reveal(c.anyContents())
		}
	case "grep":
		c.gitGrep()
	case "ls-files":
		c.lsFiles()
	case "ident":
		c.revParse()
	case "add", "commit", "stash":
		c.stage(action)
	case "save":
		c.takeOperands() // they are its message
		c.stage("stash")
	case "clean":
		c.gitClean()
	case "rm":
		c.gitRemove()
	case "restore":
		c.restore(c.given("-s --source"), c.takeOperands())
	case "checkout", "switch":
		c.gitCheckout(action)
	case "reset":
		c.gitReset()
	case "merge", "rebase", "cherry-pick", "revert", "unstash":
		c.integrate(action)
	case "branch", "tag":
		c.gitBranch(action)
	case "config":
		c.gitConfig()
	case "remotes":
		if c.has("-v --verbose ^-v") || len(c.operands) > 0 {
			c.printsRemotes(c.operands)
		}
	case "push":
		c.push()
	case "fetch", "pull", "ls-remote", "remote":
		c.gitFetch(action)
	case "clone":
		c.gitClone()
	case "init":
		c.gitInit()
	case "setup":
		c.changesSetup()
	case "worktree-add":
		c.addWorktree()
	case "worktree-remove":
		c.removeWorktree()
	default:
		c.doubt("the command table has no code git " + action)
	}
}

// mention notes the revisions whose commits a later push may send.
func (c *call) mention(revisions []word) {
	for _, revision := range revisions {
		name := revision.text
		if revision.kind != exact || revision.dashed() {
			name = "--all"
		}
		if !slices.Contains(c.mentioned, name) {
			c.mentioned = append(c.mentioned, name)
		}
	}
}

// status judges git status -v, which prints the patches of what is uncommitted.
func (c *call) status() {
	c.printsStored()
	files := contents{}
	statuses, err := c.repository().changed()
	c.unchecked(err)
	files.edits(statuses, true)
	c.assumedNoChange = true
	if c.movesHistory() {
		files = c.anyContents()
	}
	c.reachFiles(c.pathspecs(nil), gitAccess{files: files})
}

func (c *call) gitBranch(action string) {
	setsUpstream := c.has("-u --set-upstream-to --unset-upstream")
	if len(c.operands) == 0 && c.class == classVCS && !setsUpstream {
		c.class = classInspect
	}
	if c.has("--show-current") {
		c.out = c.currentBranch()
	}
	if action != "branch" || c.class == classInspect {
		return
	}
	config, _ := c.repository().Config() // with none, there is no remote
	startsAtRemote := slices.ContainsFunc(c.operands, func(w word) bool {
		remote, _, _ := strings.Cut(w.text, "/")
		return config.Last("remote."+remote+".url") != ""
	})
	if startsAtRemote || setsUpstream || c.has("-d --delete -D -m --move -M -c --copy -C -t --track") {
		c.changesSetup()
	}
}

// currentBranch returns the name of the branch that is checked out, as far as the line leaves it known.
func (c *call) currentBranch() stream {
	r := c.repository()
	return func() word {
		c.assumedNoChange = true
		if !r.found() || c.branches || c.refs || c.checkout || r.branch() == "" {
			return word{kind: ident}
		}
		return literal(r.branch())
	}
}

func (c *call) gitClone() {
	if len(c.operands) == 0 {
		return
	}
	source := c.operands[0]
	c.gitURL(source)
	if len(c.operands) == 1 {
		c.operands = append(c.operands, literal(strings.TrimSuffix(filepath.Base(source.text), ".git")))
	}
}

// revParse handles the commands that print a revision's name.
func (c *call) revParse() {
	const naming = "--short --abbrev-ref --verify -q --quiet --tags --abbrev --always --fork-point --max-parents -n --max-count"
	printsID := c.name == "git merge-base" || c.name == "git rev-parse"
	alone := len(c.flags) == 1
	odd := slices.ContainsFunc(c.operands, func(w word) bool {
		return w.kind != ident && (w.kind != exact || w.contains(":"+blanks+wildcards) || exists(c.w.path(w.text)))
	})
	switch {
	case alone && c.has("--show-toplevel") && len(c.operands) == 0:
		if r := c.repository(); r.found() {
			c.out = constant(literal(r.Top))
		}
	case alone && c.has("--abbrev-ref") && len(c.operands) == 1 && c.operands[0].is("HEAD"):
		c.out = c.currentBranch()
	case len(c.flags) == 0 && c.dashes < 0 && !odd && allExact(c.operands) && printsID:
		c.out = c.commitID()
	case c.dashes < 0 && c.only(naming) && !odd:
		c.out = constant(word{kind: ident})
	}
}

// commitID returns the id that the command prints, as far as the line leaves it known.
func (c *call) commitID() stream {
	r := c.repository()
	dir := c.w.dir
	args := append([]string{strings.TrimPrefix(c.name, "git ")}, texts(c.operands)...)
	return func() word {
		c.assumedNoChange = true
		if !r.found() || c.movesHistory() || c.commits || c.fetches || c.branches {
			return word{kind: ident}
		}
		output, err := query(r, dir, args, func(g gitrepo.Repository) ([]byte, error) { return g.Run(args...) })
		id := strings.TrimSpace(string(output))
		if err != nil || id == "" || strings.Trim(id, "0123456789abcdef") != "" {
			return word{kind: ident}
		}
		return literal(id)
	}
}
