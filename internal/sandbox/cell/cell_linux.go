package cell

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/front"
)

// Cell is a running keeper, seen from outside.
type Cell struct {
	// Namespace is the inode number of the cell's user namespace, and Keeper the keeper's process id.
	Namespace uint64
	Keeper    int

	// pin keeps the kernel from giving Namespace to another.
	pin  *os.File
	news *os.File

	mu      sync.Mutex
	control int
	program int // a pidfd
}

// Handles are the descriptors that serve a cell from outside. The caller closes them.
type Handles struct {
	// Listener receives the filter's notifications, and Root is the cell's top folder.
	Listener, Root int
	// Relay is a listening TCP socket on the cell's loopback, and Resolver a UDP socket on [Nameserver].
	Relay, Resolver int
}

// ExecError says that the cell was built, but its program could not be started.
type ExecError struct{ Errno syscall.Errno }

func (e ExecError) Error() string { return e.Errno.Error() }

// keeperTableSize is reached by the keeper's last descriptor. A process with threads
// waits some milliseconds whenever its table must grow.
const keeperTableSize = 200

// closed is what a nil file has for a descriptor.
const closed = ^uintptr(0)

// Start starts a keeper. files become the program's descriptors from 0 up; a nil one stays closed.
func Start(files []*os.File) (*Cell, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirControl := os.NewFile(uintptr(pair[1]), "control")
	defer theirControl.Close()
	news, theirNews, err := os.Pipe()
	if err != nil {
		closeAll(pair[0])
		return nil, err
	}
	defer theirNews.Close()
	c := &Cell{control: pair[0], news: news, program: -1}
	descriptors := slices.Repeat([]uintptr{closed}, max(len(files), keeperTableSize-2))
	for i, file := range files {
		descriptors[i] = file.Fd()
	}
	defer runtime.KeepAlive(files)
	arguments := []string{keeperName, strconv.Itoa(len(files)), strconv.Itoa(len(descriptors))}
	c.Keeper, err = syscall.ForkExec("/proc/self/exe", arguments, &syscall.ProcAttr{
		// A thread that is under the filter must not have to signal the others.
		Env:   []string{"GODEBUG=asyncpreemptoff=1", "GOMAXPROCS=2"},
		Files: append(descriptors, theirControl.Fd(), theirNews.Fd()),
		Sys:   namespaces(unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC),
	})
	if err != nil {
		c.Close()
		return nil, explainNamespaces(err)
	}
	c.Namespace = NamespaceOf(c.Keeper)
	c.pin, err = os.Open("/proc/" + strconv.Itoa(c.Keeper) + "/ns/user")
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Launch builds the cell and starts its program, which waits at its first
// brokered call until the Listener is served.
func (c *Cell) Launch(plan Plan) (Handles, error) {
	fd, err := unix.MemfdCreate("plan", unix.MFD_CLOEXEC)
	if err != nil {
		return Handles{}, err
	}
	file := os.NewFile(uintptr(fd), "plan")
	defer file.Close()
	if err := gob.NewEncoder(file).Encode(plan); err != nil {
		return Handles{}, err
	}
	answer, fds, err := c.ask(message{Verb: launchProgram}, fd)
	switch {
	case err != nil:
		return Handles{}, fmt.Errorf("the sandbox's first process ended early: %w", err)
	case answer.Problem != "":
		return Handles{}, errors.New(answer.Problem)
	case answer.Errno != 0:
		return Handles{}, ExecError{answer.Errno}
	case len(fds) != 5:
		closeAll(fds...)
		return Handles{}, unix.EMFILE
	}
	c.program = fds[4]
	return Handles{Listener: fds[0], Root: fds[1], Relay: fds[2], Resolver: fds[3]}, nil
}

func (c *Cell) ask(request message, fds ...int) (message, []int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := send(c.control, request, fds...); err != nil {
		return message{}, nil, err
	}
	return receive(c.control)
}

// NewSocket returns a TCP socket, or for AF_NETLINK one that asks about other sockets.
func NewSocket(family int) (int, error) {
	if family == unix.AF_NETLINK {
		return unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	}
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// Socket is [NewSocket] in the cell's network.
func (c *Cell) Socket(family int) (int, error) {
	answer, fds, err := c.ask(message{Verb: makeSocket, Family: family})
	switch {
	case err != nil:
		return -1, err
	case answer.Errno != 0:
		return -1, answer.Errno
	case len(fds) != 1:
		return -1, unix.EMFILE
	}
	return fds[0], nil
}

// Bind gives a Unix socket a name in the cell's file tree. A relative name starts at the folder dir.
func (c *Cell) Bind(socket, dir int, name string, umask int) error {
	answer, _, err := c.ask(message{Verb: bindSocket, Name: name, Umask: umask}, socket, dir)
	if err == nil && answer.Errno != 0 {
		return answer.Errno
	}
	return err
}

// Signal signals the program, if it still runs.
func (c *Cell) Signal(signal syscall.Signal) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return unix.PidfdSendSignal(c.program, signal, nil, 0)
}

// Wait returns how the program ended, and whether it left processes behind.
func (c *Cell) Wait() (status syscall.WaitStatus, survivors bool) {
	var news [5]byte
	if _, err := io.ReadFull(c.news, news[:]); err != nil { // the keeper was killed
		return syscall.WaitStatus(unix.SIGKILL), false
	}
	return syscall.WaitStatus(binary.NativeEndian.Uint32(news[:])), news[4] != 0
}

// WaitForAll returns when the keeper has no process left. It must follow [Cell.Wait].
func (c *Cell) WaitForAll() { _, _ = io.Copy(io.Discard, c.news) }

// Kill ends every process in the cell.
func (c *Cell) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = unix.Shutdown(c.control, unix.SHUT_RDWR)
	if c.pin != nil {
		killMembers(c.Namespace, c.Keeper) // the keeper does so too, unless it has been killed itself
	}
}

// Close releases the cell, once. The keeper then kills whatever is left in it.
func (c *Cell) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	closeAll(c.control, c.program)
	c.control = -1
	c.program = -1
	_ = c.news.Close()
	_ = c.pin.Close()
	c.pin = nil
	if c.Keeper > 0 {
		go front.Reap(c.Keeper) // taking the mounts down takes a while
	}
}
