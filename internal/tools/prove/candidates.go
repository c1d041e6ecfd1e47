package prove

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// candidates returns calls that may make a request like r, the most ordinary
// first. They are guesses, which are only ever resolved and judged.
func (p *Prover) candidates(r symbolic.Request) (calls []entities.Call) {
	argument, values := p.subjects(r)
	for _, value := range values {
		call := entities.Call{Tool: string(r.Action), Arguments: toJSON(types.NewRecord(types.RecordMap{argument: types.String(value)}))}
		if argument == "command" {
			call.Tool = "shell"
		}
		calls = append(calls, call)
	}
	if r.Action == model.Push {
		push := types.RecordMap{"repo": r.Resource.UID.ID}
		push["branch"] = symbolic.Field[types.String](r.Resource.Attributes, "branch")
		push["force"] = symbolic.Field[types.Boolean](r.Resource.Attributes, "force")
		calls = append(calls, entities.Call{Tool: string(r.Action), Arguments: toJSON(types.NewRecord(push))})
	}
	if r.Resource.UID.Type == "Command" {
		class := symbolic.Field[types.String](r.Resource.Attributes, "class")
		calls = append(calls, entities.Call{
			Tool: string(r.Action), Arguments: toJSON(types.NewRecord(types.RecordMap{"command_class": class})),
		})
	}
	tools := []string{string(r.Tool.UID.ID)}
	if r.Resource.UID.Type == "Tool" {
		values = []string{""}
		tools = []string{"example/tool", string(r.Action)}
		for _, t := range p.project.Tools() {
			tools = append(tools, t.Server+"/"+t.Name)
		}
	}
	for _, tool := range tools {
		if server, name, ok := strings.Cut(tool, "/"); ok {
			for _, value := range values {
				calls = append(calls, p.toolCalls(server, name, symbolic.Field[types.Record](r.Context, "input"), value)...)
			}
		}
	}
	return calls
}

// subjects returns the argument of a direct call for r, and values to try.
func (p *Prover) subjects(r symbolic.Request) (argument types.String, values []string) {
	id := string(r.Resource.UID.ID)
	text := func(name types.String, usual string) string {
		return cmp.Or(string(symbolic.Field[types.String](r.Resource.Attributes, name)), usual)
	}
	switch r.Resource.UID.Type {
	case "Path":
		return "path", p.paths(id, parents(r.Resource, "Label"))
	case "Command":
		words := []string{text("program", "example")}
		for _, arg := range sorted(symbolic.Field[types.Set](r.Resource.Attributes, "args")) {
			words = append(words, arg.String())
		}
		return "command", []string{
			"ls", "mkdir example", "git commit -m example", "go test ./...", "go build ./...", "go vet ./...",
			"curl https://example.org", "./example", "git fetch", "npm install", "git reset --hard",
			id, text("text", id), shellLine(words),
		}
	case "Url":
		host := text("host", "example.org")
		at := text("path", "/")
		port := symbolic.Field[types.Long](r.Resource.Attributes, "port")
		return "url", []string{
			"https://example.org/", "https://" + host + at, "https://example" + host + at, "https://example.org" + at,
			fmt.Sprintf("%s://%s:%d%s", text("scheme", "http"), host, port, at), fmt.Sprintf("http://example.org:%d%s", port, at),
		}
	case "Repo":
		return "repo", []string{
			"github.com/example/repo", text("host", "github.com") + "/" + text("owner", "example") + "/" + text("name", "repo"),
		}
	case "Resource":
		return "uri", []string{"example://item", text("uri", "")}
	case "Prompt":
		return "name", []string{"example", text("name", "")}
	case "Server":
		return "name", []string{"example"}
	}
	return "", nil
}

// paths returns plain paths, the solver's own, and some that have the labels.
func (p *Prover) paths(id string, labels []string) []string {
	paths := []string{"example.txt", "/example.txt", path.Join(id, "example.txt"), id}
	alternatives := regexp.MustCompile(`\{([^,}]*)[^}]*\}`)
	for _, name := range []string{"example.txt", path.Base(id)} {
		for _, label := range labels {
			for _, glob := range p.project.Globs(label) {
				if strings.HasPrefix(glob, "!") {
					continue
				}
				wildcards := strings.NewReplacer("**/", "", "**", name, "*", "example", "?", "x")
				sample := wildcards.Replace(alternatives.ReplaceAllString(glob, "$1"))
				paths = append(paths, sample, path.Join(id, sample), path.Join(path.Dir(id), sample))
			}
		}
	}
	if len(labels) > 1 { // one label often comes from the folder, and another from the name
		for _, sample := range slices.Clone(paths[:min(len(paths), 30)]) {
			for _, glob := range p.project.Globs(labels[len(labels)-1]) {
				paths = append(paths, path.Join(strings.TrimSuffix(glob, "**"), sample))
			}
		}
	}
	return paths
}

// toolCalls returns a call with just the input, and one that also has the
// arguments that the tool's map reads.
func (p *Prover) toolCalls(server, name string, input types.Record, subject string) []entities.Call {
	m, _ := p.project.Resolver.Map(p.project.MapName(server))
	filled := types.RecordMap{}
	for _, e := range m.Tools[name].Effects {
		usualValues := map[string]string{e.Read + e.List + e.Write: "src/example.txt", e.Fetch: "https://example.org/", e.Shell: "ls"}
		for argument, usual := range usualValues {
			if argument != "" && !strings.ContainsAny(argument, ".[") {
				filled[types.String(argument)] = types.String(cmp.Or(subject, usual))
			}
		}
		for part := range strings.SplitSeq(e.Repo, "/") {
			if strings.HasPrefix(part, "{") {
				filled[types.String(strings.Trim(part, "{}"))] = types.String("example")
			}
		}
	}
	maps.Insert(filled, input.All())
	calls := []entities.Call{{Server: server, Tool: name, Arguments: toJSON(types.NewRecord(filled))}}
	if len(filled) > input.Len() {
		calls = append(calls, entities.Call{Server: server, Tool: name, Arguments: toJSON(input)})
	}
	// The only way to leave out an argument that the schema requires is null.
	if schema, _ := p.pinned(server + "/" + name); schema != nil {
		members := map[string]json.RawMessage{}
		for _, mention := range p.rules.set.Inputs(server + "/" + name) {
			if len(mention) > 0 {
				members[mention[0]] = json.RawMessage("null")
			}
		}
		for argument, v := range filled {
			members[string(argument)] = toJSON(v)
		}
		if len(members) > len(filled) {
			calls = append(calls, entities.Call{Server: server, Tool: name, Arguments: marshal(members)})
		}
	}
	return calls
}
