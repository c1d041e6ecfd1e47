package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// checkApplies reports a policy that is false for every request.
func (p *policy) checkApplies(requests []*request) {
	if p.broken {
		return
	}
	never := func(at policyast.Token, why string) {
		p.reportf(ruleNeverApplies, at, "the policy can never apply: %s", why)
	}
	if len(requests) == 0 {
		never(p.effect(), p.scopeProblem())
		return
	}
	live := slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !r.live })
	ruledOut := len(live) == 0
	if ruledOut {
		live = requests // their types may still show which test is at fault
	}
	falseForAll := func(tests []ast.IsNode) bool {
		return !slices.ContainsFunc(live, func(r *request) bool { return !r.isFalse(tests) })
	}
	conjuncts := flatten(nil, p.conditions, false)
	switch {
	case falseForAll(p.tests()):
		tests := p.scopeTests()
		for _, n := range conjuncts {
			tests = append(tests, n.expr)
			if falseForAll(tests) {
				never(n.at, fmt.Sprintf("`%.80s` is false for every request in its scope, where the resource is a %s",
					policyast.Format(n.expr), resourceTypes(live)))
				return
			}
		}
	case ruledOut:
		never(p.effect(), "no request satisfies both its scope and its conditions; check the actions, tools and servers that it names")
	default:
		if n, earlier := contradiction(p.scopeTests(), conjuncts); n != nil {
			never(n.at, fmt.Sprintf("`%.80s` contradicts `%.80s`; did you mean ||?", policyast.Format(n.expr), policyast.Format(earlier)))
		}
	}
}

func resourceTypes(requests []*request) string {
	var names []string
	for _, r := range requests {
		names = append(names, string(r.resource))
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " or ")
}

func (p *policy) scopeProblem() string {
	if eq, ok := p.AST.Action.(ast.ScopeTypeEq); ok && isGroup(eq.Entity) {
		return fmt.Sprintf("%s is a group; write action in %[1]s", eq.Entity)
	}
	if eq, ok := p.AST.Principal.(ast.ScopeTypeEq); ok && eq.Entity.Type == "Role" {
		return fmt.Sprintf("the principal is an Agent; write principal in %s", eq.Entity)
	}
	if eq, ok := p.AST.Resource.(ast.ScopeTypeEq); ok && slices.Contains([]types.EntityType{"Label", "Domain", "Server"}, eq.Entity.Type) {
		return fmt.Sprintf("the resource is never itself a %s here; write resource in %s", eq.Entity.Type, eq.Entity)
	}
	if actions := policyast.ScopeEntities(p.AST.Action); len(actions) == 1 && !isGroup(actions[0]) {
		return fmt.Sprintf("for %s the principal is an Agent and the resource a %s", actions[0],
			p.world.appliesTo(model.Action(actions[0].ID)).Resources[0])
	}
	return `none of its actions has such a principal and resource; see "knotrust schema"`
}

func isGroup(uid types.EntityUID) bool {
	return uid == model.ToolsCall.UID() || uid == model.ShellRun.UID()
}

// contradiction returns the first conjunct that cannot hold together with an
// earlier test, and that test.
func contradiction(scope []ast.IsNode, conjuncts []*node) (*node, ast.IsNode) {
	claims := map[string][]claim{}
	add := func(test ast.IsNode) ast.IsNode {
		c := claimOf(test)
		earlier := claims[c.subject]
		for _, other := range earlier[:min(len(earlier), maxGuards)] {
			if c.excludes(other) || other.excludes(c) {
				return other.test
			}
		}
		claims[c.subject] = append(earlier, c)
		return nil
	}
	for _, test := range scope {
		add(test)
	}
	for _, n := range conjuncts {
		if earlier := add(n.expr); earlier != nil {
			return n, earlier
		}
	}
	return nil, nil
}

// A claim is a test read as "subject op value". op is ==, !=, <= or >=.
type claim struct {
	test        ast.IsNode
	subject, op string
	value       types.Value
}

func claimOf(test ast.IsNode) claim {
	var operands ast.BinaryNode
	var op string
	var step types.Long // makes a strict bound inclusive
	switch n := test.(type) {
	case ast.NodeTypeNot:
		c := claimOf(n.Arg)
		if bound, ok := c.value.(types.Long); ok {
			c.value = bound + map[string]types.Long{"<=": 1, ">=": -1}[c.op]
		}
		c.test = test
		c.op = map[string]string{"==": "!=", "!=": "==", "<=": ">=", ">=": "<="}[c.op]
		return c
	case ast.NodeTypeEquals:
		operands = n.BinaryNode
		op = "=="
	case ast.NodeTypeNotEquals:
		operands = n.BinaryNode
		op = "!="
	case ast.NodeTypeLessThan:
		operands = n.BinaryNode
		op = "<="
		step = -1
	case ast.NodeTypeLessThanOrEqual:
		operands = n.BinaryNode
		op = "<="
	case ast.NodeTypeGreaterThan:
		operands = n.BinaryNode
		op = ">="
		step = 1
	case ast.NodeTypeGreaterThanOrEqual:
		operands = n.BinaryNode
		op = ">="
	}
	value, ok := literal[types.Value](operands.Right)
	if !ok {
		return claim{test, policyast.Format(test), "==", types.True}
	}
	if bound, ok := value.(types.Long); ok {
		value = bound + step
	}
	return claim{test, policyast.Format(operands.Left), op, value}
}

func (c claim) excludes(other claim) bool {
	low, isLong := c.value.(types.Long)
	high, bothLong := other.value.(types.Long)
	if c.op == "==" && (other.op == "==" || other.op == "!=") {
		return c.value.Equal(other.value) == (other.op == "!=")
	}
	return isLong && bothLong && low > high && (c.op == ">=" || c.op == "==") && (other.op == "<=" || other.op == "==")
}

func (p *policy) checkBlanket() {
	if p.AST.Effect == ast.EffectForbid || len(policyast.Clauses(&ast.Policy{
		Principal: anyAgent(p.AST.Principal), Action: ast.ScopeTypeAll{}, Resource: p.AST.Resource, Conditions: p.AST.Conditions,
	})) > 0 {
		return
	}
	var what string
	switch _, all := p.AST.Action.(ast.ScopeTypeAll); {
	case all:
		what = "everything"
	case p.inScope(otherTools):
		what = "every tool, even one whose effects are unknown"
	case p.inScope(model.RunOther) && p.inScope(model.RunNetworked):
		what = "every command, even one whose effects are unknown"
	default:
		return
	}
	p.reportf(ruleBlanket, p.effect(), "this permits every agent %s; name the actions, or add a role or a condition", what)
}

// anyAgent reads `principal is Agent` as the unscoped principal that it is.
func anyAgent(scope ast.IsPrincipalScopeNode) ast.IsPrincipalScopeNode {
	if is, ok := scope.(ast.ScopeTypeIs); ok && is.Type == "Agent" {
		return ast.ScopeTypeAll{}
	}
	return scope
}
