package wrap

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/internal/testenv"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// client is one of the official clients. An exception in it fails the test.
type client interface {
	version() string
	list() []string
	// start makes a call, and returns what waits for its end.
	start(tool, arguments string) func() answer
}

// answer is all that a client saw of a call.
type answer struct {
	Result    toolResult
	Progress  int
	Questions []string
}

func call(c client, tool, arguments string) toolResult { return c.start(tool, arguments)().Result }

// sdk names a client: "ts1", "ts2", "go", or "go@VERSION" for one that speaks only that version.
type sdk string

// eachClient runs a test with every client, which between them cover both eras.
func eachClient(t *testing.T, test func(*testing.T, sdk)) {
	t.Parallel()
	for _, name := range []sdk{"go", "go@" + legacy, "ts1", "ts2"} {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// connect starts server. The client's user gives the answer dialog, "yes" or "no",
// to every question; with "" the client has no dialogs.
func (name sdk) connect(t *testing.T, server *exec.Cmd, dialog string) client {
	t.Helper()
	if kind, version, _ := strings.Cut(string(name), "@"); kind == "go" {
		return connectGo(t, server, version, dialog)
	}
	return connectNode(t, server, name, dialog)
}

type goClient struct {
	t       *testing.T
	session *mcp.ClientSession
	mu      sync.Mutex
	seen    answer
}

func connectGo(t *testing.T, server *exec.Cmd, version, dialog string) *goClient {
	t.Helper()
	c := &goClient{t: t}
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.seen.Progress++
	}}
	if dialog != "" {
		options.ElicitationHandler = func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.seen.Questions = append(c.seen.Questions, req.Params.Message)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": dialog == "yes"}}, nil
		}
	}
	server.Stderr = watch(t)
	var err error
	c.session, err = mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, options).
		Connect(t.Context(), &mcp.CommandTransport{Command: server, TerminateDuration: patience},
			&mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.session.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	return c
}

func (c *goClient) version() string { return c.session.InitializeResult().ProtocolVersion }

func (c *goClient) list() (names []string) {
	c.t.Helper()
	for tool, err := range c.session.Tools(c.t.Context(), nil) {
		if err != nil {
			c.t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return names
}

func (c *goClient) start(tool, arguments string) func() answer {
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken("p")
	var result *mcp.CallToolResult
	var err error
	var running sync.WaitGroup
	running.Go(func() {
		ctx, cancel := context.WithTimeout(c.t.Context(), patience)
		defer cancel()
		result, err = c.session.CallTool(ctx, params)
	})
	return func() (a answer) {
		c.t.Helper()
		running.Wait()
		if err != nil {
			c.t.Fatalf("%s %s: %v", tool, arguments, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		a, c.seen = c.seen, answer{}
		a.Result = decode[toolResult](c.t, encode(c.t, result))
		return a
	}
}

type nodeClient struct {
	t      *testing.T
	in     io.Writer
	out    *bufio.Reader
	speaks string
}

func connectNode(t *testing.T, server *exec.Cmd, name sdk, dialog string) *nodeClient {
	t.Helper()
	env := map[string]string{}
	for _, pair := range server.Env {
		key, value, _ := strings.Cut(pair, "=")
		env[key] = value
	}
	cmd := testenv.Node(t, "testdata/client.mjs", string(encode(t, map[string]any{
		"sdk": name, "command": server.Path, "args": server.Args[1:], "cwd": server.Dir, "env": env, "dialog": dialog,
	})))
	cmd.Stderr = watch(t)
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Cancel, cmd.WaitDelay = in.Close, patience
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("the client: %v", err)
		}
	})
	c := &nodeClient{t: t, in: in, out: bufio.NewReader(out)}
	c.speaks = decode[struct{ Version string }](t, c.line()).Version
	return c
}

func (c *nodeClient) line() []byte {
	c.t.Helper()
	line, err := c.out.ReadBytes('\n')
	if err != nil {
		c.t.Fatalf("the client stopped: %v", err)
	}
	return line
}

func (c *nodeClient) version() string { return c.speaks }

func (c *nodeClient) list() []string {
	c.t.Helper()
	fmt.Fprintln(c.in, "{}")
	return decode[struct{ Tools []string }](c.t, c.line()).Tools
}

func (c *nodeClient) start(tool, arguments string) func() answer {
	fmt.Fprintf(c.in, "{\"name\":%q,\"arguments\":%s}\n", tool, arguments)
	return func() answer {
		c.t.Helper()
		return decode[answer](c.t, c.line())
	}
}
