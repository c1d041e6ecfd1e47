package lint

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// checkTypes runs cedar-go's strict validator. That gives no positions, so a
// policy that it refuses is validated again part by part.
func (p *policy) checkTypes(requests []*request) {
	for _, r := range requests {
		if len(r.validate(p.tests())) > 0 {
			p.locateAll(r, p.scopeTests(), p.conditions, false)
		}
	}
}

// tests returns the policy, apart from its action, as conditions.
func (p *policy) tests() []ast.IsNode {
	tests := p.scopeTests()
	for _, c := range p.conditions {
		tests = append(tests, c.expr)
	}
	return tests
}

// validate returns what is wrong with the conjunction of tests. They are joined
// because cedar-go forgets a has between one when and the next.
func (r *request) validate(tests []ast.IsNode) []string {
	all := ast.True()
	for _, test := range tests {
		all = all.And(r.settleAction(test))
	}
	err := r.validator.Policy("", ast.Permit().When(all))
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

// settleAction replaces `action == X` in a condition by its value. The reference
// validator knows that value, and checks only the branch that is taken.
func (r *request) settleAction(n ast.IsNode) ast.Node {
	switch n := n.(type) {
	case ast.NodeTypeAnd:
		return r.settleAction(n.Left).And(r.settleAction(n.Right))
	case ast.NodeTypeOr:
		return r.settleAction(n.Left).Or(r.settleAction(n.Right))
	case ast.NodeTypeNot:
		return ast.Not(r.settleAction(n.Arg))
	case ast.NodeTypeIfThenElse:
		return ast.IfThenElse(r.settleAction(n.If), r.settleAction(n.Then), r.settleAction(n.Else))
	case ast.NodeTypeIsIn: // cedar-go lets only a plain is decide by the type
		return ast.NewNode(n.NodeTypeIs).And(ast.NewNode(n.Left).In(ast.NewNode(n.Entity)))
	case ast.NodeTypeNotEquals:
		return ast.Not(r.settleAction(ast.NodeTypeEquals(n)))
	case ast.NodeTypeEquals:
		for _, pair := range [][2]ast.IsNode{{n.Left, n.Right}, {n.Right, n.Left}} {
			if uid, ok := literal[types.EntityUID](pair[1]); ok && slices.Equal(policyast.Path(pair[0]), []string{"action"}) {
				return ast.Boolean(uid == r.action.UID())
			}
		}
	}
	return ast.NewNode(n)
}

// isFalse reports whether types alone make the conjunction false: only then does
// the validator skip an ill-typed test that follows it.
func (r *request) isFalse(tests []ast.IsNode) bool {
	return len(r.validate(append(slices.Clip(tests), ast.Long(0).AsIsNode()))) == 0
}

// locateAll examines the operands of an && or, if negate is set, of an ||. Each
// is reached only if the ones before it did not settle the answer.
func (p *policy) locateAll(r *request, guards []ast.IsNode, operands []*node, negate bool) (found bool) {
	guards = slices.Clip(guards)
	for _, n := range flatten(nil, operands, negate) {
		switch {
		case p.locate(r, guards, n, true):
			found = true
		case negate:
			guards = append(guards, ast.Not(ast.NewNode(n.expr)).AsIsNode())
		default:
			guards = append(guards, n.expr)
		}
		// Each guard is validated again with every later operand.
		if len(guards) > maxGuards {
			guards = slices.Concat(guards[:maxGuards/4], guards[len(guards)-maxGuards/4:])
		}
	}
	return found
}

const maxGuards = 128

func flatten(all, operands []*node, or bool) []*node {
	for _, n := range operands {
		_, isAnd := n.expr.(ast.NodeTypeAnd)
		_, isOr := n.expr.(ast.NodeTypeOr)
		if isAnd && !or || isOr && or {
			all = flatten(all, n.operands, or)
		} else {
			all = append(all, n)
		}
	}
	return all
}

// locate reports the innermost parts of n that are wrong where the guards hold.
func (p *policy) locate(r *request, guards []ast.IsNode, n *node, condition bool) bool {
	test := n.expr
	if !condition {
		test = ast.Record(ast.Pairs{{Key: "any", Value: ast.NewNode(test)}}).Has("any").AsIsNode()
	}
	guards = slices.Clip(guards)
	problems := r.validate(append(guards, test))
	if len(problems) == 0 {
		return false
	}
	inner := false
	switch expr := n.expr.(type) {
	case ast.NodeTypeAnd:
		inner = p.locateAll(r, guards, n.operands, false)
	case ast.NodeTypeOr:
		inner = p.locateAll(r, guards, n.operands, true)
	case ast.NodeTypeIfThenElse:
		inner = p.locate(r, guards, n.operands[0], true)
		if !inner {
			inner = p.locate(r, append(guards, expr.If), n.operands[1], condition)
			inner = p.locate(r, append(guards, ast.Not(ast.NewNode(expr.If)).AsIsNode()), n.operands[2], condition) || inner
		}
	default:
		_, not := expr.(ast.NodeTypeNot)
		for _, operand := range n.operands {
			inner = p.locate(r, guards, operand, not) || inner
		}
	}
	if !inner {
		p.reportType(r, n, slices.Min(problems))
	}
	return true
}

func (p *policy) reportType(r *request, n *node, problem string) {
	path, tested := n.path()
	optional := strings.Contains(problem, "optional attribute")
	switch {
	case strings.HasPrefix(problem, "unrecognized ") && p.broken: // checkNames has said it better
	case len(path) > 1 && !tested && (optional || strings.HasSuffix(problem, "not found")):
		p.reportRead(n, r, optional)
	default:
		problem = strings.NewReplacer("__cedar::internal::AnyEntity", "an entity", "__cedar::internal::OpenRecord{}", "a record",
			"__cedar::internal::True", "Bool", "__cedar::internal::False", "Bool",
			"__cedar::internal::", "", "unexpected type: ", "",
		).Replace(problem)
		p.reportf(ruleType, n.at, "in `%.80s`: %s%s", policyast.Format(n.expr), problem, typeHint(problem))
	}
}

func typeHint(problem string) string {
	switch {
	case strings.Contains(problem, "access to tag"):
		return "; test hasTag first"
	case strings.Contains(problem, "decimal") && strings.Contains(problem, "Long"):
		return `; a decimal is compared as in x.lessThan(decimal("1.5")), and an argument is one if its tool's map lists it under decimals`
	case strings.Contains(problem, "expected Set<an entity>"), strings.Contains(problem, "expected an entity"):
		return "; `in` is for entities, so for other values write [a, b].contains(x)"
	case strings.Contains(problem, "empty set"):
		return "; use isEmpty()"
	case strings.Contains(problem, "not compatible"):
		return "; give both one type"
	}
	return ""
}
