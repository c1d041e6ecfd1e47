package shell

import (
	"cmp"
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxFrames is far more than the parser needs for maxDepth, and far less than
// would overflow a stack.
const maxFrames = 20_000

// shallowReader stops the recursive parser, which reads a little at a time, once
// its stack is too deep. Unlike a count of brackets, quoting cannot fool it.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errDeep
	}
	return r.text.Read(p[:min(len(p), 1024)])
}

// script follows shell code in a shell of its own.
func (l *line) script(w world, text string, dialect syntax.LangVariant) {
	if !l.spend(len(text) / 16) {
		return
	}
	// The parser drops these where a shell would keep them, or stop.
	if strings.Contains(text, "\x00") || strings.Contains(text, "\\\r") {
		l.ask("the line has a control character that shells read in different ways", strings.Fields(text)...)
	}
	parser := syntax.NewParser(syntax.Variant(dialect))
	// A shell runs the statements that come before a mistake.
	var stmts []*syntax.Stmt
	var mistake error
	// The loop never ends early, since the parser may yield its error again after that.
	for s, err := range parser.StmtsSeq(shallowReader{strings.NewReader(text)}) {
		if errors.Is(err, errDeep) || s != nil && tooDeep(s, l.depth) {
			l.err = errDeep
			continue
		}
		mistake = cmp.Or(mistake, err)
		if mistake == nil {
			stmts = append(stmts, s)
		}
	}
	if mistake != nil {
		l.ask("the line does not parse: "+mistake.Error(), strings.Fields(text)...)
	}
	if l.err == nil {
		l.list([]world{w}, stmts)
	}
}

// tooDeep reports whether a statement, itself at a depth, nests past the limit.
func tooDeep(s *syntax.Stmt, depth int) (deep bool) {
	depths := []int{depth}
	syntax.Walk(s, func(node syntax.Node) bool {
		if node == nil {
			depths = depths[:len(depths)-1]
			return true
		}
		depth := depths[len(depths)-1]
		switch node.(type) {
		case *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause,
			*syntax.CmdSubst, *syntax.ProcSubst, *syntax.ParamExp, *syntax.ArithmExp, *syntax.ParenArithm, *syntax.ParenTest:
			depth++
		}
		deep = deep || depth > maxDepth || len(depths) > maxFrames
		if !deep {
			depths = append(depths, depth)
		}
		return !deep
	})
	return deep
}

// written returns a word as it stands in the line, with substitutions cut short
// so that nesting cannot multiply the text.
func written(parts []syntax.WordPart) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(part.Value)
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			b.WriteString(written(part.Parts))
		case *syntax.ParamExp:
			if part.Short {
				b.WriteString("$" + part.Param.Value)
			} else if part.Param != nil {
				b.WriteString("${" + part.Param.Value + "}")
			}
		case *syntax.ProcSubst:
			b.WriteString(part.Op.String() + "…)")
		case *syntax.ExtGlob:
			b.WriteString(part.Op.String() + part.Pattern.Value + ")")
		default:
			b.WriteString("$(…)")
		}
	}
	return b.String()
}
