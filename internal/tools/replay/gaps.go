package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/redact"
)

// gapFinder tells whether the policies and maps look at the parts of a call that
// its record lacks.
type gapFinder struct {
	*config.Project
	// readers holds, by action, a policy that reads the resource's text, or "".
	readers map[string]string
}

func newGapFinder(p *config.Project) *gapFinder { return &gapFinder{p, map[string]string{}} }

// missingInput says what the answer depends on that is not in the log, or "".
func (f *gapFinder) missingInput(c *Call) string {
	for _, pointer := range c.Was.Redacted {
		path := slices.Collect(jsontext.Pointer(pointer).Tokens())
		what := "the arguments, which the log does not hold in full"
		if len(path) > 0 {
			what = fmt.Sprintf("the argument %q, which the log does not hold in full", path[0])
		}
		overlaps := func(read []string) bool {
			n := min(len(read), len(path))
			return slices.Equal(read[:n], path[:n])
		}
		if !c.Was.Method && slices.ContainsFunc(f.Set.Inputs(c.Was.Server+"/"+c.Was.Tool), overlaps) {
			return "a policy reads " + what
		}
		if !f.bearsOnEffects(c, path) {
			continue
		}
		if !sameEffects(c) {
			return "what it touches depends on " + what
		}
		for _, q := range c.Was.Requests {
			if id := f.textReader(q); id != "" {
				return fmt.Sprintf("the policy %q reads %s", id, what)
			}
		}
	}
	return ""
}

// bearsOnEffects reports whether the argument at path may bear on what the call touches.
func (f *gapFinder) bearsOnEffects(c *Call, path []string) bool {
	switch {
	case len(path) == 0:
		return true
	case c.Was.Method:
		return path[0] == "uri" || path[0] == "name"
	case c.Was.Server == "":
		return true
	}
	m, _ := f.Resolver.Map(cmp.Or(c.Was.Map, f.MapName(c.Was.Server)))
	tool := m.Tools[c.Was.Tool]
	names := []string{tool.Dir}
	for _, e := range tool.Effects {
		names = slices.Concat(names, e.Run, e.When, e.InURL,
			[]string{e.Read, e.List, e.Write, e.Chdir, e.Patch, e.Fetch, e.Links, e.Shell, e.Script, e.Repo, e.Only, e.From})
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, path[0]) })
}

// sameEffects reports whether what is left of the arguments yields the recorded requests.
func sameEffects(c *Call) bool {
	if c.Resolved == nil || c.Was.Server != "" && !c.Was.Method && c.Resolved.Requests[0].Why != "" {
		return false
	}
	return slices.EqualFunc(c.Was.Requests, c.Now.Requests, func(was, now audit.Request) bool {
		return was.Action == now.Action && was.Resource == now.Resource && (was.Resource.Type != "Path" || Whole(was.Resource.ID))
	})
}

// Whole reports whether a recorded id is the resource's own, neither redacted nor cut.
func Whole(id string) bool { return !strings.Contains(id, redact.Mark) && !strings.Contains(id, "…") }

// textReader returns a policy that looks at the text of a request's resource, if the log lacks some of it.
func (f *gapFinder) textReader(q audit.Request) string {
	if Whole(q.Resource.ID) {
		return ""
	}
	if _, ok := f.readers[q.Action]; !ok {
		f.readers[q.Action] = f.findReader(q.Action)
	}
	return f.readers[q.Action]
}

func (f *gapFinder) findReader(action string) string {
	request := policyast.ActionRequest(model.Action(action))
	for _, file := range f.Files.AllPolicies() {
		policies, _ := policyast.Parse(file.Name, file.Text) // the project has loaded them
		for _, p := range policies {
			clauses := policyast.Clauses(p.AST)
			never := slices.ContainsFunc(clauses, func(n ast.IsNode) bool { return request.Truth(n) == policyast.Never })
			if !never && slices.ContainsFunc(clauses, readsText) {
				return p.ID
			}
		}
	}
	return ""
}

// readsText looks for the attributes that keep what an id has redacted.
func readsText(clause ast.IsNode) (found bool) {
	ast.Inspect(ast.NewNode(clause), func(n ast.IsNode) bool {
		if access, ok := n.(ast.NodeTypeAccess); ok && slices.Contains([]types.String{"text", "args", "path", "uri"}, access.Value) {
			found = true
		}
		return !found
	})
	return found
}
