package front

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Variable holds, in the child, the descriptor of a socket to the front.
const Variable = "KNOTRUST_PARENT"

// What the child does after it has told the status.
const (
	Ends byte = iota
	StaysBehind
)

// News returns what the child writes to the socket.
func News(status syscall.WaitStatus, next byte) []byte {
	return append(binary.NativeEndian.AppendUint32(nil, uint32(status)), next)
}

func init() {
	if len(os.Args) > 1 && os.Args[1] == "run" && os.Getenv(Variable) == "" {
		_ = Become() // the command tries again, and says why it failed
	}
}

// Become makes this process the front. It returns only if no child could be started.
func Become() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "child"), os.NewFile(uintptr(pair[1]), "front")
	defer ours.Close()
	defer theirs.Close()
	if _, err := unix.FcntlInt(theirs.Fd(), unix.F_SETFD, 0); err != nil {
		return err
	}
	child, err := syscall.ForkExec("/proc/self/exe", os.Args, &syscall.ProcAttr{
		Env:   append([]string{Variable + "=" + strconv.Itoa(pair[1])}, os.Environ()...),
		Files: []uintptr{0, 1, 2},
	})
	if err != nil {
		return err
	}
	_ = theirs.Close()
	caught := CatchSignals()
	go func() {
		for signal := range caught {
			if ShouldPass(signal) {
				_ = unix.Kill(child, signal.(syscall.Signal)) // the id stays the child's until it is reaped
			}
		}
	}()
	endAs(awaitChild(child, ours))
	return nil
}

// awaitChild returns the status that the child tells, or else its own.
func awaitChild(child int, socket *os.File) syscall.WaitStatus {
	var news [5]byte
	_, err := io.ReadFull(socket, news[:])
	told := syscall.WaitStatus(binary.NativeEndian.Uint32(news[:]))
	if err == nil && news[4] == StaysBehind {
		return told
	}
	own := Reap(child)
	if err == nil {
		return told
	}
	return own
}

// Reap waits for a child process.
func Reap(pid int) (status syscall.WaitStatus) {
	for {
		_, err := syscall.Wait4(pid, &status, 0, nil)
		if !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

// endAs ends this process with a status, or by the same signal.
func endAs(status syscall.WaitStatus) {
	if status.Signaled() {
		var byDefault [4]uint64 // a struct sigaction; Go's own handlers would print a trace
		const maskSize = 8
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0)
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), status.Signal())
	}
	os.Exit(ShellStatus(status))
}

// ShellStatus returns a status as a shell has it: for a signal, 128 plus its number.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// CatchSignals catches the signals that would end this process. One that is ignored stays so, since a child must inherit that.
func CatchSignals() chan os.Signal {
	caught := make(chan os.Signal, 16)
	for _, name := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGPIPE,
	} {
		if !signal.Ignored(name) {
			signal.Notify(caught, name)
		}
	}
	return caught
}

// ShouldPass is false of this process's own broken pipe, and of a signal that a key
// may have sent, which has then reached the program too.
func ShouldPass(caught os.Signal) bool {
	if caught != unix.SIGINT && caught != unix.SIGQUIT {
		return caught != unix.SIGPIPE
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return true
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err != nil || int(foreground) != unix.Getpgrp()
}
