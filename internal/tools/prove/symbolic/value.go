package symbolic

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// kind is a Cedar type. Those before kindEntity are held in one term.
type kind int

const (
	kindBool kind = iota
	kindString
	kindLong
	kindDecimal  // in ten-thousandths
	kindDatetime // in milliseconds
	kindDuration // in milliseconds
	kindIP       // as text
	kindEntity
	kindSet
	kindRecord
)

// value is what an expression can yield. At most one of its choices holds for a
// request; where none does, the expression is an error.
type value []choice

// choice is a value of one kind, for the requests where when holds.
type choice struct {
	when   *smt.Term
	kind   kind
	term   *smt.Term
	known  types.Value // the value of term, if it was written as a literal
	entity *entity
	set    *set
	record *record
}

// key is the same only for choices that mean the same.
func (c choice) key() string {
	var payload string
	switch c.kind {
	case kindEntity:
		payload = c.entity.name
	case kindSet:
		payload = c.set.name
	case kindRecord:
		payload = c.record.name
	default:
		payload = strconv.Itoa(c.term.ID())
	}
	return fmt.Sprintf("<%d %d %s>", c.when.ID(), c.kind, payload)
}

func (v value) key() string {
	var keys strings.Builder
	for _, c := range v {
		keys.WriteString(c.key())
	}
	return keys.String() + ";"
}

func scalar(k kind, term *smt.Term) value { return value{{when: smt.True, kind: k, term: term}} }

func boolean(term *smt.Term) value { return scalar(kindBool, term) }

func entityValue(e *entity) value { return value{{when: smt.True, kind: kindEntity, entity: e}} }

// variable returns a scalar that may be anything of its kind.
func (w *World) variable(k kind, name string) value {
	switch k {
	case kindBool:
		return boolean(w.Var(smt.Bool, name))
	case kindString, kindIP:
		return scalar(k, w.Var(smt.String, name))
	}
	n := w.Var(smt.Int, name)
	w.Assume(w.fits64(n))
	return scalar(k, n)
}

func (w *World) fits64(n *smt.Term) *smt.Term { return w.Between(math.MinInt64, n, math.MaxInt64) }

// checked returns a number, or an error where it overflows.
func (w *World) checked(k kind, n *smt.Term) value { return w.where(w.fits64(n), scalar(k, n)) }

func (w *World) literal(v types.Value) value {
	c := choice{when: smt.True, known: v}
	switch v := v.(type) {
	case types.Boolean:
		c.kind = kindBool
		c.term = smt.Truth(bool(v))
	case types.String:
		c.kind = kindString
		c.term = w.Str(string(v))
	case types.Long:
		c.kind = kindLong
		c.term = w.Int(int64(v))
	case types.Decimal:
		whole, fraction, _ := strings.Cut(v.String(), ".")
		n, _ := strconv.ParseInt(whole+(fraction + "0000")[:4], 10, 64) // a decimal is such a number
		c.kind = kindDecimal
		c.term = w.Int(n)
	case types.Datetime:
		c.kind = kindDatetime
		c.term = w.Int(v.Milliseconds())
	case types.Duration:
		c.kind = kindDuration
		c.term = w.Int(v.ToMilliseconds())
	case types.IPAddr:
		c.kind = kindIP
		c.term = w.Str(v.String())
	case types.EntityUID:
		return entityValue(w.named(v))
	case types.Set:
		var elements []value
		for _, element := range slices.SortedFunc(v.All(), byText) {
			elements = append(elements, w.literal(element))
		}
		return w.setOf(elements...)
	case types.Record:
		fields := map[string]value{}
		for _, name := range slices.Sorted(maps.Keys(v.Map())) {
			field, _ := v.Get(name)
			fields[string(name)] = w.literal(field)
		}
		return w.recordOf(fields)
	}
	return value{c}
}

func byText(a, b types.Value) int {
	return strings.Compare(string(a.MarshalCedar()), string(b.MarshalCedar()))
}

