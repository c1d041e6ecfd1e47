package lint

import (
	"iter"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// A node is an expression with its place, which cedar-go's trees lack.
type node struct {
	expr ast.IsNode
	// at is the attribute's name for an access or a has, and else the first value.
	at       policyast.Token
	parent   *node
	operands []*node
}

// A placer finds places by matching a tree's names and literals, in the order of
// the text, with the policy's tokens.
type placer struct {
	tokens []policyast.Token
	next   int
	nodes  []*node
}

func (p *policy) place() {
	pl := &placer{tokens: slices.Collect(p.Tokens())}
	pl.next = slices.Index(pl.tokens, p.effect())
	for _, part := range []ast.IsScopeNode{p.AST.Principal, p.AST.Action, p.AST.Resource} {
		for _, uid := range policyast.ScopeEntities(part) {
			p.scope = append(p.scope, pl.place(ast.NodeValue{Value: uid}, nil, nil))
		}
	}
	pl.take(func(text string) bool { return text == ")" })
	for _, c := range p.AST.Conditions {
		body := c.Body
		if c.Condition == ast.ConditionUnless {
			body = ast.Not(ast.NewNode(body)).AsIsNode()
		}
		pl.take(func(text string) bool { return text == "when" || text == "unless" })
		p.conditions = append(p.conditions, pl.place(body, nil, nil))
	}
	p.nodes = pl.nodes
}

// take moves past the next token that matches, and returns it.
func (pl *placer) take(match func(text string) bool) policyast.Token {
	if i := slices.IndexFunc(pl.tokens[pl.next:], func(t policyast.Token) bool { return match(t.Text) }); i >= 0 {
		pl.next += i + 1
	}
	return pl.tokens[max(0, pl.next-1)]
}

func isString(text string) bool { return strings.HasPrefix(text, `"`) }

func nameOf(name types.String) func(string) bool {
	return func(text string) bool { return text == string(name) || isString(text) }
}

// place puts expr at its own tokens, or wholly at fixed if it has none.
func (pl *placer) place(expr ast.IsNode, parent *node, fixed *policyast.Token) *node {
	n := &node{expr: expr, parent: parent}
	pl.nodes = append(pl.nodes, n)
	for i, operand := range policyast.Children(expr) {
		at := fixed
		if at == nil {
			at = pl.before(expr, i)
		}
		n.operands = append(n.operands, pl.place(operand, n, at))
	}
	if fixed != nil {
		n.at = *fixed
	} else {
		n.at = pl.own(n)
	}
	return n
}

// before takes what stands before an operand. It returns a place if the operand
// is one that the parser made up: `x has a.b` becomes `x has a && x.a has b`.
func (pl *placer) before(expr ast.IsNode, operand int) *policyast.Token {
	switch expr := expr.(type) {
	case ast.NodeTypeRecord:
		pl.take(nameOf(expr.Elements[operand].Key))
	case ast.NodeTypeAnd:
		if has, ok := expr.Right.(ast.NodeTypeHas); ok && operand == 1 && pl.next+1 < len(pl.tokens) &&
			pl.tokens[pl.next].Text == "." && pl.tokens[pl.next+1].Text == string(has.Value) {
			return new(pl.take(nameOf(has.Value)))
		}
	}
	return nil
}

// own takes the tokens that follow n's operands, and returns n's place.
func (pl *placer) own(n *node) policyast.Token {
	switch expr := n.expr.(type) {
	case ast.NodeTypeVariable:
		return pl.take(nameOf(expr.Name))
	case ast.NodeTypeAccess:
		return pl.take(nameOf(expr.Value))
	case ast.NodeTypeHas:
		return pl.take(nameOf(expr.Value))
	case ast.NodeTypeLike:
		return pl.take(isString)
	case ast.NodeValue:
		return pl.literal(expr.Value)
	case ast.NodeTypeSet:
		if len(n.operands) == 0 {
			return pl.take(func(text string) bool { return text == "[" })
		}
	}
	if len(n.operands) == 0 {
		return pl.take(func(text string) bool { return text == "{" || text == "(" })
	}
	return n.operands[0].at
}

func (pl *placer) literal(value types.Value) policyast.Token {
	switch value := value.(type) {
	case types.EntityUID:
		pl.take(isString)
		return pl.tokens[max(0, pl.next-4-3*strings.Count(string(value.Type), "::"))]
	case types.Long:
		return pl.take(func(text string) bool { return text[0] >= '0' && text[0] <= '9' })
	}
	return pl.take(nameOf(types.String(value.String())))
}

// entities returns each entity that the policy names, with its place.
func (p *policy) entities() iter.Seq2[types.EntityUID, policyast.Token] {
	return func(yield func(types.EntityUID, policyast.Token) bool) {
		for _, n := range p.nodes {
			if uid, ok := literal[types.EntityUID](n.expr); ok && !yield(uid, n.at) {
				return
			}
		}
	}
}

func literal[T types.Value](expr ast.IsNode) (T, bool) {
	node, _ := expr.(ast.NodeValue)
	value, ok := node.Value.(T)
	return value, ok
}

// path returns the variable and attributes that n reads, or tests with has.
func (n *node) path() (path []string, tested bool) {
	if has, ok := n.expr.(ast.NodeTypeHas); ok {
		return policyast.Path(ast.NodeTypeAccess(has)), true
	}
	return policyast.Path(n.expr), false
}

// argument returns the part of a path below context.input, or nil.
func argument(path []string) []string {
	if len(path) > 2 && path[0] == "context" && path[1] == "input" {
		return path[2:]
	}
	return nil
}
