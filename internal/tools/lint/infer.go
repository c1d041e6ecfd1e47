package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/knotrust/knotrust/internal/model/argtype"
)

// undeclared reports whether the tool may take an argument that the Cedar schema
// does not declare, and whether that may be missing.
func undeclared(t *argtype.Type, path []string) (is, optional bool) {
	for _, name := range path {
		field := t.Fields[name]
		if field == nil {
			return t.Open || t.Kind == argtype.Untyped, true
		}
		t = field
	}
	return !t.Declarable(), t.Optional
}

// infer adds to a tool request's context each undeclared argument that the policy
// mentions, typed by its first telling use, so that the rest can be validated.
func (p *policy) infer(r *request) {
	tested := map[string]bool{}
	for _, n := range p.nodes {
		if path, has := n.path(); has {
			tested[strings.Join(path, "\x00")] = true
		}
	}
	for _, guess := range []bool{false, true} {
		for _, n := range p.nodes {
			path, _ := n.path()
			if is, _ := undeclared(r.input, argument(path)); !is {
				continue
			}
			t := p.typeFromUse(r, n)
			if t == nil && guess {
				t = resolved.StringType{}
			}
			if t == nil || !r.named && !r.pinned && !tested[strings.Join(path[:3], "\x00")] {
				continue // nothing says that every tool takes it
			}
			r.context = withAttribute(r.context, path, 1, t, func(path []string) bool {
				_, optional := undeclared(r.input, argument(path))
				return optional && (r.pinned || tested[strings.Join(path, "\x00")])
			})
		}
	}
}

// withAttribute returns a copy of record that has path[at:], unless it has that already.
func withAttribute(record resolved.RecordType, path []string, at int, t resolved.IsType, optional func([]string) bool) resolved.RecordType {
	name := types.String(path[at])
	attribute, exists := record[name]
	if !exists {
		attribute = resolved.Attribute{Type: t, Optional: optional(path[:at+1])}
	}
	if inner, ok := attribute.Type.(resolved.RecordType); at+1 < len(path) && (ok || !exists) {
		attribute.Type = withAttribute(inner, path, at+1, t, optional)
	}
	changed := resolved.RecordType{}
	maps.Copy(changed, record)
	changed[name] = attribute
	return changed
}

// typeFromUse returns the type that n's place in its expression calls for, or nil.
func (p *policy) typeFromUse(r *request, n *node) resolved.IsType {
	if _, has := n.expr.(ast.NodeTypeHas); has {
		return nil
	}
	if n.parent == nil {
		return resolved.BoolType{}
	}
	first := n.parent.operands[0] == n
	switch parent := n.parent.expr.(type) {
	case ast.NodeTypeAccess, ast.NodeTypeHas:
		return resolved.RecordType{}
	case ast.NodeTypeAnd, ast.NodeTypeOr, ast.NodeTypeNot:
		return resolved.BoolType{}
	case ast.NodeTypeIfThenElse:
		if first {
			return resolved.BoolType{}
		}
		return p.typeFromUse(r, n.parent)
	case ast.NodeTypeLessThan, ast.NodeTypeLessThanOrEqual, ast.NodeTypeGreaterThan, ast.NodeTypeGreaterThanOrEqual,
		ast.NodeTypeAdd, ast.NodeTypeSub, ast.NodeTypeMult, ast.NodeTypeNegate:
		return resolved.LongType{}
	case ast.NodeTypeLike:
		return resolved.StringType{}
	case ast.NodeTypeEquals, ast.NodeTypeNotEquals, ast.NodeTypeContainsAll, ast.NodeTypeContainsAny:
		return p.plainType(r, n.sibling())
	case ast.NodeTypeContains:
		other := p.plainType(r, n.sibling())
		if first && other != nil {
			return resolved.SetType{Element: other}
		}
		set, _ := other.(resolved.SetType)
		return set.Element
	case ast.NodeTypeIsEmpty:
		return resolved.SetType{Element: resolved.StringType{}}
	case ast.NodeTypeExtensionCall:
		if slices.Contains([]types.Path{"lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual"}, parent.Name) {
			return resolved.ExtensionType("decimal")
		}
	}
	return nil
}

// plainType returns the type of a literal or a known attribute, if an argument
// can have that type, or nil.
func (p *policy) plainType(r *request, n *node) resolved.IsType {
	switch expr := n.expr.(type) {
	case ast.NodeValue:
		switch expr.Value.(type) {
		case types.String:
			return resolved.StringType{}
		case types.Long:
			return resolved.LongType{}
		case types.Boolean:
			return resolved.BoolType{}
		}
	case ast.NodeTypeAdd, ast.NodeTypeSub, ast.NodeTypeMult, ast.NodeTypeNegate:
		return resolved.LongType{}
	case ast.NodeTypeExtensionCall:
		if expr.Name == "decimal" {
			return resolved.ExtensionType("decimal")
		}
	case ast.NodeTypeSet:
		for _, operand := range n.operands {
			if element := p.plainType(r, operand); element != nil {
				return resolved.SetType{Element: element}
			}
		}
	case ast.NodeTypeRecord:
		record := resolved.RecordType{}
		for i, operand := range n.operands {
			if t := p.plainType(r, operand); t != nil {
				record[expr.Elements[i].Key] = resolved.Attribute{Type: t}
			}
		}
		return record
	case ast.NodeTypeAccess:
		if path, _ := n.path(); path != nil {
			found, t := p.world.lookup(r, r.context, path)
			if _, entity := t.(resolved.EntityType); found == len(path) && !entity {
				return t
			}
		}
	}
	return nil
}
