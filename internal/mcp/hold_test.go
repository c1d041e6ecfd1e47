package mcp

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	dropTmp    = `{"t":"tmp"}`
	elicit     = "[approvals]\nelicitation = true"
	modernMeta = `"_meta":{"` + jsonrpc.MetaVersion + `":"2026-07-28","` + jsonrpc.MetaCapabilities + `":{"elicitation":{}}}`
)

// timesOut checks that the call id is held, and then answered as pending.
func (r *rig) timesOut(id string) {
	r.Helper()
	time.Sleep(44 * time.Second)
	r.want(&r.client)
	time.Sleep(2 * time.Second)
	m := r.refused(id, string(model.ApprovalRequired))
	text := m.Result.Content[0].Text
	if !strings.Contains(text, "knotrust approve "+m.verdict().Approval) || !strings.Contains(text, "retry") {
		r.Fatalf("got %s", text)
	}
}

func TestAHeldCallRunsOnceApproved(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		held := call("1", "drop", dropTmp, `"_meta":{"progressToken":5}`)
		r.fromClient(held)
		time.Sleep(6 * time.Second)
		waiting := `{"progressToken":5,"message":"Waiting for a person to approve ` + r.pending() + `","progress":%d}`
		r.want(&r.client, note(jsonrpc.Progress, fmt.Sprintf(waiting, 0)), note(jsonrpc.Progress, fmt.Sprintf(waiting, 1)))

		r.passes(call("2", "echo", "{}"))
		r.returns(result("2", "{}"))
		r.fromServer(result("1", "{}")) // it cannot answer what it has not been sent
		r.want(&r.client)

		r.approve()
		r.want(&r.server, held)
		r.fromServer(note(jsonrpc.Progress, `{"progressToken":5,"progress":0,"total":1.5}`))
		r.want(&r.client, note(jsonrpc.Progress, `{"progressToken":5,"progress":2,"total":3.5}`))
		r.returns(result("1", "{}"))

		r.fromClient(call("3", "drop", dropTmp))
		r.timesOut("3")
	})
}

func TestARetryRunsOnceApproved(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp))
		r.timesOut("1")
		time.Sleep(5 * time.Minute)
		r.approve()
		r.want(&r.server)
		r.fromClient(call("2", "drop", `{"t":"users"}`))
		r.timesOut("2")
		r.passes(call("3", "drop", dropTmp, `"_meta":{"progressToken":9}`))
	})
}

func TestOneApprovalRunsOneOfTwoHeldCalls(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp))
		r.fromClient(call("2", "drop", dropTmp))
		r.approve()
		first := r.one(&r.server)
		r.approve()
		if second := r.one(&r.server); string(first.ID) == string(second.ID) {
			r.Errorf("%s ran twice", first.ID)
		}
	})
}

func TestACallThatIsWithdrawnIsNeverForwarded(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp))
		r.fromClient(note(jsonrpc.Cancelled, `{"requestId":1}`))
		r.approve()
		time.Sleep(time.Minute)
		r.want(&r.server)
		r.want(&r.client)
	})
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp))
		r.session.Drain(context.Background())
		r.approve()
		r.refused("1", string(model.ApprovalRequired))
	})
}

func TestARejectionEndsTheHold(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp))
		if err := r.gate.Reject(r.Context(), r.pending(), "dev", "not today"); err != nil {
			r.Fatal(err)
		}
		time.Sleep(time.Second)
		if text := r.refused("1", string(model.Rejected)).Result.Content[0].Text; !strings.Contains(text, "not today") {
			r.Error(text)
		}
	})
}

func TestOneApprovalCoversOneChain(t *testing.T) {
	const answers = `"inputResponses":{"k":{"action":"accept"}}`
	relayTest(t, setup{}, func(r *rig) {
		needs := func(id, state string) string {
			r.fromServer(result(id, `{"resultType":"input_required","inputRequests":{"k":{"method":"elicitation/create"}}`+state+"}"))
			return fmt.Sprintf(`"requestState":%q`, r.one(&r.client).Result.RequestState)
		}
		r.fromClient(call("1", "drop", dropTmp))
		r.approve()
		r.one(&r.server)
		first := needs("1", `,"requestState":"a.b"`)

		for _, forged := range []string{
			call("9", "drop", `{"t":"users"}`, first),
			call("9", "drop", dropTmp, `"requestState":"a.b"`),
			call("9", "drop", dropTmp, strings.Replace(first, "a.b", "a.c", 1)),
		} {
			r.fromClient(forged)
			r.timesOut("9")
		}

		r.fromClient(call("2", "drop", dropTmp, first, answers))
		r.want(&r.server, call("2", "drop", dropTmp, `"requestState":"a.b"`, answers))
		second := needs("2", "")
		r.fromClient(call("3", "drop", dropTmp, second, answers))
		r.want(&r.server, call("3", "drop", dropTmp, answers))
		r.returns(result("3", `{"resultType":"complete"}`))
		decisions := r.records(audit.KindDecision)
		if got := string(decisions[len(decisions)-1].Responses); got != `{"k":{"action":"accept"}}` {
			r.Errorf("recorded answers: %s", got)
		}

		for _, used := range []string{first, second} {
			r.fromClient(call("9", "drop", dropTmp, used, answers))
			r.timesOut("9")
		}
	})
}

