package lint

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// checkStrings checks the strings that stand for a name or a path. To Cedar any
// string will do, so a slip in one is silent.
func (p *policy) checkStrings(requests []*request) {
	onPaths := slices.ContainsFunc(requests, func(r *request) bool { return r.live && r.resource == "Path" })
	onURLs := slices.ContainsFunc(requests, func(r *request) bool { return r.live && r.resource == "Url" })
	for _, n := range p.nodes {
		if like, ok := n.expr.(ast.NodeTypeLike); ok {
			p.checkLike(like, n.at, onPaths)
		}
		value, ok := literal[types.String](n.expr)
		if !ok {
			continue
		}
		switch text := string(value); strings.Join(comparedWith(n), ".") {
		case "context.history.actions":
			p.checkAction(text, n.at)
		case "resource.class":
			if known := p.world.classes(); !slices.Contains(known, text) {
				p.reportf(ruleUnknownClass, n.at, "no command has the class %q%s", text, mend(text, known))
			}
		case "resource.purpose":
			if known := []string{"install", "fetch"}; text != "" && !slices.Contains(known, text) {
				p.reportf(ruleUnknownClass, n.at, "no command has the purpose %q%s", text, mend(text, known))
			}
		case "resource.path":
			if problem := p.world.pathProblem(text); problem != "" && onPaths && !onURLs {
				p.reportf(ruleImpossibleID, n.at, "the path %q can never match: %s", text, problem)
			}
		}
	}
}

// comparedWith returns the path of what a literal, or the set that holds it, is
// compared with.
func comparedWith(n *node) []string {
	if n.parent != nil {
		if _, ok := n.parent.expr.(ast.NodeTypeSet); ok {
			n = n.parent
		}
	}
	if n.parent == nil {
		return nil
	}
	switch n.parent.expr.(type) {
	case ast.NodeTypeEquals, ast.NodeTypeNotEquals, ast.NodeTypeContains, ast.NodeTypeContainsAll, ast.NodeTypeContainsAny:
		return policyast.Path(n.sibling().expr)
	}
	return nil
}

// sibling returns the other operand of n's binary parent.
func (n *node) sibling() *node {
	if n.parent.operands[0] == n {
		return n.parent.operands[1]
	}
	return n.parent.operands[0]
}

func (p *policy) checkLike(like ast.NodeTypeLike, at policyast.Token, onPaths bool) {
	const instead = `use resource in Path::"FOLDER", or a label`
	path := policyast.Path(like.Arg)
	if onPaths && slices.Equal(path, []string{"resource", "path"}) {
		p.reportf(ruleLikeOnPath, at, "in like, * also matches /, and no folder boundary is kept; %s", instead)
	}
	if argument(path) == nil {
		return
	}
	name := strings.ToLower(path[len(path)-1])
	endsName := func(end string) bool { return strings.HasSuffix(name, end) }
	startsPattern := func(start string) bool { return strings.HasPrefix(at.Text, start) }
	namedLikePath := name == "file" || slices.ContainsFunc([]string{"path", "filename", "dir", "directory", "folder", "cwd"}, endsName)
	if namedLikePath || slices.ContainsFunc([]string{`"/`, `"./`, `"~/`}, startsPattern) {
		p.reportf(ruleLikeOnPath, at,
			`an argument is the path as the agent wrote it, so "/a/../b" is like "/a/*"; on repo.read.files or repo.write.files, %s`,
			instead)
	}
}

// classes returns the built-in classes of commands, and the project's own.
func (w *world) classes() []string {
	classes := []string{"inspect", "files", "vcs", "test", "build", "lint", "network", "other", "discard", "unchecked"}
	for _, program := range w.Commands {
		classes = append(classes, program.Class)
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(classes, func(class string) bool { return class == "" }))))
}
