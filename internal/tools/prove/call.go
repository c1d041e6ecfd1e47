package prove

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/text/shellword"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// realize looks for a call that the gate would turn into a wanted request. It
// returns that request, and the check line that makes it.
func (p *Prover) realize(q question, r symbolic.Request) (symbolic.Request, string) {
	inputs := func(action string) (all [][]string) {
		for _, set := range q.rules {
			all = append(all, set.set.Inputs(action)...)
		}
		return all
	}
	for _, call := range p.candidates(r) {
		if call.Server != "" {
			var known bool
			call.Schema, known = p.pinned(call.Server + "/" + call.Tool)
			if !known {
				continue
			}
			call.Map = p.project.MapName(call.Server)
			for _, root := range p.project.Servers[call.Server].Roots {
				call.Roots = append(call.Roots, p.project.Files.Abs(root))
			}
		}
		call.Sandbox = bool(symbolic.Field[types.Boolean](r.Context, "contained"))
		resolved, err := p.project.Resolver.Resolve(call, inputs)
		if err != nil {
			continue
		}
		for i := range resolved.Requests {
			if request := &resolved.Requests[i]; request.Guarded || !q.world.Covers(request.Action) {
				continue
			}
			made := within(r, resolved, i)
			if !q.wanted(made) {
				continue
			}
			if made, flags, ok := p.identify(made, q.wanted); ok {
				if resolved.Contained {
					flags = append(flags, "--contained")
				}
				return made, shellLine(slices.Concat([]string{"knotrust", "check"}, flags, callWords(call)))
			}
		}
	}
	return r, ""
}

// within returns r as one request of a call, whose other requests count as done.
func within(r symbolic.Request, call *entities.Resolved, i int) symbolic.Request {
	actions, count := r.History()
	done := slices.DeleteFunc(actions.Slice(), types.String(r.Action).Equal)
	for j, other := range call.Requests {
		done = append(done, types.String(other.Action))
		if j != i && other.Action == call.Requests[i].Action {
			count++
		}
	}
	return r.Resolved(call, &call.Requests[i]).After(types.NewSet(done...), count)
}

// identify finds flags for the agent, its task and its roles. A profile is always
// in force, so the request may gain that one's roles.
func (p *Prover) identify(r symbolic.Request, wanted func(symbolic.Request) bool) (_ symbolic.Request, flags []string, ok bool) {
	c := p.project
	roles := parents(r.Principal, "Role")
	if agent := string(r.Principal.UID.ID); agent != c.Agent {
		if agent == "" {
			agent = "other"
		}
		r.Principal.UID.ID = types.String(agent)
		flags = []string{"--agent", agent}
	}
	if task := symbolic.Field[types.String](r.Context, "task_id"); task != "" {
		flags = append(flags, "--task", string(task))
	}
	profiles := c.ProfileNames()
	slices.SortStableFunc(profiles, func(a, b string) int { return cmp.Compare(len(c.Profiles[a]), len(c.Profiles[b])) })
	for _, profile := range profiles {
		var held []types.EntityUID
		for _, role := range slices.Concat(roles, c.Profiles[profile]) {
			held = append(held, types.NewEntityUID("Role", types.String(role)))
		}
		r.Principal.Parents = types.NewEntityUIDSet(held...)
		if !wanted(r) {
			continue
		}
		flags = append(flags, "--profile", profile)
		for _, role := range roles {
			if !slices.Contains(c.Profiles[profile], role) {
				flags = append(flags, "--role", role)
			}
		}
		return r, flags, c.CheckRoles(roles) == nil && !strings.Contains(strings.Join(flags, ""), "\x00")
	}
	return r, nil, false
}

// callWords spells a call as check takes it.
func callWords(call entities.Call) (words []string) {
	if words = []string{call.Tool}; call.Server != "" {
		if words = []string{call.Server + "/" + call.Tool}; strings.HasPrefix(call.Server, "-") {
			words = slices.Insert(words, 0, "--")
		}
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(call.Arguments, &members) // it was made from a record
	pairs := slices.Clone(words)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := string(members[name])
		if text := strings.Trim(value, `"`); !json.Valid([]byte(text)) && !strings.Contains(text, `\`) {
			value = text
		} else if call.Server == "" { // a direct call would take the quotes for text
			return append(words, string(call.Arguments))
		}
		if name == "" || strings.ContainsAny(name, "=-{\x00") {
			return append(words, string(call.Arguments))
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		name, value, isPair := strings.Cut(word, "=")
		quoted[i] = shellword.Quote(word)
		if isPair && i > 0 && shellword.Quote(name) == name {
			quoted[i] = name + "=" + shellword.Quote(value)
		}
	}
	return strings.Join(quoted, " ")
}
