// Package policy runs the commands that keep policies as code, the examples,
// and the glue for CI, all through the built binary.
package policy

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// ends checks a command's exit status, and that it printed each part on either stream.
func ends(t testing.TB, out testenv.Output, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Errorf("exit %d, want %d\n%.4000s%s", out.Code, code, out.Stdout, out.Stderr)
	}
	expect.Holds(t, out.Stdout+out.Stderr, parts...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program other than knotrust in the workspace.
func run(w *testenv.Workspace, program string, args ...string) testenv.Output {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(w.T.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.Dir, w.Env, &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		w.T.Fatal(err)
	}
	return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// example returns a trusted copy of a folder in examples.
func example(t *testing.T, name string) *testenv.Workspace {
	t.Helper()
	w := testenv.Bare(t)
	must(t, os.CopyFS(w.Dir, os.DirFS(testenv.Root("examples", name))))
	w.Must("trust", "--yes")
	return w
}

// contents returns the text of each regular file below the folders.
func contents(t testing.TB, folders ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, folder := range folders {
		must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			text, err := os.ReadFile(path)
			files[path] = string(text)
			return err
		}))
	}
	return files
}

// client is an agent's connection to a wrapped server.
type client struct {
	t testing.TB
	*mcp.ClientSession
}

// wrap starts a server behind "knotrust wrap" with the flags, which are split at spaces.
func wrap(w *testenv.Workspace, flags string, server ...string) client {
	w.T.Helper()
	args := append(strings.Fields("wrap --hold 0s "+flags+" --"), server...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(w.T.Context(), &mcp.CommandTransport{Command: w.Command(args...)}, nil)
	must(w.T, err)
	w.T.Cleanup(func() { _ = session.Close() })
	return client{w.T, session}
}

func wrapFilesystem(w *testenv.Workspace, flags string) client {
	w.T.Helper()
	return wrap(w, "--name filesystem "+flags, testenv.NodeBin(w.T, "mcp-server-filesystem"), w.Dir)
}

// ran stands for the reason of a call that was not refused.
const ran = "ran"

// call checks that a call runs, or is refused for the reason, and returns the result's text.
func (c client) call(want, tool, arguments string) (text string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	must(c.t, err)
	for _, block := range result.Content {
		if block, ok := block.(*mcp.TextContent); ok {
			text += block.Text
		}
	}
	got := ran
	if result.IsError {
		decision, _ := result.Meta["io.github.knotrust/decision"].(map[string]any)
		got, _ = decision["reason"].(string)
	}
	if got != want {
		c.t.Errorf("%s %s: got %q, want %q: %s", tool, arguments, got, want, text)
	}
	return text
}

// hook returns the answer to a call by Claude Code, which is empty if the call may run.
func hook(w *testenv.Workspace, tool, input string, flags ...string) string {
	w.T.Helper()
	out := w.Pipe(`{"tool_name":"`+tool+`","tool_input":`+input+`}`, append([]string{"hook", "claude"}, flags...)...)
	if out.Stdout == "" {
		ends(w.T, out, 0)
	}
	return out.Stdout
}