// ok holds where v is no error.
func (w *World) ok(v value) *smt.Term {
	return w.some(v, func(choice) *smt.Term { return smt.True })
}

// some holds where v is no error and passes the test.
func (w *World) some(v value, test func(choice) *smt.Term) *smt.Term {
	terms := make([]*smt.Term, len(v))
	for i, c := range v {
		terms[i] = w.And(c.when, test(c))
	}
	return w.Or(terms...)
}

// where returns v where cond holds, and an error elsewhere.
func (w *World) where(cond *smt.Term, v value) value {
	var out value
	for _, c := range v {
		c.when = w.And(cond, c.when)
		if c.when != smt.False {
			out = append(out, c)
		}
	}
	return out
}

// join merges values that exclude each other, with one choice for each scalar kind.
func (w *World) join(values ...value) value {
	var out value
	for _, c := range slices.Concat(values...) {
		i := slices.IndexFunc(out, func(o choice) bool { return o.kind == c.kind && c.kind < kindEntity })
		if i < 0 {
			out = append(out, c)
			continue
		}
		out[i] = choice{when: w.Or(out[i].when, c.when), kind: c.kind, term: w.If(c.when, c.term, out[i].term)}
	}
	return out
}

// each applies f to v, which must be of kind k.
func (w *World) each(v value, k kind, f func(choice) value) value {
	var results []value
	for _, c := range v {
		if c.kind == k {
			results = append(results, w.where(c.when, f(c)))
		}
	}
	return w.join(results...)
}

// both applies f to x and y, which must be of kinds kx and ky.
func (w *World) both(x value, kx kind, y value, ky kind, f func(x, y choice) value) value {
	return w.each(x, kx, func(a choice) value {
		return w.each(y, ky, func(b choice) value { return f(a, b) })
	})
}

// truth returns where v is a boolean, and which one it is there.
func truth(v value) (ok, term *smt.Term) {
	for _, c := range v {
		if c.kind == kindBool {
			return c.when, c.term
		}
	}
	return smt.False, smt.False
}

// equal holds where neither value is an error and they are the same.
func (w *World) equal(x, y value) *smt.Term {
	return w.some(x, func(a choice) *smt.Term {
		return w.some(y, func(b choice) *smt.Term { return w.same(a, b) })
	})
}

// same compares two choices, for the requests where both hold.
func (w *World) same(a, b choice) *smt.Term {
	switch {
	case a.kind != b.kind:
		return smt.False
	case a.kind == kindEntity:
		return w.sameEntity(a.entity, b.entity)
	case a.kind < kindEntity:
		return w.Equal(a.term, b.term)
	case a.kind == kindSet && a.set.name == b.set.name, a.kind == kindRecord && a.record.name == b.record.name:
		return smt.True
	case a.kind == kindSet && a.set.open() && b.set.open() && (a.set.nested || b.set.nested),
		a.kind == kindRecord && a.record.open && b.record.open:
		// Both can be of any depth, so no finite formula compares them.
		w.inexact = append(w.inexact, w.And(a.when, b.when))
		return w.guess(kindBool, "comparing nested arguments with each other", min(a.key(), b.key()), max(a.key(), b.key()))[0].term
	case a.kind == kindSet:
		return w.And(w.subset(a.set, b.set), w.subset(b.set, a.set))
	}
	return w.sameRecord(a.record, b.record)
}

// guess stands for the result of a construct that is not encoded. The solver
// may choose any result, so a proof still holds, but an example may not.
func (w *World) guess(k kind, construct string, operands ...string) value {
	w.unsupported(construct)
	return w.variable(k, fmt.Sprintf("guess %s %q", construct, operands))
}

func (w *World) unsupported(construct string) {
	if g := (Gap{w.policy, construct}); !slices.Contains(w.Gaps, g) {
		w.Gaps = append(w.Gaps, g)
	}
}
