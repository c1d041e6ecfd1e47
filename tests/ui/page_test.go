package ui

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv"
)

func openGate(t *testing.T, w *testenv.Workspace) *gate.Gate {
	t.Setenv("KNOTRUST_HOME", w.State)
	t.Setenv("HOME", w.Home)
	g, err := gate.Open(t.Context(), gate.Options{Path: w.Path("knotrust.toml"), Door: "wrap"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// newAgent returns a function that puts a call to the workspace's gate, as a
// door in another process than the page's would, and checks the outcome.
func newAgent(t *testing.T, w *testenv.Workspace) func(want audit.Outcome, name, arguments string) {
	g := openGate(t, w)
	return func(want audit.Outcome, name, arguments string) {
		t.Helper()
		server, tool, _ := strings.Cut(name, "/")
		call := entities.Call{Server: server, Tool: tool, Arguments: json.RawMessage(arguments)}
		d := g.Decide(t.Context(), gate.Request{Call: call, Hold: true})
		if d.Outcome != want {
			t.Fatalf("%s %s: want %s, got %s", name, arguments, want, d.Text())
		}
	}
}

const changedLines = `[...document.querySelectorAll(".removed, .added")].map(e => e.textContent).join()`

// settle outlasts the moment in which a card that has moved takes no answer.
func settle() { time.Sleep(700 * time.Millisecond) }

func TestInbox(t *testing.T) {
	w := testenv.New(t)
	w.Write("Makefile", "test:\n\tgo vet ./...\n\tgo test ./...\n")
	w.Must("task", "start", "ISSUE-253")
	call := newAgent(t, w)
	b := openUI(t, w)
	b.see("No call is waiting", "task ISSUE-253")
	b.look("empty")
	b.await(`!location.href.includes("token")`)

	const write = `{"file_path":"Makefile","content":"test:\n\tgo vet ./...\n\tgo test -race ./...\n"}`
	const refund, drop = `{"order":"A-1042","cents":1999}`, `{"table":"users"}`
	call(audit.Ask, "claude/Write", write)
	call(audit.Ask, "billing/refund", refund)
	b.count("article", 2)
	b.do(chromedp.EmulateViewport(1040, 900, chromedp.EmulateScale(1.5)))
	b.look("inbox") // docs/inbox.png is its light half
	call(audit.Ask, "db/drop", drop)
	b.count("article", 3)
	b.await(`document.title === "(3) knotrust"`)
	b.await(changedLines + ` === "-\tgo test ./...,+\tgo test -race ./..."`)
	b.see("repo.write.files on Makefile", "1999", `needs a person's approval under the policy "write-sources"`)

	// All by keyboard: for an hour, once, and no.
	settle()
	b.press("j")
	b.tabTo("[name=while]")
	b.press(kb.Enter)
	b.count("article", 2)
	settle()
	b.tabTo("[name=once]")
	b.press(kb.Enter)
	b.count("article", 1)
	settle()
	b.tabTo("input")
	b.press("just keep it" + kb.Enter)
	b.see("No call is waiting")
	call(audit.Allow, "claude/Write", write)
	call(audit.Allow, "claude/Write", write)
	call(audit.Allow, "billing/refund", refund)
	call(audit.Ask, "billing/refund", refund)
	call(audit.Deny, "db/drop", drop)
	call(audit.Deny, "claude/Read", `{"file_path":".env"}`)

	b.press("2")
	b.count("#grant-rows tr", 2)
	b.see("1 of 1", "only in task ISSUE-253", "billing/refund order=A-1042 cents=1999")
	b.look("grants")
	b.press("j" + kb.Enter)
	b.count("#grant-rows .revoked", 1)
	b.await(`document.activeElement.matches("#grant-rows tr")`)
	call(audit.Ask, "claude/Write", write)

	b.press("3")
	b.see("3 allow", "5 ask", "2 deny")
	b.see("repo.write.files on Makefile", "just keep it")
	b.await(`document.querySelectorAll("#chart rect").length >= 3`)
	b.look("timeline")
	b.click("#record-rows tr:has(.badge:not(.allow, .ask, .deny)) button") // the rejection
	b.await(`document.querySelector("dialog[open]")?.innerText.includes("db/drop") === true`)
	b.press(kb.Escape)
	b.press("/.env")
	b.count("#record-rows tr", 1)
	b.see("0 allow", "1 deny")
	b.tabTo("#record-rows button")
	b.press(kb.Enter)
	b.see("read-secrets", "To allow it", "secrets_reader", "file_path")
	b.look("explanation")
	b.press(kb.Escape)
	b.count("dialog[open]", 0)
	b.await(`document.activeElement.matches("#record-rows button")`)

	b.press("4")
	b.see("Task ISSUE-253", "Asked most often", `may write "Makefile"`)
	b.look("overview")

	w.Must("grant", "issue", "--for", "30d", "--role", "network_runner")
	b.do(chromedp.EmulateViewport(380, 800))
	b.press("2")
	b.await(`document.querySelector("#grant-rows .danger")?.getBoundingClientRect().right <= 380`)
	for _, key := range []string{"2", "3", "4", "1"} {
		b.press(key)
		b.look("narrow-" + key)
	}
}

func TestAgentsTextStaysText(t *testing.T) {
	w := testenv.New(t)
	call := newAgent(t, w)
	const markup = `<img src=x onerror=alert(1)><b>`
	w.Must("task", "start", markup)
	w.Must("grant", "issue", "--for", "1h", "--action", "shell.run.other", "--resource", markup)
	call(audit.Ask, "db/"+markup, fmt.Sprintf(`{%q:%[1]q,"name":"safe\u202etxt.exe\u200b","n":9223372036854775801}`, markup))
	call(audit.Ask, "claude/Write", fmt.Sprintf(`{"file_path":%q,"content":%[1]q}`, markup))
	b := openUI(t, w)
	plain := func() {
		t.Helper()
		b.see(markup)
		b.count("b, img[onerror]", 0)
		b.await(`!/[\u202e\u200b]/.test(document.body.textContent)`)
	}
	b.count("article", 2)
	b.see(`safe\u{202e}txt.exe\u{200b}`, "9223372036854775801", "+"+markup)
	plain()
	b.look("hostile")
	b.press("2")
	b.count("#grant-rows tr", 1)
	plain()
	b.press("3")
	b.count("#record-rows button", 2)
	b.press("jj" + kb.Enter)
	b.count("dialog[open]", 1)
	plain()
	b.press(kb.Escape + "4")
	b.see("Asked most often")
	plain()
}

func TestSignIn(t *testing.T) {
	w := testenv.New(t)
	newAgent(t, w)(audit.Ask, "db/drop", `{}`)
	address, token, _ := strings.Cut(startUI(w).link, "#token=")
	b := newBrowser(t)
	b.do(chromedp.Navigate(strings.TrimSuffix(address, "inbox/")))
	b.await(`document.activeElement.id === "token"`)
	b.press("guess" + kb.Enter)
	b.see("wrong token")
	b.count("article", 0)
	b.look("sign-in")
	b.press(token + kb.Enter)
	b.see("db/drop")
	b.do(chromedp.Reload())
	b.see("db/drop")

	// The commands speak to the same API, and the page follows.
	remote := testenv.Bare(t)
	if out := remote.Run("approvals", "--gateway", address); out.Code != 2 || !strings.Contains(out.Stderr, "KNOTRUST_TOKEN") {
		t.Errorf("without a token: %+v", out)
	}
	remote.Env = append(remote.Env, "KNOTRUST_TOKEN="+token)
	held := testenv.Lines[gate.Held](t, remote.Must("approvals", "--json", "--gateway", address))
	remote.Must("approve", held[0].ID, "--gateway", address)
	b.see("No call is waiting")

	w.Write("policies/new.cedar", "// not trusted yet\n")
	b.see("knotrust trust")
}

// Another page on this machine gets nowhere, even with the token.
func TestOtherOriginsAreRefused(t *testing.T) {
	w := testenv.New(t)
	newAgent(t, w)(audit.Ask, "db/drop", `{}`)
	address, token, _ := strings.Cut(startUI(w).link, "#token=")
	approve := address + "api/v1/approvals/" + testenv.Lines[gate.Held](t, w.Must("approvals", "--json"))[0].ID + "/approve"
	post := fmt.Sprintf(`void fetch(%q, {method: "POST", body: "{}",
		headers: {Authorization: "Bearer %s", "Content-Type": "application/json"}})
		.then(r => document.body.append("status " + r.status), () => document.body.append("blocked"))`, approve, token)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" enctype="text/plain" action="%s"><button>Send</button></form>`, approve)
	}))
	defer other.Close()

	b := newBrowser(t)
	b.foreign.Store(true)
	b.do(chromedp.Navigate(other.URL))
	b.eval(post)
	b.see("blocked")
	b.tabTo("button")
	b.press(kb.Enter)
	b.see("another origin")
	// Chromium itself points every name under localhost at this machine, as a rebound name would be.
	b.do(chromedp.Navigate(strings.Replace(address, "127.0.0.1", "rebound.localhost", 1)))
	b.see("the Host is not a loopback address")
	if grants := w.Must("grant", "list", "--all", "--json"); grants != "" {
		t.Fatalf("a call was approved: %s", grants)
	}

	b.do(chromedp.Navigate(address))
	b.eval(post)
	b.see("status 200")
}

func TestListensOnlyOnLoopback(t *testing.T) {
	w := testenv.New(t)
	for _, address := range []string{":0", "0.0.0.0:0"} {
		if out := w.Run("ui", "--listen", address); out.Code != 2 || !strings.Contains(out.Stderr, "no loopback address") {
			t.Errorf("ui --listen %s: %+v", address, out)
		}
	}
}
