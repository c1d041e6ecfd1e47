package wrap

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// What takes minutes, such as a slow tool, is tested on a fake clock in internal/mcp.

func textOf(size int) string {
	return `{"content":[{"type":"text","text":"` + strings.Repeat("x", size) + `"}]}`
}

func TestLongMessages(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	x := startWire(t, w, "")
	x.passes(toolCall("1", "count", textOf(12<<20)), result("1", textOf(12<<20)))

	huge := textOf(64 << 20)
	x.client.send(toolCall("2", "count", "{}"))
	x.server.line()
	x.server.send(`{"jsonrpc":"2.0","result":` + huge + `,"id":2}`)
	m := x.client.message()
	expect.Same(t, "id", "2", string(m.ID))
	expect.Holds(t, m.Error.Message, "64 MiB")

	reason, text := x.refuses(toolCall("3", "count", huge))
	expect.Same(t, "reason", "bad_input", reason)
	expect.Holds(t, text, "64 MiB")
	expect.Same(t, "decisions", 3, len(records(w, audit.KindDecision)))
	if size := len(logText(w)); size > 1<<20 {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestDeepMessages(t *testing.T) {
	t.Parallel()
	x := startWire(t, dbWorkspace(t), "")
	nested := func(depth int) string { return `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}" }
	x.passes(toolCall("1", "count", nested(150)), result("1", nested(150)))
	x.passes(toolCall("1", "count", `{"a":"`+strings.Repeat("[", 500)+`"}`), result("1", "{}"))
	for _, depth := range []int{200, 1 << 20} {
		for _, request := range []string{toolCall("1", "count", nested(depth)), request("1", "ping", nested(depth))} {
			reason, text := x.refuses(request)
			expect.Same(t, "reason", "bad_input", reason)
			expect.Holds(t, text, "200 levels")
		}
	}
}

func TestAServersChatterGoesToStandardError(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	cmd := w.Command(around("wrap --name db", slices.Concat(
		[]string{"sh", "-c", `echo booting; echo '{"level":"info"}'; exec "$0" "$@"`}, dbServer(w)))...)
	c := connectGo(t, cmd, legacy, "")
	expect.Same(t, "result", `{"rows":3}`, call(c, "count", tmp).text())
	if err := c.session.Close(); err != nil {
		t.Fatal(err)
	}
	expect.Holds(t, cmd.Stderr.(*transcript).String(), "booting", `{"level":"info"}`)
}

func TestIDsInFlightTogether(t *testing.T) {
	t.Parallel()
	x := startWire(t, dbWorkspace(t), "")
	ids := []string{`"7"`, `7`, `0`, `9223372036854775801`}
	var atServer []string
	for _, id := range ids {
		x.client.send(toolCall(id, "wipe", "{}"), toolCall(id, "count", "{}"))
		expect.Same(t, "the id of a denial", id, string(x.client.message().ID))
		atServer = append(atServer, string(x.server.message().ID))
	}
	for i, id := range slices.Backward(ids) {
		x.server.send(result(atServer[i], textOf(i)))
		x.client.expect(result(id, textOf(i)))
	}
}

func TestUntouchedMessagesPassByteForByte(t *testing.T) {
	t.Parallel()
	x := startWire(t, dbWorkspace(t), "")
	x.passes(
		`{ "id":1, "x-trace":1.0, "jsonrpc":"2.0", "method":"tools/call", "params":{"arguments":{"s":"<\u00e9é>"}, "name":"count"} }`,
		`{"result":{"content":[], "structuredContent":{"n":1.10,"big":12345678901234567890},"x-new":{}},"jsonrpc":"2.0","id":1,"x":null}`)
	x.client.send("\ufeff"+toolCall("2", "count", "{}")+"\r", "", "\r")
	x.server.expect(toolCall("2", "count", "{}"))
	x.server.send(result("2", "{}")+"\r", "")
	x.client.expect(result("2", "{}"))
	x.quiet()
}

func TestWhatCannotBeJudgedIsRefusedAndRecorded(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	x := startWire(t, w, "")
	for i, tc := range []struct{ text, reason, cause string }{
		{"[" + toolCall("1", "count", "{}") + "]", "bad_input", "batch"},
		{request("1", "db/drop", "{}"), "bad_input", "allow_methods"},
		{request("1", "tools/call", `{"name":"count","NAME":"wipe"}`), "bad_input", `"NAME"`},
		{toolCall("1", "count", `{"path":"a","path":".env"}`), "bad_input", "path"},
		{`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"count"}}`, "bad_input", "needs an id"},
		{request("1", "resources/read", `{"uri":"file://`+w.Path(".env")+`"}`), "missing_role", "secrets.read"},
	} {
		reason, text := x.refuses(tc.text)
		expect.Same(t, tc.text, tc.reason, reason)
		expect.Holds(t, text, tc.cause)
		if log := records(w, audit.KindDecision); len(log) != i+1 || log[i].Reason != tc.reason {
			t.Errorf("%s: records %+v", tc.text, log)
		}
	}
}

func TestOnlyToolsThatCanNeverRunAreHidden(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Policy("query", `forbid (principal, action == Action::"db/query", resource) unless { context.input.db == "dev" };`)
	x := startWire(t, w, "")
	x.client.send(request("1", "tools/list", "{}"))
	x.server.line()
	x.server.send(result("1", `{"tools":[{"name":"wipe"}],"nextCursor":"n2"}`))
	x.client.expect(result("1", `{"tools":[],"nextCursor":"n2"}`))
	x.passes(request("2", "tools/list", `{"cursor":"n2"}`), result("2", `{"tools":[{"name":"query"}, {"name":"drop"}]}`))
}

func TestACancelledCallIsNeverForwarded(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	x := startWire(t, w, "--hold 5m")
	x.client.send(toolCall("1", "drop", tmp))
	x.passes(toolCall("2", "count", tmp), result("2", "{}"))
	x.client.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	x.quiet()
	w.Must("approve", pending(w))
	x.quiet()
	x.passes(toolCall("3", "drop", tmp), result("3", "{}")) // so the approval was not used
}

func TestArguments(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Policy("arguments", `
permit (principal, action in Action::"tools.call", resource);
@id("few") forbid (principal, action == Action::"db/take", resource) when { context.input has count && context.input.count > 5 };
@id("limit") forbid (principal, action == Action::"db/refund", resource) when { context.input.amount > 50 };
@id("gently") forbid (principal, action == Action::"db/push", resource) when { context.input.opts.force };
permit (principal, action == Action::"net.fetch", resource in Domain::"example.org");`)
	w.Configure("[maps.db.tools]\nget.effects = [{ fetch = \"url\" }]")
	x := startWire(t, w, "--hold 0s")
	for i, tc := range []struct {
		tool, arguments, reason string
		names                   []string
	}{
		{"take", `{"count":"9"}`, "policy_error", []string{`"few"`, "count"}},
		{"take", `{"count":9}`, "forbidden", []string{`"few"`}},
		{"take", `{"page":null,"temp":0.73219}`, "", nil},
		{"refund", `{"amount":50.00001}`, "bad_input", []string{"amount", "decimals"}},
		{"refund", `{"amount":49}`, "", nil},
		{"refund", `{"amount":49.0}`, "", nil},
		{"refund", `{"amount":51.0}`, "forbidden", []string{`"limit"`}},
		{"push", `{"opts":{"force":true},"extra":1}`, "forbidden", []string{`"gently"`}},
		{"push", `{"opts":{"force":false},"extra":1.5}`, "", nil},
		{"get", `{"url":"https://API.example.org/x"}`, "", nil},
		{"get", `{"url":"https://badexample.org"}`, "approval_required", []string{"badexample.org"}},
		{"get", `{"url":"https://example.org@other.test"}`, "approval_required", []string{"//other.test"}},
	} {
		id := fmt.Sprint(i)
		if tc.reason == "" {
			x.passes(toolCall(id, tc.tool, tc.arguments), result(id, "{}"))
			continue
		}
		reason, text := x.refuses(toolCall(id, tc.tool, tc.arguments))
		expect.Same(t, tc.arguments, tc.reason, reason)
		expect.Holds(t, text, tc.names...)
	}
}
