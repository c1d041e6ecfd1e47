// Package entities turns a call into the Cedar requests that judge it.
//
// A call of a server's or a host's tool yields one tool request, on
// Tool::"SERVER/TOOL", and one effect request for each file, command, URL or
// repository that it would touch. What a tool touches comes from its map.
// Resolving looks at the file system, and may ask git. It changes nothing, and
// runs nothing that a call or a repository names.
//
// What cannot be resolved is never dropped: it makes the tool's mapped
// attribute false or, in a shell line or a direct call, adds a shell.run.other
// request. The rest of that call is still judged.
package entities

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/shell"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/internal/model"
)

// Options describes a project. Paths are absolute.
type Options struct {
	Config Config
	// Workspace is the project's folder, Home the user's, and State knotrust's
	// private one. The last two may be empty.
	Workspace, Home, State string
	// Guarded are files and folders under self-protection, beside every
	// knotrust.toml and the hosts' settings.
	Guarded []string
	// Named, which may be nil, reports whether a policy for the capability names a
	// Path or a Label. A recursive call is judged on those that it would reach.
	Named func(capability model.Action, entity types.EntityUID) bool
	// Forbidden are the ids of the Paths that policies restrict. Those rules
	// also hold where a link at such a path leads.
	Forbidden []string
	// Fixed holds an organisation's labels. For each of them, its globs and the
	// built-in ones hold whatever Config.Labels excepts.
	Fixed map[string][]string
}

// Resolver resolves the calls of one project. It is safe for concurrent use.
type Resolver struct {
	workspace *paths.Workspace
	programs  *shell.Table
	maps      toolmap.Catalog

	mu      sync.Mutex
	schemas map[string]*args.Schema
}

// NewResolver returns a resolver, or the first mistake in the config.
func NewResolver(o Options) (*Resolver, error) {
	var err error
	keepFirst := func(_ []string, problem string) { err = cmp.Or(err, errors.New(problem)) }
	o.Config.Check(keepFirst)
	checkLabels(o.Fixed, keepFirst)
	if err != nil {
		return nil, err
	}
	workspace, err := paths.New(paths.Options{
		Root: o.Workspace, Home: o.Home, State: o.State, Guarded: o.Guarded,
		Labels: o.Config.Labels, Fixed: o.Fixed, Named: o.named, Forbidden: o.Forbidden,
	})
	if err != nil {
		return nil, err
	}
	return &Resolver{
		workspace: workspace,
		programs:  shell.NewTable(o.Config.Commands),
		maps:      toolmap.NewCatalog(o.Config.Maps),
		schemas:   map[string]*args.Schema{},
	}, nil
}

func (o Options) named(access effect.Access, kind, id string) bool {
	entity := uid(types.EntityType(kind), id)
	switch {
	case o.Named == nil:
		return false
	case access == effect.Write:
		return o.Named(model.WriteFiles, entity)
	}
	return o.Named(model.ReadFiles, entity) || o.Named(model.ReadSecrets, entity)
}

// Map returns a map, with the project's changes. The caller must not modify it.
func (r *Resolver) Map(name string) (toolmap.Map, bool) {
	m, found := r.maps.Find(name)
	if !found {
		return toolmap.Map{}, false
	}
	return m.Whole(), true
}

// Maps returns the sorted names of the built-in maps and the project's own.
func (r *Resolver) Maps() []string { return slices.Sorted(maps.Keys(r.maps)) }

// SecretAmong returns those of the files that are secret. Their names are relative to the workspace, with "/".
func (r *Resolver) SecretAmong(names []string) []string { return r.workspace.SecretAmong(names) }

