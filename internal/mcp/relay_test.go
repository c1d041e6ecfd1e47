package mcp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/model"
)

func TestUntouchedMessagesPassByteForByte(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.passes(`{ "x-trace":[1.0,1e3], "id":"\u0061", "jsonrpc":"2.0", "method":"tools/call", "params":{"name":"echo",` +
			`"arguments":{"page":null, "temp":0.73219,"s":"<\u00e9>"}} }`)
		r.returns(`{"result":{"content":[{"type":"text","text":"cut \ud83d"}], "structuredContent":{"n":1.10,` +
			`"big":12345678901234567890},"x-new":{}},"jsonrpc":"2.0","id":"\u0061","extra":0}`)
		r.passes(note("notifications/initialized", "{ }"))
		r.returns(note("notifications/message", `{"level":"info", "data":1}`))
		r.returns(ask("0", "roots/list", "{}"))
		r.passes(result("0", `{"roots": []}`))
		r.passes(ask("1", "tools/list", "{}"))
		r.returns(result("1", `{"tools": [ {"name":"echo"} ]}`))
		if got := r.records(audit.KindResult); len(got) != 1 || !*got[0].Success || got[0].Decision != r.records(audit.KindDecision)[0].ID {
			r.Errorf("results: %+v", got)
		}
	})
}

func TestIDsComeBackExactly(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		ids := []string{`"7"`, `7`, `0`, `9223372036854775801`, `1.0`}
		var atServer []string
		for _, id := range ids {
			r.fromClient(call(id, "wipe", "{}"))
			r.refused(id, string(model.Forbidden))
			r.fromClient(call(id, "echo", "{}"))
			atServer = append(atServer, string(r.one(&r.server).ID))
		}
		for i := len(ids) - 1; i >= 0; i-- {
			id := atServer[i]
			if n, err := strconv.ParseFloat(id, 64); err == nil {
				id = strconv.FormatFloat(n, 'f', -1, 64) // as JavaScript would
			}
			r.fromServer(result(id, fmt.Sprintf(`{"n":%d}`, i)))
			r.want(&r.client, result(ids[i], fmt.Sprintf(`{"n":%d}`, i)))
		}
	})
}

func TestBadInputIsRefusedAndRecorded(t *testing.T) {
	for _, tc := range []struct {
		name, text, id string
		code           int
	}{
		{"batch", "[" + call("1", "echo", "{}") + "]", "null", jsonrpc.CodeInvalidRequest},
		{"unknown method", ask("1", "db/drop", "{}"), "1", jsonrpc.CodeNoMethod},
		{"method in other case", ask("1", "Tools/Call", `{"name":"wipe"}`), "1", jsonrpc.CodeNoMethod},
		{"name in two cases", ask("1", jsonrpc.CallTool, `{"name":"echo","NAME":"wipe"}`), "1", jsonrpc.CodeInvalidParams},
		{"name twice, once escaped", ask("1", jsonrpc.CallTool, `{"name":"echo","n\u0061me":"wipe"}`), "1", jsonrpc.CodeInvalidParams},
		{"arguments in other case only", ask("1", jsonrpc.CallTool, `{"name":"echo","argumentſ":{}}`), "1", jsonrpc.CodeInvalidParams},
		{"two methods", `{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`, "1", jsonrpc.CodeInvalidRequest},
		{"two paths", call("1", "echo", `{"path":"a","path":".env"}`), "1", 0},
		{"path in two cases", call("1", "echo", `{"path":"a","PATH":".env"}`), "1", 0},
		{"nested too deeply", call("1", "echo", `{"a":`+strings.Repeat("[", 300)+strings.Repeat("]", 300)+"}"), "1",
			jsonrpc.CodeInvalidRequest},
		{"no id", note(jsonrpc.CallTool, `{"name":"echo"}`), "null", jsonrpc.CodeInvalidRequest},
		{"null id", call("null", "echo", "{}"), "null", jsonrpc.CodeInvalidRequest},
		{"no name", ask("1", jsonrpc.CallTool, `["echo"]`), "1", jsonrpc.CodeInvalidParams},
		{"request and response at once", `{"jsonrpc":"2.0","id":1,"method":"tools/call","result":{}}`, "1", jsonrpc.CodeInvalidRequest},
		{"no version", `{"id":1,"method":"ping"}`, "1", jsonrpc.CodeInvalidRequest},
		{"two on a line", ask("1", "ping", "{}") + call("2", "wipe", "{}"), "null", jsonrpc.CodeParse},
		{"not UTF-8", call("1", "echo", "{\"a\":\"\xff\"}"), "1", jsonrpc.CodeParse},
		{"not JSON", "hello", "null", jsonrpc.CodeParse},
	} {
		t.Run(tc.name, func(t *testing.T) {
			relayTest(t, setup{}, func(r *rig) {
				r.fromClient(tc.text)
				if m := r.refused(tc.id, string(model.BadInput)); m.Error.Code != tc.code {
					r.Errorf("error: %+v, want code %d", m.Error, tc.code)
				}
				if got := r.records(audit.KindDecision); len(got) != 1 || got[0].Outcome != audit.Deny {
					r.Errorf("records: %+v", got)
				}
				r.passes(call("1", "echo", "{}"))
			})
		})
	}
}

