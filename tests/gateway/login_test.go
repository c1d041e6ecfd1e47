package gateway

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// nodeScript returns the command line that runs a script of testdata, in the folder of the pinned packages.
func nodeScript(t *testing.T, name string) []string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return []string{"env", "-C", testenv.Tool(t, "node"), testenv.Tool(t, "conda/bin/node"), "--input-type=module", "-e", string(source)}
}

// background starts a process that ends with the test, and returns all that it prints.
func background(t *testing.T, cmd *exec.Cmd) *text {
	t.Helper()
	out := new(text)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%.40s printed:\n%.3000s", cmd, out)
		}
	})
	return out
}

// printed waits for a match of the pattern, and returns its first group.
func printed(t *testing.T, out *text, pattern string) string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(t, pattern+" is printed", func() bool { return re.MatchString(out.String()) })
	return re.FindStringSubmatch(out.String())[1]
}

// host is a real client in front of "knotrust wrap".
type host struct {
	*mcp.ClientSession
	stderr       *text
	toolsChanged atomic.Bool
}

// connect speaks the given version of MCP, or else the latest that the server has.
func connect(t *testing.T, cmd *exec.Cmd, version string) *host {
	t.Helper()
	h := &host{stderr: new(text)}
	cmd.Stderr = h.stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { h.toolsChanged.Store(true) },
	})
	var err error
	h.ClientSession,
		err = client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err, h.stderr)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// call returns the text of the result, or of the error.
func (h *host) call(t *testing.T, tool, arguments string) string {
	result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: decode[map[string]string](t, arguments)})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// signInWithChromium fills in the authorization server's forms, and returns the last page.
func signInWithChromium(t *testing.T, link string) (page string) {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	err := chromedp.Do(ctx,
		chromedp.Navigate(link),
		chromedp.SendKeys(`input[name=login]`, "first"),
		chromedp.SendKeys(`input[name=password]`, "any"),
		chromedp.Click(`button[type=submit]`),
		chromedp.Click(`input[value=consent] + button`),
	)
	if err == nil {
		page, err = chromedp.Run(ctx, chromedp.Text(`body > pre`))
	}
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// The server that wants the sign-in is a gateway, so this also has it take a real provider's tokens.
func TestASignInThroughABrowserOutlivesItsToken(t *testing.T) {
	t.Parallel()
	script := nodeScript(t, "provider.mjs")
	provider := background(t, exec.Command(script[0], script[1:]...))
	team := dbWorkspace(t)
	team.Configure(fmt.Sprintf("[serve.oidc]\nissuer = %q\naudience = \"team\"\nscopes = [\"db\"]",
		printed(t, provider, `listening (\S+)\n`)))
	address := serve(team).url + "/mcp/db"

	w := testenv.New(t)
	w.Policy("all", allowAll)
	wrap := []string{"wrap", "--name", "crm", "--url", address}
	hosts := []*host{connect(t, w.Command(wrap...), legacy), connect(t, w.Command(wrap...), "")}
	const remedy = "run: knotrust login crm"
	for _, h := range hosts {
		expect.Holds(t, h.call(t, "count", tmp), remedy)
	}
	expect.Holds(t, w.Run("pin", "--name", "crm", "--url", address).Stderr, remedy)

	// The browser that login opens only notes the link, for Chromium to follow.
	w.Write("browser", `echo "$1" >`+w.Path("link"))
	command := w.Command("login", "crm")
	command.Env = append(command.Env, "BROWSER=sh "+w.Path("browser"))
	login := background(t, command)
	link := printed(t, login, `(http://\S+)\n`)
	expect.Holds(t, signInWithChromium(t, link), "close this page")
	printed(t, login, `(Signed in to crm)`)
	expect.Same(t, "what the browser was given", link+"\n", w.Read("link"))
	for _, h := range hosts {
		eventually(t, "the host hears of the tools", h.toolsChanged.Load)
		expect.Holds(t, h.call(t, "count", tmp), ran)
	}

	time.Sleep(4 * time.Second)
	first := printed(t, provider, `granted authorization_code (\S+)`)
	client{ctx: t.Context(), url: address, token: first}.call("count", tmp).want(t, 401, "expired")
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() { expect.Holds(t, hosts[i%2].call(t, "count", tmp), ran) })
	}
	calls.Wait()
	expect.Same(t, "refreshes", 1, strings.Count(provider.String(), "granted refresh_token"))
	expect.Holds(t, w.Must("pin", "--name", "crm", "--json", "--url", address), `"count"`)

	expect.Holds(t, w.Must("logout", "crm"), "revoked its tokens")
	printed(t, provider, `(revoked)`)
	expect.Holds(t, hosts[0].call(t, "count", tmp), remedy)
	shown := w.Must("audit", "export") + team.Must("audit", "export") + login.String() + hosts[0].stderr.String() + hosts[1].stderr.String()
	for _, grant := range regexp.MustCompile(`granted \w+ (\S+) (\S+)`).FindAllStringSubmatch(provider.String(), -1) {
		lacks(t, shown, grant[1], grant[2])
	}
}
