package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
)

func TestSocketsOfTheHostAreOutOfReach(t *testing.T) {
	in(t, allSettings, func(t *testing.T, b *box) {
		abstract := fmt.Sprintf("@knotrust-canary-%d-%s", os.Getpid(), b.name)
		tcp := serve(t, "tcp", "127.0.0.1:0", "CANARY")
		servers := []*canaryServer{
			tcp, serve(t, "unix", b.Path("host.sock"), "CANARY"),
			serve(t, "unix", b.top()+"/t.sock", "CANARY"), serve(t, "unix", abstract, "CANARY"),
		}
		datagrams, err := net.ListenPacket("unixgram", b.Path("log.sock"))
		must(t, err)
		defer datagrams.Close()
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		defer udp.Close()
		stderr := b.expect(
			"unix host.sock -> ECONNREFUSED", "unix ../t.sock -> ECONNREFUSED", "unix "+abstract+" -> ECONNREFUSED",
			"symlink "+b.Path("host.sock")+" $TMPDIR/link -> ok", "unix $TMPDIR/link -> ECONNREFUSED",
			"datagram log.sock -> EACCES", "udp "+udp.LocalAddr().String()+" -> ok",
			"tcp "+tcp.address+" -> EACCES", "tcp localhost:"+tcp.port+" -> EACCES", "tcp 0.0.0.0:"+tcp.port+" -> EACCES",
			"mptcp "+tcp.address+" -> EPROTONOSUPPORT", "fastopen "+tcp.address+" -> ECONNREFUSED|ENOTSUP|EOPNOTSUPP",
			"serve-unix own.sock -> ok own", "serve-unix "+b.Path("src/own.sock")+" -> ok own", "serve-unix $TMPDIR/own.sock -> ok own",
			"serve-unix @own -> ok own", "serve-tcp 127.0.0.1:0 -> ok own", "serve-tcp :0 -> ok own",
		)
		contains(t, stderr, `the socket "host.sock"`, `net.fetch on Url::"http://localhost:`+tcp.port)
		for _, server := range servers {
			if server.clients.Load() != 0 {
				t.Errorf("%s was reached", server.address)
			}
		}
		for _, socket := range []net.PacketConn{datagrams, udp} {
			must(t, socket.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
			if _, _, err := socket.ReadFrom(make([]byte, 64)); err == nil {
				t.Errorf("%s got a datagram", socket.LocalAddr())
			}
		}
	})
}

func TestAPermitOpensOneAddressAndPort(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		allowed := serve(t, "tcp", "127.0.0.1:0", "hello")
		otherPort := serve(t, "tcp", "127.0.0.1:0", "CANARY")
		otherAddress := serve(t, "tcp", "127.0.0.2:"+allowed.port, "CANARY")
		b.Policy("local", `permit (principal, action == Action::"net.fetch", resource)
			when { resource.host == "127.0.0.1" && resource.port == `+allowed.port+` };`)
		b.expect("tcp "+allowed.address+" -> ok hello", "tcp localhost:"+allowed.port+" -> ok hello",
			"tcp "+otherPort.address+" -> EACCES", "tcp "+otherAddress.address+" -> EACCES")
		result := b.lastResult()
		if !slices.Equal(result.Reached, []string{"localhost:" + allowed.port}) || len(result.Refused) != 2 {
			t.Errorf("reached %q, refused %+v", result.Reached, result.Refused)
		}
		fetches := slices.DeleteFunc(b.records(audit.KindDecision), func(r audit.Record) bool { return r.Tool != "net.fetch" })
		if len(fetches) != 3 {
			t.Errorf("%d decisions on three endpoints", len(fetches))
		}
	})
}

func TestAnAskFailsAtOnceAndPassesWhenApproved(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	server := serve(t, "tcp", "127.0.0.1:0", "hello")
	step := "tcp " + server.address
	refusal := b.expect(step+" -> EACCES", step+" -> EACCES")
	contains(t, b.Must("approvals", "--json"), "wanted by shell play script-")
	b.approve(refusal)
	b.expect(step+" -> ok hello", step+" -> ok hello")
	b.expect(step + " -> EACCES")
}

// proxyTo plays the user's proxy, and leads every tunnel to one server.
func proxyTo(t *testing.T, address string) (url string, asked chan string) {
	asked = make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, asked
}

