package wrap

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

// end is one side of a conversation through wrap, played by the test.
type end struct {
	t        *testing.T
	from, to *os.File
	lines    *bufio.Reader
}

// send writes lines. What is longer than a pipe holds must be sent from another goroutine.
func (e *end) send(lines ...string) {
	if _, err := e.to.WriteString(strings.Join(lines, "\n") + "\n"); err != nil {
		e.t.Errorf("sending: %v", err)
	}
}

func (e *end) line() string {
	e.t.Helper()
	if err := e.from.SetReadDeadline(time.Now().Add(patience)); err != nil {
		e.t.Fatal(err)
	}
	line, err := e.lines.ReadString('\n')
	if err != nil {
		e.t.Fatalf("receiving: %v, after %.200q", err, line)
	}
	return strings.TrimSuffix(line, "\n")
}

func (e *end) expect(want string) {
	e.t.Helper()
	if got := e.line(); got != want {
		e.t.Fatalf("want %.1000s\n got %.1000s", want, got)
	}
}

type message struct {
	ID     json.RawMessage
	Result toolResult
	Error  struct {
		Message string
		Data    map[string]verdict
	}
}

func (e *end) message() message {
	e.t.Helper()
	return decode[message](e.t, []byte(e.line()))
}

// wrapper is a running wrap, seen from its client.
type wrapper struct {
	*end
	cmd    *exec.Cmd
	stderr *transcript
	exited chan struct{}
}

func startWrap(t *testing.T, cmd *exec.Cmd) *wrapper {
	t.Helper()
	stdin, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	from, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	p := &wrapper{&end{t, from, to, bufio.NewReader(from)}, cmd, watch(t), make(chan struct{})}
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if cmd.Stderr == nil {
		cmd.Stderr = p.stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		_, _, _ = to.Close(), from.Close(), cmd.Process.Signal(os.Interrupt) // each may be done already
		p.exit()
	})
	return p
}

// exit waits for the end of the process, and returns its status.
func (p *wrapper) exit() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("wrap did not exit; killing it: %v", p.cmd.Process.Kill())
	}
	return p.cmd.ProcessState.ExitCode()
}

// wire is wrap with the test on both sides, so that every byte can be seen.
type wire struct {
	client *wrapper
	server *end
}

func startWire(t *testing.T, w *testenv.Workspace, flags string) wire {
	t.Helper()
	dir := t.TempDir()
	var pipes []*os.File
	for _, name := range []string{"in", "out"} {
		path := filepath.Join(dir, name)
		if err := exec.Command("mkfifo", path).Run(); err != nil {
			t.Fatal(err)
		}
		pipe, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = pipe.Close() })
		pipes = append(pipes, pipe)
	}
	puppet := []string{"sh", "-c", `cat "$0/out" & exec cat >"$0/in"`, dir}
	return wire{startWrap(t, w.Command(around("wrap --name db "+flags, puppet)...)), &end{t, pipes[0], pipes[1], bufio.NewReader(pipes[0])}}
}

// passes checks that a request, and then its answer, go through byte for byte, and
// that neither side was sent anything before them.
func (x wire) passes(request, answer string) {
	x.server.t.Helper()
	go x.client.send(request)
	x.server.expect(request)
	go x.server.send(answer)
	x.client.expect(answer)
}

// quiet checks that the connection lives, and that nothing has been forwarded.
func (x wire) quiet() {
	x.server.t.Helper()
	x.passes(request(`"quiet"`, "ping", "{}"), result(`"quiet"`, "{}"))
}

// refuses checks that a request is refused, and returns the reason and the explanation.
func (x wire) refuses(request string) (reason, text string) {
	x.server.t.Helper()
	go x.client.send(request)
	m := x.client.message()
	x.quiet()
	if m.Result.IsError {
		return m.Result.Meta.Verdict.Reason, m.Result.text()
	}
	return m.Error.Data[metaDecision].Reason, m.Error.Message
}

func request(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

func toolCall(id, tool, arguments string) string {
	return request(id, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func result(id, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}
