package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestBothErasAreJudgedAlike(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	c := serve(w, "--hold", "0s").client("db", "")
	for _, c := range []client{c, c.start(t)} {
		c.call("count", tmp).want(t, 200, ran)
		c.call("wipe", tmp).want(t, 200, "no-wipe", `"isError":true`)
		c.call("drop", tmp).want(t, 200, "pending")
	}
	journalIs(w, "count tmp\ncount tmp\n")
}

func TestRequestsThatAreTurnedAway(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Configure("[serve]\nmax_body = 2000")
	r := serve(w)
	c := r.client("db", "")
	for _, tc := range []struct {
		header, value string
		status        int
		says          string
	}{
		{"Origin", "https://elsewhere.example.org", 403, "origin"},
		{"Origin", "null", 403, "origin"},
		{"Host", "rebound.example.org", 403, "Host"},
		{"Mcp-Name", "wipe", 400, "Mcp-Name"},
		{"Mcp-Name", "", 400, "Mcp-Name"},
		{"Mcp-Method", "tools/list", 400, "Mcp-Method"},
		{"Mcp-Protocol-Version", legacy, 400, "version"},
		{"Content-Type", "text/plain", 415, "Content-Type"},
		{"Accept", "text/html", 406, "Accept"},
	} {
		c.call("count", tmp, tc.header, tc.value).want(t, tc.status, tc.says)
	}
	// The headers name an allowed tool, and the body another.
	c.call("wipe", tmp, "Mcp-Name", "count").want(t, 400, "Mcp-Name")
	c.call("count", `{"t":"`+strings.Repeat("x", 2000)+`"}`).want(t, 413, "max_body")
	c.call("count", `{"t":"a","t":"b"}`).want(t, 200, "bad_input", "twice")
	c.post("["+c.callMessage("count", tmp)+"]").want(t, 400, "error")
	r.client("nothing", "").call("count", tmp).want(t, 404, "no such server")
	journalIs(w, "")
	c.call("count", tmp, "Origin", r.url).want(t, 200, ran)
}

func TestASessionBelongsToItsCaller(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	p := withIdentity(w, "")
	r := serve(w)
	own := r.client("db", token(p, "first")).start(t)
	other := own
	other.token = token(p, "second")
	other.call("count", tmp).want(t, 404, "session")
	for _, method := range []string{"GET", "DELETE"} {
		fetch(t.Context(), method, other.url, "", other.headers()...).want(t, 404)
	}
	journalIs(w, "")
	own.token = token(p, "first", "renewed")
	own.call("count", tmp).want(t, 200, ran)
	fetch(t.Context(), "DELETE", own.url, "", own.headers()...).want(t, 204)
	own.call("count", tmp).want(t, 404, "session")
}

func TestAReplayedStreamIsFilteredToo(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Configure(fmt.Sprintf("[servers.remote]\nurl = %q", conformanceServer(t, "-stateless=false")))
	w.Policy("hide", `@id("hide") forbid (principal, action == Action::"remote/test_image_content", resource);`)
	c := serve(w).client("remote", "").start(t)
	first := c.list().want(t, 200, "test_simple_text")
	primed := regexp.MustCompile(`(?m)^id: ?(\S+)`).FindStringSubmatch(first.body)
	if primed == nil {
		t.Fatalf("no event id in %s", first.body)
	}
	again := fetch(t.Context(), "GET", c.url, "", c.headers("Last-Event-ID", primed[1])...).want(t, 200, "test_simple_text")
	lacks(t, first.body+again.body, "test_image_content")
}

// spy stands before a server, and returns its own URL and the headers that passed.
func spy(t *testing.T, server string) (string, *text) {
	t.Helper()
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	seen := new(text)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			_ = r.In.Header.Write(seen)
			r.Out.URL, r.Out.Host = target, ""
			if r.Out.Body != nil { // an early answer would close the body under the proxy, which then drops the connection
				body, _ := io.ReadAll(r.Out.Body)
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	return proxy.URL, seen
}

func TestACallersTokenStaysAtTheGateway(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	upstream, seen := spy(t, conformanceServer(t))
	w.Env = append(w.Env, "UPSTREAM_TOKEN=CANARY-upstream")
	w.Configure(fmt.Sprintf("[servers.remote]\nurl = %q\nheaders = { X-Api-Key = \"${UPSTREAM_TOKEN}\" }", upstream))
	w.Policy("all", allowAll)
	caller := token(withIdentity(w, ""), "first")
	r := serve(w, "--log-level", "debug")
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r.client("remote", caller).call("test_simple_text", "{}", "Cookie", "crumb=1", "Traceparent", trace).want(t, 200, "simple text")
	r.stop()
	expect.Holds(t, seen.String(), "X-Api-Key: CANARY-upstream")
	lacks(t, seen.String(), caller, "Authorization", "crumb")
	log := w.Must("audit", "export")
	expect.Holds(t, log, trace)
	lacks(t, log+r.log.String(), caller, "CANARY")
}
