package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// variable returns what is known of a variable. The environment is not: the
// shell that runs the line need not have ours.
func variable(env Env, w world, name string) word {
	if value, ok := w.vars[name]; ok {
		return value
	}
	switch {
	case name == "HOME" && env.Home != "":
		return literal(env.Home)
	case name == "PWD" && w.dir != "":
		return literal(w.dir)
	case name == "TMPDIR" && filepath.IsAbs(os.Getenv(name)):
		return literal(os.Getenv(name)) // ours stands for the shell's, which is temp too
	case in(name, "? $ # ! RANDOM SECONDS LINENO PPID UID EUID PIPESTATUS"):
		return word{kind: number}
	}
	return word{}
}

// activeOperators can set a variable or run code.
var activeOperators = []syntax.ParExpOperator{syntax.OtherParamOps, syntax.AssignUnset, syntax.AssignUnsetOrNull}

// parameter expands $name and ${…}. list is true if it may give many words even in quotes.
func (l *line) parameter(w *world, p *syntax.ParamExp) (value word, list bool) {
	if p.Param == nil {
		l.ask("this expansion is not followed", "${…}")
		return word{}, true
	}
	name := p.Param.Value
	value = variable(l.env, *w, name)
	list = name == "@" || p.Names != 0
	if _, set := w.vars[name]; !set && isSecretVariable(name) && !p.Length {
		l.ask("the variable may hold a credential", "$"+name)
	}
	if index, ok := p.Index.(*syntax.Word); ok && in(index.Lit(), "@ *") {
		list = true
	} else if p.Index != nil {
		l.arithmetic(w, p.Index)
		if value.kind != number {
			value = word{}
		}
	}
	if _, set := w.vars[name]; !set && name == "TMPDIR" && p.Exp != nil && p.Exp.Op == syntax.DefaultUnsetOrNull && value.kind != exact {
		value = literal("")
	}
	var operands []*syntax.Word
	switch {
	case p.Excl, p.Exp != nil && slices.Contains(activeOperators, p.Exp.Op):
		l.ask("this expansion can set a variable or run code", "${"+name+"…}")
		value = word{}
	case p.Length:
		return word{kind: number}, false
	case p.Slice != nil:
		l.arithmetic(w, p.Slice.Offset)
		l.arithmetic(w, p.Slice.Length)
		return word{}, list
	}
	if p.Repl != nil {
		operands = append(operands, p.Repl.Orig, p.Repl.With)
	}
	if p.Exp != nil {
		operands = append(operands, p.Exp.Word)
	}
	if operands == nil {
		return value, list
	}
	plain := !list && !value.loose && syntax.ValidName(name)
	for _, operand := range operands {
		if operand == nil {
			continue
		}
		inner := *w
		pieces := l.pieces(&inner, operand.Parts, "")
		*w = w.merge(inner) // the operand is not always expanded
		list = list || slices.ContainsFunc(pieces, func(p piece) bool { return p.list })
		text := operand.Lit()
		plain = plain && text != "" && len(text) < 64 && !strings.ContainsAny(text, `~&\(`)
		plain = plain && (p.Repl == nil || !strings.ContainsAny(text[:1], "#%"))
		// In double quotes, single quotes here do not keep a substitution from running.
		quotesCode := slices.ContainsFunc(pieces, func(p piece) bool {
			return !p.bare && (strings.Contains(p.text, "$(") || p.contains("`"))
		})
		if quotesCode || strings.Contains(text, "<(") || strings.Contains(text, ">(") {
			l.ask("shells read the quotes in this expansion in different ways", "${"+name+"…}")
		}
	}
	if !plain {
		return word{}, list
	}
	failed := false
	value = value.mapped(func(text string) string {
		failed = failed || len(text) > 4096 || !l.spend(20)
		if failed {
			return ""
		}
		result, err := expand.Literal(&expand.Config{Env: expand.ListEnviron(name + "=" + text)}, &syntax.Word{Parts: []syntax.WordPart{p}})
		failed = err != nil
		return result
	})
	if failed {
		return word{}, false
	}
	return value, false
}

// arithmetic checks an expression. A shell evaluates the value of each variable
// in it as an expression too, and an array index there can run a command.
func (l *line) arithmetic(w *world, expr syntax.ArithmExpr) {
	store := func(target syntax.ArithmExpr) {
		if name, ok := target.(*syntax.Word); ok && syntax.ValidName(name.Lit()) {
			l.assign(w, name.Lit(), word{kind: number})
		} else {
			l.ask("the target of this assignment is not followed", "((…))")
		}
	}
	switch expr := expr.(type) {
	case nil:
	case *syntax.ParenArithm:
		l.arithmetic(w, expr.X)
	case *syntax.UnaryArithm:
		l.arithmetic(w, expr.X)
		if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
			store(expr.X)
		}
	case *syntax.BinaryArithm:
		if expr.Op != syntax.Assgn {
			l.arithmetic(w, expr.X)
		}
		before := *w
		l.arithmetic(w, expr.Y)
		switch op := expr.Op.String(); {
		case in(op, "&& || ? :"):
			*w = w.merge(before)
		case strings.HasSuffix(op, "=") && !in(op, "== != <= >="):
			store(expr.X)
		}
	case *syntax.Word:
		value := l.scalar(w, expr)
		if value.kind == exact && syntax.ValidName(value.text) {
			value = variable(l.env, *w, value.text)
		}
		if !value.numeric() {
			l.ask("arithmetic on a value that is not known to be a number can run code", "((", written(expr.Parts), "))")
		}
	default:
		l.ask("this arithmetic is not followed", "((…))")
	}
}
