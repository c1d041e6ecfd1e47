package entities

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/shell"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/entities/internal/weburl"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
)

// builder gathers the requests of one call.
type builder struct {
	*Resolver
	call Call
	tool *toolEntity
	out  *Resolved
	// doubt is why the map does not account for the call.
	doubt string
	// feedsSecret is true if a command of the call reads a credential from its input.
	feedsSecret bool
	// seen holds the place of each request in out.
	seen map[requestKey]int
}

// requestKey tells requests apart. detail is what the resource's id leaves out.
type requestKey struct {
	action   model.Action
	detail   string
	resource types.EntityUID
}

func (b *builder) add(q Request, detail string, attributes types.RecordMap, parents ...types.EntityUID) {
	key := requestKey{q.Action, detail + strings.Join(model.Strings(q.Labels), "\x00"), q.Resource}
	if at, seen := b.seen[key]; seen {
		first := &b.out.Requests[at]
		first.UnseenCode = first.UnseenCode || q.UnseenCode
		first.Guarded = first.Guarded || q.Guarded
		return
	}
	if b.seen == nil {
		b.seen = map[requestKey]int{}
	}
	b.seen[key] = len(b.out.Requests)
	for _, label := range q.Labels {
		parents = append(parents, uid("Label", string(label)))
	}
	q.tool = b.tool
	q.resource = types.Entity{UID: q.Resource, Parents: types.NewEntityUIDSet(parents...), Attributes: types.NewRecord(attributes)}
	b.out.Requests = append(b.out.Requests, q)
}

// dirs returns where the server may resolve a relative path, the likeliest first.
func (b *builder) dirs() []string {
	dirs := slices.DeleteFunc(slices.Clone(b.call.Roots), func(root string) bool { return !filepath.IsAbs(root) })
	if !slices.Contains(dirs, b.call.Dir) {
		dirs = append(dirs, b.call.Dir)
	}
	return dirs
}

// expand adds the effects that a tool's description yields, and returns the
// arguments that were rewritten.
func (b *builder) expand(tool toolmap.Tool, arguments args.Object, rewrite bool) (args.Object, error) {
	if tool.Harmless && tool.Effects == nil && tool.Dir == "" {
		return nil, nil
	}
	result, err := tool.Expand(toolmap.Call{
		Arguments: arguments, Dirs: b.dirs(), Rewrite: rewrite, Sandbox: b.call.Sandbox,
		Workspace: b.workspace, Programs: b.programs,
	})
	if err != nil {
		return nil, err
	}
	b.doubt = result.Doubt
	for _, action := range result.ServerActions {
		b.add(Request{Action: action, Resource: uid("Server", b.call.Server)}, "", nil)
	}
	return result.Rewritten, b.effects(result.Set)
}

func (b *builder) effects(set effect.Set) error {
	if len(set.Commands)+len(set.Files)+len(set.URLs)+len(set.Repos) > effect.Max {
		return toolmap.ErrTooMany
	}
	b.feedsSecret = slices.ContainsFunc(set.Commands, func(c effect.Command) bool { return redact.ReadsSecret(c.Words) })
	for _, c := range set.Commands {
		b.command(c)
	}
	for _, text := range set.URLs {
		set.Files = append(set.Files, b.filesOf(text)...)
	}
	b.out.Written = append(b.out.Written, set.Swept...)
	b.out.Trees = append(b.out.Trees, set.Listed...)
	b.out.LeavesJob = b.out.LeavesJob || set.LeavesJob
	doubt, err := b.files(set.Files)
	if err != nil {
		return err
	}
	for _, text := range set.URLs {
		if u, err := weburl.Parse(text); err == nil {
			b.url(u)
		} else {
			doubt = cmp.Or(doubt, err.Error())
			b.url(weburl.URL{Scheme: "unknown", Path: "/"})
		}
	}
	for _, repo := range set.Repos {
		b.repo(repo)
	}
	if doubt != "" && len(set.Commands) > 0 {
		b.unknown(strings.Join(set.Commands[0].Words, " "), doubt)
	} else {
		b.doubt = cmp.Or(b.doubt, doubt)
	}
	if len(b.out.Requests) > effect.Max+1 {
		return toolmap.ErrTooMany
	}
	return nil
}

