package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// checkAttributes reports the attributes and arguments that none of the policy's
// requests has. Validation lets those behind a has pass.
func (p *policy) checkAttributes(requests []*request) {
	for _, n := range p.nodes {
		if path, _ := n.path(); len(path) > 1 && path[0] != "action" {
			p.checkAttribute(n, path, requests)
		}
	}
}

func (p *policy) checkAttribute(n *node, path []string, requests []*request) {
	name := path[len(path)-1]
	var present, open bool
	var lacking []*request
	var others []string
	for _, r := range requests {
		if !r.live {
			continue
		}
		if r.input != nil && argument(path) != nil {
			if is, _ := undeclared(r.input, argument(path)); is {
				open = true
				p.reportUnchecked(n, path, r)
				continue
			}
		}
		found, t := p.world.lookup(r, r.declared, path)
		_, record := t.(resolved.RecordType)
		_, entity := t.(resolved.EntityType)
		present = present || found == len(path)
		if found == len(path)-1 && (record || entity) {
			lacking = append(lacking, r)
			others = append(others, attributeNames(p.world.attributes(t))...)
		}
	}
	others = slices.Compact(slices.Sorted(slices.Values(others)))
	switch {
	case present || len(lacking) == 0:
	case open:
		if hint := suggest.Hint(name, others); hint != "" {
			p.reportf(ruleUnpinned, n.at, "no pinned tool has the argument %q%s", name, hint)
		}
	case argument(path) != nil:
		owner := "no tool that this policy applies to has the"
		if len(lacking) == 1 {
			owner = string(lacking[0].action) + " has no"
		}
		p.reportf(ruleUnknownArgument, n.at, "%s argument %q%s", owner, strings.Join(argument(path), "."), mend(name, others))
	case slices.Equal(path, []string{"context", "input"}):
		p.reportf(ruleUnknownAttribute, n.at,
			`only a tool's own request has context.input, and %s has not; test the resource, or name Action::"SERVER/TOOL"`,
			lacking[0].action)
	default:
		p.reportf(ruleUnknownAttribute, n.at, "%s has no attribute %q here%s", strings.Join(path[:len(path)-1], "."), name,
			mend(name, others))
	}
}

// reportUnchecked warns of an argument whose type was only inferred. A test for
// presence needs no type, and a tool that nothing declares is reported at its name.
func (p *policy) reportUnchecked(n *node, path []string, r *request) {
	if _, tested := n.path(); r.pinned && !tested {
		if above, _ := undeclared(r.input, argument(path[:len(path)-1])); !above {
			p.reportf(ruleUntyped, n.at,
				"the schema of %s gives %q no single type, so its use cannot be checked; a value of another type will not equal yours",
				r.action, strings.Join(argument(path), "."))
		}
	}
	server, tool, _ := strings.Cut(string(r.action), "/")
	if !r.pinned && r.named && len(path) == 3 && slices.Contains(p.world.tools[server], tool) && !p.warned(string(r.action)) {
		p.reportf(ruleUnpinned, n.at, "the tool %q is not pinned, so its arguments cannot be checked%s", r.action, p.world.pinHint(server))
	}
}

// warned is false the first time that it is asked about a tool.
func (p *policy) warned(action string) bool {
	key := report{ruleUnpinned, policyast.Token{Text: action}}
	defer func() { p.reported[key] = true }()
	return p.reported[key]
}

// reportRead words the validator's refusal of an attribute that the request may lack.
func (p *policy) reportRead(n *node, r *request, optional bool) {
	if p.reported[report{ruleUnknownArgument, n.at}] || p.reported[report{ruleUnknownAttribute, n.at}] {
		return
	}
	path, _ := n.path()
	name := path[len(path)-1]
	guard := fmt.Sprintf("test `%s has %s` first", policyast.Format(n.operands[0].expr), hasName(name))
	subject := r.action
	if subject == otherTools {
		subject = "a tool that is not pinned"
	}
	switch {
	case argument(path) != nil && optional:
		p.reportf(ruleUnguarded, n.at, "the argument %q of %s may be missing; %s", strings.Join(argument(path), "."), subject, guard)
	case argument(path) != nil:
		p.reportf(ruleUnguarded, n.at,
			"this policy is also checked against %s, which has no argument %q; %s, or name the tool's action in the scope", subject, name,
			guard)
	case path[0] == "resource":
		p.reportf(ruleUnknownAttribute, n.at,
			"this policy is also checked against %s, whose %s has no attribute %q; narrow the scope, or %s", subject, r.resource, name,
			guard)
	default:
		p.reportf(ruleUnknownAttribute, n.at, "this policy is also checked against %s, which has no %s; narrow the scope, or %s", subject,
			strings.Join(path, "."), guard)
	}
}

func hasName(name string) string {
	if strings.ContainsAny(name, " -./$@:") {
		return policyast.Quote(name)
	}
	return name
}