func TestConfiguredMethodsPass(t *testing.T) {
	relayTest(t, setup{toml: "[servers.db]\nallow_methods = [\"db/stats\", \"tools/call\"]"}, func(r *rig) {
		r.passes(ask("1", "db/stats", "{}"))
		r.fromClient(call("2", "wipe", "{}"))
		r.refused("2", string(model.Forbidden))
		r.fromClient(note(jsonrpc.CallTool, `{"name":"wipe"}`))
		r.refused("null", string(model.BadInput))
		r.fromServer(ask("1", "host/run", "{}"))
		if m := r.one(&r.server); m.Error.Code != jsonrpc.CodeNoMethod {
			r.Errorf("got %+v", m.Error)
		}
		r.want(&r.client)
	})
}

func TestRefusalsFitTheRequest(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.fromClient(call("1", "wipe", "{}"))
		m := r.refused("1", string(model.Forbidden))
		if m.Result.ResultType != "complete" || !strings.Contains(m.Result.Content[0].Text, "policies/test.cedar") {
			r.Errorf("got %+v", m.Result)
		}
		env := fmt.Sprintf("%q", "file://"+r.dir+"/.env")
		for reason, texts := range map[string][]string{
			string(model.Forbidden): {call("1", "wipe", "{}", `"task":{"ttl":1000}`)},
			string(model.MissingRole): {
				ask("1", jsonrpc.Read, `{"uri":`+env+`}`), ask("1", jsonrpc.Subscribe, `{"uri":`+env+`}`),
				ask("1", jsonrpc.Listen, `{"notifications":{"resourceSubscriptions":["memo://a",`+env+`]}}`),
			},
		} {
			for _, text := range texts {
				r.fromClient(text)
				if m := r.refused("1", reason); m.Error.Code != jsonrpc.CodeRefused {
					r.Errorf("%s: got %+v", text, m.Error)
				}
			}
		}
		r.passes(ask("2", jsonrpc.Read, `{"uri":"memo://a"}`))
		r.passes(ask("3", jsonrpc.GetPrompt, `{"name":"plan"}`))
		r.passes(ask("4", jsonrpc.Listen, `{"notifications":{"toolsListChanged":true}}`))
	})
}

func TestASlowToolIsDelivered(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.passes(call("1", "echo", "{}"))
		time.Sleep(95 * time.Second)
		r.returns(result("1", "{}"))
		if got := r.records(audit.KindResult)[0].DurationUS; got != 95e6 {
			r.Errorf("duration: %d µs", got)
		}
	})
}

func TestOnlyAnswersToOpenCallsReachTheClient(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.passes(call("1", "echo", "{}"))
		for _, text := range []string{"booting", `{"level":"info"}`, `{"id":1,"level":"info"}`, result(`"1"`, "{}"), result("2", "{}")} {
			r.fromServer(text)
		}
		r.want(&r.client)
		r.want(&r.log, "the server printed: booting", `the server printed: {"level":"info"}`, `the server printed: {"id":1,"level":"info"}`)
		r.fromClient(call("1", "echo", "{}"))
		r.refused("1", string(model.BadInput))
		r.fromServer(result("1", `{"x":NaN}`))
		if m := r.one(&r.client); string(m.ID) != "1" || m.Error.Code != jsonrpc.CodeInternal {
			r.Errorf("got %+v", m)
		}
		r.fromServer(result("1", "{}"))
		r.want(&r.client)
	})
}

func TestALateAnswerIsNotTakenForAnotherCalls(t *testing.T) {
	for _, cancellations := range []int{1, maxAbandoned + 2} {
		relayTest(t, setup{}, func(r *rig) {
			for i := range cancellations {
				r.fromClient(ask(strconv.Itoa(i), "tools/list", "{}"))
				r.fromClient(note(jsonrpc.Cancelled, fmt.Sprintf(`{"requestId":%d}`, i)))
			}
			if got := r.server.take(); len(got) != 2*cancellations {
				r.Fatalf("the server got %d messages", len(got))
			}
			r.fromClient(ask("0", "ping", "{}"))
			alias := string(r.one(&r.server).ID)
			r.fromServer(result("0", `{"tools":[{"name":"wipe"}]}`))
			r.fromServer(result(alias, "{}"))
			r.want(&r.client, result("0", "{}"))
			if s := r.session; len(s.calls)+len(s.aliases)+len(s.abandoned) > 0 {
				r.Errorf("left behind: %v %v %v", s.calls, s.aliases, s.abandoned)
			}
		})
	}
}

