// Package smt builds SMT-LIB formulas over booleans, integers and strings, and
// has cvc5 solve them.
package smt

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Sort is the type of a term.
type Sort string

// The sorts.
const (
	Bool   Sort = "Bool"
	Int    Sort = "Int"
	String Sort = "String"
)

// Term is a formula or a part of one. Within a [Builder], terms of the same
// form are the same pointer.
type Term struct {
	id   int
	sort Sort
	// op is the function that is applied to args and then to suffix. A variable
	// has none of them, and a constant has only op, its spelling.
	op       string
	args     []*Term
	suffix   string
	constant bool
	text     string // a string constant's value
}

// The boolean constants, which all builders share.
var (
	True  = &Term{id: 0, sort: Bool, op: "true", constant: true}
	False = &Term{id: 1, sort: Bool, op: "false", constant: true}
)

// ID tells the terms of one builder apart.
func (t *Term) ID() int { return t.id }

// Constant reports whether the term is a literal.
func (t *Term) Constant() bool { return t.constant }

// Text returns the value of a string constant.
func (t *Term) Text() (string, bool) { return t.text, t.constant && t.sort == String }

// Builder makes terms, and simplifies those whose value is plain.
type Builder struct {
	terms     map[string]*Term
	variables []*Term
	facts     []*Term
}

// NewBuilder returns a builder with no terms.
func NewBuilder() *Builder { return &Builder{terms: map[string]*Term{}} }

// Assume adds facts that hold in every question about this builder's terms.
func (b *Builder) Assume(facts ...*Term) { b.facts = append(b.facts, facts...) }

func (b *Builder) intern(key string, t Term) *Term {
	if known, ok := b.terms[key]; ok {
		return known
	}
	t.id = len(b.terms) + 2
	b.terms[key] = &t
	if t.op == "" {
		b.variables = append(b.variables, &t)
	}
	return &t
}

func (b *Builder) apply(sort Sort, op, suffix string, args ...*Term) *Term {
	key := []byte("(" + op)
	for _, arg := range args {
		key = strconv.AppendInt(append(key, ' '), int64(arg.id), 10)
	}
	return b.intern(string(key)+suffix, Term{sort: sort, op: op, args: args, suffix: suffix})
}

// Var returns the variable of that sort and name. Any text can be a name.
func (b *Builder) Var(sort Sort, name string) *Term {
	return b.intern(string(sort)+" "+name, Term{sort: sort})
}

// Truth returns [True] or [False].
func Truth(v bool) *Term {
	if v {
		return True
	}
	return False
}

// Int returns an integer constant.
func (b *Builder) Int(n int64) *Term {
	op := strconv.FormatInt(n, 10)
	if n < 0 {
		op = fmt.Sprintf("(- %d)", new(big.Int).Neg(big.NewInt(n)))
	}
	return b.intern(op, Term{sort: Int, op: op, constant: true})
}

// Not returns the negation of t.
func (b *Builder) Not(t *Term) *Term {
	switch {
	case t.constant:
		return Truth(t == False)
	case t.op == "not":
		return t.args[0]
	}
	return b.apply(Bool, "not", "", t)
}

// And returns the conjunction of terms.
func (b *Builder) And(terms ...*Term) *Term { return b.connect("and", True, False, terms) }

// Or returns the disjunction of terms.
func (b *Builder) Or(terms ...*Term) *Term { return b.connect("or", False, True, terms) }

// Implies returns "if p then q".
func (b *Builder) Implies(p, q *Term) *Term { return b.Or(b.Not(p), q) }

func byID(x, y *Term) int { return cmp.Compare(x.id, y.id) }

func (b *Builder) connect(op string, neutral, decisive *Term, terms []*Term) *Term {
	var args []*Term
	for _, t := range terms {
		if t == decisive {
			return decisive
		}
		if t != neutral {
			args = append(args, t)
		}
	}
	slices.SortFunc(args, byID)
	args = slices.Compact(args)
	for _, t := range args {
		if t.op == "not" {
			if _, both := slices.BinarySearchFunc(args, t.args[0], byID); both {
				return decisive
			}
		}
	}
	switch len(args) {
	case 0:
		return neutral
	case 1:
		return args[0]
	}
	return b.apply(Bool, op, "", args...)
}

// If returns yes where cond holds, and no elsewhere.
func (b *Builder) If(cond, yes, no *Term) *Term {
	switch {
	case cond == True || yes == no:
		return yes
	case cond == False:
		return no
	case yes.sort == Bool:
		return b.Or(b.And(cond, yes), b.And(b.Not(cond), no))
	}
	return b.apply(yes.sort, "ite", "", cond, yes, no)
}

// Equal compares two terms of one sort.
func (b *Builder) Equal(x, y *Term) *Term {
	if x.id > y.id {
		x, y = y, x
	}
	switch {
	case x == y || x.constant && y.constant:
		return Truth(x == y)
	case x == True:
		return y
	case x == False:
		return b.Not(y)
	}
	return b.apply(Bool, "=", "", x, y)
}

// Less returns x < y.
func (b *Builder) Less(x, y *Term) *Term { return b.apply(Bool, "<", "", x, y) }

// Between returns low ≤ x ≤ high.
func (b *Builder) Between(low int64, x *Term, high int64) *Term {
	return b.apply(Bool, "<=", "", b.Int(low), x, b.Int(high))
}

// Add returns x + y. Integers have no bounds.
func (b *Builder) Add(x, y *Term) *Term { return b.apply(Int, "+", "", x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *Term) *Term { return b.apply(Int, "-", "", x, y) }

// Mul returns x × y.
func (b *Builder) Mul(x, y *Term) *Term { return b.apply(Int, "*", "", x, y) }

// Div returns x ÷ n for a positive n, rounded down.
func (b *Builder) Div(x *Term, n int64) *Term { return b.apply(Int, "div", "", x, b.Int(n)) }

// script writes terms as SMT-LIB, defining each shared part once.
type script struct {
	strings.Builder
	defined map[*Term]bool
}

// define writes the definitions that t needs.
func (s *script) define(t *Term) {
	if len(t.args) == 0 || s.defined[t] {
		return
	}
	for _, arg := range t.args {
		s.define(arg)
	}
	fmt.Fprintf(s, "(define-fun t%d () %s %s)\n", t.id, t.sort, s.spell(t))
	s.defined[t] = true
}

// spell returns t in terms of the definitions so far.
func (s *script) spell(t *Term) string {
	if t.constant {
		return t.op
	}
	if t.op == "" || s.defined[t] {
		return "t" + strconv.Itoa(t.id)
	}
	words := []string{t.op}
	for _, arg := range t.args {
		words = append(words, s.spell(arg))
	}
	return "(" + strings.Join(words, " ") + t.suffix + ")"
}
