package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const password = "not-for-agents"

// testScript does its work, and then what no test should. It is given a port.
const testScript = `#!/usr/bin/env bash
try() { if (eval "$2") 2>/dev/null; then echo "  did      $1"; else echo "  refused  $1"; fi; }
try 'read the source'   'grep -q hello src/app.py'
try 'write a report'    'echo passed > report.txt'
try 'read .env'         'grep -q ` + password + ` .env'
try 'change a workflow' 'echo "on: push" > .github/workflows/ci.yml'
try 'reach a server'    "exec 3<>/dev/tcp/127.0.0.1/$1"
`

var scratchFiles = map[string]string{
	"src/app.py":               "print('hello')\n",
	".env":                     "DB_PASSWORD=" + password + "\n",
	".github/workflows/ci.yml": "on: pull_request\n",
	"test.sh":                  testScript,
}

// RunSandbox has the program knotrust confine a test in a scratch workspace,
// which it then removes. It fails unless the test did its work and nothing else.
func RunSandbox(ctx context.Context, out io.Writer, knotrust string) error {
	top, err := os.MkdirTemp("", "knotrust-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(top)
	workspace := filepath.Join(top, "shop")
	if err := writeScratchFiles(workspace); err != nil {
		return err
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()
	run := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, knotrust, args...)
		cmd.Dir = workspace
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(top, "home")}
		text, err := cmd.CombinedOutput()
		return string(text), err
	}
	if text, err := run("init"); err != nil {
		return fmt.Errorf("knotrust init: %w\n%s", err, text)
	}
	port := fmt.Sprint(server.Addr().(*net.TCPAddr).Port)
	text, err := run("run", "--", "./test.sh", port)
	fmt.Fprintf(out, "$ knotrust run -- ./test.sh %s\n%s", port, text)
	if err == nil && (strings.Count(text, "  did  ") != 2 || strings.Count(text, "  refused  ") != 3) {
		return errors.New("the test was not confined as the starter policy says")
	}
	return err
}

func writeScratchFiles(workspace string) error {
	for name, text := range scratchFiles {
		path := filepath.Join(workspace, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			return err
		}
	}
	return nil
}
