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

// Lazy is a map whose tools are decoded one by one, on first use: a hook
// starts afresh for every call, and needs only one.
type Lazy struct {
	Rewrite bool
	tools   map[string]func() Tool
}

// builtin returns a built-in map, or an empty one. It relies on every tool
// there having a [tools.NAME] table of its own.
func builtin(name string) Lazy {
	text, _ := files.ReadFile("maps/" + name + ".toml")
	tables := strings.Split(string(text), "\n[tools.")
	m := Lazy{Rewrite: decode[Map](tables[0]).Rewrite, tools: map[string]func() Tool{}}
	for _, table := range tables[1:] {
		tool, body, _ := strings.Cut(table, "]")
		m.tools[tool] = sync.OnceValue(func() Tool { return decode[Tool](body) })
	}
	return m
}

func decode[T any](text string) (value T) {
	if _, err := toml.Decode(text, &value); err != nil {
		panic(fmt.Sprintf("a built-in map: %v", err))
	}
	return value
}

// Tool returns a tool, or the zero Tool, which accounts for no call.
func (m Lazy) Tool(name string) Tool {
	if load, ok := m.tools[name]; ok {
		return load()
	}
	return Tool{}
}

// Whole decodes every tool.
func (m Lazy) Whole() Map {
	whole := Map{Rewrite: m.Rewrite, Tools: map[string]Tool{}}
	for name, load := range m.tools {
		whole.Tools[name] = load()
	}
	return whole
}

// Catalog holds the built-in maps under a project's own. It is safe for concurrent use.
type Catalog map[string]func() Lazy

// NewCatalog returns the catalog for maps that passed [Check].
func NewCatalog(own map[string]Map) Catalog {
	c := Catalog{}
	for _, name := range slices.AppendSeq(builtinNames(), maps.Keys(own)) {
		c[name] = sync.OnceValue(func() Lazy {
			m := builtin(cmp.Or(own[name].Extends, name))
			m.Rewrite = m.Rewrite || own[name].Rewrite
			for tool, change := range own[name].Tools {
				changed := overlay(m.Tool(tool), change)
				m.tools[tool] = func() Tool { return changed }
			}
			return m
		})
	}
	return c
}

// overlay replaces a tool's effects only where the project describes some, so
// that listing a decimal does not unmap a tool.
func overlay(old, tool Tool) Tool {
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
	return tool
}
