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
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// directShell is the direct call that takes a whole shell line.
const directShell model.Action = "shell"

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

// directArguments returns the arguments that a capability takes. Those that are
// not judged only carry what a driver writes.
func directArguments(action model.Action) []string {
	switch {
	case action == directShell:
		return []string{"command"}
	case action == model.WriteFiles:
		return []string{"path", "content"}
	case action.OnFiles():
		return []string{"path"}
	case action == model.Fetch:
		return []string{"url"}
	case action.Group() == model.ShellRun:
		return []string{"command_class", "command"}
	case action == model.Push:
		return []string{"repo", "branch", "force"}
	case action == model.CreatePR:
		return []string{"repo", "title", "body", "head", "base"}
	case action.OnRepos():
		return []string{"repo"}
	case action == model.ReadResources:
		return []string{"uri"}
	case action == model.GetPrompt:
		return []string{"name"}
	}
	return nil
}

// checkDirect refuses an argument that would be ignored, since the call would
// then be judged on something else than its caller meant.
func checkDirect(action model.Action, o args.Object) error {
	names := append(model.Capabilities(), directShell)
	if !slices.Contains(names, action) {
		return fmt.Errorf("%.80q is not a capability, nor SERVER/TOOL%s", action, suggest.Hint(action, names))
	}
	known := directArguments(action)
	for _, member := range o {
		switch kind := member.Value.Kind(); {
		case !slices.Contains(known, member.Name):
			return fmt.Errorf("%s has no argument %.80q; it takes: %s", action, member.Name, cmp.Or(strings.Join(known, ", "), "none"))
		case member.Name == "force" && args.Text(member.Value) != "true" && args.Text(member.Value) != "false":
			return errors.New(`the argument "force" must be true or false`)
		case member.Name != "force" && kind != '"' && kind != 'n':
			return fmt.Errorf("the argument %q must be a string", member.Name)
		}
	}
	return nil
}

// direct resolves a capability, or a shell line, that a host calls by name.
func (b *builder) direct(o args.Object) error {
	action := model.Action(b.call.Tool)
	if err := checkDirect(action, o); err != nil {
		return err
	}
	defer b.askIfUnsure()
	switch {
	case action == directShell:
		return b.only(o, "command", toolmap.Effect{Shell: "command"})
	case action == model.WriteFiles:
		return b.only(o, "path", toolmap.Effect{Write: "path"})
	case action.OnFiles():
		return b.only(o, "path", toolmap.Effect{Read: "path"})
	case action == model.Fetch:
		return b.only(o, "url", toolmap.Effect{Fetch: "url"})
	case action.Group() == model.ShellRun:
		return b.directCommand(action, o)
	case action.OnRepos():
		return b.directRepo(action, o)
	}
	return b.serverRequest(action, o)
}

// askIfUnsure stands in for mapped in a call that has no tool request.
func (b *builder) askIfUnsure() {
	if b.doubt != "" {
		b.unknown(b.call.Tool, b.doubt)
	}
}

func (b *builder) only(o args.Object, name string, e toolmap.Effect) error {
	if _, err := b.text(o, name, true); err != nil {
		return err
	}
	_, err := b.expand(toolmap.Tool{Effects: []toolmap.Effect{e}}, o, false)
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
	line, err := b.text(o, "command", false)
	if err != nil || line == "" {
		return err
	}
	return b.only(o, "command", toolmap.Effect{Shell: "command"})
}

func (b *builder) directRepo(action model.Action, o args.Object) error {
	repo := effect.Repo{Action: action}
	var hosted gitrepo.Hosted
	named := false
	for _, member := range o {
		text := args.Text(member.Value)
		switch {
		case member.Value.Kind() == 'n':
		case member.Name == "branch":
			repo.Branch = strings.TrimPrefix(text, "refs/heads/")
		case member.Name == "force":
			repo.Force = text == "true"
		case member.Name == "repo":
			hosted, named = parseRepo(text)
			if !named {
				return errors.New(`the argument "repo" must be host/owner/name, or owner/name on github.com`)
			}
		}
	}
	if !named {
		hosted, named = gitrepo.Remote(b.call.Dir, "origin")
	}
	if !named {
		checkout, _ := gitrepo.Find(b.call.Dir) // with no remote, the repository has no name
		hosted = checkout.Destination("origin")
	}
	repo.Host = hosted.Host
	repo.Owner = hosted.Owner
	repo.Name = hosted.Name
	b.repo(repo)
	return nil
}

// parseRepo reads host/owner/name, or owner/name on github.com.
func parseRepo(text string) (gitrepo.Hosted, bool) {
	parts := strings.Split(text, "/")
	if len(parts) == 2 {
		parts = append([]string{"github.com"}, parts...)
	}
	last := len(parts) - 1
	onlyDots := func(part string) bool { return strings.Trim(part, ".") == "" }
	if last < 2 || strings.Contains(text, "@") || slices.ContainsFunc(parts, onlyDots) {
		return gitrepo.Hosted{}, false
	}
	return gitrepo.Hosted{Host: parts[0], Owner: strings.Join(parts[1:last], "/"), Name: parts[last]}, true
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
		q := Request{Action: action, Resource: uid("Resource", b.call.Server+"/"+id)}
		b.add(q, "", types.RecordMap{"uri": types.String(uri)}, server)
		return b.effects(effect.Set{Files: b.filesOf(uri)})
	case model.GetPrompt:
		name, err := b.text(params, "name", true)
		if err != nil {
			return err
		}
		q := Request{Action: action, Resource: uid("Prompt", b.call.Server+"/"+name)}
		b.add(q, "", types.RecordMap{"name": types.String(name)}, server)
	default:
		b.add(Request{Action: action, Resource: server}, "", nil)
	}
	return nil
}
