package cell

import (
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// keeperName is the name under which the binary acts as a keeper.
const keeperName = "knotrust-sandbox"

// The keeper takes over here, which spares it the start-up of most other packages.
func init() {
	if len(os.Args) != 3 || os.Args[0] != keeperName {
		return
	}
	files, filesErr := strconv.Atoi(os.Args[1])
	control, err := strconv.Atoi(os.Args[2])
	if filesErr != nil || err != nil {
		os.Exit(2)
	}
	k := keeper{control: control, news: control + 1}
	k.run(files)
	os.Exit(0)
}

type keeper struct {
	// control carries requests and answers, and news the program's end.
	control, news int
}

// run serves a cell whose program is to inherit the descriptors below files.
func (k keeper) run(files int) {
	inherited := inheritedDescriptors(files)
	outlastSignals()
	request, fds, err := receive(k.control)
	if err == nil && request.Verb == checkSupport {
		var answer message
		if problem := cmp.Or(detachMounts(), onSpareThread(tryListener)); problem != nil {
			answer.Problem = problem.Error()
		}
		_ = send(k.control, answer)
		request, fds, err = receive(k.control)
	}
	if err != nil || request.Verb != launchProgram || len(fds) != 1 {
		return
	}
	pid, handles, err := launch(fds[0], files)
	if failure, ok := errors.AsType[ExecError](err); ok {
		_ = send(k.control, message{Errno: failure.Errno})
		return
	}
	if err != nil {
		_ = send(k.control, message{Problem: err.Error()})
		return
	}
	_ = send(k.control, message{}, handles...) // if this fails, so does the next receive
	closeAll(handles...)
	letGo(inherited)
	go k.serve()
	k.reap(pid)
}

func inheritedDescriptors(files int) (inherited []int) {
	for fd := range files {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 {
			inherited = append(inherited, fd)
		}
	}
	return inherited
}

// letGo leaves the program as the only holder of its pipes.
func letGo(inherited []int) {
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	for _, fd := range inherited {
		_ = unix.Dup3(null, fd, unix.O_CLOEXEC)
	}
}

// outlastSignals survives what is sent to the program's process group. A signal
// that was ignored stays so, for the program to inherit.
func outlastSignals() {
	unheard := make(chan os.Signal, 1)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(unheard, s)
		}
	}
}

// launch returns the program's id, and the descriptors that [Cell.Launch] expects.
func launch(planFile, files int) (pid int, handles []int, err error) {
	var plan Plan
	file := os.NewFile(uintptr(planFile), "plan")
	defer file.Close()
	if err := gob.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt32)).Decode(&plan); err != nil {
		return 0, nil, err
	}
	if err := unix.CloseRange(uint(files), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, nil, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, nil, err
	}
	// The thread that starts the program shares its Landlock domain, which would let the program trace it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, nil, err
	}
	direct, err := buildTree(plan.Mounts)
	if err != nil {
		return 0, nil, err
	}
	relay, resolver, err := openNetwork()
	if err != nil {
		return 0, nil, fmt.Errorf("setting up the loopback network: %w", err)
	}
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, nil, err
	}
	if err := unix.Chdir(plan.Dir); err != nil {
		return 0, nil, fmt.Errorf("entering %s: %w", plan.Dir, err)
	}
	program, err := startConfined(plan, direct)
	return program.pid, []int{program.listener, root, relay, resolver, program.pidfd}, err
}

// reap tells when the program ends, and returns when no descendant is left.
func (k keeper) reap(program int) {
	var news []byte
	for {
		var status syscall.WaitStatus
		options := 0
		if news != nil {
			options = syscall.WNOHANG
		}
		pid, err := syscall.Wait4(-1, &status, options, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			_, _ = unix.Write(k.news, append(news, 0))
			return
		case pid == program:
			news = binary.NativeEndian.AppendUint32(nil, uint32(status))
			program = -1
		case pid == 0:
			_, _ = unix.Write(k.news, append(news, 1))
			news = nil
		}
	}
}

// serve answers requests until the other side is gone, and then ends the cell.
func (k keeper) serve() {
	for {
		request, fds, err := receive(k.control)
		if err != nil {
			killMembers(NamespaceOf(os.Getpid()), os.Getpid())
			return
		}
		made, err := perform(request, fds)
		errno, _ := errors.AsType[syscall.Errno](err)
		_ = send(k.control, message{Errno: errno}, made...)
		closeAll(append(fds, made...)...)
	}
}

func perform(request message, fds []int) (made []int, err error) {
	switch {
	case request.Verb == makeSocket:
		socket, err := NewSocket(request.Family)
		if err != nil {
			return nil, err
		}
		return []int{socket}, nil
	case request.Verb == bindSocket && len(fds) == 2:
		if err := unix.Fchdir(fds[1]); err != nil {
			return nil, err
		}
		unix.Umask(request.Umask)
		return nil, unix.Bind(fds[0], &unix.SockaddrUnix{Name: request.Name})
	}
	return nil, unix.EINVAL
}

// openNetwork brings the loopback up, and opens the two sockets through which the cell is served.
func openNetwork() (relay, resolver int, err error) {
	resolver, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return 0, 0, err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(resolver, unix.SIOCSIFFLAGS, loopback); err != nil {
		return 0, 0, err
	}
	nameserver := [4]byte{127, 0, 0, 53}
	if err := unix.Bind(resolver, &unix.SockaddrInet4{Addr: nameserver, Port: 53}); err != nil {
		return 0, 0, err
	}
	relay, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	// A privileged port is never in the way of the program's own servers.
	if err := unix.Bind(relay, &unix.SockaddrInet4{Addr: nameserver, Port: 1}); err != nil {
		return 0, 0, err
	}
	return relay, resolver, unix.Listen(relay, unix.SOMAXCONN)
}
