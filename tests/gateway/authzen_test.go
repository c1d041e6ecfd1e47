package gateway

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/testenv"
)

func question(subject, action, kind, id string) string {
	return fmt.Sprintf(`{"subject":%s,"action":{"name":%q},"resource":{"type":%q,"id":%q}}`, subject, action, kind, id)
}

func TestAuthZEN(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	r := serve(w)
	const coder = `{"type":"agent","id":"coder"}`
	urls := decode[map[string]string](t, fetch(t.Context(), "GET", r.url+"/.well-known/authzen-configuration", "").want(t, 200).body)
	ask := func(body string) response {
		return fetch(t.Context(), "POST", urls["access_evaluation_endpoint"], body, "X-Request-ID", "r-1")
	}
	if got := ask(question(coder, "call", "tool", "db/count")).want(t, 200, `"decision":true`); got.header.Get("X-Request-ID") != "r-1" {
		t.Error("the request's id did not come back")
	}
	ask(question(coder, "shell", "command", "cat .env")).want(t, 200, `"decision":false`, "missing_role")
	ask(question(coder, "repo.read.file", "path", "x")).want(t, 400, "repo.read.files")
	ask(question(`{"type":"agent","id":"another"}`, "call", "tool", "db/count")).want(t, 403, "host_role")
	ask(`{"subject":`+coder+`}`).want(t, 400, "action")
	ask(`{`).want(t, 400)

	drop := question(coder, "call", "tool", "db/drop")
	ask(drop).want(t, 200, `"decision":false`, `"outcome":"ask"`)
	w.Must("approve", firstID(t, w.Run("approvals", "--json")))
	ask(drop).want(t, 200, `"decision":true`)
	ask(drop).want(t, 200, `"decision":false`)

	type decision struct{ Decision bool }
	for semantic, want := range map[string][]decision{
		"execute_all":            {{true}, {false}, {true}},
		"deny_on_first_deny":     {{true}, {false}},
		"permit_on_first_permit": {{true}},
	} {
		got := fetch(t.Context(), "POST", urls["access_evaluations_endpoint"], `{"subject":`+coder+`,"action":{"name":"repo.write.files"},
			"options":{"evaluations_semantic":"`+semantic+`"},"evaluations":[{"resource":{"type":"path","id":"src/a"}},
			{"resource":{"type":"path","id":".env"}},{"resource":{"type":"path","id":"src/b"}}]}`).want(t, 200)
		if diff := cmp.Diff(want, decode[struct{ Evaluations []decision }](t, got.body).Evaluations); diff != "" {
			t.Errorf("%s: %s", semantic, diff)
		}
	}
}

func TestOnlyAHostIsBelieved(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	p := withIdentity(w, `host_role = "host"`)
	r := serve(w)
	ask := func(token, body string) response {
		return fetch(t.Context(), "POST", r.url+"/access/v1/evaluation", body, "Authorization", "Bearer "+token)
	}
	const admin = `{"type":"agent","id":"first","properties":{"roles":["admin"]}}`
	merge := question(admin, "github.merge_pr", "repo", "example.org/acme/site")
	ask("", merge).want(t, 401)
	ask(token(p, "first"), merge).want(t, 200, `"decision":false`)
	ask(token(p, "second"), merge).want(t, 403)
	ask(token(p, "second", "host"), merge).want(t, 200, `"decision":true`)
	// The gateway cannot see the host's files, so it cannot know what a path leads to.
	ask(token(p, "first"), question(admin, "repo.read.files", "path", "README.md")).want(t, 200, `"decision":false`,
		"files on another machine")
}
