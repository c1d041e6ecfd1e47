// Package testenv gives tests the built binary, scratch workspaces, and the
// real programs that "make tools" installs.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// checkout is found before a test can change the working folder.
var checkout = findCheckout()

func findCheckout() string {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "knotrust")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Root returns a path below the checkout.
func Root(parts ...string) string {
	return filepath.Join(append([]string{checkout}, parts...)...)
}

// Tool returns a path below the installed test tools, such as
// "node/node_modules/.bin/codex", and fails the test if it is missing.
func Tool(t testing.TB, rel string) string {
	t.Helper()
	path := Root(".tools", rel)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run: make tools", err)
	}
	return path
}

// NodeBin returns a program from the pinned npm packages.
func NodeBin(t testing.TB, name string) string {
	t.Helper()
	return Tool(t, filepath.Join("node", "node_modules", ".bin", name))
}

// Node returns a command that runs the ES module in the file script, which may
// import the pinned npm packages. The arguments are process.argv.slice(1).
func Node(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	source, err := os.ReadFile(script)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"--input-type=module", "-e", string(source), "--"}, args...)...)
	cmd.Dir = Tool(t, "node")
	return cmd
}

var built sync.Map // package path → func() (string, error)

// Build compiles a main package once for the test binary and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// BuiltVariable is set in a copy of a test binary whose parent has built knotrust for it.
const BuiltVariable = "KNOTRUST_TEST_BUILT"

// Binary returns the path of knotrust, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	if os.Getenv(BuiltVariable) != "" {
		return Root(".build", "knotrust")
	}
	return Build(t, "./cmd/knotrust")
}

func build(pkg string) (string, error) {
	out := Root(".build", filepath.Base(pkg))
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side and share the output.
	lock := flock.New(out + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-trimpath", "-tags", "urfave_cli_no_docs", "-o", out, pkg)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv("KNOTRUST_TEST_RACE") != "" { // "make race" watches the built programs too
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1", "GOFLAGS=-race")
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, text)
	}
	return out, nil
}
