package gateway

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity/oidctest"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const testPolicy = `
permit (principal, action == Action::"db/fill", resource);
permit (principal, action == Action::"github.create_pr", resource);
@id("no-wipe") forbid (principal, action == Action::"db/wipe", resource);
`

// rig is a gateway in memory, with an identity provider and the server "db", whose
// tool "fill" returns as many bytes as its argument n says.
type rig struct {
	*Gateway
	t        *testing.T
	provider *oidctest.Provider
	// ran counts the calls that reached the server.
	ran atomic.Int32
}

func newRig(t *testing.T, serve string) *rig {
	t.Helper()
	r := &rig{t: t, provider: oidctest.New(t)}
	server := httptest.NewServer(http.HandlerFunc(r.serveDB))
	t.Cleanup(server.Close)
	files := config.StarterFiles(t.TempDir())
	const toml = "project = \"test\"\n[approvals]\nhold = \"0s\"\n[servers.db]\nurl = " +
		"%q\n[serve]\n%s\n[serve.oidc]\nissuer = %q\naudience = %q"
	files.Config.Text = fmt.Appendf(nil, toml, server.URL, serve, r.provider.URL, oidctest.Audience)
	files.Policies = append(files.Policies, config.File{Name: "policies/test.cedar", Text: []byte(testPolicy)})
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r.Gateway, err = Open(t.Context(), Options{
		Gate: gate.Options{Project: p, Door: "serve"}, Log: slog.New(slog.DiscardHandler),
		Address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}, // it never listens
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) serveDB(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	e := jsonrpc.Look(body)
	switch e.Method {
	case jsonrpc.Initialize:
		_, _ = w.Write(jsonrpc.Response(e.ID, e.Top.Value("params")))
	case jsonrpc.CallTool:
		r.ran.Add(1)
		n, _ := strconv.Atoi(string(e.Get("params", "arguments", "n")))
		_, _ = w.Write(jsonrpc.Response(e.ID, fmt.Appendf(nil, `{"filled":"%s"}`, strings.Repeat("x", n))))
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// request is a POST by a person. headers are names and values in turn.
func (r *rig) request(person, path, body string, headers ...string) *http.Request {
	q := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL()+path, strings.NewReader(body))
	q.Header.Set("Content-Type", "application/json")
	q.Header.Set("Authorization", "Bearer "+r.provider.Token(oidctest.Claims{"sub": person}))
	for i := 0; i < len(headers); i += 2 {
		q.Header.Set(headers[i], headers[i+1])
	}
	return q
}

// want serves a request, and checks the response.
func (r *rig) want(q *http.Request, status int, parts ...string) *httptest.ResponseRecorder {
	r.t.Helper()
	w := httptest.NewRecorder()
	r.ServeHTTP(w, q)
	if w.Code != status {
		r.t.Errorf("status %d, want %d: %.500s", w.Code, status, w.Body)
	}
	expect.Holds(r.t, w.Body.String(), parts...)
	return w
}

func (r *rig) modernCall(person, version, tool, arguments string) *http.Request {
	params := fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{%q:%q}}`, tool, arguments, jsonrpc.MetaVersion, version)
	body := jsonrpc.Request([]byte(`"own"`), jsonrpc.CallTool, []byte(params))
	return r.request(person, "/mcp/db", string(body), "Mcp-Protocol-Version", version, "Mcp-Method", jsonrpc.CallTool, "Mcp-Name", tool)
}

// session returns the headers of a new legacy session of the person "first".
func (r *rig) session(version string) []string {
	hello := jsonrpc.Request([]byte("0"), jsonrpc.Initialize, fmt.Appendf(nil, `{"protocolVersion":%q}`, version))
	w := r.want(r.request("first", "/mcp/db", string(hello)), 200, version)
	return []string{"Mcp-Session-Id", w.Header().Get("Mcp-Session-Id")}
}

func legacyCall(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}
