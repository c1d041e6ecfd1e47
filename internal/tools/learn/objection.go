package learn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// objection says why nothing may be learned from a call, or "".
func objection(p *config.Project, c *replay.Call) string {
	for _, r := range []*audit.Record{c.Was, cmp.Or(c.Now, c.Was)} {
		for _, q := range r.Requests {
			if model.Action(q.Action) == model.ReadSecrets || slices.Contains(q.Labels, string(model.Secret)) {
				return "it touches a secret path"
			} else if slices.Contains(q.Labels, string(model.Protected)) {
				return "it touches a protected path"
			}
		}
	}
	switch {
	case c.PromptEnd == state.Declined:
		return "a person declined it at the host's prompt"
	case c.Was.Prompted && !c.Ran():
		return "the host asked a person, whose answer is not in the log"
	case !c.Ran():
		return "it was refused and did not run"
	case len(c.Was.Grants) > 0:
		return "it ran on a grant or an approval, which was not meant to last"
	case c.Unknown != "":
		return c.Unknown
	case c.Now == nil:
		return "no permit would lift its refusal: " + c.Was.Reason
	case c.Resolved == nil:
		return "no permit would lift its refusal: " + c.Now.Reason
	}
	for i := range c.Resolved.Requests {
		if why := requestObjection(p, c, i); why != "" {
			return why
		}
	}
	return ""
}

func requestObjection(p *config.Project, c *replay.Call, i int) string {
	q, answer := &c.Resolved.Requests[i], c.Now.Requests[i]
	for _, id := range answer.Policies {
		policy := p.Set.Policy(id)
		if policy == nil || policy.Forbid {
			return fmt.Sprintf("the policy %q forbids it, and a forbid always wins", id)
		}
	}
	kind, program := q.Resource.Type, attribute(q, "program")
	switch {
	case q.Action == model.RunOther && (!c.Resolved.Contained || attribute(q, "class") != "other"):
		return fmt.Sprintf("knotrust cannot tell what %.40q touches; describe it under [commands], or go on approving it", program)
	case q.Action == model.Push && attribute(q, "force") == "true":
		return "the push is forced"
	case writesRemoteByCommand(c, q):
		return remoteCommandObjection
	case q.Action == model.MergePR:
		return "merging is left to a person"
	case kind == "Url" && !strings.HasPrefix(attribute(q, "scheme"), "http"):
		return "it fetches something other than a web address"
	case kind == "Tool" && q.Why != "":
		return unmappedObjection(p, c, q)
	case kind != "Url" && (kind != "Command" || q.Action == model.RunNetworked) && !replay.Whole(answer.Resource.ID):
		return "what it touches holds a credential, or is too long to name"
	}
	return ""
}

const remoteCommandObjection = "a policy cannot tell this change to the remote from any other that a shell line makes, such as deleting it"

func writesRemoteByCommand(c *replay.Call, q *entities.Request) bool {
	isCommand := func(other entities.Request) bool { return other.Resource.Type == "Command" }
	return q.Action == model.WriteRemote && slices.ContainsFunc(c.Resolved.Requests, isCommand)
}

// reaching matches the names of arguments through which a tool could reach any file.
var reaching = sync.OnceValue(func() *regexp.Regexp {
	const words = `path|file|filename|filepath|dir|directory|directories|folder|cwd|destination|command|cmd|script`
	const camelWords = `Path|File|Dir|Directory|Folder|Command|Script`
	return regexp.MustCompile(`^(?i:(.*[^a-z])?(` + words + `)s?)([^a-z].*)?$|[a-z](` + camelWords + `)s?([^a-z]|$)`)
})

// unmappedObjection judges a tool that would be permitted whatever its arguments.
func unmappedObjection(p *config.Project, c *replay.Call, q *entities.Request) string {
	m, _ := p.Resolver.Map(cmp.Or(c.Was.Map, p.MapName(c.Was.Server)))
	if len(m.Tools[c.Was.Tool].Effects) > 0 {
		return "its map does not account for it: " + q.Why
	}
	var arguments map[string]json.RawMessage
	if len(c.Was.Arguments) > 0 && json.Unmarshal(c.Was.Arguments, &arguments) != nil {
		return "the log does not hold its arguments"
	}
	for name := range arguments {
		if reaching().MatchString(name) || slices.Contains([]string{"code", "expression", "function", "program"}, name) {
			return "it takes a path, a command or code that no map describes, so a permit would cover every file; give the server a map"
		}
	}
	return ""
}
