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

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/internal/model/known"
	"github.com/knotrust/knotrust/internal/text/suggest"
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
	Rewrite  bool
	Rooted   bool
	Namesake string
	tools    map[string]func() Tool
}

// builtin returns a built-in map, or an empty one. It relies on every tool
// there having a [tools.NAME] table of its own.
func builtin(name string) Lazy {
	text, _ := files.ReadFile("maps/" + name + ".toml")
	tables := strings.Split(string(text), "\n[tools.")
	head := decode[Map](tables[0])
	m := Lazy{Rewrite: head.Rewrite, Rooted: head.Rooted, Namesake: head.Namesake, tools: map[string]func() Tool{}}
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

// Misfit says why the map cannot account for a call, whatever the values of its
// arguments. It is "" for a tool and arguments that the map knows.
func (m Lazy) Misfit(tool string, arguments args.Object) string {
	if m.tools == nil {
		return "no map says what this server's tools touch"
	}
	load, ok := m.tools[tool]
	if !ok {
		return fmt.Sprintf("the map has no tool %.80q%s", tool, suggest.Hint(tool, slices.Collect(maps.Keys(m.tools))))
	}
	return load().unknownArgument(arguments)
}

// Whole decodes every tool.
func (m Lazy) Whole() Map {
	whole := Map{Rewrite: m.Rewrite, Rooted: m.Rooted, Namesake: m.Namesake, Tools: map[string]Tool{}}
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
			m.Rooted = m.Rooted || own[name].Rooted
			m.Namesake = cmp.Or(own[name].Namesake, m.Namesake)
			for tool, change := range own[name].Tools {
				changed := overlay(m.Tool(tool), change)
				m.tools[tool] = func() Tool { return changed }
			}
			return m
		})
	}
	return c
}

// Find returns the map of that name, or else the one for a server that goes by it.
func (c Catalog) Find(name string) (Lazy, bool) {
	load, ok := c[name]
	if !ok {
		load, ok = c[known.MapByName(name)]
	}
	if !ok {
		return Lazy{}, false
	}
	return load(), true
}

// overlay replaces a tool's effects only where the project describes some, so
// that listing a decimal does not unmap a tool.
func overlay(old, tool Tool) Tool {
	if tool.Effects == nil && !tool.Harmless {
		tool.Effects = old.Effects
		tool.Harmless = old.Harmless
		if old.Plain != nil {
			tool.Plain = append(old.Arguments(), tool.Plain...)
		}
	}
	tool.Escaped = tool.Escaped || old.Escaped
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
