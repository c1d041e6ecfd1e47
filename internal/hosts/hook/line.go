package hook

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// claudeLine is the line that Claude Code makes of a command:
//
//	source SNAPSHOT … && eval 'COMMAND' < /dev/null && pwd -P >| FILE
type claudeLine struct {
	text, command string
	// snapshot holds the person's aliases and functions. It may be empty.
	snapshot string
	// dirFile tells the host where the command ended up.
	dirFile string
	// evalAt and evalEnd are where the eval and its word start and end, and dirAt is where the last redirection starts.
	evalAt, evalEnd, dirAt uint
	// setUp runs just before the command. It is empty, or ends in "&&".
	setUp string
}

var errLineShape = errors.New("this version of Claude Code wraps commands in a way that knotrust does not know; " +
	`upgrade knotrust, or run "knotrust install claude --no-sandbox"`)

func parseClaudeLine(text string) (claudeLine, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) == 0 {
		return claudeLine{}, errLineShape
	}
	before, last := splitAnd(file.Stmts[len(file.Stmts)-1])
	_, eval := splitAnd(before)
	line := claudeLine{text: text}
	var found bool
	line.command, found = argumentOf("eval", eval)
	_, isPwd := argumentOf("pwd", last)
	if !found || !isPwd || len(last.Redirs) != 1 {
		return claudeLine{}, errLineShape
	}
	line.evalAt = eval.Pos().Offset()
	line.evalEnd = eval.Cmd.End().Offset()
	line.dirAt = last.Redirs[0].Pos().Offset()
	line.dirFile, found = literal(last.Redirs[0].Word)
	if !found {
		return claudeLine{}, errLineShape
	}
	first := file.Stmts[0]
	for {
		chain, joined := first.Cmd.(*syntax.BinaryCmd)
		if !joined {
			break
		}
		first = chain.X
	}
	line.snapshot, _ = argumentOf("source", first)
	return line, nil
}

// withDescriptor returns the line with the folder written to descriptor 3, which
// the command itself does not get, in place of the file.
func (l claudeLine) withDescriptor() string {
	return l.text[:l.evalAt] + l.setUp + l.text[l.evalAt:l.evalEnd] + " 3>&-" + l.text[l.evalEnd:l.dirAt] + ">&3"
}

// splitAnd returns the two sides of "A && B", or nil and the statement itself.
func splitAnd(stmt *syntax.Stmt) (before, last *syntax.Stmt) {
	if stmt == nil {
		return nil, nil
	}
	chain, joined := stmt.Cmd.(*syntax.BinaryCmd)
	if joined && chain.Op == syntax.AndStmt {
		return chain.X, chain.Y
	}
	return nil, stmt
}

// argumentOf returns the one argument with which a statement runs program.
func argumentOf(program string, stmt *syntax.Stmt) (string, bool) {
	if stmt == nil {
		return "", false
	}
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if !simple || len(call.Args) != 2 || len(call.Assigns) > 0 {
		return "", false
	}
	name, _ := literal(call.Args[0])
	if name != program {
		return "", false
	}
	return literal(call.Args[1])
}

// literal returns the text of a word that is only quoted, and expands nothing.
func literal(word *syntax.Word) (string, bool) {
	plain := true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return "", false
	}
	fields, err := expand.Fields(nil, word)
	if err != nil || len(fields) != 1 {
		return "", false
	}
	return fields[0], true
}
