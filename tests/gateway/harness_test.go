// Package gateway tests "serve" and "wrap --url" as processes, with real servers,
// clients and PostgreSQL, all on loopback.
package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gateway/identity/oidctest"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	patience = time.Minute
	legacy   = "2025-11-25"
	modern   = "2026-07-28"
	// everything is go-sdk's conformance server.
	everything = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"
	allowAll   = `@id("all") permit (principal, action, resource);`
)

// text collects what a process prints.
type text struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.String()
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func lacks(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(got, word) {
			t.Errorf("%q is in: %.3000s", word, got)
		}
	}
}

// replica is one process of "knotrust serve".
type replica struct {
	t      testing.TB
	url    string
	log    *text
	cmd    *exec.Cmd
	exited chan struct{}
}

var listening = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)

func serve(w *testenv.Workspace, flags ...string) *replica {
	t := w.T
	t.Helper()
	r := &replica{t: t, log: new(text), exited: make(chan struct{})}
	r.cmd = w.Command(append([]string{"serve", "--listen", "127.0.0.1:0", "--json"}, flags...)...)
	r.cmd.Stderr = r.log
	if err := r.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(r.exited)
		_ = r.cmd.Wait()
	}()
	t.Cleanup(func() {
		r.stop()
		if t.Failed() {
			log := r.log.String()
			t.Logf("the end of the gateway's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	eventually(t, "the gateway listens", func() bool {
		select {
		case <-r.exited:
			t.Fatal("the gateway exited")
		default:
		}
		return listening.MatchString(r.log.String())
	})
	r.url = "http://" + listening.FindStringSubmatch(r.log.String())[1]
	return r
}

// stop ends the process as an operator would, and wants a clean exit.
func (r *replica) stop() {
	web.CloseIdleConnections() // one that was never used would be waited for
	_ = r.cmd.Process.Signal(syscall.SIGTERM)
	r.wait()
}

func (r *replica) wait() {
	select {
	case <-r.exited:
		if code := r.cmd.ProcessState.ExitCode(); code != 0 {
			r.t.Errorf("the gateway exited with %d", code)
		}
	case <-time.After(patience):
		_ = r.cmd.Process.Kill()
		r.t.Error("the gateway did not stop")
	}
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// conformanceServer starts go-sdk's server over HTTP, and returns its URL.
func conformanceServer(t testing.TB, flags ...string) string {
	t.Helper()
	program := testenv.Build(t, everything)
	address := freeAddress(t)
	cmd := exec.CommandContext(t.Context(), program, append(flags, "-http", address)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

// withIdentity makes the workspace's gateway take the tokens of a new provider.
func withIdentity(w *testenv.Workspace, more string) *oidctest.Provider {
	p := oidctest.New(w.T)
	w.Configure(fmt.Sprintf("[serve.oidc]\nissuer = %q\naudience = %q\ntask_claim = \"task\"\n%s", p.URL, oidctest.Audience, more))
	return p
}

func token(p *oidctest.Provider, person string, roles ...string) string {
	return p.Token(oidctest.Claims{"sub": person, "roles": roles})
}

// as runs a command against a gateway, with a token.
func as(w *testenv.Workspace, token string, r *replica, args ...string) testenv.Output {
	other := *w
	other.Dir, other.Env = w.Home, []string{"HOME=" + w.Home, "KNOTRUST_TOKEN=" + token}
	return other.Run(append(args, "--gateway", r.url)...)
}

// records returns the log, which must verify.
func records(w *testenv.Workspace) []audit.Record {
	w.T.Helper()
	w.Must("audit", "verify")
	return testenv.Lines[audit.Record](w.T, w.Must("audit", "export"))
}

var web = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

type response struct {
	status int
	header http.Header
	body   string
}

// open makes a request. headers are names and values in turn; an empty value leaves one out.
func open(ctx context.Context, method, url, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
		if headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	return web.Do(req)
}

// fetch is open to the end of the response. A failure is status 0, and the error as the body.
func fetch(ctx context.Context, method, url, body string, headers ...string) response {
	resp, err := open(ctx, method, url, body, headers...)
	if err != nil {
		return response{body: err.Error()}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, string(text)}
}

func (r response) want(t testing.TB, status int, parts ...string) response {
	t.Helper()
	if r.status != status {
		t.Errorf("status %d, want %d: %.1000s", r.status, status, r.body)
	}
	expect.Holds(t, r.body, parts...)
	return r
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in: %s", err, text)
	}
	return value
}

const modernMeta = `"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}`

// client speaks MCP by hand to one endpoint: in the modern way until it has a session.
type client struct {
	ctx                 context.Context
	url, token, session string
}

func (r *replica) client(server, token string) client {
	return client{ctx: r.t.Context(), url: r.url + "/mcp/" + server, token: token}
}

func (c client) headers(more ...string) []string {
	headers := []string{"Mcp-Protocol-Version", modern, "Mcp-Session-Id", c.session}
	if c.session != "" {
		headers[1] = legacy
	}
	if c.token != "" {
		headers = append(headers, "Authorization", "Bearer "+c.token)
	}
	return append(headers, more...)
}

func (c client) post(body string, headers ...string) response {
	return fetch(c.ctx, "POST", c.url, body, c.headers(headers...)...)
}

// message is a request with the id 1. members go into its params.
func (c client) message(method, members string) string {
	meta := `"progressToken":"p"`
	if c.session == "" {
		meta += "," + modernMeta
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{%s}}}`, method, members, meta)
}

func (c client) callMessage(tool, arguments string) string {
	return c.message("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s,`, tool, arguments))
}

func (c client) call(tool, arguments string, headers ...string) response {
	return c.post(c.callMessage(tool, arguments), append([]string{"Mcp-Method", "tools/call", "Mcp-Name", tool}, headers...)...)
}

func (c client) list() response {
	return c.post(c.message("tools/list", ""), "Mcp-Method", "tools/list")
}

const (
	hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + legacy + `",` +
		`"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// start returns the client in a legacy session.
func (c client) start(t testing.TB) client {
	t.Helper()
	c.session = c.post(hello, "Mcp-Protocol-Version", "").want(t, 200, "serverInfo").header.Get("Mcp-Session-Id")
	c.post(initialized).want(t, 202)
	return c
}
