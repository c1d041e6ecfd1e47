package shell

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Program is one entry of the command table. Its name is a program, or a
// program and subcommands ("git stash list"), or several such with commas between.
type Program struct {
	// Like names entries, with commas between, that this one starts from.
	Like string `toml:"like"`
	// Class is empty for a program that is known only by its subcommands.
	Class string `toml:"class"`
	// Operands has a role for each operand; one may end in "..." to take many.
	Operands string `toml:"operands"`
	// Default is the operand taken when the repeated role gets none.
	Default string `toml:"default"`
	// Recursive is "yes" when folders are descended, and "links" when links are followed too.
	Recursive string `toml:"recursive"`
	// Extensions are the endings of the files that the role "format" rewrites in a folder.
	Extensions string `toml:"extensions"`
	// Syntax has any of "whole" (-ab is one flag), "ordered" (flags end at the
	// first operand) and "dashes" (flags go on after --).
	Syntax string `toml:"syntax"`
	// Settings lists the globs that the roles "setting", "options" and "task" accept.
	Settings string `toml:"settings"`
	// Host is true for a program that cannot work in the sandbox, because it needs
	// the user's credentials or the host.
	Host bool `toml:"host"`
	// Flags lists flags under the roles of their values, or under "none".
	Flags map[string]string `toml:"flags"`
	When  []When            `toml:"when"`
}

// When changes an entry if any of its flags is given. Later ones win.
type When struct {
	Flags     string `toml:"flags"`
	Class     string `toml:"class"`
	Operands  string `toml:"operands"`
	Recursive string `toml:"recursive"`
	Host      bool   `toml:"host"`
	// Shift drops the first operand's role, as grep -e does.
	Shift bool `toml:"shift"`
}

// definition is a Program with what only built-in entries have.
type definition struct {
	Program
	// Aliases is true if the entry's names are one program, so that all have the first one's subcommands.
	Aliases bool `toml:"aliases"`
	// Code names the special case in [call.special].
	Code string `toml:"code"`
	// Repo is the action on the hosted repository.
	Repo model.Action `toml:"repo"`
	// Changes is "checkout" for a git command that changes files or the branch, and
	// "refs" for one that makes or renames branches and tags.
	Changes string `toml:"changes"`
	// Hooks are those of git's hooks that the command may run.
	Hooks string `toml:"hooks"`
	// Purpose is that of a networked command.
	Purpose string `toml:"purpose"`
	// Why is the reason given for a class that asks.
	Why string `toml:"why"`
}

// entry is a definition with all that it inherits.
type entry struct {
	definition
	// names are those under which its subcommands are looked up.
	names []string
	// roles holds the roles of each flag's values.
	roles map[string]string
	// open are the flags that end in *, without it.
	open []string
}

//go:embed table/*.toml
var tableFiles embed.FS

// section is the text of one built-in entry, and the first of its names.
type section struct{ name, body string }

// sections indexes the built-in table by its headers, so that a line pays for
// decoding only the entries that it uses.
var sections = sync.OnceValue(func() map[string]*section {
	index := make(map[string]*section, 1536)
	files, _ := tableFiles.ReadDir("table") // embedded, so they cannot fail
	for _, file := range files {
		text, _ := tableFiles.ReadFile("table/" + file.Name())
		for _, chunk := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n[\"")[1:] {
			header, body, _ := strings.Cut(chunk, "\"]\n")
			all := names(header)
			shared := &section{all[0], body}
			for _, name := range all {
				index[name] = shared
			}
		}
	}
	return index
})

func names(list string) (all []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			all = append(all, name)
		}
	}
	return all
}

// Table knows what programs do. It is safe for concurrent use.
type Table struct {
	user    map[string]Program
	entries sync.Map // name → *entry
}

// NewTable returns the built-in table with the user's entries, which have passed
// [Check]. An entry with a built-in name adds to the built-in one.
func NewTable(user map[string]Program) *Table {
	t := &Table{user: map[string]Program{}}
	for header, program := range user {
		for _, name := range names(header) {
			t.user[name] = program
		}
	}
	return t
}

// Check reports each mistake in the user's entries.
func Check(user map[string]Program, report func(header string, problem error)) {
	t := NewTable(user)
	seen := map[string]bool{}
	for _, header := range slices.Sorted(maps.Keys(user)) {
		for _, name := range names(header) {
			if seen[name] {
				report(header, fmt.Errorf("%s has two entries", name))
			} else if err := t.check(name, user[header]); err != nil {
				report(header, err)
			}
			seen[name] = true
		}
	}
}

