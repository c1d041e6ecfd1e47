package sandbox

import (
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/front"
)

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
	fd, err := strconv.Atoi(os.Getenv(front.Variable))
	if err != nil {
		return front.Become()
	}
	unix.CloseOnExec(fd)
	parent = &parentLink{socket: os.NewFile(uintptr(fd), "parent"), gone: make(chan struct{})}
	go parent.watch()
	debug.SetGCPercent(400) // most commands end before the heap is worth collecting
	// With fewer, the broker's waiting threads leave none idle, and the runtime keeps taking theirs away.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	return os.Unsetenv(front.Variable)
}

// relaxTimers lets this process's timers be late, since the runtime would otherwise
// wake thousands of times a second to look at the broker's threads. Call it once the
// keeper has started, which would pass that on, and before those threads block all signals.
func relaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0) // a build with cgo cannot
}

func (l *parentLink) watch() {
	_, _ = io.Copy(io.Discard, l.socket)
	if !l.released.Load() {
		close(l.gone)
	}
}

func (l *parentLink) send(status syscall.WaitStatus, next byte) {
	_, _ = l.socket.Write(front.News(status, next)) // it may be gone
}

// tell gives the parent the status to end with, once this process has ended.
func (l *parentLink) tell(status syscall.WaitStatus) { l.send(status, front.Ends) }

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
	l.send(status, front.StaysBehind)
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
