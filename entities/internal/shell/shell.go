// Package shell turns a shell line into what it would touch. It runs none of it.
//
// A line is followed through every state that the shell may be in (a world):
// its folder and the variables that the line has set. Each simple command is
// expanded in each world and looked up in the command table, which says what
// its flags and operands read, write or run. Whatever cannot be resolved adds a
// shell.run.other command, and the rest is still judged. Which files a git
// command would print, change or destroy is asked of git.
package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// Past these limits a line is refused.
const (
	maxLine  = 1 << 20
	maxDepth = 200
	// maxWork bounds statements followed, words expanded and folder entries read.
	maxWork = 2_000_000
)

var (
	errLong    = errors.New("the shell line is longer than 1 MiB; put it in a script")
	errDeep    = fmt.Errorf("the shell line is nested more than %d deep; simplify it", maxDepth)
	errWork    = errors.New("the shell line expands too far to be judged; split it up")
	errEffects = fmt.Errorf("the shell line has more than %d effects; split it up", effect.Max)
)

// Env is where a line runs. All paths are absolute.
type Env struct {
	Dir, Home string
	// Workspace may be empty. A build or git command that runs outside it is also
	// judged on its folder.
	Workspace string
	// Sandbox is true if the line will run in the sandbox, unless it needs the host.
	Sandbox bool
	// Shielded, which may be nil, reports whether the sandbox keeps programs from writing a file.
	Shielded func(path string) bool
}

// Line returns the effects of a shell line. It fails only past a limit.
func (t *Table) Line(text string, env Env) (effect.Set, error) {
	if len(text) > maxLine {
		return effect.Set{}, errLong
	}
	return t.judge(env, func(l *line, w world) { l.script(w, text, syntax.LangBash) })
}

// Argv returns the effects of a command given as words, with no shell.
func (t *Table) Argv(argv []string, env Env) (effect.Set, error) {
	words := make([]word, len(argv))
	size := 0
	for i, text := range argv {
		words[i] = literal(text)
		size += len(text)
	}
	if size > maxLine {
		return effect.Set{}, errLong
	}
	return t.judge(env, func(l *line, w world) { l.launch(w, words, nil, "") })
}

// Unknown returns one shell.run.other command for text that cannot be judged.
func Unknown(text, why string) effect.Set {
	return effect.Set{Commands: []effect.Command{unresolved(strings.Fields(text), why)}}
}

func unresolved(words []string, why string) effect.Command {
	shown := slices.Clone(words)
	for i, text := range shown {
		if name, _, ok := assignment(text); ok {
			if !slices.ContainsFunc(words[:i], isProgram) {
				shown[i] = name + "=…"
			}
		}
	}
	return effect.Command{
		Action: model.RunOther, Class: classOther, Words: shown, Why: why, Authority: mentionsAuthority(words),
		UnseenCode: slices.ContainsFunc(words, func(text string) bool { return strings.Contains(text, "…") }),
	}
}

// effectOf returns a command of a class, with the action that belongs to that.
func effectOf(class string, words []word) effect.Command {
	c := effect.Command{Action: model.RunLocal, Class: class, Words: texts(words)}
	switch class {
	case classTest, classBuild, classLint:
		c.Action = model.RunTests
	case classNetwork:
		c.Action = model.RunNetworked
		c.UnseenCode = !allExact(words)
	case classDiscard, classUnchecked:
		c.Action = model.RunOther
		c.UnseenCode = !allExact(words)
	}
	return c
}

// isProgram reports whether a word ends the leading assignments.
func isProgram(text string) bool {
	_, _, assigns := assignment(text)
	return !assigns && !in(text, "env sudo export declare typeset local readonly") && !strings.HasPrefix(text, "-")
}

