// Package opa_test times knotrust's policy evaluation beside OPA's, on the same
// rules. It is a module of its own, so that knotrust does not depend on OPA.
//
//	cd bench/opa && go test -bench .
package opa_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/knotrust/knotrust/cedar"
)

// The rules are two forbids on everything, then four for each tool. The Rego
// starts each of those with the equality that OPA's rule index looks for.
var (
	cedarGlobal = []string{
		`forbid (principal in Role::"suspended", action, resource);`,
		`forbid (principal, action, resource) when { context.history.count > 1000 };`,
	}
	regoGlobal = []string{
		`forbid if "suspended" in input.roles`,
		`forbid if input.count > 1000`,
	}
	cedarPerTool = []string{
		`permit (principal in Role::"support", action == Action::%q, resource) when { context.input.amount <= 100 };`,
		`permit (principal in Role::"admin", action == Action::%q, resource);`,
		`permit (principal, action == Action::%q, resource) when { principal.approved };`,
		`forbid (principal, action == Action::%q, resource) when { context.input.account like "internal-*" };`,
	}
	regoPerTool = []string{
		`permit if { input.action == %q; "support" in input.roles; input.arguments.amount <= 100 }`,
		`permit if { input.action == %q; "admin" in input.roles }`,
		`permit if { input.action == %q; input.approved }`,
		`forbid if { input.action == %q; startswith(input.arguments.account, "internal-") }`,
	}
)

const regoHead = `package bench
default allow := false
allow if { permit; not forbid }
`

func toolName(i int) string { return fmt.Sprint("billing/tool", i) }

func rules(n int, global, perTool []string) string {
	all := append([]string{}, global...)
	for i := 0; len(all) < n; i++ {
		all = append(all, fmt.Sprintf(perTool[i%len(perTool)], toolName(i/len(perTool))))
	}
	return strings.Join(all, "\n")
}

type call struct {
	tool, role, account string
	amount, count       int
	approved            bool
}

// An engine builds a call's input once, and returns what only evaluates it.
type engine func(call) (allowed func() bool)

func knotrust(t testing.TB, n int) engine {
	set, err := cedar.Load(cedar.Source{Name: "bench.cedar", Text: []byte(rules(n, cedarGlobal, cedarPerTool))})
	if err != nil {
		t.Fatal(err)
	}
	uid := func(kind types.EntityType, id string) types.EntityUID {
		return types.NewEntityUID(kind, types.String(id))
	}
	return func(c call) func() bool {
		req := types.Request{
			Principal: uid("Agent", "coder"), Action: uid("Action", c.tool), Resource: uid("Tool", c.tool),
			Context: types.NewRecord(types.RecordMap{
				"input":   types.NewRecord(types.RecordMap{"amount": types.Long(c.amount), "account": types.String(c.account)}),
				"history": types.NewRecord(types.RecordMap{"count": types.Long(c.count)}),
			}),
		}
		entities := types.EntityMap{
			req.Principal: {
				UID: req.Principal, Parents: types.NewEntityUIDSet(uid("Role", c.role)),
				Attributes: types.NewRecord(types.RecordMap{"approved": types.Boolean(c.approved)}),
			},
			req.Action:   {UID: req.Action, Parents: types.NewEntityUIDSet(uid("Action", "tools.call"))},
			req.Resource: {UID: req.Resource, Parents: types.NewEntityUIDSet(uid("Server", "billing"))},
		}
		return func() bool {
			d := set.Decide(entities, req)
			if len(d.Errors) > 0 {
				t.Fatal(d.Errors)
			}
			return d.Allow
		}
	}
}

func opa(t testing.TB, n int) engine {
	ctx := t.Context()
	query, err := rego.New(rego.Query("data.bench.allow"), rego.Module("bench.rego", regoHead+rules(n, regoGlobal, regoPerTool))).PrepareForEval(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return func(c call) func() bool {
		input := rego.EvalParsedInput(ast.MustInterfaceToValue(map[string]any{
			"action": c.tool, "roles": []string{c.role}, "approved": c.approved, "count": c.count,
			"arguments": map[string]any{"amount": c.amount, "account": c.account},
		}))
		return func() bool {
			results, err := query.Eval(ctx, input)
			if err != nil {
				t.Fatal(err)
			}
			return results.Allowed()
		}
	}
}
