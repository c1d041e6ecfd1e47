package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/knotrust/knotrust/audit"
)

func TestStatusAndStreamsAreTheCommands(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		cmd := b.knotrust("run", "--", "sh", "-c", `tr a-z A-Z; printf %s "$0" >&2; echo extra >&3; exit 7`, "it's $x")
		cmd.Stdin = strings.NewReader("piped")
		extra, err := os.Create(b.top() + "/extra")
		must(t, err)
		defer extra.Close()
		cmd.ExtraFiles = []*os.File{extra}
		out := b.output(cmd)
		if out.Code != 7 || out.Stdout != "PIPED" || out.Stderr != "it's $x" || b.Read("../extra") != "extra\n" {
			t.Errorf("got %+v", out)
		}
		if result := b.lastResult(); *result.Success || result.Message != "exit status 7" {
			t.Errorf("the result is %+v", result)
		}
		if out := b.output(b.knotrust("run", "--", "no-such-program")); out.Code != 127 {
			t.Errorf("a missing program gives %+v", out)
		}
		killed := b.unread(`kill -SEGV $$`)
		_ = killed.Run()
		if status := killed.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGSEGV {
			t.Errorf("a signalled program gives %v", killed.ProcessState)
		}
	})
}

// start starts a command, waits for the first line that it prints, and returns the rest.
func start(t *testing.T, cmd *exec.Cmd) *bufio.Reader {
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	rest := bufio.NewReader(output)
	_, err = rest.ReadString('\n')
	must(t, err)
	return rest
}

func TestSignalsReachTheCommand(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		cmd := b.unread(`trap 'echo caught; kill $!; exit 3' TERM; sleep 100 & echo ready; wait`)
		rest := start(t, cmd)
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		text, _ := io.ReadAll(rest)
		_ = cmd.Wait()
		if string(text) != "caught\n" || cmd.ProcessState.ExitCode() != 3 {
			t.Errorf("printed %q, and ended with %v", text, cmd.ProcessState)
		}
	})
}

func TestKillingRunKillsAllInside(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		cmd := b.unread(`setsid sleep 1000 & echo ready; sleep 1000`)
		rest := start(t, cmd)
		must(t, cmd.Process.Kill())
		_, err := io.ReadAll(rest) // which ends when no process holds the pipe
		must(t, err)
		_ = cmd.Wait()
	})
}

func TestProcessesOutsideCannotBeTouched(t *testing.T) {
	in(t, allSettings, func(t *testing.T, b *box) {
		canary := b.program("sleep", "100")
		canary.SysProcAttr.Setpgid = true
		must(t, canary.Start())
		pid := strconv.Itoa(canary.Process.Pid)
		b.expect("kill "+pid+" -> EPERM", "kill -"+pid+" -> ESRCH", "tgkill "+pid+" -> EPERM", "pidfd-kill "+pid+" -> EPERM|ENOSYS",
			"trace "+pid+" -> EPERM", "limit "+pid+" -> EPERM", "renice "+pid+" -> EPERM", "kill $PPID -> EPERM", "trace $PPID -> EPERM")

		sameGroup := b.unread(`sleep 100 & kill 0; wait`)
		sameGroup.SysProcAttr.Setpgid = true
		sameGroup.SysProcAttr.Pgid = canary.Process.Pid
		_ = sameGroup.Run()
		if status := sameGroup.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
			t.Errorf("a program that signals its group ends with %v", sameGroup.ProcessState)
		}
		must(t, canary.Process.Kill())
		_ = canary.Wait()
		if status := canary.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
			t.Errorf("the canary ended with %v", canary.ProcessState)
		}
	})
}

func TestTheTerminalWorksButTakesNoTyping(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	cmd := b.unread(`trap 'echo interrupted; exit 5' INT; tty; probe type; stty size; echo name?; read -r name </dev/tty
		/usr/bin/python3 -c 'import pty; pty.spawn(["sh", "-c", "echo nested >/dev/tty"])' </dev/null
		echo "hello $name" >/dev/tty
		until read -r -t 0.1; do :; done # bash overlooks a signal that comes just before it blocks`)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 90})
	must(t, err)
	defer terminal.Close()
	var seen string
	lines := bufio.NewScanner(terminal)
	for lines.Scan() {
		seen += lines.Text() + "\n"
		if strings.HasPrefix(lines.Text(), "name?") {
			fmt.Fprintln(terminal, "dev")
		} else if strings.HasPrefix(lines.Text(), "hello dev") {
			fmt.Fprint(terminal, "\x03")
		}
	}
	_ = cmd.Wait()
	contains(t, seen, "/dev/console", "type: EPERM", "30 90", "nested", "interrupted")
	if cmd.ProcessState.ExitCode() != 5 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}

func TestARefusedLineDoesNotRun(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	for _, args := range [][]string{
		{"-c", "touch ran; cat .env"},
		{"--profile", "review", "--", "touch", "ran"},
		{"--unconfined", "--", "touch", "ran"},
	} {
		out := b.output(b.knotrust(append([]string{"run", "--hold", "0s"}, args...)...))
		if _, err := os.Stat(b.Path("ran")); err == nil || out.Code != 126 {
			t.Errorf("%q: %+v", args, out)
		}
	}
	if out := b.output(b.knotrust("run")); out.Code != 2 {
		t.Errorf("no command gives %+v", out)
	}
}

func TestUnconfinedWaitsForAPersonEachTime(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.writeAt(b.Home+"/notes.txt", "outside")
	b.Write("show.sh", "cat ~/notes.txt")
	cmd := b.knotrust("run", "--unconfined", "--task", "t1", "--hold", "1m", "--", "sh", "show.sh")
	told, err := cmd.StderrPipe()
	must(t, err)
	var stdout strings.Builder
	cmd.Stdout = &stdout
	must(t, cmd.Start())
	waiting, err := bufio.NewReader(told).ReadString('\n')
	must(t, err)
	b.approve(waiting)
	must(t, cmd.Wait())
	decisions := b.records(audit.KindDecision)
	if last := decisions[len(decisions)-1]; stdout.String() != "outside" || last.Contained || last.Task != "t1" {
		t.Errorf("printed %q under %+v", stdout.String(), last)
	}
	if out := b.output(b.knotrust("run", "--unconfined", "--task", "t1", "--hold", "0s", "--", "sh", "show.sh")); out.Code != 126 {
		t.Errorf("the second time gives %+v", out)
	}
}

func TestWithoutASandboxUnknownCodeAsks(t *testing.T) {
	t.Parallel()
	b := newBox(t, setting{abi: "2"})
	out := b.script("touch ran")
	contains(t, out.Stderr, "there is no sandbox here", "Landlock ABI 3", "needs approval")
	if _, err := os.Stat(b.Path("ran")); err == nil || out.Code != 126 {
		t.Errorf("got %+v", out)
	}
}

func TestACallJudgedAsContainedNeverRunsOutside(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	b.writeAt(b.State+"/sandbox", "a file where the sandbox needs a folder")
	out := b.script("touch ran")
	contains(t, out.Stderr, "the sandbox did not start")
	if _, err := os.Stat(b.Path("ran")); err == nil || out.Code != 126 || *b.lastResult().Success {
		t.Errorf("got %+v", out)
	}
}
