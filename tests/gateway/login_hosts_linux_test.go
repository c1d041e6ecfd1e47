package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// behindSignIn stands before a server, and gives its one token to any client. listed is closed
// once the server has listed its tools.
func behindSignIn(t *testing.T, server string) (address string, listed chan struct{}) {
	target, _ := url.Parse(server)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = target, "" }}
	listed = make(chan struct{})
	noteList := sync.OnceFunc(func() { close(listed) })
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"CANARY-token"}`)
		case r.Header.Get("Authorization") == "Bearer CANARY-token":
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, r)
			if bytes.Contains(body, []byte(`"tools/list"`)) {
				noteList()
			}
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL + "/mcp", listed
}

func TestARealHostGetsTheToolsOfALaterSignIn(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	for _, host := range []realhost.Host{realhost.Claude, realhost.Copilot} {
		t.Run(host.Name, func(t *testing.T) {
			w := testenv.New(t)
			w.Policy("all", allowAll)
			address, listed := behindSignIn(t, conformanceServer(t, "-stateless=false"))
			script := fmt.Sprintf("#!/bin/sh\nKNOTRUST_HOME=%s exec %s wrap --name crm --url %s\n", w.State, testenv.Binary(t), address)
			if err := os.WriteFile(w.Path("server"), []byte(script), 0o755); err != nil {
				t.Fatal(err)
			}
			w.Write(host.ServerFile, fmt.Sprintf(host.LocalServer, w.Path("server")))
			signIn := realhost.Later(func([]string) realhost.Call {
				out := w.Run("login", "crm", "--client-credentials", "--client-id", "test", "--client-secret", "any")
				expect.Holds(t, out.Stdout+out.Stderr, "Signed in")
				select {
				case <-listed:
				case <-time.After(patience):
				}
				return host.Shell("sleep 3") // while the host takes the list in
			})
			host.Play(t, w,
				host.MCP("knotrust_sign_in", realhost.Object{}).Gives("knotrust login crm"),
				signIn.Gives(""),
				host.MCP("test_simple_text", realhost.Object{}).Gives("simple text"),
			)
		})
	}
}
