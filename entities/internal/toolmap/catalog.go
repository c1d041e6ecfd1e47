package toolmap

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
)

//go:embed maps/*.toml
var files embed.FS

func builtinNames() []string {
	entries, _ := files.ReadDir("maps") // embedded
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = strings.TrimSuffix(e.Name(), ".toml")
	}
	return names
}

func builtin(name string) (m Map, ok bool) {
	text, err := files.ReadFile("maps/" + name + ".toml")
	if err != nil {
		return m, false
	}
	if err := toml.Unmarshal(text, &m); err != nil {
		panic(fmt.Sprintf("the built-in map %s: %v", name, err))
	}
	return m, true
}

// Catalog holds the built-in maps under a project's own. It decodes a map on
// first use, and is safe for concurrent use.
type Catalog map[string]func() Map

// NewCatalog returns the catalog for maps that passed [Check].
func NewCatalog(own map[string]Map) Catalog {
	c := Catalog{}
	for _, name := range slices.AppendSeq(builtinNames(), maps.Keys(own)) {
		c[name] = sync.OnceValue(func() Map {
			base, _ := builtin(cmp.Or(own[name].Extends, name))
			return overlay(base, own[name])
		})
	}
	return c
}

// overlay replaces a tool's effects only where the project describes some, so
// that listing a decimal does not unmap a tool.
func overlay(base, own Map) Map {
	m := Map{Extends: own.Extends, Rewrite: base.Rewrite || own.Rewrite, Tools: map[string]Tool{}}
	maps.Copy(m.Tools, base.Tools)
	for name, tool := range own.Tools {
		old := m.Tools[name]
		if tool.Effects == nil && !tool.Harmless {
			tool.Effects, tool.Harmless = old.Effects, old.Harmless
		}
		tool.Dir = cmp.Or(tool.Dir, old.Dir)
		if tool.Inert == nil {
			tool.Inert = old.Inert
		}
		if old.Defaults != nil {
			maps.Copy(old.Defaults, tool.Defaults)
			tool.Defaults = old.Defaults
		}
		m.Tools[name] = tool
	}
	return m
}