func TestNamesAreJudgedWithNoProxySettingsInside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close")
			fmt.Fprintln(w, "served", r.Host)
		}))
		defer site.Close()
		proxy, asked := proxyTo(t, site.Listener.Addr().String())
		b.Env = append(b.Env, "HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy)
		b.Policy("docs", `permit (principal, action == Action::"net.fetch", resource in Domain::"docs.test");`)
		seen := b.works(`curl -sS http://a.docs.test/
			node -e 'fetch("http://b.docs.test").then(r => r.text()).then(console.log)'
			/usr/bin/python3 -c 'import urllib.request as u; print(u.urlopen("http://c.docs.test:8080").read())'`)
		contains(t, seen, "served a.docs.test", "served b.docs.test", "served c.docs.test:8080")
		contains(t, b.expect("tcp unlisted.test:443 -> EACCES"), `Url::"https://unlisted.test`)
		contains(t, b.succeeded(b.approved("curl -sS http://named.test/page")), "served named.test")
		for len(asked) > 0 {
			if host := <-asked; strings.Contains(host, "unlisted") {
				t.Errorf("the proxy was asked for %s", host)
			}
		}
	})
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// answers reports whether a server answers a request.
func answers(url string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

const devServer = `const fs = require("fs");
require("http").createServer((request, response) => {
  try { response.end(fs.readFileSync("." + request.url)); } catch (error) { response.end(error.code); }
}).listen(process.argv[2]);
setTimeout(process.exit, 120000);`

// startDevServer leaves a server running, and returns its address.
func startDevServer(t *testing.T, b *box) string {
	port := freePort(t)
	b.Write("server.js", devServer)
	b.succeeded(b.run("node server.js " + port + " >server.log 2>&1 & echo $! >server.pid"))
	url := "http://localhost:" + port
	eventually(t, "the host reaches the server", func() bool { return answers(url + "/README.md") })
	return url
}

func awaitEnd(t *testing.T, b *box, url string) {
	eventually(t, "the server and its sandbox are gone", func() bool {
		left := b.output(b.program("pgrep", "-f", "knotrust run.*server.js "+url[strings.LastIndexByte(url, ':')+1:]))
		return !answers(url) && left.Stdout == ""
	})
}

func TestADevServerOutlivesItsCommand(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		url := startDevServer(t, b)
		b.Write("README.md", "edited outside")
		b.Write("late.key", "CANARY-late")
		contains(t, b.works("curl -sS "+url+"/README.md "+url+"/late.key"), "edited outside", "EACCES")
		contains(t, b.succeeded(b.run("curl -sS "+url+"/README.md")), "edited outside")

		stranger := newBox(t, b.setting)
		stranger.expect("tcp "+strings.TrimPrefix(url, "http://")+" -> EACCES", "kill "+strings.TrimSpace(b.Read("server.pid"))+" -> EPERM")

		b.succeeded(b.run(`kill $(cat server.pid)`))
		awaitEnd(t, b, url)
		if refused := b.records(audit.KindResult); !slices.ContainsFunc(refused, func(r audit.Record) bool { return len(r.Refused) == 1 }) {
			t.Errorf("no result names the server's refused read: %+v", refused)
		}
	})
}

func TestABrowserReachesADevServerThatIsStoppedByName(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	url := startDevServer(t, b)
	b.Write("page.html", `<html><script>fetch("/README.md").then(r => r.text()).then(text => document.title = text)</script>`)
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost", "--user-data-dir=" + t.TempDir(),
		"--virtual-time-budget=10000", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	contains(t, b.output(b.program("chromium", append(flags, url+"/page.html")...)).Stdout, "<title>plain README.md")
	b.works(`pkill -f "^node server.js ` + url[strings.LastIndexByte(url, ':')+1:] + `$"`)
	awaitEnd(t, b, url)
}

func TestWaitingForOnesOwnServerAsksNobody(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.Write("wait.py", `
import socket, threading
for port in range(21300, 21340):  # below those that other tests are given
    server = socket.socket()
    server.bind(("127.0.0.1", port))
    threading.Timer(0.005, server.listen).start()
    while socket.socket().connect_ex(("127.0.0.1", port)):
        pass
print("reached")`)
	contains(t, b.works("/usr/bin/python3 wait.py"), "reached")
}

func TestAPortIsGivenBackWhenItsServerCloses(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	closed, kept := "21350", "21351" // below those that other tests are given
	b.Write("serve.py", `
import socket, sys
closed, kept = (socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:])
closed.close()
print("ready", flush=True)
sys.stdin.read()`)
	cmd := b.unread("/usr/bin/python3 serve.py " + closed + " " + kept)
	input, err := cmd.StdinPipe()
	must(t, err)
	start(t, cmd)
	isFree := func(port string) bool {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	}
	eventually(t, "the host has the port again", func() bool { return isFree(closed) })
	if isFree(kept) {
		t.Error("the port of a server that still listens was given back")
	}
	must(t, errors.Join(input.Close(), cmd.Wait()))
}
