package gateway

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

func (r *replica) get(path string) response { return fetch(r.t.Context(), "GET", r.url+path, "") }

func TestProbesAndMetrics(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	r := serve(w, "--hold", "0s")
	c := r.client("db", "")
	c.call("count", tmp).want(t, 200, ran)
	r.get("/readyz").want(t, 200)
	r.get("/metrics").want(t, 200, `knotrust_decisions_total{door="serve",outcome="allow"`, "knotrust_sessions 1",
		"knotrust_decision_seconds_count 1")

	w.Write("policies/wide.cedar", "permit (")
	eventually(t, "the change is seen", func() bool { return r.get("/readyz").status == 503 })
	r.get("/healthz").want(t, 200)
	c.call("count", tmp).want(t, 200, "config_error")
	w.Write("policies/wide.cedar", allowAll)
	c.call("drop", tmp).want(t, 200, "pending")
	w.Must("trust", "--yes")
	c.call("drop", tmp).want(t, 200, ran)
	r.get("/readyz").want(t, 200)
}

func TestTheRateIsEachCallersOwn(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Configure("[serve]\nrate = 1")
	p := withIdentity(w, "")
	r := serve(w)
	c := r.client("db", token(p, "first"))
	eventually(t, "the limit is met", func() bool {
		got := c.call("count", tmp)
		return got.status == 429 && got.header.Get("Retry-After") != ""
	})
	r.client("db", token(p, "second")).call("count", tmp).want(t, 200, ran)
}

func TestSessionsAreLimited(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	w.Configure("[serve]\nmax_sessions = 1")
	p := withIdentity(w, "")
	r := serve(w)
	old := r.client("db", token(p, "first")).start(t)
	r.client("db", token(p, "second")).post(hello, "Mcp-Protocol-Version", "").want(t, 429, "max_sessions")
	r.client("db", old.token).start(t).call("count", tmp).want(t, 200, ran)
	old.call("count", tmp).want(t, 404)
}

func TestAHeldCallIsAnsweredOnShutdownAndSurvivesIt(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	r := serve(w, "--hold", "10m")
	answer := make(chan response, 1)
	go func() { answer <- r.client("db", "").call("drop", tmp) }()
	eventually(t, "the call is held", func() bool { return w.Must("approvals", "--json") != "" })
	r.stop()
	(<-answer).want(t, 200, "pending")
	w.Must("approve", firstID(t, w.Run("approvals", "--json")))
	serve(w).client("db", "").call("drop", tmp).want(t, 200, ran)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	w := testenv.New(t)
	w.Write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.Write("tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	r := serve(w, "--tls-cert", "tls.crt", "--tls-key", "tls.key")
	r.get("/healthz").want(t, 400, "HTTPS")
	resp, err := lender.Client().Get(strings.Replace(r.url, "http", "https", 1) + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != 200 {
		t.Errorf("status %d", resp.StatusCode)
	}
}

func TestStoppingWaitsForTheDatabaseToTakeTheLastResults(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	db := onPostgres(w)
	running, finish := make(chan struct{}), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		close(running)
		<-finish
		fmt.Fprint(out, `{"jsonrpc":"2.0","id":1,"result":{"rows":3}}`)
	}))
	defer slow.Close()
	w.Configure(fmt.Sprintf("[servers.db]\nurl = %q", slow.URL))
	w.Policy("all", allowAll)
	r := serve(w, "--grace", "10m")
	answer := make(chan response, 1)
	go func() { answer <- r.client("db", "").call("count", tmp) }()
	<-running
	db.Stop(t)
	close(finish)
	(<-answer).want(t, 200, ran)
	lacks(t, r.client("db", "").call("count", tmp).want(t, 200, "store_error").body, "127.0.0.1", "user=", "database=")

	web.CloseIdleConnections()
	_ = r.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-r.exited:
		t.Fatal("the gateway did not wait for the database")
	case <-time.After(2 * time.Second):
	}
	db.Start(t)
	r.wait()
	if !slices.ContainsFunc(records(w), func(r audit.Record) bool { return r.Kind == audit.KindResult }) {
		t.Error("the call has no result record")
	}
}
