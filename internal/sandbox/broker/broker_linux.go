package broker

import (
	"net/netip"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// Network carries a sandbox's TCP.
type Network interface {
	// Connect connects one of the program's sockets, and returns what connect(2) should.
	// It calls mayBlock before anything that could take long.
	Connect(socket int, to netip.AddrPort, mayBlock func()) error
	// Listening hears of a socket that has begun to listen. An error fails the call.
	Listening(on netip.AddrPort) error
}

// Config is what a broker serves.
type Config struct {
	Cell *cell.Cell
	// Listener and Root are the cell's. The broker closes them.
	Listener, Root int
	Zones          []Zone
	// ABI is the cell's Landlock version, which also tells the kernel's age.
	ABI int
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
	zoning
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
	for range workerCount(config.ABI) {
		b.workers.Go(b.work)
	}
	go func() {
		b.workers.Wait()
		closeAll(append(b.sockets, b.Listener, b.Root, b.proc, b.descriptors)...)
	}()
	return nil
}

// workerCount is small because each call wakes every idle worker. On an older
// kernel, one that lost the race for the last call would wait for ever.
func workerCount(abi int) int {
	if abi < cell.SignalScopeABI || runtime.NumCPU() == 1 {
		return 1
	}
	return min(max(runtime.NumCPU()/4, 2), 4)
}

func newBroker(config Config) (*Broker, error) {
	b := &Broker{Config: config, zoning: newZoning(config.Root, config.Zones)}
	var err error
	if b.proc, err = unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	b.descriptors, err = unix.Openat(b.proc, "self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	return b, err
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
