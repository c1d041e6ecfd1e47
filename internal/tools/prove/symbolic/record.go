package symbolic

import (
	"fmt"
	"maps"
	"slices"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// record has just its fields, unless it is open: then it may have any, and
// fields holds those that were asked for. A field that is an error is absent.
type record struct {
	name   string
	fields map[string]value

	open, nested bool
	limits       []limit
}

// limit holds when an open record has no fields but these.
type limit struct {
	names []string
	holds *smt.Term
}

func (r *record) names() []string { return slices.Sorted(maps.Keys(r.fields)) }

func (w *World) recordOf(fields map[string]value) value {
	r := &record{fields: fields}
	var keys []string
	var oks []*smt.Term
	for _, name := range r.names() {
		keys = append(keys, name, fields[name].key())
		oks = append(oks, w.ok(fields[name]))
	}
	r.name = w.short(fmt.Sprintf("record%q", keys))
	return w.where(w.And(oks...), value{{when: smt.True, kind: kindRecord, record: r}})
}

func (w *World) openRecord(name string, nested bool) value {
	r := w.recordByName[name]
	if r == nil {
		r = &record{name: name, fields: map[string]value{}, open: true, nested: nested}
		w.recordByName[name] = r
		w.records = append(w.records, r)
	}
	return value{{when: smt.True, kind: kindRecord, record: r}}
}

// argument returns a variable that can be anything that JSON converts to, or absent.
func (w *World) argument(name string, nested bool) value {
	name = w.short(name)
	which := w.Var(smt.Int, name+" kind")
	choices := slices.Concat(
		w.variable(kindString, name+" string"), w.variable(kindLong, name+" long"),
		w.variable(kindBool, name+" bool"), w.variable(kindDecimal, name+" decimal"),
		w.openSet(name+" set", nested, func(name string) value { return w.argument(name, true) }),
		w.openRecord(name+" record", nested),
	)
	for i := range choices {
		choices[i].when = w.Equal(which, w.Int(int64(i+1)))
	}
	return choices
}

func (w *World) field(r *record, name string) value {
	if _, asked := r.fields[name]; r.open && !asked {
		r.fields[name] = w.argument(fmt.Sprintf("%s[%q]", r.name, name), r.nested)
	}
	return r.fields[name]
}

// sameRecord compares two records of which at most one is open.
func (w *World) sameRecord(x, y *record) *smt.Term {
	if y.open {
		x, y = y, x
	}
	names := y.names()
	all := []*smt.Term{smt.Truth(slices.Equal(x.names(), names))}
	if x.open {
		all[0] = w.Var(smt.Bool, fmt.Sprintf("%s has only %q", x.name, names))
		x.limits = append(x.limits, limit{names, all[0]})
	}
	for _, name := range names {
		all = append(all, w.equal(w.field(x, name), y.fields[name]))
	}
	return w.And(all...)
}

// extra holds when an open record has a field that nothing asks for.
func (w *World) extra(r *record) *smt.Term { return w.Var(smt.Bool, r.name+" has more") }

// settleRecords ties each limit to the fields that are now known.
func (w *World) settleRecords() *smt.Term {
	var facts []*smt.Term
	for _, r := range w.records {
		for _, l := range r.limits {
			others := []*smt.Term{w.extra(r)}
			for _, name := range r.names() {
				if !slices.Contains(l.names, name) {
					others = append(others, w.ok(r.fields[name]))
				}
			}
			facts = append(facts, w.Equal(l.holds, w.Not(w.Or(others...))))
		}
	}
	return w.And(facts...)
}
