package realhost

import (
	"flag"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// isolatedVariable is set in the copy of the test binary that has its own network.
const isolatedVariable = "KNOTRUST_TEST_ISOLATED"

// Isolated reports whether this process has a network of its own, with only
// loopback. If not, it runs the test again in one that has, and the caller
// returns. Call it once, at the start of a top-level test.
func Isolated(t *testing.T) bool {
	t.Helper()
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("real hosts run only on Linux, and not with -short")
	}
	if os.Getenv(isolatedVariable) == "" {
		t.Parallel()
		rerunIsolated(t)
		return false
	}
	requireIsolation(t)
	output, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput()
	if err != nil {
		t.Fatalf("bringing loopback up: %v: %s", err, output)
	}
	return true
}

func rerunIsolated(t *testing.T) {
	t.Helper()
	testenv.Binary(t) // modules cannot be fetched in there
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, chosen := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); chosen {
		pattern += "/" + subtests
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", os.Args[0], "-test.v", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("in a network namespace: %v\n%s", err, output)
	}
	t.Logf("in a network namespace:\n%s", output)
}

// requireIsolation ends a test from which a host could reach anything but loopback.
func requireIsolation(t *testing.T) {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("call realhost.Isolated before running a host")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			t.Fatalf("this network has more than loopback: %s is up", each.Name)
		}
	}
}
