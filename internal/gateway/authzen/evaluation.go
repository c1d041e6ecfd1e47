package authzen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

// evaluation is one question. As AuthZEN asks, a member that is not used is
// ignored, whatever its type. A part that is not an object has no members.
type evaluation struct{ subject, action, resource, context rawjson.Object }

var (
	errOtherAgent = errors.New("only a token with serve.oidc.host_role may ask on behalf of another agent")
	errWrongType  = errors.New("the resource is of the wrong type")
)

// readEvaluation takes each part from own, or else from the batch's defaults.
func readEvaluation(own, defaults rawjson.Object) evaluation {
	part := func(name string) rawjson.Object {
		if rawjson.Absent(own.Value(name)) {
			return defaults.Child(name)
		}
		return own.Child(name)
	}
	return evaluation{part("subject"), part("action"), part("resource"), part("context")}
}

// identity returns whom the subject stands for. Only a host is believed.
func (e *evaluation) identity(who *identity.Caller, c *config.Config) (*gate.Identity, error) {
	id := e.subject.Text("id")
	if !who.Host {
		if own := cmp.Or(who.Agent, c.Agent); id != own {
			return nil, fmt.Errorf("subject.id must be %q: %w", own, errOtherAgent)
		}
		return &who.Identity, nil
	}
	var said struct {
		Roles []string `json:"roles"`
		Task  string   `json:"task"`
		// Person started the agent, and cannot approve its calls.
		Person string `json:"person"`
	}
	if err := json.Unmarshal(e.subject.Child("properties").JSON(), &said); err != nil {
		return nil, errors.New("in subject.properties, roles must be a list of strings, and task and person must be strings")
	}
	if max(len(id), len(said.Task), len(said.Person)) > identity.MaxName {
		return nil, fmt.Errorf("the subject's id, task and person may each have up to %d bytes", identity.MaxName)
	}
	roles := slices.Compact(slices.Sorted(slices.Values(said.Roles)))
	return &gate.Identity{Agent: id, Task: said.Task, Roles: roles, By: cmp.Or(said.Person, who.By), Verified: true}, c.CheckRoles(roles)
}

// call returns what is asked about. With errWrongType it still names that.
func (e *evaluation) call() (entities.Call, error) {
	ofAction, ofResource := e.action.Child("properties"), e.resource.Child("properties")
	dir := e.context.Value("dir")
	switch {
	case e.subject.Text("type") == "" || e.subject.Text("id") == "":
		return entities.Call{}, errors.New("an evaluation needs a subject with a type and an id")
	case e.action.Text("name") == "":
		return entities.Call{}, errors.New("an evaluation needs an action with a name")
	case e.resource.Text("type") == "" || e.resource.Text("id") == "":
		return entities.Call{}, errors.New("an evaluation needs a resource with a type and an id")
	case ofAction.Child("arguments") != nil || e.context.Child("arguments") != nil: // ignoring them would judge another call
		return entities.Call{}, errors.New("a tool's arguments belong in resource.properties.arguments")
	case ofAction.Text("dir") != "" || ofResource.Text("dir") != "":
		return entities.Call{}, errors.New("the working directory belongs in context.dir")
	case !rawjson.Absent(dir) && dir.Kind() != '"':
		return entities.Call{}, errors.New("context.dir must be a string")
	}
	read := e.capabilityCall
	if name := e.action.Text("name"); name == "call" || model.Action(name) == model.ToolsCall {
		read = e.toolCall
	}
	call, err := read(strings.ToLower(e.resource.Text("type")), e.resource.Text("id"))
	call.Dir = rawjson.Unquote(dir)
	return call, err
}

func (e *evaluation) toolCall(kind, id string) (entities.Call, error) {
	const need = `the action "call" needs a resource of type "tool", whose id is SERVER/TOOL`
	if kind != "tool" {
		return entities.Call{Tool: string(model.ToolsCall)}, fmt.Errorf("%w: %s", errWrongType, need)
	}
	call, err := calls.Named(id)
	if err != nil || call.Server == "" {
		return call, errors.New(need)
	}
	properties := e.resource.Value("properties")
	if !rawjson.Absent(properties) && properties.Kind() != '{' {
		return call, errors.New("resource.properties must be an object, which holds the tool's arguments")
	}
	call.Arguments = []byte(e.resource.Child("properties").Value("arguments"))
	return call, nil
}

func (e *evaluation) capabilityCall(kind, id string) (entities.Call, error) {
	name := e.action.Text("name")
	call, err := calls.Named(name)
	if err != nil || call.Server != "" {
		capabilities := strings.Join(model.Strings(model.Capabilities()), ", ")
		return call, fmt.Errorf(`action.name must be "call", "shell" or a capability: %s`, capabilities)
	}
	if e.resource.Child("properties").Child("arguments") != nil {
		return call, fmt.Errorf("the action %q takes a resource without arguments", name)
	}
	call.Arguments = rawjson.Object{}.With(kind, rawjson.Quote(id)).JSON()
	if types := resourceTypes(model.Action(call.Tool)); !slices.Contains(types, kind) {
		return call, fmt.Errorf("%w: the action %q needs one of type %s, not %.40q", errWrongType, name, strings.Join(types, " or "), kind)
	}
	return call, nil
}

// resourceTypes returns what an action can be done to. Each type is also the name of the call's argument.
func resourceTypes(action model.Action) []string {
	switch {
	case action.OnFiles():
		return []string{"path"}
	case action.OnRepos():
		return []string{"repo"}
	case action == model.Fetch:
		return []string{"url"}
	case action.Group() == model.ShellRun:
		return []string{"command", "command_class"}
	case action == model.ReadResources:
		return []string{"uri"}
	case action == model.GetPrompt:
		return []string{"name"}
	case action == model.CreateSampling:
		return []string{"server"}
	}
	return []string{"command"}
}