// line gathers the effects of one call.
type line struct {
	table *Table
	env   Env
	set   effect.Set
	seen  map[string]bool
	err   error

	work, depth int
	// jumps are the worlds at each break and continue.
	jumps []world
	// inputReaders counts commands that read an inherited standard input.
	inputReaders int
	// fed counts the statements being followed that are given an input, which those inside them inherit.
	fed int
	// commands holds the place of each in set, by its key.
	commands map[string]int
	// repositories holds the checkout that each folder is in.
	repositories map[string]*repository
	aftermath
	confinement

	changes
	// assumedNoChange says that an answer rested on there being no changes.
	assumedNoChange bool
}

// changes is what a line does to the things that its own judgement reads.
type changes struct {
	// removed are the folders that it may remove or replace.
	removed []string
	// mentioned are the revisions that it switches to, merges or names anew.
	mentioned []string
	// deleted are the merged branches that it deletes.
	deleted []string
	gitChanges
}

// gitChanges is what a line does to a repository.
type gitChanges struct {
	// checkout is set by a command that brings other commits' files, and movesAgain by a second.
	checkout, movesAgain bool
	// index is set by a command that may stage files from the disk, and restages by one that stages anything else.
	index, restages bool
	// branches is set by a switch, and refs by any other command that makes or moves a branch or a tag.
	branches, refs bool
	// repoints is set with refs, unless all that the line does to them is to delete merged branches.
	repoints                  bool
	commits, fetches, stashes bool
}

func (t *Table) judge(env Env, run func(*line, world)) (effect.Set, error) {
	repositories := map[string]*repository{}
	pass := func(known changes) *line {
		l := &line{table: t, env: env, seen: map[string]bool{}, commands: map[string]int{}, repositories: repositories, changes: known}
		l.matched = map[string]bool{}
		run(l, world{dir: env.Dir})
		return l
	}
	l := pass(changes{})
	// Loops, pipes and background jobs can put any change before any use.
	if l.err == nil && l.assumedNoChange && (l.gitChanges != gitChanges{} || len(l.removed) > 0) {
		l = pass(l.changes)
	}
	l.judgeTogether()
	if l.err != nil {
		return effect.Set{}, l.err
	}
	if len(l.set.Commands) == 0 {
		l.command(effect.Command{Action: model.RunLocal, Class: classInspect, Words: []string{":"}})
	}
	return l.set, nil
}

// spend counts work, and reports whether to go on.
func (l *line) spend(work int) bool {
	l.work += work
	if l.work > maxWork && l.err == nil {
		l.err = errWork
	}
	return l.err == nil
}

// isNew reports whether an effect is new, and counts it.
func (l *line) isNew(key string) bool {
	if l.seen[key] || !l.spend(len(key)/64) {
		return false
	}
	l.seen[key] = true
	if len(l.seen) > effect.Max {
		l.err = errEffects
	}
	return l.err == nil
}

func (l *line) command(c effect.Command) {
	key := fmt.Sprint("c", c.Authority, c.Class, "\x00", c.Purpose, "\x00", strings.Join(c.Words, "\x00"))
	if at, known := l.commands[key]; known {
		first := &l.set.Commands[at]
		first.UnseenCode = first.UnseenCode || c.UnseenCode
		first.NeedsHost = first.NeedsHost || c.NeedsHost
	} else if l.isNew(key) {
		l.commands[key] = len(l.set.Commands)
		l.set.Commands = append(l.set.Commands, c)
	}
}

func (l *line) file(f effect.File) {
	if l.isNew(fmt.Sprintf("f%d%t%t%t%p%s", f.Access, f.NoFollow, f.Shelved, f.Pushed, f.Tree, f.Path)) {
		l.set.Files = append(l.set.Files, f)
	}
}

func (l *line) url(address string) {
	if l.isNew("u" + address) {
		l.set.URLs = append(l.set.URLs, address)
	}
}

// quoted returns text as one word of a shell line.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// ask records a part of the line that cannot be resolved.
func (l *line) ask(why string, words ...string) { l.command(unresolved(words, why)) }

// in reports whether a list of words, separated by spaces, has the word.
func in(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