func TestEveryOpenCallFailsWithTheServer(t *testing.T) {
	relayTest(t, setup{}, func(r *rig) {
		r.passes(call("1", "echo", "{}"))
		r.fromClient(call("2", "drop", "{}")) // held
		why := errors.New("the server stopped")
		r.session.ServerGone(why)
		r.fromClient(call("3", "echo", "{}"))
		got := map[string]bool{}
		for _, text := range r.client.take() {
			got[text] = true
		}
		want := map[string]bool{}
		for _, id := range []string{"1", "2", "3"} {
			want[string(jsonrpc.Failure([]byte(id), jsonrpc.CodeInternal, why))] = true
		}
		if diff := cmp.Diff(want, got); diff != "" {
			r.Error(diff)
		}
		if got := r.records(audit.KindResult); len(got) != 1 || *got[0].Success {
			r.Errorf("results: %+v", got)
		}
	})
}

func TestEachCallerIsJudgedAndAnsweredApart(t *testing.T) {
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	const policy = `permit (principal in Role::"admin", action == Action::"db/drop", resource);`
	relayTest(t, setup{policy: policy, toml: "[approvals]\nhold = \"0s\""}, func(r *rig) {
		var admin, guest inbox
		text := call("1", "drop", "{}", `"_meta":{"progressToken":"p"}`)
		r.session.FromCaller(jsonrpc.Message{Data: []byte(text), Headers: &jsonrpc.Headers{Traceparent: trace}}, &Caller{
			Identity: &gate.Identity{Agent: "ops", Roles: []string{"admin"}, Verified: true}, Reply: &admin,
		})
		r.session.FromCaller(jsonrpc.Message{Data: []byte(call("2", "drop", "{}"))}, &Caller{
			Identity: &gate.Identity{Agent: "guest", Verified: true}, Reply: &guest,
		})
		r.want(&r.server, text)
		if got := r.one(&guest).verdict().Reason; got != string(model.ApprovalRequired) {
			r.Errorf("guest: %s", got)
		}
		progress, sample := note(jsonrpc.Progress, `{"progressToken":"p","progress":1}`), ask("1", "ping", "{}")
		r.fromServer(progress)
		r.session.FromServer(jsonrpc.Message{Data: []byte(sample), For: []byte("1")})
		r.session.Cancel([]byte("1"))
		r.want(&admin, progress, sample)
		r.want(&r.server, note(jsonrpc.Cancelled, `{"requestId":1}`))
		r.want(&r.client)
		first := r.records(audit.KindDecision)[0]
		if first.Agent != "ops" || first.Traceparent != trace || admin.ends != 1 || guest.ends != 1 {
			r.Errorf("record %+v; ends %d, %d", first, admin.ends, guest.ends)
		}
	})
}

func TestResultFirewall(t *testing.T) {
	const secret = `{"content":[{"type":"text","text":"DB_PASSWORD=CANARY-value"}]}`
	relayTest(t, setup{toml: "[servers.db.results]\nredact = true\nmax_text = 100"}, func(r *rig) {
		for _, tc := range []struct{ request, answer string }{
			{call("1", "echo", "{}"), result("1", secret)},
			{call("1", "echo", "{}"), result("1", `{"content":[{"type":"text","text":"`+strings.Repeat("x ", 200)+`CANARY"}]}`)},
			{call("1", "echo", "{}"), string(jsonrpc.ErrorResponse([]byte("1"), -1, "DB_PASSWORD=CANARY-value", nil))},
			{ask("1", jsonrpc.Read, `{"uri":"memo://a"}`),
				result("1", `{"contents":[{"uri":"memo://a","text":"DB_PASSWORD=CANARY-value"}]}`)},
			{ask("1", jsonrpc.TaskResult, `{"taskId":"t"}`), result("1", secret)},
			{ask("1", jsonrpc.GetTask, `{"taskId":"t"}`), result("1", `{"status":"completed","result":`+secret+`}`)},
			{ask("2", "ping", "{}"), note(jsonrpc.TaskChanged, `{"status":"completed","result":`+secret+`}`)},
		} {
			r.passes(tc.request)
			r.fromServer(tc.answer)
			if got := r.client.take(); len(got) != 1 || strings.Contains(got[0], "CANARY") || strings.Contains(got[0], "withheld") {
				r.Errorf("%s: got %q", tc.answer, got)
			}
		}
		r.passes(call("1", "echo", "{}"))
		r.returns(result("1", `{ "content": [{"type":"text", "text":"plain"}] }`))
		if got := r.records(audit.KindResult); got[0].Redactions != 1 || got[1].CutBytes == 0 {
			r.Errorf("results: %+v, %+v", got[0], got[1])
		}
	})
	relayTest(t, setup{}, func(r *rig) {
		r.passes(call("1", "echo", "{}"))
		r.returns(result("1", secret))
	})
}

func TestObserveRunsWhatItWouldRefuse(t *testing.T) {
	relayTest(t, setup{observe: true}, func(r *rig) {
		r.passes(call("1", "wipe", "{}"))
		if got := r.log.take(); len(got) != 1 || !strings.HasPrefix(got[0], "OBSERVE ONLY: db/wipe") {
			r.Errorf("log: %q", got)
		}
		r.fromClient(ask("2", jsonrpc.CallTool, `{"name":"echo","NAME":"wipe"}`))
		r.refused("2", string(model.BadInput))
	})
}
