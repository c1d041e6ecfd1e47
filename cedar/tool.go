package cedar

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// Inputs returns the paths below context.input that the policies can read, or
// test with has, in a request for the tool action "SERVER/TOOL". They are
// sorted, and none continues another. A path stands for all that lies below it,
// and for the presence of each record above it; an empty one is all the input.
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
	var inputs []mention
	var permitted, forbidden bool
	for _, p := range s.index.candidates(request.Entities, types.EntityUID{}, request.Action, request.Resource) {
		applies := policyast.Always
		for _, clause := range policyast.Clauses(p.tree) {
			inputs = appendInputs(inputs, clause)
			applies = min(applies, request.Truth(clause))
			if applies == policyast.Never {
				break // as evaluation does, so later clauses read nothing
			}
		}
		permitted = permitted || !p.Forbid && applies != policyast.Never
		forbidden = forbidden || p.Forbid && applies == policyast.Always
	}
	return &toolFacts{inputs: needed(inputs), possible: permitted && !forbidden}
}

// A mention is a path below context.input that a policy reads, or only tests.
type mention struct {
	path   []string
	tested bool
}

// needed drops the paths that others cover. `has opts.force` tests opts too, but
// must not have the rest of opts converted, which could fail.
func needed(mentions []mention) [][]string {
	slices.SortFunc(mentions, func(a, b mention) int { return slices.Compare(a.path, b.path) })
	var paths [][]string
	for i, m := range mentions {
		within := len(paths) > 0 && hasPrefix(m.path, paths[len(paths)-1])
		implied := m.tested && i+1 < len(mentions) && hasPrefix(mentions[i+1].path, m.path)
		if !within && !implied {
			paths = append(paths, m.path)
		}
	}
	return paths
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func appendInputs(inputs []mention, clause ast.IsNode) []mention {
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
			inputs = append(inputs, mention{path: []string{}})
		case path[1] == "input" && (len(path) > 2 || !tested):
			inputs = append(inputs, mention{path[2:], tested})
		}
		return false
	})
	return inputs
}
