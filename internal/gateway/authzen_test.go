package gateway

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/internal/gateway/authzen"
)

func TestAResourceOfTheWrongTypeIsBadInput(t *testing.T) {
	r := newRig(t, "")
	ask := func(action, kind, id string, parts ...string) {
		t.Helper()
		const question = `{"subject":{"type":"agent","id":"first"},"action":{"name":%q},"resource":{"type":%q,"id":%q}}`
		r.want(r.request("first", authzen.EvaluationPath, fmt.Sprintf(question, action, kind, id)), 200, parts...)
	}
	ask("github.create_pr", "repo", "acme/site", `"decision":true`)
	for action, kind := range map[string]string{
		"github.create_pr": "url", "git.push": "path", "net.fetch": "repo", "repo.read.files": "document", "shell": "path",
		"shell.run.other": "url", "sampling.create": "repo", "call": "url",
	} {
		ask(action, kind, "https://github.com/acme/other", `"decision":false`, `"reason":"bad_input"`, `"id":"d-`)
	}
}

func TestMembersThatAreNotUsedMayHaveAnyType(t *testing.T) {
	r := newRig(t, "")
	const question = `{"subject":{"type":"agent","id":"first"%s},"action":{"name":"call"%s},"resource":{"type":"tool","id":"db/fill"%s}%s}`
	for _, more := range [][]any{
		{`,"properties":{"roles":"admin","task":7,"person":{}}`, "", "", ""},
		{`,"properties":7`, `,"properties":[]`, "", `,"context":"now"`},
		{"", `,"properties":{"dir":true,"arguments":3}`, `,"properties":{"dir":7}`, ""},
		{"", "", "", `,"evaluations":"none","options":7`},
	} {
		r.want(r.request("first", authzen.EvaluationPath, fmt.Sprintf(question, more...)), 200, `"decision":true`)
	}
	// Leaving these out would judge another call than was meant.
	for _, more := range [][]any{
		{"", "", "", `,"context":{"dir":7}`}, {"", `,"properties":{"arguments":{"n":1}}`, "", ""}, {"", "", `,"properties":[]`, ""},
	} {
		r.want(r.request("first", authzen.EvaluationPath, fmt.Sprintf(question, more...)), 400)
	}
}
