package shell

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// A line that needs the user's credentials or the host runs outside the sandbox,
// all of it. So it must then run nothing that the agent could have written.

// everyHooks are those that any git command may run.
const everyHooks = "reference-transaction post-index-change"

// confinement gathers what decides whether a line may leave the sandbox unasked.
type confinement struct {
	// ownPrograms are the commands whose program is a file of the project.
	ownPrograms [][]word
	// hooked are the commands that let git run hooks.
	hooked []hooked
	// loopback are the commands that only reach this machine, which the sandbox decides on itself.
	loopback []loopback
	// restorers are the git commands that act on what git keeps, which a program in the sandbox may have forged.
	restorers []restorer
	// printers are the git commands that print what git keeps. Such a program can make any name lead to a hidden file.
	printers [][]word
}

type restorer struct {
	words []word
	// does says what the command would do with that.
	does string
}

type hooked struct {
	words      []word
	repository *repository
	hooks      string
	// git is false for a program that runs git only where it finds a repository.
	git bool
}

type loopback struct {
	words []word
	urls  []string
}

// changesSetup notes a git command that writes the repository's configuration or
// its list of worktrees, which the sandbox keeps from the workspace's repository.
func (c *call) changesSetup() {
	c.host = c.host || c.isWorkspace(c.repository())
}

// rewrites notes a tracked file that git would change. Inside the sandbox, git
// would leave one that it may not write as it was, and report success.
func (c *call) rewrites(path string) {
	if c.env.Sandbox && c.env.Shielded != nil && c.env.Shielded(path) {
		c.host = true
		name, _ := c.repository().Name(path)
		c.restores("write " + name)
	}
}

// restores notes what a git command would do that must not happen outside the sandbox unasked.
func (c *call) restores(does string) { c.restorers = append(c.restorers, restorer{c.words, does}) }

// printsStored notes a git command that prints the content of git's objects.
func (c *call) printsStored() { c.printers = append(c.printers, c.words) }

// noteCode notes the project's code that a command runs beside what its class says.
func (c *call) noteCode() {
	if !c.env.Sandbox {
		return
	}
	if strings.Contains(c.words[0].text, "/") {
		c.ownPrograms = append(c.ownPrograms, c.words)
	}
	c.host = c.host || c.isGit() && c.signs()
	printsObject := func(w word) bool { return strings.Contains(w.text, "%(raw") || strings.Contains(w.text, "%(*raw") }
	if c.isGit() && slices.ContainsFunc(c.words, printsObject) { // in a listing of references
		c.printsStored()
	}
	isGit := c.isGit() && c.name != "git init" && c.name != "git clone"
	if isGit || c.words[0].is("gh") {
		c.hooked = append(c.hooked, hooked{c.words, c.checkoutAt(c.w.dir), everyHooks + " " + c.entry.Hooks, isGit})
	}
}

// signs reports whether a git command may sign a commit or a tag with the user's key.
func (c *call) signs() bool {
	key := "commit.gpgsign"
	switch {
	case c.name == "git tag" && c.class != classInspect:
		key = "tag.gpgsign"
	case !in("post-commit", c.entry.Hooks):
		return false
	}
	turnedOff := c.has("--no-gpg-sign --no-sign") ||
		slices.ContainsFunc(c.given("^-c"), func(setting word) bool { return strings.EqualFold(setting.text, key+"=false") })
	return c.has("-S --gpg-sign") || !turnedOff && c.setTo(key)
}

// hasSoundHead reports whether HEAD surely names a commit, or nothing yet.
func (r *repository) hasSoundHead() bool {
	head, err := r.object(r.Top, "HEAD")
	return err == nil && (head.kind == "commit" || head.kind == "")
}

// judgeLeavingSandbox makes a line that would run outside the sandbox ask, if it runs the project's code.
func (l *line) judgeLeavingSandbox() {
	at := slices.IndexFunc(l.set.Commands, func(c effect.Command) bool { return c.NeedsHost })
	if !l.env.Sandbox || at < 0 {
		return
	}
	leaver := l.set.Commands[at].Words
	outside := func(words []string, code string) {
		l.command(effect.Command{
			Action: model.RunOther, Class: classOther, Words: words,
			Why:  code + " would run outside the sandbox, because " + strings.Join(leaver[:min(2, len(leaver))], " ") + " needs the host",
			Hint: "make what needs the host a call of its own",
		})
	}
	for _, c := range l.set.Commands {
		if c.Action == model.RunTests {
			outside(c.Words, "the project's code")
		}
	}
	for _, words := range l.ownPrograms {
		outside(texts(words), "the project's code")
	}
	for _, words := range l.printers {
		outside(texts(words), "a git command that prints files")
	}
	for _, r := range l.restorers {
		why := "outside the sandbox, git would " + r.does + " from data that a program inside may have made"
		l.command(effect.Command{Action: model.RunOther, Class: classOther, Words: texts(r.words), Why: why})
	}
	for _, h := range l.hooked {
		if !h.repository.found() && !h.git {
			continue
		}
		// A program in the sandbox may have made this repository, with settings that run anything.
		if !l.isWorkspace(h.repository) {
			outside(texts(h.words), "the settings of a repository other than the workspace's")
			continue
		}
		if h.git && !h.repository.hasSoundHead() {
			outside(texts(h.words), "a git whose HEAD may name no commit")
		}
		code, err := remember(h.repository, "hooks "+h.hooks, func() (string, error) {
			return h.repository.ProjectCode(strings.Fields(h.hooks))
		})
		if err != nil {
			code = "git's hooks, which could not be listed,"
		}
		if code != "" {
			outside(texts(h.words), code)
		}
	}
	for _, local := range l.loopback {
		l.command(effectOf(classNetwork, local.words))
		for _, address := range local.urls {
			l.url(address)
		}
	}
}
