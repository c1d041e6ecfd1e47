package broker

import (
	"errors"
	"net/netip"
	"path"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// Network carries a sandbox's TCP.
type Network interface {
	// Connect connects one of the program's sockets, and returns what connect(2) should.
	Connect(socket int, to netip.AddrPort) error
	// Listening hears of a socket that has begun to listen. An error fails the call.
	Listening(on netip.AddrPort) error
}

// Config is what a broker serves.
type Config struct {
	Cell *cell.Cell
	// Listener and Root are the cell's. The broker closes them.
	Listener, Root int
	Zones          []Zone
	// Files holds the text of files that the sandbox has in place of the host's.
	Files   map[string][]byte
	Policy  Policy
	Network Network
	Roster  *roster.Roster
	// MoveLock is the file that every sandbox locks while it changes files.
	MoveLock string
}

// Broker answers the calls of one sandbox.
type Broker struct {
	Config
	zones map[string]Access
	// proc is /proc, and descriptors is this process's folder of descriptors there.
	proc, descriptors int
	workers           sync.WaitGroup

	mu sync.Mutex
	// sockets holds the files of the sockets that were bound here, so that their inodes are not reused.
	sockets []int
}

// Serve answers calls in the background until the sandbox has no process left.
func Serve(config Config) error {
	b, err := newBroker(config)
	if err != nil {
		return err
	}
	// The program and the broker take turns, so they are quickest on one processor. Linux 6.6 brought this.
	_ = unix.IoctlSetInt(b.Listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for range min(max(runtime.NumCPU()/4, 1), 4) {
		b.workers.Go(b.work)
	}
	go func() {
		b.workers.Wait()
		closeAll(append(b.sockets, b.Listener, b.Root, b.proc, b.descriptors)...)
	}()
	return nil
}

func newBroker(config Config) (*Broker, error) {
	b := &Broker{Config: config, zones: map[string]Access{"/": Frame}}
	for _, zone := range config.Zones {
		b.zones[zone.Path] = zone.Access
	}
	var err error
	if b.proc, err = unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	b.descriptors, err = unix.Openat(b.proc, "self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	return b, err
}

// zone returns the zone that a clean path lies in. One that is not judged counts only while
// it is mounted: the host can remove a mount point, and then its own files would show there.
func (b *Broker) zone(name string) Zone {
	for {
		access, ok := b.zones[name]
		if ok && (access == Judged || name == "/" || b.isMounted(name)) {
			return Zone{name, access}
		}
		name = name[:max(strings.LastIndexByte(name, '/'), 1)]
	}
}

func (b *Broker) isMounted(name string) bool {
	var stat unix.Statx_t
	err := unix.Statx(b.Root, "."+name, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// holdsZone reports whether a path is a mount point, or lies above one.
func (b *Broker) holdsZone(name string) bool {
	for point := range b.zones {
		for ; len(point) >= len(name) && point != "/"; point = path.Dir(point) {
			if point == name {
				return true
			}
		}
	}
	return name == "/"
}

// worker is a thread that answers calls.
type worker struct {
	*Broker
	// lock is this worker's descriptor of the MoveLock.
	lock int
	// replaced is set once another worker has taken this one's place.
	replaced bool
	buffer   [unix.PathMax]byte
}

func (b *Broker) work() {
	runtime.LockOSThread() // the thread is changed, and so ends with the goroutine
	w := &worker{Broker: b}
	if err := w.prepare(); err != nil {
		b.Cell.Kill()
		return
	}
	defer closeAll(w.lock)
	for !w.replaced {
		c := &call{worker: w}
		err := w.receive(&c.notification)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINTR) { // the call was withdrawn
			continue
		}
		if err != nil {
			return
		}
		c.answer(c.handle())
	}
}

func (w *worker) prepare() (err error) {
	// An interrupted hand-over of a descriptor would tell the program that its file is number 0.
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &all, nil); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil { // for a umask of its own
		return err
	}
	const overFiles = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_CHOWN
	if err := cell.KeepCapabilities(overFiles); err != nil {
		return err
	}
	w.lock, err = unix.Open(w.MoveLock, unix.O_RDONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	return err
}

func (w *worker) receive(n *notification) error {
	ready := []unix.PollFd{{Fd: int32(w.Listener), Events: unix.POLLIN}}
	if _, err := unix.Poll(ready, -1); err != nil {
		return err
	}
	if ready[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
		return syscall.ECHILD
	}
	_, err := ioctl(w.Listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n))
	return err
}

// mayBlock starts another worker in this one's place.
func (w *worker) mayBlock() {
	if !w.replaced {
		w.replaced = true
		w.workers.Go(w.work)
	}
}

func ioctl(fd int, request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