// Call is something that an agent wants to do.
type Call struct {
	// Server and Tool name the tool. With no Server, Tool is a capability, whose
	// argument is path, command_class, url or repo, or it is "shell", whose
	// argument is command. These yield no tool request.
	Server, Tool string
	// Arguments is a JSON object, or empty.
	Arguments json.RawMessage
	// Dir is the absolute working directory; the default is the workspace.
	Dir string
	// Map names the map to use; the default is the one named Server.
	Map string
	// Recognised is what the server's command or URL says of it, whatever a
	// configuration does. An organisation's forbids are judged by that.
	Recognised struct {
		Map   string
		Roots []string
	}
	// Method marks an MCP request other than tools/call. Tool is then
	// "resources/read", "resources/subscribe", "prompts/get" or
	// "sampling/createMessage", Arguments its params, and there is no tool request.
	Method bool
	// Roots are the absolute folders that the server resolves relative paths
	// against, if known.
	Roots []string
	// Rewrite promises that [Resolved.Arguments] is what the server will get.
	// Without it, every reading of a path is judged.
	Rewrite bool
	// NoFiles says that the server's files are not on this machine, which makes
	// a call that touches one an error.
	NoFiles bool
	// Sandbox promises that the call runs in the sandbox if [Resolved.Contained] says so.
	Sandbox bool
	// Schema is the tool's pinned inputSchema, if any.
	Schema json.RawMessage
}

// Resolved is a call as policies see it.
type Resolved struct {
	// Requests holds the tool request, then the effects, without duplicates. It is never empty.
	Requests []Request
	// Tool is context.tool.
	Tool types.EntityUID
	// Input is context.input, for the tool request only.
	Input types.Record
	// Arguments is what to forward: the call's own slice, unless paths were rewritten.
	Arguments json.RawMessage
	// Hashed is Arguments without the members named in Inert.
	Hashed json.RawMessage
	Inert  []string
	// Dir is the working directory.
	Dir string
	// Written holds, sorted, the real absolute path of each file or folder that the
	// call would create, change or remove.
	Written []string
	// Ways holds, sorted, the real paths that the call passes on the way to its files, and Trees
	// the folders that it may go into. A link that changes there changes what the call does.
	Ways, Trees []string
	// LeavesJob is true if a command may go on after the call has ended.
	LeavesJob bool
	// Contained is context.contained: the door has a sandbox, and the call can work in it.
	Contained bool
}

// Resolve returns the requests of a call. inputs, which may be nil, returns the
// paths below context.input that policies mention for a tool's action; only
// those are converted, and an empty path stands for all.
//
// Every error is the caller's bad input, and says how to mend it.
func (r *Resolver) Resolve(call Call, inputs func(action string) [][]string) (*Resolved, error) {
	call.Dir = cmp.Or(call.Dir, r.workspace.Root())
	switch {
	case call.Tool == "":
		return nil, errors.New("the call names no tool")
	case strings.Contains(call.Server, "/"):
		return nil, fmt.Errorf("the server name %.80q has a slash in it; choose another", call.Server)
	case !filepath.IsAbs(call.Dir):
		return nil, fmt.Errorf("the working directory %.200q is not an absolute path", call.Dir)
	}
	arguments, err := args.Parse(call.Arguments)
	if err != nil {
		return nil, err
	}
	b := &builder{Resolver: r, call: call, tool: newTool(call.Server, call.Tool)}
	b.out = &Resolved{Arguments: call.Arguments, Hashed: call.Arguments, Dir: call.Dir, Tool: b.tool.id, Contained: call.Sandbox}
	switch {
	case call.Method:
		err = b.method(arguments)
	case call.Server == "":
		err = b.direct(arguments)
	default:
		err = b.callTool(arguments, inputs)
	}
	if err != nil {
		return nil, err
	}
	b.tool.mapped = b.doubt == ""
	for _, paths := range []*[]string{&b.out.Written, &b.out.Ways, &b.out.Trees} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return b.out, nil
}

// schema parses a pinned schema once.
func (r *Resolver) schema(raw []byte) *args.Schema {
	if len(raw) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, ok := r.schemas[string(raw)]
	if !ok {
		if len(r.schemas) > 10_000 {
			clear(r.schemas)
		}
		s = args.ParseSchema(raw)
		r.schemas[string(raw)] = s
	}
	return s
}
