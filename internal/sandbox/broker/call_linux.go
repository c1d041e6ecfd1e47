package broker

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The structures of seccomp_unotify(2).
type (
	notification struct {
		id      uint64
		thread  uint32
		_       uint32
		number  int32
		_       uint32
		_       uint64
		operand [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	handOver struct {
		id       uint64
		flags    uint32
		fd       uint32
		_        uint32
		newFlags uint32
	}
)

// call is one system call that waits for its answer.
type call struct {
	*worker
	notification
	// held are descriptors to close before the answer.
	held   []int
	locked bool
	// opened, if hasFile is set, is the descriptor that the call returns.
	opened    int
	hasFile   bool
	openFlags int
	// onlyReads is true for an open that has none but the plainest flags.
	onlyReads bool
	status    []byte
	// waited is how long the call has been put off.
	waited time.Duration
}

// errProceed lets the kernel make the call.
var errProceed = errors.New("the kernel makes the call")

func (c *call) handle() (err error) {
	defer func() {
		if recover() != nil { // a fault here refuses one call, and leaves the rest served
			err = unix.EIO
		}
	}()
	handler, known := handlers[c.number]
	if !known {
		return unix.ENOSYS
	}
	for start := time.Now(); ; c.waited = time.Since(start) {
		if err = handler(c); !errors.Is(err, ErrLater) {
			return err
		}
		c.letGo()
		c.mayBlock()
		time.Sleep(20 * time.Millisecond)
	}
}

// letGo gives up the lock and the descriptors that the call holds.
func (c *call) letGo() {
	if c.locked {
		_ = unix.Flock(c.lock, unix.LOCK_UN)
	}
	closeAll(c.held...)
	c.locked = false
	c.held = nil
}

func (c *call) answer(err error) {
	c.letGo()
	r := response{id: c.id}
	if c.hasFile {
		var fd int
		var answered bool
		if fd, answered, err = c.handOver(); answered {
			return
		}
		r.value = int64(fd)
	}
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, errProceed):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		r.errno = -int32(errno)
	case err != nil:
		r.errno = -int32(unix.EIO)
	}
	_, _ = ioctl(c.Listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // the program may be gone
}

// handOver gives the program the opened file. One that is open for writing is
// closed here before the program goes on, since it could not be executed until then.
func (c *call) handOver() (fd int, answered bool, err error) {
	defer closeAll(c.opened)
	h := handOver{id: c.id, fd: uint32(c.opened), newFlags: uint32(c.openFlags & unix.O_CLOEXEC)}
	if c.openFlags&unix.O_ACCMODE == unix.O_RDONLY {
		h.flags = unix.SECCOMP_ADDFD_FLAG_SEND
	}
	fd, err = ioctl(c.Listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&h))
	return fd, err == nil && h.flags != 0, err
}

// give makes a descriptor the call's result.
func (c *call) give(fd int, err error) error {
	c.opened = fd
	c.hasFile = err == nil
	return err
}

// hold closes a descriptor when the call is answered.
func (c *call) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

// stillWaiting shows that what was read of the thread was not read of another that has its id now.
func (c *call) stillWaiting() error {
	_, err := ioctl(c.Listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err
}

// exclude takes the lock on moves, as unix.LOCK_SH or unix.LOCK_EX, until the call is answered.
func (c *call) exclude(how int) error {
	c.locked = true
	for {
		err := unix.Flock(c.lock, how)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// integer returns an operand that the kernel takes as an int.
func (c *call) integer(i int) int { return int(int32(c.operand[i])) }

// copyIn fills data from the program's memory.
func (c *call) copyIn(data []byte, address uint64) error {
	if len(data) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	n, err := unix.ProcessVMReadv(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err != nil || n < len(data) {
		return unix.EFAULT
	}
	return nil
}

// text returns a C string from the program's memory.
func (c *call) text(address uint64) (string, error) {
	const step = 512 // a divisor of every page size, so that no read crosses into a missing page
	for have := 0; have < len(c.buffer); {
		next := address + uint64(have)
		part := c.buffer[have:min(have+step-int(next%step), len(c.buffer))]
		if err := c.copyIn(part, next); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(c.buffer[:have+end]), nil
		}
		have += len(part)
	}
	return "", unix.ENAMETOOLONG
}

func (w *worker) readLink(dir int, name string) (string, error) {
	n, err := unix.Readlinkat(dir, name, w.buffer[:])
	if err != nil {
		return "", err
	}
	if n == len(w.buffer) {
		return "", unix.ENAMETOOLONG
	}
	return string(w.buffer[:n]), nil
}

// readProc returns the start of a file about a process, or nothing if that has ended.
func (w *worker) readProc(pid int, file string) []byte {
	fd, err := unix.Openat(w.proc, strconv.Itoa(pid)+"/"+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeAll(fd)
	data := make([]byte, 512)
	n, _ := unix.Read(fd, data)
	return data[:max(n, 0)]
}

// statusField returns a number from the text of /proc/PID/status.
func statusField(status []byte, name string, base int) (int, error) {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	number, err := strconv.ParseInt(string(digits), base, 32)
	if err != nil {
		return 0, unix.ESRCH
	}
	return int(number), nil
}

func (c *call) own(field string, base int) (int, error) {
	if c.status == nil {
		c.status = c.readProc(int(c.thread), "status")
	}
	return statusField(c.status, field, base)
}

// process returns the id of the calling process.
func (c *call) process() (int, error) { return c.own("Tgid", 10) }

// descriptor returns a copy of one of the program's descriptors.
func (c *call) descriptor(fd int) (int, error) {
	pidfd, err := c.hold(unix.PidfdOpen(int(c.thread), 0))
	if err != nil { // it is not the first thread
		var pid int
		if pid, err = c.process(); err != nil {
			return -1, err
		}
		if pidfd, err = c.hold(unix.PidfdOpen(pid, 0)); err != nil {
			return -1, err
		}
	}
	if err := c.stillWaiting(); err != nil {
		return -1, err
	}
	return c.hold(unix.PidfdGetfd(pidfd, fd, 0))
}
