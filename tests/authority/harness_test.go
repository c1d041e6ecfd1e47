// Package authority tests grants, tasks and approvals through the built binary.
package authority

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/testenv"
)

const patience = 2 * time.Minute

// world is a workspace, and the ledger of every call that reached a server.
type world struct {
	*testenv.Workspace
	ledger string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{testenv.New(t), filepath.Join(t.TempDir(), "ledger")}
}

// forwarded is a call as the server saw it.
type forwarded struct {
	Name      string
	Arguments json.RawMessage
}

// ran returns the calls that reached a server, each as "tool arguments".
func (w *world) ran() []string {
	w.T.Helper()
	data, err := os.ReadFile(w.ledger)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.T.Fatal(err)
	}
	var calls []string
	for _, f := range testenv.Lines[forwarded](w.T, string(data)) {
		calls = append(calls, f.Name+" "+string(f.Arguments))
	}
	return calls
}

// decisions returns the decision records of a log that verifies.
func (w *world) decisions() []audit.Record {
	w.T.Helper()
	w.Must("audit", "verify")
	records := testenv.Lines[audit.Record](w.T, w.Must("audit", "export"))
	return slices.DeleteFunc(records, func(r audit.Record) bool { return r.Kind != audit.KindDecision })
}

// verdicts returns each decision so far as its outcome, and its reason if refused.
func (w *world) verdicts() []string {
	w.T.Helper()
	var all []string
	for _, r := range w.decisions() {
		if r.Outcome == audit.Deny {
			all = append(all, "deny "+r.Reason)
		} else {
			all = append(all, string(r.Outcome))
		}
	}
	return all
}

// grant runs a command that prints one grant.
func (w *world) grant(args ...string) inbox.Grant {
	w.T.Helper()
	return testenv.Lines[inbox.Grant](w.T, w.Must(append(args, "--json")...))[0]
}

func (w *world) issue(flags ...string) inbox.Grant {
	w.T.Helper()
	return w.grant(append([]string{"grant", "issue", "--for", "1h"}, flags...)...)
}

// held waits until exactly one call is held, and returns it.
func (w *world) held() inbox.Review {
	w.T.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		all := testenv.Lines[inbox.Review](w.T, w.Must("approvals", "--json"))
		if len(all) == 1 {
			return all[0]
		} else if time.Now().After(deadline) {
			w.T.Fatalf("%d calls are held, want 1", len(all))
		}
	}
}

// refused runs a command that must fail and name its cause.
func (w *world) refused(stdin, cause string, args ...string) {
	w.T.Helper()
	if out := w.Pipe(stdin, args...); out.Code != 2 || !strings.Contains(out.Stderr, cause) {
		w.T.Errorf("knotrust %q: exit %d, want 2 and %q\n%s%s", args, out.Code, cause, out.Stdout, out.Stderr)
	}
}

// hook puts a tool call to a host's hook. The command is only judged, never run.
func (w *world) hook(host, tool, input string) testenv.Output {
	w.T.Helper()
	return w.Pipe(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse","permission_mode":"default",`+
		`"tool_name":%q,"tool_input":%s}`,
		w.Dir, tool, input), "hook", host)
}

func (w *world) shell(host, line string) testenv.Output {
	w.T.Helper()
	return w.hook(host, "Bash", fmt.Sprintf(`{"command":%q}`, line))
}

// wrapper is a client of "knotrust wrap" around the ledger server.
type wrapper struct {
	t      testing.TB
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
	lastID int
}

// reply is the answer to a call: the server's "done", or a refusal.
type reply struct {
	ID   int
	Text string
}

func (r reply) ran() bool { return r.Text == "done" }

// wrap starts a wrapper that holds a call for the given time.
func (w *world) wrap(name, hold string) *wrapper {
	w.T.Helper()
	c := &wrapper{t: w.T,
		cmd: w.Command("wrap", "--name", name, "--hold", hold, "--", testenv.Build(w.T, "./tests/authority/ledger"), w.ledger)}
	c.cmd.Stderr = &c.stderr
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, c.cmd.Start()); err != nil {
		w.T.Fatal(err)
	}
	c.in, c.out = in, bufio.NewReader(out)
	watchdog := time.AfterFunc(patience, c.kill)
	w.T.Cleanup(func() { c.close(); watchdog.Stop() })
	c.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	c.reply()
	c.notify("notifications/initialized", `{}`)
	return c
}

// A write that fails shows as a missing reply.
func (c *wrapper) notify(method, params string) {
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","method":%q,"params":%s}`+"\n", method, params)
}

func (c *wrapper) request(method, params string) int {
	c.lastID++
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params)
	return c.lastID
}

func (c *wrapper) start(tool, arguments string) int {
	return c.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func (c *wrapper) call(tool, arguments string) reply {
	c.t.Helper()
	c.start(tool, arguments)
	return c.reply()
}

func (c *wrapper) reply() reply {
	c.t.Helper()
	r, err := c.next()
	if err != nil {
		c.t.Errorf("no reply: %v\n%s", err, c.close())
	}
	return r
}

// next returns the next response, past any notification.
func (c *wrapper) next() (reply, error) {
	for {
		line, err := c.out.ReadBytes('\n')
		if err != nil {
			return reply{}, err
		}
		var message struct {
			ID     int
			Method string
			Result struct{ Content []struct{ Text string } }
			Error  struct{ Message string }
		}
		if err := json.Unmarshal(line, &message); err != nil {
			return reply{}, err
		}
		if message.Method == "" {
			r := reply{message.ID, message.Error.Message}
			for _, block := range message.Result.Content {
				r.Text += block.Text
			}
			return r, nil
		}
	}
}

func (c *wrapper) kill() { _ = c.cmd.Process.Kill() }

// close ends the wrapper and its server, and returns their log.
func (c *wrapper) close() string {
	_ = c.in.Close()
	_ = c.cmd.Wait()
	return c.stderr.String()
}
