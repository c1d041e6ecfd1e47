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
// loopback. If not, it runs the test again in one that has, as the root of a
// user namespace, and the caller returns. Call it once, at the start of a top-level test.
func Isolated(t *testing.T) bool {
	t.Helper()
	return isolated(t, asRoot)
}

// Unprivileged is [Isolated] for a user with no privileges: nobody if root runs
// the tests, and otherwise the user who does.
func Unprivileged(t *testing.T) bool {
	t.Helper()
	if !isolated(t, withoutPrivileges) {
		return false
	}
	if os.Geteuid() == 0 {
		t.Fatal("the test still runs as root")
	}
	return true
}

// A launcher returns the command that starts this test binary in a new network.
type launcher func(t *testing.T) []string

const loopbackUp = "ip link set lo up\n"

func asRoot(*testing.T) []string {
	return []string{"unshare", "--map-root-user", "--net", "sh", "-ec", loopbackUp + `exec "$@"`, "sh", os.Args[0]}
}

// asNobody lends the checkout and the test binary through the folder $1, since
// root's own folders may be closed to others.
const asNobody = loopbackUp + `lent=$1 checkout=$2 tests=$3
shift 3
chmod 755 "$lent" "${lent%/*}"
mkdir "$lent/checkout"
mount --bind "$checkout" "$lent/checkout"
install -m 755 "$tests" "$lent/tests"
cd "$lent/checkout"
exec setpriv --reuid=65534 --regid=65534 --clear-groups "$lent/tests" "$@"`

func withoutPrivileges(t *testing.T) []string {
	if os.Geteuid() == 0 {
		return []string{"unshare", "--net", "--mount", "sh", "-ec", asNobody, "sh", t.TempDir(), testenv.Root(), os.Args[0]}
	}
	script := loopbackUp + `exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`
	return []string{"unshare", "--map-current-user", "--keep-caps", "--net", "sh", "-ec", script, "sh", os.Args[0]}
}

func isolated(t *testing.T, launch launcher) bool {
	t.Helper()
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("real hosts run only on Linux, and not with -short")
	}
	if os.Getenv(isolatedVariable) == "" {
		t.Parallel()
		rerun(t, launch(t))
		return false
	}
	requireIsolation(t)
	return true
}

func rerun(t *testing.T, words []string) {
	t.Helper()
	testenv.Binary(t) // modules cannot be fetched in there
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, chosen := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); chosen {
		pattern += "/" + subtests
	}
	words = append(words, "-test.v", "-test.run="+pattern)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", testenv.BuiltVariable+"=1")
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
