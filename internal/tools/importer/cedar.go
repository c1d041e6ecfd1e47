package importer

import (
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// wildcard stands for any text in a pattern. No rule can hold this character itself.
const wildcard = "\x00"

// policy is one Cedar policy, before it has an id and an effect.
type policy struct {
	// topic is the gist, for its id.
	topic string
	// role, if any, keeps a permit from a profile that may only read.
	role             model.Role
	action, resource string
	when, unless     []string
	// lintRules would complain of something that is meant.
	lintRules []string
	// hits are calls that it should decide, the likeliest first. miss, if it has
	// a name, is a call just beyond a permit.
	hits []call
	miss call
}

// call is a test case's call.
type call struct {
	name      string
	arguments map[string]string
}

func callWith(name, argument, value string) call {
	return call{name, map[string]string{argument: value}}
}

// text returns the policy as it stands in the file.
func (p policy) text(id string, r *Rule) string {
	var b strings.Builder
	fmt.Fprintf(&b, "// %s %s\n@id(%s)\n", r.Outcome, r.Text, policyast.Quote(id))
	if r.advice != "" && !r.allows() {
		fmt.Fprintf(&b, "@advice(%s)\n", policyast.Quote(r.advice))
	}
	if p.lintRules != nil {
		fmt.Fprintf(&b, "@lint_ignore(%s)\n", policyast.Quote(strings.Join(p.lintRules, " ")))
	}
	effect := "forbid"
	principal := "principal"
	if r.allows() {
		effect = "permit"
	}
	if r.allows() && p.role != "" {
		principal += " in " + entity("Role", string(p.role))
	}
	fmt.Fprintf(&b, "%s (%s, %s, %s)", effect, principal, p.action, p.resource)
	for _, condition := range p.when {
		b.WriteString("\nwhen " + braced(condition))
	}
	for _, condition := range p.unless {
		b.WriteString("\nunless " + braced(condition))
	}
	if r.Outcome == audit.Ask {
		b.WriteString("\nunless { principal.approved }")
	}
	return b.String() + ";\n"
}

func braced(condition string) string {
	if strings.Contains(condition, "\n") {
		return "{\n  " + condition + "\n}"
	}
	return "{ " + condition + " }"
}

// anyOf joins conditions on one line if they fit, and else on a line each.
func anyOf(conditions ...string) string {
	line := strings.Join(conditions, " || ")
	if len(line) <= 110 {
		return line
	}
	return strings.Join(conditions, " ||\n  ")
}

func entity(kind, id string) string { return kind + "::" + policyast.Quote(id) }

func isAction(action model.Action) string { return "action == " + entity("Action", string(action)) }

func inGroup(group model.Action) string { return "action in " + entity("Action", string(group)) }

// set returns a set of strings, or of entities if kind is not "".
func set(kind string, ids ...string) string {
	members := make([]string, len(ids))
	for i, id := range ids {
		members[i] = policyast.Quote(id)
		if kind != "" {
			members[i] = entity(kind, id)
		}
	}
	return "[" + strings.Join(members, ", ") + "]"
}

// matches returns the condition that a string fits a pattern.
func matches(attribute, pattern string) string {
	if !strings.Contains(pattern, wildcard) {
		return attribute + " == " + policyast.Quote(pattern)
	}
	parts := strings.Split(pattern, wildcard)
	for i, part := range parts {
		quoted := policyast.Quote(part)
		parts[i] = strings.ReplaceAll(quoted[1:len(quoted)-1], "*", `\*`)
	}
	return attribute + ` like "` + strings.Join(parts, "*") + `"`
}

// example returns a text that fits a pattern.
func example(pattern string) string { return strings.ReplaceAll(pattern, wildcard, "x") }
