package broker

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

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
		if errors.Is(err, unix.EINTR) {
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
	// The program should run on with its file, and not make way for a worker that only has to close its copy.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0) // it is refused under "nice"
	w.lock, err = unix.Open(w.MoveLock, unix.O_RDONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	return err
}

// receive waits for a call. Its error is ECHILD once the sandbox has no process left.
func (w *worker) receive(n *notification) error {
	// An older kernel lets the request wait for ever, even when nothing can call any more.
	for mustPoll := w.ABI < cell.SignalScopeABI; ; mustPoll = true {
		if mustPoll {
			if err := w.poll(); err != nil {
				return err
			}
		}
		_, err := ioctl(w.Listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n))
		if !errors.Is(err, unix.ENOENT) { // which says that a call was withdrawn, or that no process is left
			return err
		}
	}
}

func (w *worker) poll() error {
	ready := []unix.PollFd{{Fd: int32(w.Listener), Events: unix.POLLIN}}
	if _, err := unix.Poll(ready, -1); err != nil {
		return err
	}
	if ready[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
		return unix.ECHILD
	}
	return nil
}

// mayBlock starts another worker in this one's place.
func (w *worker) mayBlock() {
	if !w.replaced {
		w.replaced = true
		w.workers.Go(w.work)
	}
}
