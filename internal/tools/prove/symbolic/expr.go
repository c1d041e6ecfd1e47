package symbolic

import (
	"fmt"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// eval follows cedar-go's evaluator, errors and short circuits included.
func (w *World) eval(node ast.IsNode) value {
	switch n := node.(type) {
	case ast.NodeValue:
		return w.literal(n.Value)
	case ast.NodeTypeVariable:
		return w.variables[n.Name]
	case ast.NodeTypeSet:
		return w.setOf(w.evalAll(n.Elements)...)
	case ast.NodeTypeRecord:
		fields := map[string]value{}
		for _, element := range n.Elements {
			fields[string(element.Key)] = w.eval(element.Value)
		}
		return w.recordOf(fields)

	case ast.NodeTypeNot:
		return w.not(w.eval(n.Arg))
	case ast.NodeTypeAnd:
		return w.andThen(w.eval(n.Left), func() value { return w.eval(n.Right) })
	case ast.NodeTypeOr:
		return w.not(w.andThen(w.not(w.eval(n.Left)), func() value { return w.not(w.eval(n.Right)) }))
	case ast.NodeTypeIfThenElse:
		ok, cond := truth(w.eval(n.If))
		return w.where(ok, w.join(w.evalWhere(cond, n.Then), w.evalWhere(w.Not(cond), n.Else)))

	case ast.NodeTypeEquals:
		return w.equals(n.BinaryNode)
	case ast.NodeTypeNotEquals:
		return w.not(w.equals(n.BinaryNode))
	case ast.NodeTypeLessThan:
		return w.less(n.Left, n.Right)
	case ast.NodeTypeGreaterThan:
		return w.less(n.Right, n.Left)
	case ast.NodeTypeLessThanOrEqual:
		return w.not(w.less(n.Right, n.Left))
	case ast.NodeTypeGreaterThanOrEqual:
		return w.not(w.less(n.Left, n.Right))
	case ast.NodeTypeAdd:
		return w.arithmetic(n.BinaryNode, w.Add)
	case ast.NodeTypeSub:
		return w.arithmetic(n.BinaryNode, w.Sub)
	case ast.NodeTypeMult:
		return w.arithmetic(n.BinaryNode, w.Mul)
	case ast.NodeTypeNegate:
		return w.arithmetic(ast.BinaryNode{Left: ast.Long(0).AsIsNode(), Right: n.Arg}, w.Sub)
	case ast.NodeTypeLike:
		return w.each(w.eval(n.Arg), kindString, func(s choice) value { return w.like(s.term, n.Value) })
	case ast.NodeTypeExtensionCall:
		return w.call(n.Name, w.evalAll(n.Args))

	case ast.NodeTypeContains:
		needle := w.eval(n.Right)
		return w.where(w.ok(needle), w.each(w.eval(n.Left), kindSet, func(s choice) value {
			return boolean(w.some(needle, func(c choice) *smt.Term { return w.contains(s.set, c) }))
		}))
	case ast.NodeTypeContainsAll:
		return w.both(w.eval(n.Left), kindSet, w.eval(n.Right), kindSet, func(x, y choice) value { return boolean(w.subset(y.set, x.set)) })
	case ast.NodeTypeContainsAny:
		return w.both(w.eval(n.Left), kindSet, w.eval(n.Right), kindSet, func(x, y choice) value {
			return boolean(w.intersects(x.set, y.set))
		})
	case ast.NodeTypeIsEmpty:
		return w.each(w.eval(n.Arg), kindSet, func(s choice) value { return boolean(w.empty(s.set)) })

	case ast.NodeTypeAccess:
		return w.member(w.eval(n.Arg), string(n.Value), func(v value) value { return v })
	case ast.NodeTypeHas:
		return w.member(w.eval(n.Arg), string(n.Value), func(v value) value { return boolean(w.ok(v)) })
	case ast.NodeTypeGetTag:
		return w.both(w.eval(n.Left), kindEntity, w.eval(n.Right), kindString, func(e, key choice) value {
			return w.tag(e.entity, key.term)
		})
	case ast.NodeTypeHasTag:
		return w.both(w.eval(n.Left), kindEntity, w.eval(n.Right), kindString, func(e, key choice) value {
			return boolean(w.ok(w.tag(e.entity, key.term)))
		})
	case ast.NodeTypeIn:
		return w.in(w.eval(n.Left), w.eval(n.Right))
	case ast.NodeTypeIs:
		return w.is(w.eval(n.Left), n.EntityType)
	case ast.NodeTypeIsIn:
		left := w.eval(n.Left)
		return w.andThen(w.is(left, n.EntityType), func() value { return w.in(left, w.eval(n.Entity)) })
	}
	w.err = fmt.Errorf("policy %s: %T is not supported", w.policy, node)
	return nil
}

func (w *World) evalAll(nodes []ast.IsNode) []value {
	values := make([]value, len(nodes))
	for i, node := range nodes {
		values[i] = w.eval(node)
	}
	return values
}

func (w *World) evalWhere(cond *smt.Term, node ast.IsNode) value {
	if cond == smt.False {
		return nil
	}
	return w.where(cond, w.eval(node))
}

func (w *World) not(v value) value {
	ok, term := truth(v)
	return w.where(ok, boolean(w.Not(term)))
}

// andThen is &&: an error on the right counts only where the left is true.
func (w *World) andThen(left value, right func() value) value {
	leftOK, x := truth(left)
	if leftOK == smt.False || x == smt.False {
		return w.where(leftOK, boolean(smt.False))
	}
	rightOK, y := truth(right())
	return w.where(w.And(leftOK, w.Implies(x, rightOK)), boolean(w.And(x, y)))
}

func (w *World) equals(n ast.BinaryNode) value {
	x := w.eval(n.Left)
	y := w.eval(n.Right)
	return w.where(w.And(w.ok(x), w.ok(y)), boolean(w.equal(x, y)))
}

func (w *World) less(left, right ast.IsNode) value {
	x := w.eval(left)
	y := w.eval(right)
	return w.join(w.lessOf(kindLong, x, y), w.lessOf(kindDatetime, x, y), w.lessOf(kindDuration, x, y))
}

func (w *World) lessOf(k kind, x, y value) value {
	return w.both(x, k, y, k, func(a, b choice) value { return boolean(w.Less(a.term, b.term)) })
}

func (w *World) arithmetic(n ast.BinaryNode, op func(x, y *smt.Term) *smt.Term) value {
	return w.both(w.eval(n.Left), kindLong, w.eval(n.Right), kindLong, func(x, y choice) value {
		return w.checked(kindLong, op(x.term, y.term))
	})
}

func (w *World) like(s *smt.Term, pattern types.Pattern) value {
	// A pattern shows its parts only as JSON: "Wildcard", or {"Literal": text}.
	var parts []jsontext.Value
	text, err := pattern.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &parts)
	}
	literals := []string{""}
	for _, part := range parts {
		if part.Kind() == '"' {
			literals = append(literals, "")
		} else if err == nil {
			var literal struct{ Literal string }
			err = json.Unmarshal(part, &literal)
			literals[len(literals)-1] += literal.Literal
		}
	}
	if err != nil {
		w.err = fmt.Errorf("policy %s: reading a pattern: %w", w.policy, err)
	}
	return boolean(w.Like(s, literals...))
}

// member applies f to a field of a record or an attribute of an entity.
func (w *World) member(v value, name string, f func(value) value) value {
	return w.join(
		w.each(v, kindRecord, func(c choice) value { return f(w.field(c.record, name)) }),
		w.each(v, kindEntity, func(c choice) value { return f(w.attribute(c.entity, name)) }),
	)
}

func (w *World) is(v value, typ types.EntityType) value {
	return w.each(v, kindEntity, func(c choice) value { return boolean(smt.Truth(c.entity.typ == typ)) })
}

func (w *World) in(left, right value) value {
	inOne := w.both(left, kindEntity, right, kindEntity, func(x, y choice) value { return boolean(w.within(x.entity, y.entity)) })
	return w.join(inOne, w.both(left, kindEntity, right, kindSet, func(x, y choice) value {
		stray := w.exists(y.set, "that is no entity", func(c choice) *smt.Term { return smt.Truth(c.kind != kindEntity) })
		return w.where(w.Not(stray), boolean(w.exists(y.set, "above "+x.entity.name, func(c choice) *smt.Term {
			if c.kind != kindEntity {
				return smt.False
			}
			return w.within(x.entity, c.entity)
		})))
	}))
}
