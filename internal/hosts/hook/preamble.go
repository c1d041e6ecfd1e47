package hook

import (
	"os"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/sandbox"
)

// Claude Code copies the text of CLAUDE_ENV_FILE into each line, before the
// command. No hook sees that part.

// withoutCredentials moves the credentials that the line sets into variables, which the sandbox can then hide.
func (l claudeLine) withoutCredentials() (line claudeLine, variables []string, err error) {
	line, err = l.replaceInPreamble(func(node syntax.Node) string {
		assign, ok := node.(*syntax.Assign)
		if !ok || assign.Name == nil || assign.Value == nil {
			return ""
		}
		name := assign.Name.Value
		value, known := literal(assign.Value)
		if !known || !sandbox.IsCredential(name, value) {
			return ""
		}
		variables = append(variables, name+"="+value)
		return name + `="${` + name + `-}"`
	})
	return line, variables, err
}

// withoutAgentsScripts leaves out the files that the line sources and that an agent
// in dir could have written, such as a virtual environment's activate.
func (l claudeLine) withoutAgentsScripts(dir string) (claudeLine, error) {
	expansion := &expand.Config{Env: expand.ListEnviron(os.Environ()...), NoUnset: true}
	return l.replaceInPreamble(func(node syntax.Node) string {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) < 2 {
			return ""
		}
		program, _ := literal(call.Args[0])
		if program != "source" && program != "." {
			return ""
		}
		file, known := expandPlainly(expansion, call.Args[1])
		if known && (file == l.snapshot && isSnapshot(file) || !hosts.AgentWrites(dir, file)) {
			return ""
		}
		return ":"
	})
}

// expandPlainly expands a word that needs no command to be run.
func expandPlainly(expansion *expand.Config, word *syntax.Word) (string, bool) {
	for node := range syntax.Preorder(word) {
		if _, runs := node.(*syntax.ProcSubst); runs {
			return "", false
		}
	}
	text, err := expand.Literal(expansion, word)
	return text, err == nil
}

// replaceInPreamble replaces each part before the command for which replacement returns a text.
func (l claudeLine) replaceInPreamble(replacement func(syntax.Node) string) (claudeLine, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(l.text), "")
	if err != nil {
		return l, errLineShape
	}
	var text strings.Builder
	var copied uint
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil || node.Pos().Offset() < copied || node.Pos().Offset() >= l.evalAt {
			return true
		}
		replaced := replacement(node)
		if replaced != "" {
			text.WriteString(l.text[copied:node.Pos().Offset()] + replaced)
			copied = node.End().Offset()
		}
		return replaced == ""
	})
	return parseClaudeLine(text.String() + l.text[copied:])
}
