package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/gitrepo"
	"github.com/knotrust/knotrust/entities/internal/ignore"
)

// patchFlags make a git command show, or search, what files hold.
const patchFlags = "-p -u --patch -U --unified --patch-with-stat --word-diff --color-words --cc -c -W --function-context -S -G --check --binary"

// summaryFlags turn off the patch that diff and show would print.
const summaryFlags = "--stat --numstat --shortstat --name-only --name-status --summary --compact-summary --dirstat --raw -s --no-patch --quiet"

func (c *call) git(action string) {
	switch action {
	case "diff", "show", "log":
		c.history(action)
	case "grep":
		c.gitGrep()
	case "add", "commit", "stash":
		c.stage(action)
	case "save":
		c.taken() // they are its message
		c.stage("stash")
	case "clone":
		if len(c.operands) > 0 {
			c.gitURL(c.operands[0])
		}
		if len(c.operands) == 1 {
			c.operands = append(c.operands, literal(strings.TrimSuffix(filepath.Base(c.operands[0].text), ".git")))
		}
	case "checkout", "restore", "rm":
		c.restore(action)
	case "status":
		if c.has("-v --verbose") {
			c.pathspecs(nil, effect.Read, tracked)
		}
	case "config":
		c.gitConfig()
	case "branch", "tag":
		if len(c.operands) == 0 && c.class == classVCS && !c.has("-u --set-upstream-to --unset-upstream") {
			c.class = classInspect
		}
		if c.has("--show-current") {
			c.out = constant(word{kind: ident})
		}
	case "ident":
		c.revParse()
	case "ls-files":
		c.lsFiles()
	case "push":
		c.push()
	case "fetch":
		if len(c.operands) > 0 && (c.operands[0].kind != exact || c.operands[0].contains(":/") || exists(c.w.path(c.operands[0].text))) {
			c.gitURL(c.operands[0])
		}
	default:
		c.doubt("the command table has no code git " + action)
	}
}

// repository returns the repository in which git runs.
func (c *call) repository() (gitrepo.Repository, bool) {
	c.steered = true
	if c.w.dir == "" {
		return gitrepo.Repository{}, false
	}
	repo, ok := gitrepo.Find(physical(c.w.dir))
	if repo.Embedded {
		c.doubt("git may take this folder for a bare repository, whose configuration can run programs")
	}
	return repo, ok
}

// revisionsAndPaths sorts the operands as git does: before --, a path must exist or be a pattern.
func (c *call) revisionsAndPaths() (revisions, paths []word) {
	dashes := c.dashes
	for i, operand := range c.taken() {
		switch {
		case dashes >= 0 && i >= dashes, dashes < 0 && c.isPath(operand):
			paths = append(paths, operand)
		default:
			revisions = append(revisions, operand)
		}
	}
	return revisions, paths
}

func (c *call) isPath(operand word) bool {
	if operand.kind != exact {
		return operand.kind == choice || operand.kind == opaque
	}
	text := operand.text
	if strings.HasPrefix(text, ":") {
		return len(text) == 1 || text == ":/" || strings.ContainsAny(text[1:2], "!^(")
	}
	return operand.contains(wildcards) && !operand.contains(":") || exists(c.w.path(text)) || c.isTracked(text)
}

// revision judges the file in a name such as HEAD:path or a blob's id, and
// reports whether it names one.
func (c *call) revision(name word) (file bool) {
	values, known := name.values()
	if !known && name.kind != ident && !name.numeric() {
		c.doubt(name.text + " is not known, and could name a file")
	}
	repo, ok := c.repository()
	if !ok {
		repo.Top = c.w.dir
	}
	for _, value := range values {
		for side := range strings.SplitSeq(value, "..") {
			if id := strings.TrimSuffix(strings.TrimSuffix(side, "^{blob}"), "^{}"); len(id) >= 4 && strings.Trim(id, "0123456789abcdefABCDEF") == "" {
				if index := c.tracks(repo); index != nil {
					for _, blob := range index.Blobs(id) {
						c.reach(literal(filepath.Join(repo.Top, blob)), effect.File{}, "")
					}
				}
			}
		}
		// A colon may also stand in a date, in a search, or after a stage's number.
		for rest := value; c.spend(1); {
			var found bool
			if _, rest, found = strings.Cut(rest, ":"); !found || strings.HasPrefix(value, ":/") {
				break
			}
			first, _, _ := strings.Cut(rest, "..")
			for _, path := range slices.Compact([]string{rest, first}) {
				if !strings.HasPrefix(path, "./") && !strings.HasPrefix(path, "../") {
					path = repo.Top + "/" + path
				}
				if path == rest || first != "" || rest == "" {
					c.pathspec(path, effect.Read, tracked, nil)
				}
			}
			file = !strings.Contains(value, "{")
		}
	}
	return file
}

// history handles diff, show and log.
func (c *call) history(action string) {
	repo, found := c.repository()
	if action == "diff" && (c.has("--no-index") || !found || slices.ContainsFunc(c.operands, func(w word) bool {
		_, inside := below(physical(c.w.path(w.text)), repo.Top)
		return w.kind == exact && !inside
	})) {
		c.roles, c.recursive = []string{"read..."}, "yes"
		return
	}
	revisions, paths := c.revisionsAndPaths()
	for _, lines := range c.given("-L") {
		c.reach(lines.mapped(func(text string) string { return text[strings.LastIndexByte(text, ':')+1:] }), effect.File{}, "")
	}
	shows := c.has(patchFlags) || action != "log" && !c.has(summaryFlags)
	onlyFiles := len(revisions) > 0
	for _, name := range revisions {
		onlyFiles = (shows || action == "show") && c.revision(name) && onlyFiles
	}
	c.trusted = true
	switch {
	case !shows:
	case onlyFiles && len(paths) == 0:
	case action == "diff" && len(revisions) == 0 && !c.has("--cached --staged") && !c.index && !c.checkout:
		c.pathspecs(paths, effect.Read, changed)
	default:
		c.pathspecs(paths, effect.Read, tracked)
	}
}

