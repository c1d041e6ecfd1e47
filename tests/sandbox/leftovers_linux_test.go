package sandbox

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// parentOf returns the id of a process's parent.
func parentOf(t *testing.T, pid string) string {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	must(t, err)
	return string(regexp.MustCompile(`PPid:\t(\d+)`).FindSubmatch(status)[1])
}

func TestTerminatingTheBrokerEndsWhatACommandLeftRunning(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	url := startDevServer(t, b)
	keeper := parentOf(t, strings.TrimSpace(b.Read("server.pid")))
	line, err := os.ReadFile("/proc/" + keeper + "/cmdline")
	must(t, err)
	if !strings.HasPrefix(string(line), "knotrust-sandbox") {
		t.Fatalf("the server's parent is %q", line)
	}
	broker, err := strconv.Atoi(parentOf(t, keeper))
	must(t, err)
	must(t, syscall.Kill(broker, syscall.SIGTERM))
	awaitEnd(t, b, url)
}
