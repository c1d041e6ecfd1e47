package entities

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/shell"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
)

// Config is the part of knotrust.toml that says what calls touch.
type Config struct {
	// Labels holds each label's globs. "!" makes an exception, and "~/" is the home folder.
	Labels map[string][]string `toml:"labels"`
	// Maps extend or override the built-in maps, tool by tool.
	Maps map[string]Map `toml:"maps"`
	// Commands extend the table of programs that shell lines are read with.
	Commands map[string]Program `toml:"commands"`
}

// The tables of [Config]; docs/maps.md and docs/shell.md describe them.
type (
	// Map describes the tools of one server or host.
	Map = toolmap.Map
	// Tool describes one tool of a Map.
	Tool = toolmap.Tool
	// Effect is one thing that a Tool does.
	Effect = toolmap.Effect
	// Program is one entry of the command table.
	Program = shell.Program
)

// Check reports each mistake in the labels, maps and commands, with its TOML key.
func (c Config) Check(report func(key []string, problem string)) {
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		for _, glob := range c.Labels[name] {
			if err := paths.CheckGlob(glob); err != nil {
				report([]string{"labels", name}, fmt.Sprintf("labels.%s: %q %v", name, glob, err))
			} else if name == paths.Knotrust && strings.HasPrefix(glob, "!") {
				report([]string{"labels", name}, "labels.knotrust: self-protection can be widened, but has no exceptions")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Maps)) {
		toolmap.Check(c.Maps[name], func(key []string, problem string) {
			key = append([]string{"maps", name}, key...)
			report(key, strings.Join(key, ".")+": "+problem)
		})
	}
	shell.Check(c.Commands, func(header string, problem error) {
		report([]string{"commands", header}, fmt.Sprintf("commands.%q: %v", header, problem))
	})
}