func (c *call) gitGrep() {
	if len(c.roles) > 1 && len(c.operands) > 0 {
		if c.operands[0].loose {
			c.doubt(c.operands[0].text + " may be any number of words")
		}
		if c.operands = c.operands[1:]; c.dashes >= 0 {
			c.dashes = max(0, c.dashes-1)
		}
	}
	revisions, paths := c.revisionsAndPaths()
	for _, name := range revisions {
		c.revision(name)
	}
	if !slices.ContainsFunc(paths, func(w word) bool { return !w.loose && !excludes(w.text) }) {
		paths = append(paths, literal("."))
	}
	reach := tracked
	if c.has("--no-index --no-exclude-standard") {
		reach = everything
	} else if c.has("--untracked") {
		reach = tracked | untracked
	}
	c.pathspecs(paths, effect.Read, reach)
}

// stage handles the commands that put files into the repository, from where they can be read.
func (c *call) stage(action string) {
	paths, reach := c.taken(), changed
	switch {
	case action == "add" && c.has("-f --force"), action == "stash" && c.has("-a --all"):
		reach = everything
	case action == "add" && !c.has("-u --update"), action == "stash" && c.has("-u --include-untracked"):
		reach |= untracked
	case action == "commit" && len(paths) == 0 && !c.has("-a --all"):
		return
	}
	c.pathspecs(paths, effect.Read, reach)
	if action == "stash" {
		start := len(c.set.Files)
		c.pathspecs(paths, effect.Write, reach)
		for i := range c.set.Files[start:] {
			c.set.Files[start+i].Shelved = len(paths) == 0 && c.set.Files[start+i].Tree != nil
		}
	}
}

// restore handles the commands that overwrite or remove the files that they name.
func (c *call) restore(action string) {
	var revisions, paths []word
	if action == "checkout" {
		revisions, paths = c.revisionsAndPaths()
		if len(revisions) > 1 {
			revisions, paths = revisions[:1], append(paths, revisions[1:]...)
		}
		if c.has("-b") {
			return
		}
	} else {
		paths = c.taken()
	}
	if len(paths) == 0 || c.has("--cached -n --dry-run") || c.has("--staged -S") && !c.has("--worktree -W") {
		return
	}
	reach := tracked
	if action != "rm" && len(revisions) == 0 && !c.has("-s --source --staged -S") {
		reach = changed
	}
	// A tree such as HEAD:config puts its files under other names.
	for _, name := range append(revisions, c.given("-s --source")...) {
		c.revision(name)
	}
	c.reshapes++
	c.pathspecs(paths, effect.Write, reach)
}

func (c *call) gitConfig() {
	operands := c.taken()
	if len(operands) > 0 && operands[0].kind == exact && in(operands[0].text, "get list") {
		return
	}
	reads := len(operands) == 1 && operands[0].kind == exact && operands[0].contains(".") || c.has("--get --get-all --get-regexp -l --list")
	if reads && !c.has("--add --unset --unset-all --replace-all --remove-section --rename-section") {
		return
	}
	c.doubt("git's configuration can run programs")
	if repo, ok := c.repository(); c.has("--global") {
		c.use(literal(c.env.Home+"/.gitconfig"), effect.Write)
	} else if ok {
		c.use(literal(filepath.Join(repo.Common(), "config")), effect.Write)
	}
}

// revParse handles the commands that print a revision's name.
func (c *call) revParse() {
	if c.has("--show-toplevel") && len(c.flags) == 1 && len(c.operands) == 0 {
		if repo, ok := c.repository(); ok {
			c.out = constant(literal(repo.Top))
		}
	} else if c.dashes < 0 && c.only("--short --abbrev-ref --verify -q --quiet --tags --abbrev --always --fork-point --max-parents -n --max-count") &&
		!slices.ContainsFunc(c.operands, func(w word) bool {
			return w.kind != ident && (w.kind != exact || w.contains(":"+blanks) || c.isPath(w))
		}) {
		c.out = constant(word{kind: ident})
	}
}

func (c *call) lsFiles() {
	w, specs, others := c.w, c.operands, c.has("-o --others")
	repo, found := c.repository()
	if !found || !c.only("-z -c --cached -m --modified -o --others --exclude-standard") {
		return
	}
	c.out = func() word {
		index := c.tracks(repo)
		if index == nil || slices.ContainsFunc(specs, func(w word) bool {
			return w.kind != exact || w.contains(":") || strings.Contains(w.text, "..") || filepath.IsAbs(w.text)
		}) {
			return word{}
		}
		names := index.Below(prefixIn(repo, w.dir))
		// What the line adds is among the files that are not ignored.
		if c.trusted = true; others || c.index {
			skip := ignore.Git(w.dir)
			if others && !c.has("--exclude-standard") {
				return word{}
			}
			more, ok := c.filesBelow(w.dir, skip)
			if !ok || c.holdsLink(w.dir) {
				return word{}
			}
			names = append(names, more...)
		}
		if len(specs) > 0 {
			matchers := make([]func(string) bool, len(specs))
			for i, spec := range specs {
				matchers[i] = pathspecMatcher(spec.text)
			}
			names = slices.DeleteFunc(names, func(name string) bool {
				return !slices.ContainsFunc(matchers, func(match func(string) bool) bool { return match(name) })
			})
		}
		return listing(names, "…")
	}
}
