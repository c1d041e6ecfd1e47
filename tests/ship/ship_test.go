// Package ship tests knotrust as it reaches users: installed by Go, from an
// archive and from a .deb.
package ship

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestEachWayToInstall(t *testing.T) {
	dir, root, name := t.TempDir(), testenv.Root(), "knotrust_1.2.3_"
	run(t, root, append(os.Environ(), "GOBIN="+dir), "go", "install", "./cmd/knotrust")
	run(t, root, nil, "packaging/build.sh", "1.2.3", dir, "linux/"+runtime.GOARCH)
	run(t, dir, nil, "sha256sum", "--check", "SHA256SUMS")
	run(t, dir, nil, "tar", "-xzf", name+"linux_"+runtime.GOARCH+".tar.gz")
	run(t, dir, nil, "dpkg-deb", "--extract", name+runtime.GOARCH+".deb", "deb")
	if got := run(t, dir, nil, "deb/usr/bin/knotrust", "--version"); !strings.Contains(got, "1.2.3") {
		t.Errorf("--version printed %q", got)
	}
	for way, folder := range map[string]string{"go install": ".", "archive": name + "linux_" + runtime.GOARCH, "deb": "deb/usr/bin"} {
		t.Run(way, func(t *testing.T) { demoAndWrap(t, filepath.Join(dir, folder, "knotrust")) })
	}
}

func demoAndWrap(t *testing.T, binary string) {
	w := testenv.Bare(t)
	receipt, err := os.ReadFile(testenv.Root("examples", "demo-receipt.txt"))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(receipt), run(t, w.Dir, w.Env, binary, "demo")); diff != "" {
		t.Error(diff)
	}
	expect.Holds(t, run(t, w.Dir, w.Env, binary, "demo", "--sandbox"), "did      write a report", "refused  read .env")
	run(t, w.Dir, w.Env, binary, "init")
	wrap := exec.Command(binary, "wrap", "--name", "filesystem", "--", testenv.NodeBin(t, "mcp-server-filesystem"), ".")
	wrap.Dir, wrap.Env = w.Dir, w.Env
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: wrap}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for path, want := range map[string]string{"README.md": "plain README.md", ".env": "missing_role"} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_text_file", Arguments: map[string]string{"path": path}})
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestCrossCompiles(t *testing.T) {
	for system, magic := range map[string]string{"darwin/arm64": "\xcf\xfa\xed\xfe", "windows/amd64": "MZ"} {
		goos, arch, _ := strings.Cut(system, "/")
		path := filepath.Join(t.TempDir(), "knotrust")
		run(t, testenv.Root(), append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch), "go", "build", "-o", path, "./cmd/knotrust")
		if binary, err := os.ReadFile(path); err != nil || !strings.HasPrefix(string(binary), magic) {
			t.Errorf("%s: no executable for that system (%v)", system, err)
		}
	}
}
