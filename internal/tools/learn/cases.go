package learn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/replay"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

// casesText returns a case for each rule, and some for what must stay refused.
// It keeps those that pass in p, where other policies may allow more.
func casesText(p *config.Project, rules []*rule) string {
	var texts []string
	keep := func(name string, s suite.Step) bool {
		c := suite.Case{Name: name, Step: s}
		passed := suite.Run(p, c).Passed
		if passed && !slices.Contains(texts, caseText(c)) {
			texts = append(texts, caseText(c))
		}
		return passed
	}
	for _, r := range rules {
		s := identity(p, r.sample)
		s.Outcome, s.Policy = audit.Allow, r.id
		// A path alone keeps a file's content out of the case.
		if r.shape != paths || !keep(r.id, onPath(s, r.action, string(r.sampled.Resource.ID))) {
			keep(r.id, asCalled(p, s, r.sample))
		}
	}
	for _, r := range rules {
		if r.shape != paths {
			continue
		}
		verb := "written"
		if r.action == model.ReadFiles {
			verb = "read"
		}
		s := identity(p, r.sample)
		s.Outcome = suite.Refuse
		keep("another path is not "+verb, onPath(s, r.action, "never-seen/file.txt"))
		folders, _ := gather(r.values)
		keep("a secret is not "+verb, onPath(s, r.action, append(folders, ".")[0]+"/.env"))
	}
	if len(texts) == 0 {
		return ""
	}
	heading := fmt.Sprintf("# Drafted by \"knotrust learn\". Run these with: knotrust test\nversion = %d\n\n", suite.Version)
	return heading + strings.Join(texts, "\n")
}

// identity returns a step by the agent of a call, without what the configuration says anyway.
func identity(p *config.Project, c *replay.Call) (s suite.Step) {
	if c.Now.Agent != p.Agent {
		s.Agent = c.Now.Agent
	}
	if _, ok := p.Profiles[c.Was.Profile]; ok && c.Was.Profile != p.Profile {
		s.Profile = c.Was.Profile
	}
	given := p.Profiles[cmp.Or(s.Profile, p.Profile)]
	s.Roles = slices.DeleteFunc(slices.Clone(c.Now.Roles), func(role string) bool {
		return slices.Contains(given, role) || !slices.Contains(p.RoleNames(), role)
	})
	return s
}

func onPath(s suite.Step, action model.Action, id string) suite.Step {
	s.Call = string(action)
	s.Arguments, _ = json.Marshal(map[string]string{"path": id}) // any string has a JSON form
	return s
}

// asCalled returns the logged call, with paths that hold in any clone.
func asCalled(p *config.Project, s suite.Step, c *replay.Call) suite.Step {
	s.Call, s.Map = gate.CallName(c.Was.Server, c.Was.Tool), c.Was.Map
	s.Contained = c.Was.Contained
	if s.Map == p.MapName(c.Was.Server) {
		s.Map = ""
	}
	top := p.Dir
	dir := replay.MovePath(cmp.Or(c.Request.Dir, p.Dir), p.Dir, ".")
	switch {
	case dir == ".":
		top = "."
	case !filepath.IsAbs(dir):
		s.Dir = filepath.ToSlash(dir)
		top = strings.Repeat("../", strings.Count(s.Dir, "/")) + ".."
	}
	s.Arguments = suite.Arguments(replay.MoveArguments(c.Request.Arguments, p.Dir, top))
	return s
}

func caseText(c suite.Case) string {
	text := "[[case]]\n" + member("name", c.Name) + member("agent", c.Agent) + member("profile", c.Profile)
	if len(c.Roles) > 0 {
		text += encoded("roles", c.Roles)
	}
	text += member("call", c.Call) + member("map", c.Map) + member("dir", c.Dir)
	if c.Contained {
		text += "contained = true\n"
	}
	arguments := string(c.Arguments)
	if arguments != "" && !strings.Contains(arguments, "'") && redact.Visible(arguments) == arguments {
		text += "arguments = '" + arguments + "'\n"
	} else {
		text += member("arguments", escapeHidden(arguments))
	}
	return text + member("outcome", string(c.Outcome)) + member("policy", c.Policy)
}

// escapeHidden returns the same JSON, with no character that could steer a terminal.
func escapeHidden(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r <= '~' || redact.Visible(string(r)) == string(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func member(key, value string) string {
	if value == "" {
		return ""
	}
	return encoded(key, value)
}

func encoded[T string | []string](key string, value T) string {
	line, _ := toml.Marshal(map[string]T{key: value}) // any string has a TOML form
	return string(line)
}
