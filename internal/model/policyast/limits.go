package policyast

import (
	"strings"

	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"golang.org/x/text/unicode/norm"
)

const (
	maxNesting = 200
	maxUnary   = 4      // the reference implementation's limit
	maxChain   = 10_000 // operators in a row, each one level of the tree
	maxNested  = 1000   // sets or records in one set, which cedar-go may build in quadratic time
)

func nesting(token string) int {
	switch token {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// checkTokens refuses what cedar-go's parser must not see, and counts the tokens.
func (p *Policy) checkTokens() (int, *Error) {
	var open []string // brackets, and each `if` whose expression has not ended
	var count, unary, dots int
	var previous, name string // the last token, and the last that is no colon
	for t := range p.Tokens() {
		count++
		if t.Text == "," || nesting(t.Text) < 0 {
			for len(open) > 0 && open[len(open)-1] == "if" {
				open = open[:len(open)-1]
			}
		}
		switch {
		case strings.HasPrefix(t.Text, "/*"):
			return 0, p.errorAt(t, "Cedar has no /* */ comments; start each line with //")
		case t.Text == "?":
			return 0, p.errorAt(t, "templates (?principal, ?resource) are not supported; name the entity, or issue a grant")
		case name == "Path" && previous == ":" && !norm.NFC.IsNormalString(t.Text):
			const problem = "this path has an accent apart from its letter, and so would match nothing"
			return 0, p.errorAt(t, "%s; write Path::%s (Unicode form NFC)", problem, norm.NFC.String(t.Text))
		case nesting(t.Text) > 0 || t.Text == "if":
			open = append(open, t.Text)
		case nesting(t.Text) < 0 && len(open) > 0:
			open = open[:len(open)-1]
		}
		if t.Text == "." {
			dots++
		} else if previous != "." {
			dots = 0
		}
		if t.Text != previous {
			unary = 0
		}
		if t.Text == "!" || t.Text == "-" {
			unary++
		}
		if len(open) > maxNesting || dots > maxNesting {
			return 0, p.errorAt(t, "the policy is nested deeper than the limit of %d", maxNesting)
		}
		if unary > maxUnary {
			return 0, p.errorAt(t, "more than %d of %s in a row", maxUnary, t.Text)
		}
		previous = t.Text
		if previous != ":" {
			name = previous
		}
	}
	return count, nil
}

// checkTree bounds the work of compiling the policy. `x has a.b` repeats x in
// the tree, so a short text can stand for an exponentially large one.
func (p *Policy) checkTree(tokens int) *Error {
	start := Token{Line: p.Line, Column: p.Column}
	for _, uid := range ScopeEntities(p.AST.Action) {
		if uid.Type != "Action" && !strings.HasSuffix(string(uid.Type), "::Action") {
			id := Quote(string(uid.ID))
			return p.errorAt(p.Find(string(uid.Type), ":", ":", id), "%s is not an action; write Action::%s", uid, id)
		}
	}
	if len(p.AST.Conditions) > maxChain {
		return p.errorAt(start, "the policy has more than %d conditions", maxChain)
	}
	budget := 8 * tokens
	var walk func(n ast.IsNode, depth int) *Error
	walk = func(n ast.IsNode, depth int) *Error {
		if budget--; budget < 0 {
			return p.errorAt(start, "a `has` path is too long or nested too deeply")
		}
		if depth > maxChain {
			return p.errorAt(start, "more than %d operators in a row; use a set and contains", maxChain)
		}
		nested := 0
		for _, child := range Children(n) {
			if err := walk(child, depth+1); err != nil {
				return err
			}
			switch child.(type) {
			case ast.NodeTypeSet, ast.NodeTypeRecord:
				nested++
			}
		}
		if nested > maxNested {
			return p.errorAt(start, "a literal holds more than %d sets or records", maxNested)
		}
		return nil
	}
	for _, c := range p.AST.Conditions {
		if err := walk(c.Body, 0); err != nil {
			return err
		}
	}
	return nil
}
