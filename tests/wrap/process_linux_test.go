package wrap

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// The client never reads standard error, and the server writes more than that holds.
func TestAServerThatDiesFailsEveryOpenCall(t *testing.T) {
	t.Parallel()
	w := dbWorkspace(t)
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stderr.Close()
	cmd := w.Command(around("wrap --name db", []string{"sh", "-c", "read a; read b; head -c 8000000 /dev/zero >&2; exit 7"})...)
	cmd.Stderr = stderr
	p := startWrap(t, cmd)
	p.send(toolCall("1", "drop", tmp), toolCall("2", "count", tmp), toolCall(`"3"`, "count", tmp))
	failed := map[string]bool{}
	for range 3 {
		m := p.message()
		failed[string(m.ID)] = strings.Contains(m.Error.Message, "exit status 7")
	}
	expect.Same(t, "errors", map[string]bool{"1": true, "2": true, `"3"`: true}, failed)
	expect.Same(t, "exit", 2, p.exit())
	expect.Same(t, "results", 2, len(records(w, audit.KindResult)))
}

func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	t.Parallel()
	signal := func(s syscall.Signal) func(*wrapper) error {
		return func(p *wrapper) error { return p.cmd.Process.Signal(s) }
	}
	for name, leave := range map[string]func(*wrapper) error{
		"input ends": func(p *wrapper) error { return p.to.Close() },
		"output is closed": func(p *wrapper) error {
			defer p.send(toolCall("1", "wipe", "{}"))
			return p.from.Close()
		},
		"input ends behind a call that the server never reads": func(p *wrapper) error {
			p.send(toolCall("1", "count", textOf(1<<20)))
			return p.to.Close()
		},
		"the client stopped reading before it left": func(p *wrapper) error {
			for range 300 {
				p.send(toolCall("1", "wipe", "{}"))
			}
			return p.to.Close()
		},
		"SIGTERM": signal(syscall.SIGTERM), "SIGHUP": signal(syscall.SIGHUP), "SIGKILL": signal(syscall.SIGKILL),
	} {
		t.Run(name, func(t *testing.T) {
			w := dbWorkspace(t)
			w.Write("pids", "")
			p := startWrap(t,
				w.Command(around("wrap --name db", []string{"sh", "-c", `trap "" TERM; sleep 900 & echo $$ $! >pids; wait`})...))
			eventually(t, "the server runs", func() bool { return w.Read("pids") != "" })
			p.send(toolCall("0", "wipe", "{}"))
			p.line()
			if err := leave(p); err != nil {
				t.Fatal(err)
			}
			t.Parallel() // from here on there is only waiting, which the cases share
			if code := p.exit(); code != 0 && name != "SIGKILL" {
				t.Errorf("exit %d", code)
			}
			for pid := range strings.FieldsSeq(w.Read("pids")) {
				eventually(t, pid+" has ended", func() bool { return !running(pid) })
			}
		})
	}
}

func TestWrapStartsNothingWithoutAUsableSetUp(t *testing.T) {
	t.Parallel()
	server := []string{"touch", "started"}
	refuses := func(w *testenv.Workspace, cause string, args ...string) {
		t.Helper()
		out := w.Run(args...)
		expect.Holds(t, out.Stderr, cause)
		if _, err := os.Stat(w.Path("started")); out.Code != 2 || out.Stdout != "" || err == nil {
			t.Errorf("%q: %+v; the server's file: %v", args, out, err)
		}
	}
	w := testenv.Bare(t)
	refuses(w, "knotrust init", around("wrap --name db", server)...)
	w.Must("init")
	refuses(w, "--name", around("wrap", server)...)
	refuses(w, `"fliesystem"`, around("wrap --name db --map fliesystem", server)...)
	refuses(w, `"revew"`, around("wrap --name db --profile revew", server)...)
	refuses(w, "no server", "wrap", "--name", "db")
	w.Write("knotrust.toml", w.Read("knotrust.toml")+"\n[servers.db]\ncommand = [\"touch\", \"started\"]\n")
	refuses(w, "knotrust trust", "wrap", "--name", "db")
	refuses(w, "knotrust trust", "pin", "--name", "db")
}
