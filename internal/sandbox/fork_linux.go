package sandbox

import (
	"encoding/binary"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// parentVariable holds the descriptor through which a forked process reaches its parent.
const parentVariable = "KNOTRUST_PARENT"

// parent is set in the child of [Fork].
var parent *parentLink

type parentLink struct {
	socket   *os.File
	released atomic.Bool
	// gone is closed if the parent ends before it was released.
	gone chan struct{}
}

// Fork runs this command line again as a child, in which it returns nil. The
// parent only passes signals on, and ends as the command of [Run] does. So the
// child can stay behind, as the broker of a server that was started with "&".
func Fork() error {
	if parent != nil {
		return nil
	}
	if fd, err := strconv.Atoi(os.Getenv(parentVariable)); err == nil {
		unix.CloseOnExec(fd)
		parent = &parentLink{socket: os.NewFile(uintptr(fd), "parent"), gone: make(chan struct{})}
		go parent.watch()
		debug.SetGCPercent(400) // most commands end before the heap is worth collecting
		return os.Unsetenv(parentVariable)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if _, err := unix.FcntlInt(uintptr(pair[1]), unix.F_SETFD, 0); err != nil {
		return err
	}
	signals := catchSignals()
	child, err := syscall.ForkExec("/proc/self/exe", os.Args, &syscall.ProcAttr{
		Env:   append(os.Environ(), parentVariable+"="+strconv.Itoa(pair[1])),
		Files: []uintptr{0, 1, 2},
	})
	if err != nil {
		return err
	}
	closeDescriptors(pair[1])
	go signals.relay(unreaped(child))
	endAs(awaitChild(child, os.NewFile(uintptr(pair[0]), "child")))
	return nil
}

// awaitChild returns the status that the child tells, or else its own.
func awaitChild(child int, socket *os.File) syscall.WaitStatus {
	var news [5]byte
	_, err := io.ReadFull(socket, news[:])
	told := syscall.WaitStatus(binary.NativeEndian.Uint32(news[:]))
	if err == nil && news[4] == staysBehind {
		return told
	}
	own := cell.Reap(child)
	if err == nil {
		return told
	}
	return own
}

// unreaped is a child's id, which stays its own until this process ends with it.
type unreaped int

func (u unreaped) Signal(signal os.Signal) error { return unix.Kill(int(u), signal.(syscall.Signal)) }

func (u unreaped) Kill() { _ = u.Signal(unix.SIGKILL) }

// endAs ends this process with a status, or by the same signal.
func endAs(status syscall.WaitStatus) {
	if status.Signaled() {
		var byDefault [4]uint64 // a struct sigaction; Go's own handlers would print a trace
		const maskSize = 8
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0)
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), status.Signal())
	}
	os.Exit(shellStatus(status))
}

// What the child does after it has told the status.
const (
	ends byte = iota
	staysBehind
)

func (l *parentLink) watch() {
	_, _ = io.Copy(io.Discard, l.socket)
	if !l.released.Load() {
		close(l.gone)
	}
}

func (l *parentLink) send(status syscall.WaitStatus, next byte) {
	_, _ = l.socket.Write(append(binary.NativeEndian.AppendUint32(nil, uint32(status)), next)) // it may be gone
}

// tell gives the parent the status to end with, once this process has ended.
func (l *parentLink) tell(status syscall.WaitStatus) { l.send(status, ends) }

// release lets the parent end now. This process first lets go of the caller's pipes.
func (l *parentLink) release(status syscall.WaitStatus, extra []*os.File) {
	l.released.Store(true)
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		for fd := range 3 {
			_ = unix.Dup3(null, fd, 0)
		}
		closeDescriptors(null)
	}
	for _, file := range extra {
		_ = file.Close()
	}
	_ = os.Chdir("/")
	l.send(status, staysBehind)
}

// leaveProcessGroup keeps the broker from being stopped in the middle of a call, by Ctrl-Z for one.
func (l *parentLink) leaveProcessGroup() {
	signal.Ignore(unix.SIGTTOU)
	_ = unix.Setpgid(0, 0)
}

// InheritedFiles returns the pipes and files that this process was started with,
// from descriptor 3 up and with nil in the gaps. It closes what a shell would not
// have given it on purpose. Call it once, after [Fork].
func InheritedFiles() (files []*os.File) {
	const lastOfAShell = 63
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		var stat unix.Stat_t
		if fd < 3 || err != nil || flags&unix.FD_CLOEXEC != 0 || unix.Fstat(fd, &stat) != nil {
			continue
		}
		unix.CloseOnExec(fd)
		if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFSOCK || kind == unix.S_IFDIR || fd > lastOfAShell {
			closeDescriptors(fd)
			continue
		}
		files = append(files, make([]*os.File, max(0, fd-2-len(files)))...)
		files[fd-3] = os.NewFile(uintptr(fd), "inherited")
	}
	return files
}

func closeDescriptors(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
