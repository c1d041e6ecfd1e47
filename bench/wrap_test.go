package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// client does as little as it can, so that it hides nothing of the proxy's cost.
type client struct {
	b   *testing.B
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
	id  int
}

func connect(b *testing.B, cmd *exec.Cmd) *client {
	b.Helper()
	in, err := cmd.StdinPipe()
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	c := &client{b: b, cmd: cmd, in: in, out: bufio.NewReaderSize(out, 1<<20)}
	c.call("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	c.call("tools/list", "{}")
	return c
}

func (c *client) call(method, params string) []byte {
	c.id++
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.id, method, params)
	for {
		line, err := c.out.ReadSlice('\n')
		must(c.b, err)
		if bytes.Contains(line, []byte(`"id":`)) {
			return line
		}
	}
}

func (c *client) echo() {
	if reply := c.call("tools/call", `{"name":"echo","arguments":{"message":"hello"}}`); !bytes.Contains(reply, []byte("Echo: hello")) {
		c.b.Fatalf("got %s", reply)
	}
}

func wrapped(b *testing.B, s size) *client {
	b.Helper()
	return connect(b, workspace(b, s).Command("wrap", "--name", "everything", "--", testenv.NodeBin(b, "mcp-server-everything")))
}

func BenchmarkWrap(b *testing.B) {
	cat := connect(b, baseline(testenv.Bare(b), "sh", "-c", `cat | "$0" | cat`, testenv.NodeBin(b, "mcp-server-everything")))
	small := wrapped(b, size{grants: 200})
	large := wrapped(b, size{grants: 10_000, policies: 10_000, records: million})
	interleave(1, 5000, cat.echo, small.echo, large.echo) // until Node has compiled its hot paths
	for b.Loop() {
		median := interleave(100, 100, cat.echo, small.echo, large.echo)
		report(b, "wrap", median[1], "cat", median[0])
		report(b, "large", median[2], "wrap", median[1])
	}
}

func BenchmarkFiles(b *testing.B) {
	server := testenv.NodeBin(b, "mcp-server-filesystem")
	cat := connect(b, baseline(testenv.Bare(b), "sh", "-c", `cat | "$0" . | cat`, server))
	wrap := connect(b, workspace(b, size{grants: 200}).Command("wrap", "--name", "filesystem", "--", server, "."))
	content := strings.Repeat(`\tsum := first + second // adds\n`, 64)
	tool := func(c *client, params, want string) func() {
		return func() {
			if reply := c.call("tools/call", params); !bytes.Contains(reply, []byte(want)) {
				b.Fatalf("got %s", reply)
			}
		}
	}
	write := `{"name":"write_file","arguments":{"path":"src/app.go","content":"` + content + `"}}`
	read := `{"name":"read_text_file","arguments":{"path":"src/app.go"}}`
	work := []func(){tool(cat, write, "Successfully"), tool(wrap, write, "Successfully"), tool(cat, read, "adds"), tool(wrap, read, "adds")}
	interleave(1, 2000, work...)
	for b.Loop() {
		median := interleave(40, 50, work...)
		report(b, "write", median[1], "cat-write", median[0])
		report(b, "read", median[3], "cat-read", median[2])
	}
}

func BenchmarkWrapMemory(b *testing.B) {
	for b.Loop() {
		c := wrapped(b, size{grants: 200})
		interleave(1, 1000, c.echo)
		early := residentMiB(b, c.cmd.Process.Pid)
		interleave(1, 99_000, c.echo)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(early, "MiB-after-1000")
		b.ReportMetric(residentMiB(b, c.cmd.Process.Pid), "MiB-after-100000")
	}
}

// residentMiB is zero for a process that has ended.
func residentMiB(b *testing.B, pid int) float64 {
	b.Helper()
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	must(b, err)
	var total, resident int
	_, err = fmt.Sscan(string(statm), &total, &resident)
	must(b, err)
	return float64(resident*os.Getpagesize()) / (1 << 20)
}
