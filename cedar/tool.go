package cedar

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/policyast"
)

// Inputs returns the paths below context.input that the policies can read, or
// test with has, in a request for the tool action "SERVER/TOOL". They are
// sorted, and none continues another; an empty path stands for all the input.
// The result must not be changed.
func (s *Set) Inputs(action string) [][]string { return s.tool(action).inputs }

// Possible is false only if no principal, grant, approval or argument could get
// a request for the tool action "SERVER/TOOL" allowed.
func (s *Set) Possible(action string) bool { return s.tool(action).possible }

type toolFacts struct {
	inputs   [][]string
	possible bool
}

// A toolCache is bounded because clients choose the names.
type toolCache struct {
	facts sync.Map // action → *toolFacts
	size  atomic.Int64
}

const maxCachedTools, maxCachedName = 4096, 256

func (s *Set) tool(action string) *toolFacts {
	if facts, ok := s.tools.facts.Load(action); ok {
		return facts.(*toolFacts)
	}
	facts := s.study(action)
	if len(action) <= maxCachedName && s.tools.size.Add(1) <= maxCachedTools {
		s.tools.facts.Store(strings.Clone(action), facts)
	}
	return facts
}

func (s *Set) study(action string) *toolFacts {
	if !strings.Contains(action, "/") {
		return &toolFacts{possible: true}
	}
	request := policyast.ToolRequest(action)
	var inputs [][]string
	var permitted, forbidden bool
	for _, p := range s.index.candidates(request.Entities, request.Action, request.Resource) {
		applies := policyast.Always
		for _, clause := range policyast.Clauses(p.tree) {
			inputs = appendInputs(inputs, clause)
			if applies = min(applies, request.Truth(clause)); applies == policyast.Never {
				break // as evaluation does, so later clauses read nothing
			}
		}
		permitted = permitted || !p.Forbid && applies != policyast.Never
		forbidden = forbidden || p.Forbid && applies == policyast.Always
	}
	slices.SortFunc(inputs, slices.Compare)
	facts := &toolFacts{possible: permitted && !forbidden}
	for _, path := range inputs {
		if n := len(facts.inputs); n == 0 || !hasPrefix(path, facts.inputs[n-1]) {
			facts.inputs = append(facts.inputs, path)
		}
	}
	return facts
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func appendInputs(inputs [][]string, clause ast.IsNode) [][]string {
	ast.Inspect(ast.NewNode(clause), func(n ast.IsNode) bool {
		has, tested := n.(ast.NodeTypeHas)
		if tested {
			n = ast.NodeTypeAccess(has)
		}
		path := policyast.Path(n)
		switch {
		case path == nil:
			return true
		case path[0] != "context":
		case len(path) == 1:
			inputs = append(inputs, []string{})
		case path[1] == "input" && (len(path) > 2 || !tested):
			inputs = append(inputs, path[2:])
		}
		return false
	})
	return inputs
}
