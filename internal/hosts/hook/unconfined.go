package hook

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/internal/hosts"
)

// withoutSecondAsk returns an approved line with each "knotrust run --unconfined" replaced
// by the command that it would run. The hook has judged that command, and the line runs
// outside already, so run would only ask the person again.
func (l claudeLine) withoutSecondAsk() (claudeLine, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(l.command), "")
	if err != nil {
		return l, nil //nolint:nilerr // the shell will say what is wrong with it
	}
	var command strings.Builder
	var copied uint
	for node := range syntax.Preorder(file) {
		call, simple := node.(*syntax.CallExpr)
		if !simple || call.Pos().Offset() < copied {
			continue
		}
		starter := unconfinedStarter(call)
		if starter == "" {
			continue
		}
		start := call.Args[0].Pos().Offset()
		end := call.Args[3].End().Offset()
		if !strings.ContainsAny(l.command[start:end], "<>") { // no redirection stands between them
			command.WriteString(l.command[copied:start] + starter)
			copied = end
		}
	}
	if copied == 0 {
		return l, nil
	}
	eval, err := hosts.Quote("eval", command.String()+l.command[copied:])
	if err != nil {
		return l, err
	}
	return parseClaudeLine(l.text[:l.evalAt] + eval + l.text[l.evalEnd:])
}

// unconfinedStarter returns what can stand for the first four words of a plain "knotrust run --unconfined", or "".
func unconfinedStarter(call *syntax.CallExpr) string {
	var words []string
	for _, word := range call.Args {
		text, known := literal(word)
		if !known {
			return ""
		}
		words = append(words, text)
	}
	switch {
	case len(words) < 5 || !slices.Equal(words[:3], []string{"knotrust", "run", "--unconfined"}):
		return ""
	case words[3] == "--" && !strings.Contains(words[4], "="):
		return "env --"
	case words[3] == "-c" && len(words) == 5:
		return "bash -c --"
	}
	return ""
}
