package learn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// shape is how a rule narrows its action, and so what its values are.
type shape int

const (
	mappedTools   shape = iota // actions of one server
	unmappedTools              // the same
	paths                      // path ids
	programs                   // programs of one class
	hosts                      // hosts on one scheme and port
	toolsOn                    // tools that act on one server or repository
	resources                  // ids of one type
)

// head is what the requests of one rule share.
type head struct {
	agent, role string
	action      model.Action
	shape       shape
	// detail is the server, class or scheme. on is the type, or the resource, of the last two shapes.
	detail, port string
	on           types.EntityUID
}

// rule is one permit.
type rule struct {
	head
	values map[string]bool
	calls  int
	// last has been counted. sample is the shortest call, and sampled its request.
	last, sample *replay.Call
	sampled      *entities.Request

	id     string
	ignore []string
}

type ruleSet map[head]*rule

func (s ruleSet) add(c *replay.Call, q *entities.Request) {
	h := head{agent: c.Now.Agent, action: q.Action}
	kind, value := q.Resource.Type, string(q.Resource.ID)
	switch {
	case kind == "Tool":
		h.action, h.detail = model.ToolsCall, c.Was.Server
		if q.Why != "" {
			h.shape = unmappedTools
		}
	case kind == "Path":
		h.shape = paths
	case kind == "Command" && q.Action != model.RunNetworked:
		h.shape, h.detail = programs, attribute(q, "class")
		value = attribute(q, "program")
	case kind == "Url":
		h.shape, h.detail = hosts, attribute(q, "scheme")
		h.port = attribute(q, "port")
		value = attribute(q, "host")
	case (q.Action == model.ReadRemote || q.Action == model.WriteRemote) && c.Was.Server != "":
		h.shape, h.detail = toolsOn, value
		h.on = q.Resource
		value = string(c.Resolved.Tool.ID)
	default:
		h.shape, h.on.Type = resources, kind
	}
	h.role = h.roleAmong(c.Now.Roles)
	r := s[h]
	if r == nil {
		r = &rule{head: h, values: map[string]bool{}}
		s[h] = r
	}
	r.values[value] = true
	if r.last != c {
		r.last = c
		r.calls++
	}
	if r.sample == nil || len(c.Was.Arguments) < len(r.sample.Was.Arguments) {
		r.sample, r.sampled = c, q
	}
}

// roleAmong picks a role that the agent had, for a rule that does more than look,
// so that a profile without it stays read-only.
func (h head) roleAmong(held []string) string {
	wanted := []model.Role{model.CodeWriter}
	switch h.action {
	case model.ReadFiles, model.ReadRemote, model.ReadResources, model.GetPrompt:
		return ""
	case model.ToolsCall, model.RunLocal:
		if h.shape == mappedTools || h.shape == programs && (h.detail == "inspect" || h.detail == "files") {
			return "" // what these touch is judged apart
		}
	case model.RunTests:
		wanted = []model.Role{model.TestRunner, model.CodeWriter}
	case model.RunNetworked, model.Fetch, model.Push:
		wanted = []model.Role{model.NetworkRunner, model.CodeWriter}
	}
	for _, role := range append(model.Strings(wanted), held...) {
		if slices.Contains(held, role) {
			return role
		}
	}
	return ""
}

// named returns the rules in a fixed order, each with an id of its own.
func (s ruleSet) named(prefix string) []*rule {
	rules := slices.SortedFunc(maps.Values(s), func(a, b *rule) int {
		return cmp.Or(cmp.Compare(a.agent, b.agent), cmp.Compare(a.shape, b.shape), cmp.Compare(fmt.Sprint(a.head), fmt.Sprint(b.head)))
	})
	taken := map[string]bool{}
	for _, r := range rules {
		topic := strings.NewReplacer("repo.", "", "shell.run.", "run-", string(model.ToolsCall), "call").Replace(string(r.action))
		base := slug(prefix + " " + topic + " " + r.detail)
		r.id = base
		for n := 2; taken[r.id]; n++ {
			r.id = fmt.Sprintf("%s-%d", base, n)
		}
		taken[r.id] = true
	}
	return rules
}

// attribute returns a string, number or truth value that a request's resource has, as text.
func attribute(q *entities.Request, name types.String) string {
	resource, _ := q.Get(q.Resource)
	value, _ := resource.Attributes.Get(name)
	switch value := value.(type) {
	case types.Boolean:
		return value.String()
	case types.String:
		return string(value)
	case types.Long:
		return fmt.Sprint(int64(value))
	}
	return ""
}
