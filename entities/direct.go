package entities

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// text returns a string argument, or "" for an optional one that is absent.
func (b *builder) text(o args.Object, name string, required bool) (string, error) {
	value, err := o.Get(name)
	switch {
	case err != nil:
		return "", err
	case value == nil && required:
		return "", fmt.Errorf("%s needs the argument %q", b.call.Tool, name)
	case value != nil && value.Kind() != '"':
		return "", fmt.Errorf("the argument %q must be a string", name)
	}
	return args.Text(value), nil
}

// direct resolves a capability, or a shell line, that a host calls by name.
func (b *builder) direct(o args.Object) error {
	var err error
	switch name := model.Action(b.call.Tool); {
	case name == "shell":
		err = b.only(o, "command", Effect{Shell: "command"})
	case name == model.ReadFiles || name == model.ReadSecrets:
		err = b.only(o, "path", Effect{Read: "path"})
	case name == model.WriteFiles:
		err = b.only(o, "path", Effect{Write: "path"})
	case name == model.Fetch:
		err = b.only(o, "url", Effect{Fetch: "url"})
	case !slices.Contains(model.Capabilities(), name):
		err = fmt.Errorf("%.80q is not a capability, nor SERVER/TOOL%s", name, suggest.Hint(name, append(model.Capabilities(), "shell")))
	case name.Group() == model.ShellRun:
		err = b.directCommand(name, o)
	case name.OnRepos():
		err = b.directRepo(o)
	default:
		err = b.serverRequest(name, o)
	}
	b.askIfUnsure()
	return err
}

// askIfUnsure stands in for mapped in a call that has no tool request.
func (b *builder) askIfUnsure() {
	if b.doubt != "" {
		b.unknown(b.call.Tool, b.doubt)
	}
}

func (b *builder) only(o args.Object, name string, e Effect) error {
	if _, err := b.text(o, name, true); err != nil {
		return err
	}
	_, err := b.expand(Tool{Effects: []Effect{e}}, o, false)
	return err
}

func (b *builder) directCommand(action model.Action, o args.Object) error {
	usual := map[model.Action]string{model.RunNetworked: "network", model.RunOther: "other"}[action]
	class, err := b.text(o, "command_class", usual == "")
	if err != nil {
		return err
	}
	class = cmp.Or(class, usual)
	b.command(effect.Command{Action: action, Class: class, Words: []string{class}})
	// A line that comes along must not pass on the strength of its class.
	if line, err := b.text(o, "command", false); err != nil || line == "" {
		return err
	}
	return b.only(o, "command", Effect{Shell: "command"})
}

// directRepo takes repo as host/owner/name or owner/name; the default is the remote "origin".
func (b *builder) directRepo(o args.Object) error {
	text, err := b.text(o, "repo", false)
	if err != nil {
		return err
	}
	var repo effect.Repo
	parts := strings.Split(text, "/")
	if len(parts) == 2 {
		parts = append([]string{"github.com"}, parts...)
	}
	switch last := len(parts) - 1; {
	case text == "":
		repo, _ = gitrepo.Remote(b.call.Dir, "origin")
	case last < 2 || strings.Contains(text, "@") || slices.ContainsFunc(parts, func(p string) bool { return strings.Trim(p, ".") == "" }):
		return errors.New(`the argument "repo" must be host/owner/name, or owner/name on github.com`)
	default:
		repo = effect.Repo{Host: parts[0], Owner: strings.Join(parts[1:last], "/"), Name: parts[last]}
	}
	repo.Action = model.Action(b.call.Tool)
	b.repo(repo)
	return nil
}

// method resolves an MCP request other than tools/call.
func (b *builder) method(params args.Object) error {
	defer b.askIfUnsure()
	switch b.call.Tool {
	case "resources/read", "resources/subscribe":
		return b.serverRequest(model.ReadResources, params)
	case "prompts/get":
		return b.serverRequest(model.GetPrompt, params)
	case "sampling/createMessage":
		return b.serverRequest(model.CreateSampling, params)
	}
	return fmt.Errorf("knotrust cannot judge the method %.80q", b.call.Tool)
}

func (b *builder) serverRequest(action model.Action, params args.Object) error {
	server := uid("Server", b.call.Server)
	switch action {
	case model.ReadResources:
		uri, err := b.text(params, "uri", true)
		if err != nil {
			return err
		}
		id, _ := redact.Text(uri)
		b.add(Request{Action: action, Resource: uid("Resource", b.call.Server+"/"+id)}, "", types.RecordMap{"uri": types.String(uri)}, server)
		return b.effects(effect.Set{Files: b.filesOf(uri)})
	case model.GetPrompt:
		name, err := b.text(params, "name", true)
		if err != nil {
			return err
		}
		b.add(Request{Action: action, Resource: uid("Prompt", b.call.Server+"/"+name)}, "", types.RecordMap{"name": types.String(name)}, server)
	default:
		b.add(Request{Action: action, Resource: server}, "", nil)
	}
	return nil
}
