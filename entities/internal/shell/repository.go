package shell

import (
	"cmp"
	"errors"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// maxQueries is how many distinct parts of its history a repository is asked
// for. Past that, a line is judged on all of it.
const maxQueries = 32

// repository is a checkout, with what git has said of it while one line is judged.
type repository struct {
	gitrepo.Repository
	answers map[string]any
	queries int
	// slow is true once git has run out of time, after which it is asked nothing new.
	slow bool
}

// remember asks git a question once.
func remember[T any](r *repository, question string, ask func() (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	known, ok := r.answers[question].(answer)
	if !ok && r.slow {
		known.err = gitrepo.ErrTooLarge
	} else if !ok {
		known.value, known.err = ask()
		r.slow = errors.Is(known.err, gitrepo.ErrTooLarge)
		r.answers[question] = known
	}
	return known.value, known.err
}

// checkoutAt returns the checkout that holds a folder. Its Top is empty if there is none.
func (l *line) checkoutAt(dir string) *repository {
	if known := l.repositories[dir]; known != nil {
		return known
	}
	r := &repository{answers: map[string]any{}}
	if dir != "" {
		r.Repository, _ = gitrepo.Find(realPath(dir))
	}
	for _, other := range l.repositories {
		if other.Top == r.Top && other.Embedded == r.Embedded {
			r = other
		}
	}
	l.repositories[dir] = r
	return r
}

// repository returns the checkout in which git runs.
func (c *call) repository() *repository {
	r := c.checkoutAt(c.w.dir)
	if r.Embedded {
		c.doubt("git may take this folder for a bare repository, whose configuration can run programs")
	}
	return r
}

func (r *repository) found() bool { return r.Top != "" }

// isWorkspace reports whether a checkout belongs to the workspace's repository.
func (l *line) isWorkspace(r *repository) bool {
	return r.found() && r.Common() == l.checkoutAt(l.env.Workspace).Common()
}

// isScratch reports whether a path lies in temp, and not in the workspace.
func (l *line) isScratch(path string) bool {
	path = realPath(path)
	if within(path, l.env.Workspace) || within(l.env.Workspace, path) || l.isWorkspace(l.checkoutAt(path)) {
		return false
	}
	return inTemp(path, l.env.Home)
}

// from returns the checkout with git started in a folder, or at the top if that is yet to be made.
func (r *repository) from(dir string) gitrepo.Repository {
	if !isDir(dir) {
		return r.Repository
	}
	return r.In(realPath(dir))
}

func (r *repository) index() ([]gitrepo.File, error) { return remember(r, "index", r.Index) }

func (r *repository) changed() ([]gitrepo.Status, error) { return remember(r, "changed", r.Changed) }

func (r *repository) uncommitted() ([]gitrepo.Status, error) {
	return remember(r, "uncommitted", r.Uncommitted)
}

func (r *repository) blobs(objects []string) ([][]byte, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	question := "blobs\x00" + strings.Join(objects, "\x00")
	return remember(r, question, func() ([][]byte, error) { return r.Blobs(objects, effect.MaxVersion) })
}

func (r *repository) branch() string {
	name, _ := remember(r, "branch", func() (string, error) { return r.Branch(), nil })
	return name
}

// errTooMany stands for an answer that was not asked for, to bound the work on one line.
var errTooMany = errors.New("the line asks git too many questions")

// query asks about a part of the history, for a command that runs in dir.
func query[T any](r *repository, dir string, words []string, ask func(gitrepo.Repository) (T, error)) (T, error) {
	return remember(r, dir+"\x00"+strings.Join(words, "\x00"), func() (none T, _ error) {
		r.queries++
		if r.queries > maxQueries {
			return none, errTooMany
		}
		return ask(r.from(dir))
	})
}

func (r *repository) log(dir string, args ...string) ([]gitrepo.Change, error) {
	return query(r, dir, append([]string{"log"}, args...), func(g gitrepo.Repository) ([]gitrepo.Change, error) { return g.Log(args...) })
}

func (r *repository) diff(dir string, args ...string) ([]gitrepo.Change, error) {
	return query(r, dir, append([]string{"diff"}, args...), func(g gitrepo.Repository) ([]gitrepo.Change, error) { return g.Diff(args...) })
}

func (r *repository) tree(dir, revision string) ([]gitrepo.File, error) {
	return query(r, dir, []string{"tree", revision}, func(g gitrepo.Repository) ([]gitrepo.File, error) { return g.Tree(revision) })
}

// object is what a revision names. Its kind is empty if that is nothing, or a range.
type object struct{ id, kind string }

func (r *repository) object(dir, revision string) (object, error) {
	return query(r, dir, []string{"object", revision}, func(g gitrepo.Repository) (object, error) {
		id, kind, err := g.Object(revision)
		return object{id, kind}, err
	})
}

// everything returns every change that any branch, tag, stash or reflog leads to.
func (r *repository) everything() ([]gitrepo.Change, error) {
	return remember(r, "everything", func() ([]gitrepo.Change, error) { return r.Log("--all", "--reflog", "-c", "--") })
}

// unchecked records that git could not say what a command would print or
// destroy. The error may be nil.
func (c *call) unchecked(err error) {
	if err == nil {
		return
	}
	command := effectOf(classUnchecked, c.words)
	command.Why = "it is not known which files " + cmp.Or(c.name, "git") + " would reach: " + err.Error()
	if errors.Is(err, gitrepo.ErrTooLarge) {
		command.Hint = "name fewer commits, as with -n 20, or leave out the patch"
	}
	c.command(command)
}
