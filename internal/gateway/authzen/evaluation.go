package authzen

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

// evaluation is one question. As AuthZEN asks, unknown members are ignored.
type evaluation struct {
	Subject  *subject    `json:"subject"`
	Action   *action     `json:"action"`
	Resource *resource   `json:"resource"`
	Context  *properties `json:"context"`
}

type subject struct {
	Type       string `json:"type"`
	ID         string `json:"id"`
	Properties struct {
		Roles []string `json:"roles"`
		Task  string   `json:"task"`
		// Person started the agent, and cannot approve its calls.
		Person string `json:"person"`
	} `json:"properties"`
}

type action struct {
	Name       string     `json:"name"`
	Properties properties `json:"properties"`
}

type resource struct {
	Type       string     `json:"type"`
	ID         string     `json:"id"`
	Properties properties `json:"properties"`
}

type properties struct {
	Arguments jsontext.Value `json:"arguments"`
	Dir       string         `json:"dir"`
}

var errOtherAgent = errors.New("only a token with serve.oidc.host_role may ask on behalf of another agent")

// identity returns whom a subject stands for. Only a host is believed.
func (s *subject) identity(who *identity.Caller, c *config.Config) (*gate.Identity, error) {
	if !who.Host {
		if own := cmp.Or(who.Agent, c.Agent); s.ID != own {
			return nil, fmt.Errorf("subject.id must be %q: %w", own, errOtherAgent)
		}
		return &who.Identity, nil
	}
	said := s.Properties
	if max(len(s.ID), len(said.Task), len(said.Person)) > identity.MaxName {
		return nil, fmt.Errorf("the subject's id, task and person may each have up to %d bytes", identity.MaxName)
	}
	roles := slices.Compact(slices.Sorted(slices.Values(said.Roles)))
	return &gate.Identity{Agent: s.ID, Task: said.Task, Roles: roles, By: cmp.Or(said.Person, who.By), Verified: true}, c.CheckRoles(roles)
}

func (e *evaluation) call() (entities.Call, error) {
	context := cmp.Or(e.Context, new(properties))
	switch {
	case e.Subject == nil || e.Subject.Type == "" || e.Subject.ID == "":
		return entities.Call{}, errors.New("an evaluation needs a subject with a type and an id")
	case e.Action == nil || e.Action.Name == "":
		return entities.Call{}, errors.New("an evaluation needs an action with a name")
	case e.Resource == nil || e.Resource.Type == "" || e.Resource.ID == "":
		return entities.Call{}, errors.New("an evaluation needs a resource with a type and an id")
	case e.Action.Properties.Arguments != nil || context.Arguments != nil: // ignoring them would judge another call
		return entities.Call{}, errors.New("a tool's arguments belong in resource.properties.arguments")
	case e.Action.Properties.Dir != "" || e.Resource.Properties.Dir != "":
		return entities.Call{}, errors.New("the working directory belongs in context.dir")
	}
	call, err := e.Resource.call(e.Action.Name)
	call.Dir = context.Dir
	return call, err
}

func (r *resource) call(action string) (entities.Call, error) {
	kind := strings.ToLower(r.Type)
	if action == "call" || model.Action(action) == model.ToolsCall {
		call, err := calls.Named(r.ID)
		if kind != "tool" || err != nil || call.Server == "" {
			return call, errors.New(`the action "call" needs a resource of type "tool", whose id is SERVER/TOOL`)
		}
		call.Arguments = stdjson.RawMessage(r.Properties.Arguments)
		return call, nil
	}
	call, err := calls.Named(action)
	switch {
	case err != nil || call.Server != "":
		return call, fmt.Errorf(`action.name must be "call", "shell" or a capability: %s`, strings.Join(model.Strings(model.Capabilities()), ", "))
	case !slices.Contains([]string{"path", "url", "repo", "command", "command_class"}, kind) || r.Properties.Arguments != nil:
		return call, fmt.Errorf("the action %q needs a resource of type path, url, repo, command or command_class, without arguments", action)
	}
	call.Arguments, err = json.Marshal(map[string]string{kind: r.ID})
	return call, err
}
