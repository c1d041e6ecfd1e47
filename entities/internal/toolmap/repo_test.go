package toolmap

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

func TestRepositoryEffects(t *testing.T) {
	push := Tool{Effects: []Effect{{Action: model.Push, Repo: "example.org/{owner}/{repo}", Branch: "to", Force: "mode=force"}}}
	github := builtin("github")
	for _, tc := range []struct {
		tool      Tool
		arguments string
		repos     []effect.Repo
		onServer  []model.Action
	}{
		{
			tool: push, arguments: `{"owner":"o","repo":"r","to":"refs/heads/main","mode":"force"}`,
			repos: []effect.Repo{{Action: model.Push, Host: "example.org", Owner: "o", Name: "r", Branch: "main", Force: true}},
		},
		{
			tool: github.Tool("create_branch"), arguments: `{"owner":"o","repo":"r","branch":"main"}`,
			repos: []effect.Repo{{Action: model.WriteRemote, Host: "github.com", Owner: "o", Name: "r", Branch: "main"}},
		},
		{
			tool: github.Tool("list_discussions"), arguments: `{"owner":"o","repo":"r"}`,
			repos: []effect.Repo{{Action: model.ReadRemote, Host: "github.com", Owner: "o", Name: "r"}},
		},
		{tool: github.Tool("list_discussions"), arguments: `{"owner":"o"}`, onServer: []model.Action{model.ReadRemote}},
	} {
		arguments, err := args.Parse([]byte(tc.arguments))
		if err != nil {
			t.Fatal(err)
		}
		got, err := tc.tool.Expand(Call{Arguments: arguments})
		want := Result{Set: effect.Set{Repos: tc.repos}, ServerActions: tc.onServer}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", tc.arguments, err, diff)
		}
	}
}
