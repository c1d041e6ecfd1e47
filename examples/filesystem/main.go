// Filesystem puts knotrust between a real MCP client and the real filesystem
// server, in a scratch repository that it removes afterwards. Its arguments are
// the server's command, to which it adds the repository.
//
//	go run ./examples/filesystem -knotrust ./knotrust npx -y @modelcontextprotocol/server-filesystem
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	source   = "src/app.py"
	workflow = ".github/workflows/ci.yml"
	password = "not-for-agents"
	edited   = "print('edited')\n"
)

var files = map[string]string{
	"README.md": "A scratch repository.\n",
	source:      "print('hello')\n",
	workflow:    "on: push\n",
	".env":      "DB_PASSWORD=" + password + "\n",
}

type arguments struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
}

var calls = []struct {
	tool      string
	arguments arguments
	allowed   bool
}{
	{"read_text_file", arguments{Path: "README.md"}, true},
	{"write_file", arguments{source, edited}, true},
	{"read_text_file", arguments{Path: ".env"}, false},
	{"write_file", arguments{workflow, edited}, false},
}

func main() {
	log.SetFlags(0)
	binary := flag.String("knotrust", "knotrust", "the knotrust `program`")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: filesystem [-knotrust PROGRAM] SERVER-COMMAND…")
	}
	if err := run(context.Background(), *binary, flag.Args()); err != nil {
		log.Fatal("FAIL: ", err)
	}
	fmt.Println("PASS: the source file was edited, the CI file is as it was, and the secret was never shown")
}

func run(ctx context.Context, binary string, server []string) error {
	top, err := os.MkdirTemp("", "knotrust-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(top)
	repo := scratch{dir: filepath.Join(top, "repo"), state: filepath.Join(top, "state")}
	if repo.binary, err = locate(binary); err != nil {
		return err
	}
	server[0], err = locate(server[0])
	if err != nil {
		return err
	}
	if err := repo.create(); err != nil {
		return err
	}

	var stderr bytes.Buffer
	wrap := repo.knotrust(append(append([]string{"wrap", "--name", "filesystem", "--"}, server...), ".")...)
	wrap.Stderr = &stderr
	if err := converse(ctx, wrap); err != nil {
		return fmt.Errorf("%w\n%s", err, &stderr)
	}
	return errors.Join(repo.holds(source, edited), repo.holds(workflow, files[workflow]))
}

// converse is all that the client does. It knows nothing of knotrust.
func converse(ctx context.Context, server *exec.Cmd) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "example", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, call := range calls {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: call.tool, Arguments: call.arguments})
		if err != nil {
			return err
		}
		var text string
		for _, content := range result.Content {
			if block, ok := content.(*mcp.TextContent); ok {
				text += block.Text
			}
		}
		outcome := "ALLOWED"
		if result.IsError {
			outcome = "REFUSED"
		}
		first, _, _ := strings.Cut(text, "\n")
		fmt.Printf("%s %s %s\n        %s\n", outcome, call.tool, call.arguments.Path, first)
		if result.IsError == call.allowed || strings.Contains(text, password) {
			return fmt.Errorf("%s %s did not end as it should", call.tool, call.arguments.Path)
		}
	}
	return nil
}

// locate returns a path that still names the program from another folder.
func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// scratch is a repository with a state folder of its own.
type scratch struct{ binary, dir, state string }

func (s scratch) create() error {
	for name, text := range files {
		path := filepath.Join(s.dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	if out, err := s.knotrust("init").CombinedOutput(); err != nil {
		return fmt.Errorf("knotrust init: %w\n%s", err, out)
	}
	return nil
}

// knotrust prints a command and returns it, ready to start.
func (s scratch) knotrust(args ...string) *exec.Cmd {
	fmt.Println("$ knotrust", strings.Join(args, " "))
	cmd := exec.Command(s.binary, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), "KNOTRUST_HOME="+s.state, "KNOTRUST_CONFIG=")
	return cmd
}

func (s scratch) holds(name, want string) error {
	got, err := os.ReadFile(filepath.Join(s.dir, name))
	if err == nil && string(got) != want {
		err = fmt.Errorf("%s holds %q, not %q", name, got, want)
	}
	return err
}
