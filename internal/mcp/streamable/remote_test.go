package streamable

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// peer is the relay's end of a connection to a server that the test plays.
type peer struct {
	t    *testing.T
	conn jsonrpc.Conn
	got  chan string
	log  chan string
}

func (p *peer) FromServer(m jsonrpc.Message) { p.got <- string(m.Data) }
func (p *peer) ServerGone(error)             {}

func dial(t *testing.T, serve func(http.ResponseWriter, *http.Request, *jsonrpc.Envelope)) *peer {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost {
			serve(w, r, jsonrpc.Look(body))
		}
	}))
	t.Cleanup(server.Close)
	e, err := NewEndpoint(server.URL, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	e.Account = &oauth.Account{State: t.TempDir(), Name: "crm", URL: e.URL, Remedy: "knotrust login crm"}
	p := &peer{t: t, got: make(chan string, 100), log: make(chan string, 100)}
	p.conn, err = Dial(e, Options{Mirrors: new(Mirrors), Log: func(line string) { p.log <- line }})(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.conn.Close() })
	return p
}

// ask returns all that arrives up to the answer.
func (p *peer) ask(m jsonrpc.Message) (all string) {
	p.t.Helper()
	if err := p.conn.Send(m); err != nil {
		p.t.Fatal(err)
	}
	for {
		select {
		case got := <-p.got:
			all += got
			if e := jsonrpc.Look([]byte(got)); e.Method == "" || e.Method == jsonrpc.Cancelled {
				return all
			}
		case <-time.After(time.Minute):
			p.t.Fatalf("no answer to %s", m.Data)
		}
	}
}

func request(method, params string) jsonrpc.Message {
	return jsonrpc.Message{Data: jsonrpc.Request([]byte("1"), method, []byte(params))}
}

const modernMeta = `"_meta":{"` + jsonrpc.MetaVersion + `":"` + jsonrpc.Modern + `"}`

func TestALostSessionIsStartedAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		var life, ran atomic.Int32
		p := dial(t, func(w http.ResponseWriter, r *http.Request, e *jsonrpc.Envelope) {
			switch id := fmt.Sprint(life.Load()); {
			case e.Method == jsonrpc.Initialize:
				w.Header().Set(HeaderSession, id)
			case r.Header.Get(HeaderSession) != id:
				w.WriteHeader(status)
				return
			case e.Method == "bad":
				w.WriteHeader(http.StatusBadRequest)
				return
			case e.Method == jsonrpc.CallTool:
				ran.Add(1)
			}
			_, _ = w.Write(jsonrpc.Response(e.ID, []byte(`{"done":true}`)))
		})
		p.ask(request(jsonrpc.Initialize, "{}"))
		if got := p.ask(request("bad", "{}")); !strings.Contains(got, "HTTP 400") || strings.Contains(got, jsonrpc.ToolsChanged) {
			t.Errorf("a 400 that is not about the session: %s", got)
		}
		call := request(jsonrpc.CallTool, "{}")
		life.Add(1)
		expect.Holds(t, p.ask(call), jsonrpc.ToolsChanged, "done")
		life.Add(1)
		call.Pinned = true
		expect.Holds(t, p.ask(call), jsonrpc.ToolsChanged, "did not run")
		expect.Holds(t, p.ask(call), "done")
		expect.Same(t, "calls that ran", 2, ran.Load())
	}
}

func TestASessionWaitsForASignIn(t *testing.T) {
	var open, started atomic.Bool
	p := dial(t, func(w http.ResponseWriter, _ *http.Request, e *jsonrpc.Envelope) {
		if !open.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		started.CompareAndSwap(false, e.Method == jsonrpc.Initialize)
		_, _ = w.Write(jsonrpc.Response(e.ID, fmt.Appendf(nil, `{"started":%v}`, started.Load())))
	})
	expect.Holds(t, p.ask(request(jsonrpc.Initialize, `{"protocolVersion":"2025-06-18"}`)), `"result":{"protocolVersion":"2025-06-18"`)
	expect.Holds(t, p.ask(request(jsonrpc.Ping, "{}")), `"result":{}`)
	expect.Holds(t, p.ask(request(jsonrpc.CallTool, "{}")), "-31002", "run: knotrust login crm")
	open.Store(true)
	expect.Holds(t, p.ask(request(jsonrpc.CallTool, "{}")), jsonrpc.ToolsChanged, `"started":true`)
}

func TestAToolWithAnInvalidHeaderIsLeftOut(t *testing.T) {
	const valid = `{"name":"valid","inputSchema":{"properties":{"x-mcp-header":{"default":{"x-mcp-header":""}},` +
		`"at":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}}}`
	tools := []string{valid}
	for _, properties := range []string{
		`"a":{"type":"string","x-mcp-header":""}`,
		`"a":{"type":"string","x-mcp-header":"Two Words"}`,
		`"a":{"type":"string","x-mcp-header":7}`,
		`"a":{"type":"number","x-mcp-header":"A"}`,
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`,
		`"a":{"items":{"type":"string","x-mcp-header":"A"}}`,
		`"a":{"oneOf":[{"properties":{"b":{"type":"string","x-mcp-header":"A"}}}]}`,
	} {
		tools = append(tools, `{"name":"invalid","inputSchema":{"properties":{`+properties+`}}}`)
	}
	p := dial(t, func(w http.ResponseWriter, r *http.Request, e *jsonrpc.Envelope) {
		result := fmt.Sprintf(`{"tools":[%s]}`, strings.Join(tools, ","))
		if e.Method == jsonrpc.CallTool {
			result = fmt.Sprintf(`{"region":%q}`, r.Header.Get("Mcp-Param-Region"))
		}
		_, _ = w.Write(jsonrpc.Response(e.ID, []byte(result)))
	})
	expect.Holds(t, p.ask(request(jsonrpc.ListTools, "{"+modernMeta+"}")), `{"tools":[`+valid+`]}`)
	expect.Same(t, "warnings", len(tools)-1, len(p.log))
	expect.Holds(t, p.ask(request(jsonrpc.CallTool, `{"name":"valid","arguments":{"at":{"region":"eu"}},`+modernMeta+"}")), `"region":"eu"`)
}

func TestAStreamIsLetGoWhenTheServerEndsItsSubscription(t *testing.T) {
	hungUp := make(chan struct{})
	p := dial(t, func(w http.ResponseWriter, r *http.Request, e *jsonrpc.Envelope) {
		w.Header().Set("Content-Type", TypeEvents)
		fmt.Fprintf(w, ": hello\r\nevent: other\rdata: skipped\r\rdata: %s\r\n\r\n", jsonrpc.Cancellation(e.ID))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(hungUp)
	})
	expect.Same(t, "what arrived", string(jsonrpc.Cancellation([]byte("1"))), p.ask(request(jsonrpc.Listen, "{"+modernMeta+"}")))
	<-hungUp
}

func TestAnOptionalHeaderIsLeftOutWhenItIsEmpty(t *testing.T) {
	lookup := func(name string) (string, bool) { return map[string]string{"SET": "value\n"}[name], true }
	e, err := NewEndpoint("https://mcp.example.org", map[string]string{
		"A": "${SET:-}", "B": "${UNSET:-}", "C": "${UNSET:-default}", "Authorization": "Bearer ${UNSET:-}",
	}, lookup)
	if err != nil {
		t.Fatal(err)
	}
	expect.Same(t, "the headers", http.Header{"A": {"value"}, "C": {"default"}}, e.header)
	if _, err := NewEndpoint("https://mcp.example.org", map[string]string{"A": "${UNSET}"}, lookup); err == nil {
		t.Error("a required variable was left out")
	}
}