// filesOf returns the reads that a file: URI stands for.
func (b *builder) filesOf(uri string) (files []effect.File) {
	for _, name := range weburl.Files(uri) {
		for _, reading := range b.workspace.Readings(name, b.dirs()) {
			files = append(files, effect.File{Path: reading})
		}
	}
	return files
}

func (b *builder) files(files []effect.File) (doubt string, err error) {
	if len(files) == 0 {
		return "", nil
	}
	local := func(f effect.File) bool { return !f.Pushed }
	if b.call.NoFiles && slices.ContainsFunc(files, local) {
		return "", errors.New("the call touches files on another machine, which knotrust cannot check; run knotrust where the files are")
	}
	for _, f := range files {
		if err := paths.Check(f.Path); err != nil {
			return "", err
		}
	}
	survey := b.workspace.Survey(files)
	b.out.Written = append(b.out.Written, survey.Written...)
	b.out.Ways = append(b.out.Ways, survey.Ways...)
	b.out.Trees = append(b.out.Trees, survey.Trees...)
	asksForSecret := b.call.Server == "" && b.call.Tool == string(model.ReadSecrets)
	for _, t := range survey.Touches {
		if t.Access == effect.Write {
			b.path(model.WriteFiles, t)
			continue
		}
		if t.Access == effect.Read && (t.Has(model.Secret) || asksForSecret) {
			b.path(model.ReadSecrets, t)
		}
		b.path(model.ReadFiles, t)
	}
	return survey.Doubt, nil
}

func (b *builder) path(action model.Action, t paths.Touch) {
	id := validText(t.ID)
	q := Request{
		Action: action, Resource: uid("Path", id), Labels: t.Labels, Guarded: t.Guarded,
		Below: t.Below, Asked: t.Asked, Real: t.Real, Hint: t.Hint,
	}
	attributes := types.RecordMap{"path": types.String(id), "name": types.String(path.Base(id)), "exists": types.Boolean(t.Exists)}
	b.add(q, strconv.FormatBool(t.Exists), attributes, folders(id)...)
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (b *builder) unknown(text, why string) {
	for _, c := range shell.Unknown(text, why).Commands {
		b.command(c)
	}
}

func (b *builder) command(c effect.Command) {
	if c.NeedsHost {
		b.out.Contained = false
	}
	var program string
	var operands []types.Value
	for i, word := range c.Words {
		if i == 0 {
			program = word
		} else {
			operands = append(operands, types.String(word))
		}
	}
	id := redact.Words(c.Words)
	if b.feedsSecret {
		id = redact.Printed(c.Words)
	}
	q := Request{
		Action: c.Action, Resource: uid("Command", validText(id)),
		Guarded: c.Authority, Why: c.Why, Hint: c.Hint, UnseenCode: c.UnseenCode,
	}
	if c.Authority {
		q.Labels = []model.Label{model.Knotrust}
	}
	detail := strings.Join(append([]string{c.Class, c.Purpose}, c.Words...), "\x00")
	b.add(q, detail, types.RecordMap{
		"program": types.String(program),
		"args":    types.NewSet(operands...),
		"text":    types.String(validText(strings.Join(c.Words, " "))),
		"class":   types.String(c.Class),
		"purpose": types.String(c.Purpose),
	})
}

func (b *builder) url(u weburl.URL) {
	id, _ := redact.Text(u.String())
	b.add(Request{Action: model.Fetch, Resource: uid("Url", id)}, u.Path, types.RecordMap{
		"scheme": types.String(u.Scheme), "host": types.String(u.Host), "port": types.Long(u.Port), "path": types.String(u.Path),
	}, domains(u.Host)...)
}

// repo lowers the names, since hosting services ignore their case. A folder keeps it.
func (b *builder) repo(r effect.Repo) {
	host := strings.ToLower(r.Host)
	owner := validText(r.Owner)
	name := validText(r.Name)
	if host != "" {
		owner = strings.ToLower(owner)
		name = strings.ToLower(name)
	}
	q := Request{Action: r.Action, Resource: uid("Repo", host+"/"+owner+"/"+name)}
	b.add(q, strconv.FormatBool(r.Force)+r.Branch, types.RecordMap{
		"host":   types.String(host),
		"owner":  types.String(owner),
		"name":   types.String(name),
		"branch": types.String(validText(r.Branch)),
		"force":  types.Boolean(r.Force),
	})
}
