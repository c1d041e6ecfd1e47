// Package shell turns a shell line into what it would touch. It runs nothing.
package shell

import (
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// Program is one entry of the command table.
type Program struct {
	Class string `toml:"class"`
}

// Table knows what programs do.
type Table struct{ user map[string]Program }

// NewTable returns the built-in table, extended by the user's entries.
func NewTable(user map[string]Program) (*Table, error) { return &Table{user}, nil }

// Env is where a line runs. Both paths are absolute.
type Env struct{ Dir, Home string }

// Line returns the effects of a shell line.
func (t *Table) Line(line string, _ Env) (effect.Set, error) {
	return Unknown(line, "the program is not in the command table"), nil
}

// Argv returns the effects of a command given as words, with no shell.
func (t *Table) Argv(words []string, env Env) (effect.Set, error) {
	return t.Line(strings.Join(words, " "), env)
}

// Unknown returns one shell.run.other command for text that cannot be judged.
func Unknown(text, why string) effect.Set {
	return effect.Set{Commands: []effect.Command{{Action: "shell.run.other", Class: "other", Words: strings.Fields(text), Why: why}}}
}
