package gateway

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestCallsAreJudgedAndCounted(t *testing.T) {
	r := newRig(t, "")
	r.want(r.modernCall("first", jsonrpc.Modern, "fill", `{"n":3}`), 200, `"id":"own"`, `"xxx"`)
	r.want(r.modernCall("first", jsonrpc.Modern, "wipe", "{}"), 200, "no-wipe")
	r.want(r.request("first", "/mcp/db", legacyCall(1, "drop", "{}"), r.session(jsonrpc.Legacy)...), 200, "pending")
	expect.Same(t, "calls that ran", 1, r.ran.Load())
	r.want(httptest.NewRequest("GET", "/metrics", nil), 200,
		"# TYPE knotrust_decisions_total counter\n", `knotrust_decisions_total{door="serve",outcome="deny",reason="forbidden"} 1`,
		`knotrust_http_requests_total{code="200",route="mcp"} 4`, `knotrust_decision_seconds_bucket{le="+Inf"} 3`, "knotrust_sessions 2\n")
}

func TestARefusalSaysHowToGetAToken(t *testing.T) {
	r := newRig(t, "")
	challenge := r.want(r.request("first", "/mcp/db", "{}", "Authorization", ""), 401).Header().Get("WWW-Authenticate")
	const metadata = "/.well-known/oauth-protected-resource/mcp/db"
	expect.Same(t, "the challenge", `Bearer resource_metadata="`+r.URL()+metadata+`", scope="openid"`, challenge)
	r.want(httptest.NewRequest("GET", r.URL()+metadata, nil), 200, `"scopes_supported":["openid"]`)
}

func TestAnUnknownVersionIsAnsweredWithTheKnownOnes(t *testing.T) {
	r := newRig(t, "")
	r.want(r.modernCall("first", "2099-01-01", "fill", "{}"), 400, "-32022", `"supported":["2026-07-28",`, `"requested":"2099-01-01"`)
	expect.Same(t, "calls that ran", 0, r.ran.Load())
}

func TestABatchIsJudgedCallByCallInTheVersionThatHasThem(t *testing.T) {
	r := newRig(t, "")
	const note = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	batch := "[" + legacyCall(1, "fill", `{"n":3}`) + "," + note + "," + legacyCall(2, "wipe", "{}") + "]"
	session := r.session(jsonrpc.Batching)
	r.want(r.request("first", "/mcp/db", batch, session...), 200, `"id":1,"result":{"filled":"xxx"}`, "no-wipe")
	r.want(r.request("first", "/mcp/db", "["+note+"]", session...), 202)
	r.want(r.request("first", "/mcp/db", "[]", session...), 400)
	r.want(r.request("first", "/mcp/db", batch, append(session, "Mcp-Name", "fill")...), 400, "Mcp-Name")
	r.want(r.request("first", "/mcp/db", batch, r.session(jsonrpc.Legacy)...), 400, "batches")
	expect.Same(t, "calls that ran", 1, r.ran.Load())
}

func TestOneCallerCannotFillTheInbox(t *testing.T) {
	r := newRig(t, "rate = 0")
	queued := 0
	for i := range 150 {
		w := r.want(r.modernCall("first", jsonrpc.Modern, "drop", fmt.Sprintf(`{"n":%d}`, i)), 200, "approval_required")
		queued += strings.Count(w.Body.String(), "It is pending")
	}
	expect.Same(t, "its calls in the inbox", 100, queued)
	r.want(r.modernCall("second", jsonrpc.Modern, "drop", "{}"), 200, "It is pending")
}
