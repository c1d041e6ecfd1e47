package entities

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/shell"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/internal/model"
)

// Config is the part of knotrust.toml that says what calls touch.
type Config struct {
	// Labels holds each label's globs, which add to the built-in ones. "!" makes
	// an exception, and "~/" is the home folder.
	Labels map[string][]string `toml:"labels"`
	// Maps extend or override the built-in maps, tool by tool.
	Maps map[string]toolmap.Map `toml:"maps"`
	// Commands extend the table of programs that shell lines are read with.
	Commands map[string]shell.Program `toml:"commands"`
}

// Globs returns the globs of a label: the built-in ones that are the same on
// every machine, and then the project's own.
func (c Config) Globs(label string) []string {
	globs := paths.BuiltIn(model.Label(label))
	for _, glob := range c.Labels[label] {
		if !slices.Contains(globs, glob) {
			globs = append(globs, glob)
		}
	}
	return globs
}

func checkLabels(labels map[string][]string, report func(key []string, problem string)) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		for _, glob := range labels[name] {
			if err := paths.CheckGlob(glob); err != nil {
				report([]string{"labels", name}, fmt.Sprintf("labels.%s: %q %v", name, glob, err))
			} else if model.Label(name) == model.Knotrust && strings.HasPrefix(glob, "!") {
				report([]string{"labels", name}, "labels.knotrust: self-protection can be widened, but has no exceptions")
			}
		}
	}
}

// Check reports each mistake in the labels, maps and commands, with its TOML key.
func (c Config) Check(report func(key []string, problem string)) {
	checkLabels(c.Labels, report)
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
