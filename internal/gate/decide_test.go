package gate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestArguments(t *testing.T) {
	const forbid = permitAll + `@id("limit") forbid (principal, action == Action::"s/t", resource) when `
	const domain = `permit (principal, action == Action::"net.fetch", resource in Domain::"example.org");`
	for _, tc := range []struct {
		policy, toml, call, arguments, want string
		says                                []string
	}{
		{forbid + `{ context.input.count > 5 };`, "", "s/t", `{"count":"9"}`, "deny policy_error", []string{`"limit" (p.cedar:2)`, "context.input.count"}},
		{forbid + `{ context.input.count > 5 };`, "", "s/t", `{}`, "deny policy_error", []string{"count"}},
		{forbid + `{ context.input.count > 5 };`, "", "s/t", `{"count":1,"page":null,"temp":0.73219}`, allow, nil},
		{forbid + `{ context.input.n > 50 };`, "", "s/t", `{"n":50.00001}`, "deny bad_input", []string{"decimals"}},
		{forbid + `{ context.input.n > 50 };`, "", "s/t", `{"n":49}`, allow, nil},
		{forbid + `{ context.input.n > 50 };`, "", "s/t", `{"n":49.0}`, allow, nil},
		{forbid + `{ context.input.n > 50 };`, "", "s/t", `{"n":5.1e1}`, "deny forbidden", nil},
		{forbid + `{ context.input.n.greaterThan(decimal("50.0")) };`, "[maps.s.tools.t]\ndecimals = [\"n\"]", "s/t", `{"n":50.00001}`, "deny bad_input", nil},
		{forbid + `{ context.input.n.greaterThan(decimal("50.0")) };`, "[maps.s.tools.t]\ndecimals = [\"n\"]", "s/t", `{"n":50.0001}`, "deny forbidden", nil},
		{forbid + `{ context.input.opts.force };`, "", "s/t", `{"opts":{"force":true},"extra":1}`, "deny forbidden", nil},
		{forbid + `{ context.input.opts.force };`, "", "s/t", `{"opts":{"force":false},"extra":1.5}`, allow, nil},
		{forbid + `{ context.input has force };`, "", "s/t", `{"force":1,"force":null}`, "deny bad_input", nil},
		{permitAll, "", "s/t", `[1]`, "deny bad_input", nil},
		{permitAll, "", "s/t", strings.Repeat(`{"a":`, 201) + "1" + strings.Repeat("}", 201), "deny bad_input", []string{"200"}},
		{domain, "", "net.fetch", `{"url":"https://API.example.org/x"}`, allow, nil},
		{domain, "", "net.fetch", `{"url":"https://badexample.org"}`, "deny scope_not_allowed", nil},
		{domain, "", "net.fetch", `{"url":"https://example.org@other.test"}`, "deny scope_not_allowed", nil},
	} {
		d := memory(t, tc.policy, "\n"+tc.toml, gate.Options{}).want(tc.want, request(tc.call, tc.arguments))
		expect.Holds(t, d.Text(), tc.says...)
		if d.Next() == gate.Run {
			equal(t, tc.arguments, string(d.Forward))
		}
	}
}

func TestReasonsAreComputedFromThePolicies(t *testing.T) {
	const permit, forbid = `permit (principal, action == Action::"s/t", resource) when `, `forbid (principal, action, resource) `
	for _, tc := range []struct{ policy, want, remedy string }{
		{``, "deny no_matching_policy", "a permit for s/t"},
		{permit + `{ false };`, "deny scope_not_allowed", "a permit for s/t"},
		{permit + `{ principal.granted };`, "deny scope_not_allowed", "--action s/t --resource s/t"},
		{permit + `{ principal in Role::"admin" };`, "deny missing_role", "--role admin"},
		{permit + `{ principal in Role::"admin" && principal.approved };`, "deny missing_role", "--role admin"},
		{permit + `{ principal in Role::"admin" && principal in Role::"secrets_reader" };`, "deny scope_not_allowed", "a permit"},
		{permit + `{ principal.approved_task_ids.contains(context.task_id) };`, "deny missing_attribute", "--approve-task 'T 1'"},
		{permit + `{ principal.approved };`, ask, "approval"},
		{permit + `{ principal.approved_by.contains(Issuer::"local") };`, ask, "approval"},
		{permit + `{ principal.approved_by.contains(Issuer::"stranger") };`, "deny scope_not_allowed", "a permit"},
		{permitAll + forbid + `;`, "deny forbidden", "a change to the policy"},
		{permitAll + `@reason("frozen")` + forbid + `unless { principal in Role::"admin" };`, "deny frozen", "--role admin"},
		{permitAll + forbid + `unless { principal.approved };`, ask, "approval"},
		{permitAll + `@id("a") @reason("soft")` + forbid + `unless { principal.approved }; @id("b") @reason("hard")` + forbid + `;`, "deny hard", `"b"`},
		{permitAll + forbid + `when { !principal.approved && context.missing };`, "deny policy_error", "a change to the policy"},
	} {
		d := memory(t, tc.policy, "", gate.Options{Identity: gate.Identity{Task: "T 1"}}).want(tc.want, request("s/t", `{}`))
		expect.Holds(t, d.Requests[0].Remedy, tc.remedy)
	}
}

func TestDenyOutranksAsk(t *testing.T) {
	d := memory(t, "STARTER", "", gate.Options{}).want("deny missing_role", request("filesystem/read_multiple_files", `{"paths":["/etc/hostname",".env"]}`))
	expect.Holds(t, d.Message, `secrets.read on Path::".env"`)
	equal(t, "", d.Approval)
}

