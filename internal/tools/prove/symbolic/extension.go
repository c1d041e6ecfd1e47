package symbolic

import (
	"fmt"
	"time"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

const day = 24 * time.Hour

// call applies an extension function. Those on literals are left to cedar-go.
func (w *World) call(name types.Path, args []value) value {
	var literals []ast.Node
	for _, arg := range args {
		if len(arg) == 1 && arg[0].when == smt.True && arg[0].known != nil {
			literals = append(literals, ast.Value(arg[0].known))
		}
	}
	switch len(args) {
	case len(literals):
		if v, err := eval.Eval(ast.NewExtensionCall(name, literals...).AsIsNode(), eval.Env{}); err == nil {
			return w.literal(v)
		}
	case 1:
		return w.call1(name, args[0])
	case 2:
		return w.call2(name, args[0], args[1])
	}
	return nil
}

func (w *World) call1(name types.Path, x value) value {
	switch name {
	case "decimal":
		return w.parse(name, x, kindDecimal)
	case "datetime":
		return w.parse(name, x, kindDatetime)
	case "duration":
		return w.parse(name, x, kindDuration)
	case "ip":
		return w.parse(name, x, kindIP)
	case "isIpv4", "isIpv6", "isLoopback", "isMulticast":
		return w.each(x, kindIP, func(c choice) value { return w.guess(kindBool, string(name)+"()", c.key()) })
	case "toDate":
		return w.each(x, kindDatetime, func(c choice) value { return w.checked(kindDatetime, w.midnight(c.term)) })
	case "toTime":
		return w.each(x, kindDatetime, func(c choice) value { return scalar(kindDuration, w.Sub(c.term, w.midnight(c.term))) })
	case "toMilliseconds":
		return w.each(x, kindDuration, func(c choice) value { return scalar(kindLong, c.term) })
	case "toSeconds":
		return w.count(x, time.Second)
	case "toMinutes":
		return w.count(x, time.Minute)
	case "toHours":
		return w.count(x, time.Hour)
	case "toDays":
		return w.count(x, day)
	}
	return w.unknownFunction(name)
}

func (w *World) call2(name types.Path, x, y value) value {
	switch name {
	case "lessThan":
		return w.lessOf(kindDecimal, x, y)
	case "greaterThan":
		return w.lessOf(kindDecimal, y, x)
	case "lessThanOrEqual":
		return w.not(w.lessOf(kindDecimal, y, x))
	case "greaterThanOrEqual":
		return w.not(w.lessOf(kindDecimal, x, y))
	case "offset":
		return w.both(x, kindDatetime, y, kindDuration, func(a, b choice) value { return w.checked(kindDatetime, w.Add(a.term, b.term)) })
	case "durationSince":
		return w.both(x, kindDatetime, y, kindDatetime, func(a, b choice) value { return w.checked(kindDuration, w.Sub(a.term, b.term)) })
	case "isInRange":
		return w.both(x, kindIP, y, kindIP, func(a, b choice) value { return w.guess(kindBool, "isInRange()", a.key(), b.key()) })
	}
	return w.unknownFunction(name)
}

func (w *World) unknownFunction(name types.Path) value {
	w.err = fmt.Errorf("policy %s: %s() with these arguments is not supported", w.policy, name)
	return nil
}

// parse reads text that is not a literal, which may fail or yield anything.
func (w *World) parse(name types.Path, text value, k kind) value {
	construct := string(name) + "() of text that is not a literal"
	return w.each(text, kindString, func(c choice) value {
		return w.where(w.guess(kindBool, construct, c.key())[0].term, w.guess(k, construct, c.key()))
	})
}

func (w *World) midnight(t *smt.Term) *smt.Term {
	return w.Mul(w.Div(t, day.Milliseconds()), w.Int(day.Milliseconds()))
}

// count returns the whole units in a duration, rounding toward zero.
func (w *World) count(duration value, unit time.Duration) value {
	return w.each(duration, kindDuration, func(c choice) value {
		zero := w.Int(0)
		n := unit.Milliseconds()
		return scalar(kindLong, w.If(w.Less(c.term, zero), w.Sub(zero, w.Div(w.Sub(zero, c.term), n)), w.Div(c.term, n)))
	})
}
