package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
)

// webHost is the URLs on a host, which may be a pattern.
type webHost struct {
	host string
	// scheme, if it is not "", and caller narrow a permit. caller is a condition on context.tool.
	scheme, caller string
	// fetch returns the call that fetches a URL.
	fetch func(url string) call
}

func (w webHost) policies(allows bool) []policy {
	p := policy{
		topic: "fetch " + w.host, action: isAction(model.Fetch), resource: "resource",
		when: []string{matches("resource.host", w.host)},
		hits: []call{w.fetch("https://" + example(w.host) + "/"), w.fetch("http://" + example(w.host) + "/")},
	}
	if allows {
		p.when = append(p.when, w.caller)
		p.miss = w.fetch("https://" + example(w.host) + ".example.org/")
	}
	if allows && w.scheme != "" {
		p.when = append(p.when, matches("resource.scheme", w.scheme))
	}
	return []policy{p}
}

// ownTools are whole tools of Claude Code, which only a forbid names.
type ownTools struct {
	names []string
	hit   call
}

func (o ownTools) policies(bool) []policy {
	return []policy{{topic: o.names[0], action: "action in " + set("Action", o.names...), resource: "resource", hits: []call{o.hit}}}
}

// serverTools are the tools of an MCP server whose names fit a pattern.
type serverTools struct {
	server, tool string
	// isKnown is true if the configuration, the lock or a map names the server.
	isKnown bool
	// anyMapped is true if the server's map has some of the tools. Then asked
	// holds those of their effects that a permit lifts, and hits has calls with them.
	anyMapped bool
	asked     []model.Action
	hits      []call
}

// lookUp notes what the project knows of the tools.
func (s *serverTools) lookUp(p *config.Project) {
	m, hasMap := p.Resolver.Map(p.MapName(s.server))
	_, isPinned := p.Lock.Servers[s.server]
	_, isConfigured := p.Servers[s.server]
	s.isKnown = hasMap || isPinned || isConfigured
	start, isPrefix := strings.CutSuffix(s.tool, wildcard)
	for _, name := range slices.Sorted(maps.Keys(m.Tools)) {
		tool := m.Tools[name]
		isMeant := name == s.tool || isPrefix && strings.HasPrefix(name, start)
		if !isMeant || !tool.Harmless && tool.Effects == nil {
			continue
		}
		s.anyMapped = true
		hit := call{name: s.server + "/" + name}
		for _, e := range tool.Effects {
			// Files, commands and merges stay judged as before.
			switch {
			case e.Fetch != "":
				s.note(model.Fetch, callWith(hit.name, e.Fetch, "https://example.org/"))
			case e.Action != model.WriteRemote && e.Action != model.CreatePR:
			case e.Repo != "":
				s.note(e.Action, call{hit.name, map[string]string{"owner": "o", "repo": "r"}})
			default:
				s.note(e.Action, hit)
			}
		}
	}
}

func (s *serverTools) note(action model.Action, hit call) {
	s.hits = append(s.hits, hit)
	if !slices.Contains(s.asked, action) {
		s.asked = append(s.asked, action)
	}
}

// condition returns the condition that a Tool is one of them.
func (s *serverTools) condition(tool string) string {
	condition := tool + " in " + entity("Server", s.server)
	if s.tool != wildcard {
		condition += " && " + matches(tool+".name", s.tool)
	}
	return condition
}

func (s *serverTools) policies(allows bool) []policy {
	p := policy{topic: s.server + " " + s.tool, role: model.CodeWriter, resource: "resource"}
	if !s.isKnown {
		p.lintRules = []string{"unpinned-tool"}
	}
	switch {
	case !allows || !s.anyMapped:
		p.action = inGroup(model.ToolsCall)
		p.when = []string{s.condition("resource")}
		p.hits = append(slices.Clip(s.hits), call{name: s.server + "/" + example(s.tool)})
		p.miss = call{name: s.server + "x/" + example(s.tool)}
	case s.asked == nil:
		return nil
	default: // a mapped call passes already, and one that the map cannot account for must still ask
		p.action = "action in " + set("Action", model.Strings(s.asked)...)
		p.when = []string{s.condition("context.tool")}
		p.hits = s.hits
	}
	return []policy{p}
}
