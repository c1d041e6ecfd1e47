package hosts_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestInstallWrapsOnlyRemoteServersThatGoOnWorking(t *testing.T) {
	w := testenv.New(t)
	open, guarded := remote(t, ""), remote(t, "Bearer secret")
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	at := func(url string) object { return object{"type": "http", "url": url} }
	w.Write(".mcp.json", marshal(object{"mcpServers": object{"guarded": at(guarded), "open": at(open), "other": at(other.URL)}}))

	shown := w.Must("install", "claude")
	if !strings.Contains(shown, "knotrust login "+guarded) {
		t.Errorf("install does not say how to sign in:\n%s", shown)
	}
	wantServers(t, w, "note guarded: needs a sign-in", "ok open: wrapped", "note other: did not answer")

	// A server may start to want a sign-in after it was wrapped.
	w.Write(".mcp.json", strings.Replace(w.Read(".mcp.json"), open, guarded, 1))
	wantServers(t, w, "note guarded", "problem open: needs a sign-in", "note other")
}

func TestInstallWrapsAServerOnceSignedIn(t *testing.T) {
	w := testenv.New(t)
	entry := object{"type": "http", "url": remote(t, "Bearer CANARY-token"), "oauth": object{"clientSecret": "CANARY-client"}}
	w.Write(".mcp.json", marshal(object{"mcpServers": object{"crm": entry}}))
	w.Must("install", "claude")
	wantServers(t, w, "note crm: knotrust has not")

	w.Must("login", "crm", "--client-credentials", "--client-id", "test", "--client-secret", "any")
	shown := w.Must("install", "claude")
	wantServers(t, w, "ok crm: signed in")
	w.Must("logout", "crm")
	wantServers(t, w, "problem crm: needs a sign-in")

	w.Write(".mcp.json", w.Read(".mcp.json")+"\n") // so that uninstall must edit the file
	shown += w.Must("uninstall", "claude")
	var restored object
	if err := json.Unmarshal([]byte(w.Read(".mcp.json")), &restored); err != nil {
		t.Fatal(err)
	}
	wantSame(t, "after uninstall", object{"mcpServers": object{"crm": entry}}, restored)
	if strings.Contains(shown, "CANARY") {
		t.Errorf("a credential was shown:\n%s", shown)
	}
}

func TestInstallMendsHeadersThatAHostWouldExpand(t *testing.T) {
	w := testenv.New(t)
	args := []string{"wrap", "--config", w.Path("knotrust.toml"), "--name", "s", "--url", remote(t, "")}
	args = append(args, "--header", "X-Key: ${KNOTRUST_HEADER_X_KEY}")
	entry := object{"command": testenv.Binary(t), "args": args, "env": object{"KNOTRUST_HEADER_X_KEY": "${KEY:-}"}}
	w.Write(".mcp.json", marshal(object{"mcpServers": object{"s": entry}}))
	w.Must("install", "claude")
	if got := w.Read(".mcp.json"); !strings.Contains(got, `"--header-env", "X-Key=KNOTRUST_HEADER_X_KEY"`) {
		t.Errorf("got %s", got)
	}
	w.Must("uninstall", "claude")
	if got := w.Read(".mcp.json"); !strings.Contains(got, `"X-Key": "${KEY:-}"`) || strings.Contains(got, "KNOTRUST") {
		t.Errorf("got %s", got)
	}
}

// remote starts an MCP server with one tool. It tells a client that does not send authorization to sign in.
func remote(t *testing.T, authorization string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct {
			ID     any
			Method string
		}
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, marshal(object{"access_token": strings.TrimPrefix(authorization, "Bearer ")}))
			return
		}
		if r.Header.Get("Authorization") != authorization {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Header.Get("X-Optional") != "" {
			t.Errorf("the server was sent X-Optional: %q", r.Header["X-Optional"])
		}
		if r.Method != http.MethodPost || json.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		reply := object{"jsonrpc": "2.0", "id": request.ID}
		switch {
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		case request.Method == "initialize":
			info := object{"name": "s", "version": "1"}
			reply["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": info}
		case request.Method == "tools/list":
			schema := object{"type": "object", "properties": object{"name": object{"type": "string"}}}
			greet := object{"name": "greet", "annotations": object{"readOnlyHint": true}, "inputSchema": schema}
			reply["result"] = object{"tools": []object{greet}}
		case request.Method == "tools/call":
			reply["result"] = object{"content": []object{{"type": "text", "text": "GREETED"}}}
		default:
			reply["error"] = object{"code": -32601, "message": "no such method"}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, marshal(reply))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}
