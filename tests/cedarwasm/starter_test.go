package cedarwasm_test

import (
	"os"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/calls"
	"github.com/knotrust/knotrust/schema"
)

const moreCalls = `
{"tool": "git.push", "arguments": {"repo": "github.com/acme/shop"}}
{"tool": "github.create_pr", "arguments": {"repo": "github.com/acme/shop"}}
{"tool": "github.merge_pr", "arguments": {"repo": "github.com/acme/shop"}}
{"tool": "remote.read", "arguments": {"repo": "github.com/acme/shop"}}
{"tool": "remote.write", "arguments": {"repo": "github.com/acme/shop"}}
{"tool": "net.fetch", "arguments": {"url": "https://api.example.org/x"}}
{"tool": "shell.run.tests", "arguments": {"command_class": "test"}}
{"tool": "shell.run.local", "arguments": {"command_class": "vcs"}}
{"tool": "shell.run.networked_command", "arguments": {"command_class": "network"}}
{"tool": "shell.run.other", "arguments": {}}
{"tool": "shell.run.other", "arguments": {"command_class": "discard"}}
{"tool": "repo.read.files", "arguments": {"path": "/usr/include/stdio.h"}}
{"tool": "repo.write.files", "arguments": {"path": "AGENTS.md"}}
{"tool": "repo.write.files", "arguments": {"path": "new/.env"}}
{"server": "unknown", "tool": "anything", "arguments": {}}
`

// The calls are only resolved, never run.
func TestStarterPolicyAgrees(t *testing.T) {
	t.Parallel()
	w := testenv.Bare(t)
	project := must(config.BuildIn(config.StarterFiles(w.Dir), w.State))
	standings := []standing{{}, {roles: project.Profiles["edit"]}, {roles: project.Profiles["pair"]}, {roles: model.Strings(model.Roles())}}
	for _, s := range standings[:3] {
		standings = append(standings, standing{roles: s.roles, granted: true}, standing{roles: s.roles, approved: true},
			standing{roles: s.roles, task: true})
	}

	q := questions{Policies: map[string]string{}}
	var tools []schema.Tool
	seen := map[[2]string]bool{}
	lines := string(must(os.ReadFile(testenv.Root("tests", "cases", "calls.jsonl")))) + moreCalls
	for call, err := range calls.Read(strings.NewReader(lines), "calls") {
		if err != nil {
			t.Fatal(err)
		}
		call.Sandbox = len(seen)%2 == 0 || call.Tool == string(model.RunOther)
		resolved, err := project.Resolver.Resolve(call, project.Set.Inputs)
		if err != nil {
			continue // bad input never reaches a policy
		}
		for _, req := range resolved.Requests {
			key := [2]string{string(req.Action), req.Resource.String()}
			if seen[key] {
				continue
			}
			seen[key] = true
			if req.Action.IsTool() {
				tools = append(tools, schema.Tool{Server: call.Server, Name: call.Tool})
			}
			q.Requests = append(q.Requests, variants(resolved, &req, standings)...)
		}
	}
	q.Schema = string(must(schema.New(schema.Options{Tools: tools})).Cedar())
	undecided := map[string]bool{}
	for _, p := range project.Set.Policies() {
		q.Policies[p.ID] = p.Text
		q.Validate = append(q.Validate, p.Text)
		undecided[p.ID] = true
	}

	reference := ask(t, q)
	if problems := strings.Join(reference.Problems, ""); problems != "" {
		t.Errorf("the starter policy is not valid: %s", problems)
	}
	for i, r := range q.Requests {
		ours := project.Set.Decide(r.Entities, r.Request)
		got := decision{ours.Allow, []string{}, len(ours.Errors)}
		for _, p := range ours.Policies {
			got.Policies = append(got.Policies, p.ID)
			delete(undecided, p.ID)
		}
		if diff := cmp.Diff(reference.Decisions[i], got); diff != "" {
			t.Fatalf("%v (-cedar-wasm +ours):\n%s", r, diff)
		}
	}
	if len(undecided) > 0 {
		t.Errorf("no request was decided by %v", undecided)
	}
	t.Logf("%d requests agree", len(q.Requests))
}

func variants(call *entities.Resolved, req *entities.Request, standings []standing) []request {
	var all []request
	for _, s := range standings {
		all = append(all, build(call, req, s), build(call, req, s, types.String("secrets.read")))
	}
	return all
}