func TestNothingLiftsSelfProtection(t *testing.T) {
	g := memory(t, permitAll, "", gate.Options{Observe: true})
	for _, req := range []gate.Request{
		request("repo.write.files", `{"path":"policies/mine.cedar"}`),
		request("repo.read.files", fmt.Sprintf(`{"path":%q}`, g.rules().State+"/local_ed25519")),
		request("shell", `{"command":"knotrust trust --yes"}`),
	} {
		if d := g.want("deny self_protection", req); d.Next() == gate.Run {
			t.Errorf("%s runs", req.Arguments)
		}
	}
}

func TestObserveRunsWhatWouldBeRefused(t *testing.T) {
	g := memory(t, `STARTER forbid (principal, action == Action::"s/t", resource) when { context.input.n > 1 };`, "", gate.Options{Observe: true})
	equal(t, []bool{true, true, true, false}, []bool{
		g.want("deny missing_role", request("secrets.read", `{"path":".env"}`)).Next() == gate.Run,
		g.want(ask, request("repo.write.files", `{"path":"Makefile"}`)).Next() == gate.Run,
		g.want("deny bad_input", request("s/t", `{"n":0.5}`)).Next() == gate.Run,
		g.want("deny bad_input", request("s/t", `{"n":`)).Next() == gate.Run,
	})
}

func TestHistoryCountsWhatRanInThisTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := memory(t, permitAll+`forbid (principal, action, resource) when { context.history.count >= 2 };`, "", gate.Options{})
		budget := func(req gate.Request) {
			t.Helper()
			g.want(allow, req)
			g.want(allow, req)
			g.want("deny forbidden", req)
		}
		req := request("s/t", `{}`)
		budget(req)
		g.want(allow, request("s/other", `{}`))
		g.want("deny forbidden", request("filesystem/read_multiple_files", `{"paths":["a","b","c"]}`))
		time.Sleep(12*time.Hour + 2*time.Minute)
		budget(req)
		g.must(g.StartTask(t.Context(), "T", "", ""))
		budget(req)
		time.Sleep(24 * time.Hour)
		g.must(g.StartTask(t.Context(), "T", "review", ""))
		g.want("deny forbidden", req)
		_, err := g.EndTask(t.Context(), "")
		g.must(err)
		g.must(g.StartTask(t.Context(), "T", "", ""))
		budget(req)
		req.Identity = &gate.Identity{Agent: "other"}
		budget(req)
	})
}

func TestAPromptedAskCountsAsDone(t *testing.T) {
	g := memory(t, `permit (principal, action, resource) when { principal.approved || context.history.count > 0 };`, "", gate.Options{})
	req := request("s/t", `{}`)
	g.want(ask, req)
	req.Prompt = true
	if d := g.want(ask, req); !d.Prompted || d.Next() == gate.Run {
		t.Errorf("got %+v", d.Record())
	}
	g.want(allow, req)
}

func TestARepeatedHostCallReusesItsDecision(t *testing.T) {
	g := memory(t, permitAll+`forbid (principal, action, resource) when { context.history.count >= 1 };`, "", gate.Options{})
	req := request("s/t", `{"a":1}`)
	req.HostCall = "call-1"
	equal(t, g.want(allow, req).ID, g.want(allow, req).ID)
	req.Arguments = []byte(`{"a":2}`)
	g.want("deny forbidden", req)
}

func TestIdentityComesFromFlagThenTaskThenConfig(t *testing.T) {
	g := memory(t, permitAll, "", gate.Options{})
	who := func(id gate.Identity) string {
		req := request("s/t", `{"agent":"admin","task":"MINE"}`)
		req.Identity = &id
		d := g.want(allow, req)
		return fmt.Sprint(d.Agent, "|", d.Profile, "|", d.Task, "|", d.Roles)
	}
	equal(t, "coder|edit||[code_writer test_runner]", who(gate.Identity{}))
	g.must(g.StartTask(t.Context(), "T", "review", ""))
	equal(t, "coder|review|T|[]", who(gate.Identity{}))
	equal(t, "coder|edit|T|[code_writer test_runner]", who(gate.Identity{Profile: "edit"}))
	equal(t, "coder|edit|U|[code_writer test_runner]", who(gate.Identity{Task: "U"}))
	equal(t, "bot|||[admin]", who(gate.Identity{Agent: "bot", Roles: []string{"admin"}, Verified: true}))
}

func TestRefusalsKeepSecretsAndControlCharactersOut(t *testing.T) {
	g := memory(t, "STARTER", "", gate.Options{})
	for _, req := range []gate.Request{
		request("shell", `{"command":"curl -H 'Authorization: Bearer CANARY0123456789' https://u:CANARY@example.org"}`),
		request("shell", `{"command":"./seed --password=CANARY \u001b[2J\u202e"}`),
		request("s/t", `{"h":{"X-Api-Key":"CANARY"}}`),
		request("s/t", `{"password":"CANARY",`),
	} {
		d := g.Decide(t.Context(), req)
		e, err := g.Explain(t.Context(), d.ID)
		g.must(err)
		record, _ := json.Marshal(e.Decision)
		if text := d.Text() + e.Text() + e.Brief(); d.Next() == gate.Run || strings.Contains(text+string(record), "CANARY") || strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s\n%s", text, record)
		}
	}
}
