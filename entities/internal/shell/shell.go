// Package shell turns a shell line into what it would touch. It runs nothing.
//
// A line is followed through every state that the shell may be in (a world):
// its folder and the variables that the line has set. Each simple command is
// expanded in each world and looked up in the command table, which says what
// its flags and operands read, write or run. Whatever cannot be resolved adds a
// shell.run.other command, and the rest is still judged.
package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/gitrepo"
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
	words, size := make([]word, len(argv)), 0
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
	return effect.Command{Action: model.RunOther, Class: classOther, Words: shown, Why: why, Authority: mentionsAuthority(words)}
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
	// drains counts commands that read an inherited standard input.
	drains int
	aftermath
	// indexes holds the files that each repository tracks, by its top folder.
	indexes map[string]*gitrepo.Index

	changes
	// trusted says that an answer rested on changes.
	trusted bool
}

// changes is what a line does to the things that its own judgement reads.
type changes struct {
	removed               []string
	checkout, index, refs bool
}

func (t *Table) judge(env Env, run func(*line, world)) (effect.Set, error) {
	pass := func(known changes) *line {
		l := &line{table: t, env: env, seen: map[string]bool{}, changes: known}
		run(l, world{dir: env.Dir})
		return l
	}
	l := pass(changes{})
	// Loops, pipes and background jobs can put any change before any use.
	if l.err == nil && l.trusted && (l.checkout || l.index || l.refs || len(l.removed) > 0) {
		l = pass(l.changes)
	}
	l.settle()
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
	if l.work += work; l.work > maxWork && l.err == nil {
		l.err = errWork
	}
	return l.err == nil
}

// fresh reports whether an effect is new, and counts it.
func (l *line) fresh(key string) bool {
	if l.seen[key] || !l.spend(len(key)/64) {
		return false
	}
	if l.seen[key] = true; len(l.seen) > effect.Max {
		l.err = errEffects
	}
	return l.err == nil
}

func (l *line) command(c effect.Command) {
	if l.fresh(fmt.Sprint("c", c.Authority, c.Class, "\x00", strings.Join(c.Words, "\x00"))) {
		l.set.Commands = append(l.set.Commands, c)
	}
}

func (l *line) file(f effect.File) {
	if l.fresh(fmt.Sprintf("f%d%t%p%s", f.Access, f.NoFollow, f.Tree, f.Path)) {
		l.set.Files = append(l.set.Files, f)
	}
}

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
