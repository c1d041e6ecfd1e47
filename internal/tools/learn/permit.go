package learn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// permit allows one action on one resource, to the agent that asked.
type permit struct {
	agent    string
	roles    []string
	action   model.Action
	resource string
	when     []string
	// what says in words what is allowed, and topic is the gist for a name.
	what, topic string
	spansHost   bool
}

func narrowPermit(project *config.Project, c *replay.Call, q *entities.Request, reach Reach) permit {
	id := string(q.Resource.ID)
	p := permit{
		agent: c.Now.Agent, roles: rolesToKeep(c, q), action: q.Action,
		resource: "resource == " + entity(string(q.Resource.Type), id),
		what:     fmt.Sprintf("%s %q", verbs[q.Action], id), topic: id,
	}
	switch q.Resource.Type {
	case "Tool":
		p.resource, p.what = "resource", fmt.Sprintf("call %q with any arguments", id)
		if q.Why == "" {
			p.require("resource.mapped", ", as far as its effects are allowed")
		}
	case "Path":
		if q.Action == model.WriteFiles {
			p.what += ", or delete it"
		} else if isFolder(project, q) { // a search of a folder is the same request as a listing
			p.what += ", and search or copy all that it holds"
		}
	case "Url":
		p.topic = attribute(q, "host")
		if reach.WholeHost {
			p.spanHost(q)
		} else if attribute(q, "path") == "/" { // the sandbox sees no more of a connection than this
			p.what += ", and from the sandbox anything on that host and port"
		}
	case "Command":
		p.require("resource.class == "+policyast.Quote(attribute(q, "class")), "")
		if c.Resolved.Contained {
			p.require("context.contained", " in the sandbox")
		}
	case "Repo", "Server":
		p.narrowRemote(c, q)
	}
	return p
}

var verbs = map[model.Action]string{
	model.ReadFiles: "read", model.WriteFiles: "write", model.Fetch: "fetch",
	model.RunLocal: "run", model.RunTests: "run", model.RunNetworked: "run", model.RunOther: "run",
	model.Push: "push to", model.CreatePR: "open pull requests on", model.ReadRemote: "read from", model.WriteRemote: "write to",
	model.ReadResources: "read the resource", model.GetPrompt: "get the prompt", model.CreateSampling: "lend its model to the server",
}

// rolesToKeep names roles that the agent had, so that the rule opens nothing to
// a read-only profile, or to one that nobody watches.
func rolesToKeep(c *replay.Call, q *entities.Request) []string {
	var roles []string
	if slices.Contains(c.Now.Roles, string(model.Supervised)) {
		roles = append(roles, string(model.Supervised))
	}
	role := head{action: q.Action, shape: unmappedTools}.roleAmong(c.Now.Roles)
	if role != "" && !slices.Contains(roles, role) {
		roles = append(roles, role)
	}
	return roles
}

func (p *permit) require(condition, words string) {
	p.when = append(p.when, condition)
	p.what += words
}

func (p *permit) spanHost(q *entities.Request) {
	scheme, host, port := attribute(q, "scheme"), attribute(q, "host"), attribute(q, "port")
	p.spansHost, p.resource = true, "resource"
	p.what = fmt.Sprintf("fetch any address on %q", scheme+"://"+host+":"+port)
	p.require("resource.scheme == "+policyast.Quote(scheme), "")
	p.require("resource.host == "+policyast.Quote(host), "")
	p.require("resource.port == "+port, "")
}

// narrowRemote keeps a push to its branch, and any other change to its tool.
func (p *permit) narrowRemote(c *replay.Call, q *entities.Request) {
	if q.Action == model.Push {
		branch := attribute(q, "branch")
		p.require("resource.branch == "+policyast.Quote(branch), fmt.Sprintf(" on the branch %q", branch))
		p.require("!resource.force", ", without force")
		return
	}
	tool := string(c.Resolved.Tool.ID)
	p.require("context.tool == "+entity("Tool", tool), fmt.Sprintf(" with %q", tool))
}

func (p permit) sentence() string {
	if len(p.roles) == 0 {
		return fmt.Sprintf("The agent %q may %s.", p.agent, p.what)
	}
	return fmt.Sprintf("The agent %q, as %s, may %s.", p.agent, strings.Join(p.roles, " and "), p.what)
}

func (p permit) text() string {
	var when []string
	for _, role := range p.roles {
		when = append(when, "principal in "+entity("Role", role))
	}
	when = append(when, p.when...)
	scope := []string{"principal == " + entity("Agent", p.agent), "action == " + entity("Action", string(p.action)), p.resource}
	text := "permit " + enclose("(", scope, ",", ")", lineWidth)
	if len(when) > 0 {
		text += "\nwhen " + enclose("{ ", when, " &&", " }", lineWidth)
	}
	return text + ";\n"
}