func (t *Table) check(name string, p Program) error {
	used := []string{p.Operands}
	recursive := p.Recursive
	for _, when := range p.When {
		used = append(used, when.Operands)
		recursive += " " + when.Recursive
	}
	for _, list := range used {
		if strings.Count(list, "...") > 1 {
			return fmt.Errorf("only one role in %q may end in \"...\"", list)
		}
	}
	used = slices.AppendSeq(used, maps.Keys(p.Flags))
	for _, field := range [][3]string{
		{"role", strings.ReplaceAll(strings.Join(used, " "), "...", ""), roleNames},
		{"syntax", p.Syntax, "whole ordered dashes"},
		{"value of recursive", recursive, "yes links"},
	} {
		for value := range strings.FieldsSeq(field[1]) {
			if !in(value, field[2]) {
				return fmt.Errorf("unknown %s %q%s", field[0], value, suggest.Hint(value, strings.Fields(field[2])))
			}
		}
	}
	_, err := t.resolve(name, 0)
	return err
}

func (t *Table) has(name string) bool {
	_, user := t.user[name]
	_, builtIn := sections()[name]
	return user || builtIn
}

// lookup returns an entry, or nil.
func (t *Table) lookup(name string) *entry {
	if !t.has(name) {
		return nil
	}
	e, _ := t.resolve(name, 0) // Check has seen the user's entries, and a test the others
	return e
}

func (t *Table) resolve(name string, depth int) (*entry, error) {
	if e, ok := t.entries.Load(name); ok {
		return e.(*entry), nil
	}
	if !t.has(name) {
		return nil, fmt.Errorf("like names %q, which has no entry", name)
	}
	if depth > 16 {
		return nil, errors.New("like leads in a circle")
	}
	e := &entry{names: []string{name}, roles: map[string]string{}}
	var layers []definition
	if s, ok := sections()[name]; ok {
		var d definition
		if _, err := toml.Decode(s.body, &d); err != nil {
			return nil, err
		}
		layers = append(layers, d)
		if d.Aliases {
			e.names = append(e.names, s.name)
		}
	}
	if p, ok := t.user[name]; ok {
		layers = append(layers, definition{Program: p})
	}
	for _, d := range layers {
		for _, like := range names(d.Like) {
			base, err := t.resolve(like, depth+1)
			if err != nil {
				return nil, err
			}
			e.add(base.definition)
			maps.Copy(e.roles, base.roles)
			e.names = append(e.names, base.names...)
			e.open = append(e.open, base.open...)
		}
		e.add(d)
	}
	t.entries.Store(name, e)
	return e, nil
}

// add lays a definition over the entry.
func (e *entry) add(d definition) {
	e.Class = cmp.Or(d.Class, e.Class)
	e.Operands = cmp.Or(d.Operands, e.Operands)
	e.Default = cmp.Or(d.Default, e.Default)
	e.Recursive = cmp.Or(d.Recursive, e.Recursive)
	e.Extensions = cmp.Or(d.Extensions, e.Extensions)
	e.Syntax = cmp.Or(d.Syntax, e.Syntax)
	e.Code = cmp.Or(d.Code, e.Code)
	e.Repo = cmp.Or(d.Repo, e.Repo)
	e.Changes = cmp.Or(d.Changes, e.Changes)
	e.Hooks = cmp.Or(d.Hooks, e.Hooks)
	e.Purpose = cmp.Or(d.Purpose, e.Purpose)
	e.Why = cmp.Or(d.Why, e.Why)
	e.Host = e.Host || d.Host
	e.Settings += " " + d.Settings
	e.When = append(e.When, d.When...)
	for _, roles := range slices.Sorted(maps.Keys(d.Flags)) {
		for flag := range strings.FieldsSeq(d.Flags[roles]) {
			if prefix, ok := strings.CutSuffix(flag, "*"); ok {
				e.open = append(e.open, prefix)
			}
			e.roles[flag] = roles
		}
	}
	for _, when := range d.When {
		for flag := range strings.FieldsSeq(when.Flags) {
			e.roles[flag] = cmp.Or(e.roles[flag], "none")
		}
	}
}
