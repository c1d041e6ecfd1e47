package symbolic

import (
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// set is a list of elements, or an open set that the solver fills in.
//
// An open set has no bound on its size, and needs no quantifier. It is known by
// its points: the values whose membership some formula asks about. A search for
// an element adds one point, its witness; a search that fails must fail at every
// point. The set in a model is then just the points that are members.
type set struct {
	name     string
	elements []value

	// element returns a new variable that can be any element. It is nil for a list.
	element  func(name string) value
	nested   bool // it lies within an element of an open set
	points   []point
	index    map[string]*smt.Term
	searches map[string]*smt.Term
	rules    []*rule
}

type point struct {
	choice
	member *smt.Term
}

// rule is a fact about every point of a set.
type rule struct {
	fact    func(point) *smt.Term
	settled int // how many points it was applied to
	policy  string
}

func (s *set) open() bool { return s.element != nil }

func (w *World) setOf(elements ...value) value {
	keys := make([]string, len(elements))
	oks := make([]*smt.Term, len(elements))
	for i, element := range elements {
		keys[i] = element.key()
		oks[i] = w.ok(element)
	}
	s := &set{name: w.short(fmt.Sprint("set", keys)), elements: elements}
	return w.where(w.And(oks...), value{{when: smt.True, kind: kindSet, set: s}})
}

func (w *World) openSet(name string, nested bool, element func(name string) value) value {
	s := w.setByName[name]
	if s == nil {
		s = &set{name: name, element: element, nested: nested, index: map[string]*smt.Term{}, searches: map[string]*smt.Term{}}
		w.setByName[name] = s
		w.sets = append(w.sets, s)
	}
	return value{{when: smt.True, kind: kindSet, set: s}}
}

func (w *World) stringSet(name string) value {
	return w.openSet(name, false, func(name string) value { return w.variable(kindString, name) })
}

// contains reports whether c is in s, for the requests where c holds.
func (w *World) contains(s *set, c choice) *smt.Term {
	if !s.open() {
		return w.exists(s, "", func(element choice) *smt.Term { return w.same(element, c) })
	}
	if c.constant() {
		c.when = smt.True
	}
	key := c.key()
	if member, ok := s.index[key]; ok {
		return member
	}
	admits := func(e choice) bool {
		return e.kind == c.kind && (c.kind != kindEntity || e.entity.typ == c.entity.typ)
	}
	if !slices.ContainsFunc(s.element(s.name+" sample"), admits) {
		return smt.False
	}
	p := point{c, w.And(c.when, w.Var(smt.Bool, s.name+" holds "+key))}
	earlier := s.points
	s.index[key] = p.member
	s.points = append(s.points, p)
	for _, q := range earlier {
		if !p.constant() || !q.constant() {
			w.Assume(w.Implies(w.And(p.when, q.when, w.same(p.choice, q.choice)), w.Equal(p.member, q.member)))
		}
	}
	return p.member
}

func (c choice) constant() bool { return c.kind < kindEntity && c.term.Constant() }

// exists reports whether an element of s passes the test, which purpose names.
func (w *World) exists(s *set, purpose string, test func(choice) *smt.Term) *smt.Term {
	if !s.open() {
		terms := make([]*smt.Term, len(s.elements))
		for i, element := range s.elements {
			terms[i] = w.some(element, test)
		}
		return w.Or(terms...)
	}
	name := w.short(s.name + " has one " + purpose)
	found := w.Var(smt.Bool, name)
	if s.searches[name] == nil {
		s.searches[name] = found
		w.always(s, func(p point) *smt.Term { return w.Implies(w.And(p.member, test(p.choice)), found) })
		witness := s.element(name + " witness")
		w.Assume(w.Implies(found, w.some(witness, func(c choice) *smt.Term { return w.And(w.contains(s, c), test(c)) })))
	}
	return found
}

func (w *World) empty(s *set) *smt.Term {
	return w.Not(w.exists(s, "at all", func(choice) *smt.Term { return smt.True }))
}

func (w *World) subset(x, y *set) *smt.Term {
	return w.Not(w.exists(x, "outside "+y.name, func(c choice) *smt.Term { return w.Not(w.contains(y, c)) }))
}

func (w *World) intersects(x, y *set) *smt.Term {
	if x.open() {
		x, y = y, x // a list needs no witness
	}
	return w.exists(x, "inside "+y.name, func(c choice) *smt.Term { return w.contains(y, c) })
}

// tie makes two open sets equal where cond holds.
func (w *World) tie(cond *smt.Term, x, y *set) {
	for _, pair := range [][2]*set{{x, y}, {y, x}} {
		w.always(pair[0], func(p point) *smt.Term { return w.Implies(cond, w.Equal(p.member, w.contains(pair[1], p.choice))) })
	}
}

func (w *World) always(s *set, fact func(point) *smt.Term) {
	s.rules = append(s.rules, &rule{fact: fact, policy: w.policy})
}

// settleSets applies every rule to every point. Doing so can add both.
func (w *World) settleSets() {
	for busy := true; busy; {
		busy = false
		for _, s := range w.sets {
			for _, r := range s.rules {
				for w.policy = r.policy; r.settled < len(s.points); r.settled++ {
					w.Assume(r.fact(s.points[r.settled]))
					busy = true
				}
			}
		}
	}
}