func TestSamplingIsJudgedInBothEras(t *testing.T) {
	const params = `{"messages":[],"maxTokens":5}`
	relayTest(t, setup{}, func(r *rig) {
		r.fromServer(ask("1", jsonrpc.Sample, params))
		time.Sleep(time.Minute)
		if m := r.one(&r.server); m.Error.Code != jsonrpc.CodeRefused || m.verdict().Reason != string(model.ApprovalRequired) {
			r.Errorf("got %+v", m.Error)
		}
		r.fromServer(ask("2", jsonrpc.Sample, params))
		r.want(&r.client)
		r.approve()
		r.want(&r.client, ask("2", jsonrpc.Sample, params))
		r.passes(result("2", `{"model":"m"}`))

		inResult := `{"resultType":"input_required","inputRequests":{"k":{"method":"sampling/createMessage","params":` + params + `}}}`
		r.passes(call("1", "echo", "{}", modernMeta))
		r.fromServer(result("1", inResult))
		r.timesOut("1")
		r.passes(call("2", "echo", "{}", modernMeta))
		r.fromServer(result("2", inResult))
		r.approve()
		if got := r.one(&r.client).Result.InputRequests["k"]; got.Method != jsonrpc.Sample || string(got.Params) != params {
			r.Errorf("got %+v", got)
		}

		r.passes(call("3", "echo", "{}", modernMeta))
		r.fromServer(result("3",
			`{"resultType":"input_required","inputRequests":{"k":{"method":"roots/list","Method":"sampling/createMessage"}}}`))
		r.refused("3", string(model.BadInput))
	})
}

func TestDialogByRequest(t *testing.T) {
	start := func(r *rig) {
		r.passes(ask("0", jsonrpc.Initialize, `{"capabilities":{"elicitation":{"form":{}}}}`))
		r.fromClient(call("1", "drop", `{"t":"a`+"\u202e"+`b"}`))
	}
	dialog := func(r *rig) string {
		start(r)
		m := r.one(&r.client)
		if m.Method != jsonrpc.Elicit || !strings.Contains(string(m.Params), "db/drop") || strings.Contains(string(m.Params), "\u202e") {
			r.Fatalf("got %s %s", m.Method, m.Params)
		}
		return string(m.ID)
	}
	const yes = `{"action":"accept","content":{"approve":true}}`
	relayTest(t, setup{}, func(r *rig) {
		start(r)
		r.timesOut("1")
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		id := dialog(r)
		r.fromServer(result(id, yes))
		time.Sleep(time.Second)
		r.want(&r.server)
		r.fromClient(result(id, yes))
		time.Sleep(time.Second)
		if m := r.one(&r.server); m.Method != jsonrpc.CallTool {
			r.Errorf("got %+v", m)
		}
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		r.fromClient(result(dialog(r), `{"action":"accept","content":{"approve":false}}`))
		time.Sleep(time.Second)
		r.refused("1", string(model.Rejected))
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		r.fromClient(result(dialog(r), `{"action":"decline"}`))
		r.timesOut("1")
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		id := dialog(r)
		r.approve()
		r.want(&r.client, note(jsonrpc.Cancelled, `{"requestId":`+id+`}`))
		r.one(&r.server)
	})
}

func TestDialogInAResult(t *testing.T) {
	const yes = `"inputResponses":{"` + questionKey + `":{"action":"accept","content":{"approve":true}}}`
	dialog := func(r *rig) string {
		r.fromClient(call("1", "drop", dropTmp, modernMeta))
		m := r.one(&r.client)
		if m.Result.ResultType != "input_required" || m.Result.InputRequests[questionKey].Method != jsonrpc.Elicit {
			r.Fatalf("got %+v", m.Result)
		}
		return fmt.Sprintf(`"requestState":%q`, m.Result.RequestState)
	}
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		state := dialog(r)
		r.fromClient(call("2", "drop", dropTmp, modernMeta, `"requestState":"`+questionPrefix+strings.Repeat("A", 26)+`"`, yes))
		r.refused("2", string(model.BadInput))
		r.fromClient(call("2", "drop", dropTmp, modernMeta, state, yes))
		r.want(&r.server, call("2", "drop", dropTmp, modernMeta))
		r.fromClient(call("3", "drop", dropTmp, modernMeta, state, yes))
		r.refused("3", string(model.BadInput))
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		r.fromClient(call("2", "drop", `{"t":"users"}`, modernMeta, dialog(r), yes))
		r.timesOut("2")
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		r.fromClient(call("2", "drop", dropTmp, modernMeta, dialog(r), `"inputResponses":{"`+questionKey+`":{"action":"cancel"}}`))
		r.timesOut("2")
	})
	relayTest(t, setup{toml: elicit}, func(r *rig) {
		verified := &Caller{Identity: &gate.Identity{Agent: "bot", By: "bot", Verified: true}}
		r.session.FromCaller(jsonrpc.Message{Data: []byte(call("1", "drop", dropTmp, modernMeta))}, verified)
		r.timesOut("1")
	})
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "drop", dropTmp, modernMeta, yes))
		r.timesOut("1")
	})
}
