package calls

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// CheckTool refuses a SERVER/TOOL that looks like a slip. A pinned server has
// only its pinned tools. A map may lag behind its server, so there a tool is
// refused only if the map has one with nearly its name. Any other name passes.
func CheckTool(p *config.Project, name string) error {
	server, tool, _ := strings.Cut(name, "/")
	if tool == "" || call(server, tool).Method {
		return nil
	}
	m, _ := p.Resolver.Map(p.MapName(server))
	known := slices.Collect(maps.Keys(m.Tools))
	pinned, isPinned := p.Lock.Servers[server]
	if isPinned {
		known = nil
		for _, t := range pinned.Tools {
			known = append(known, t.Name)
		}
	}
	hint := suggest.Hint(tool, known)
	if slices.Contains(known, tool) || !isPinned && hint == "" {
		return nil
	}
	return fmt.Errorf("the server %q has no tool %q%s", server, tool, hint)
}
