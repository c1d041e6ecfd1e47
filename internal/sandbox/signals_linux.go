package sandbox

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalled is a process that signals are passed on to.
type signalled interface {
	Signal(os.Signal) error
	Kill()
}

type plainProcess struct{ *os.Process }

func (p plainProcess) Kill() { _ = p.Process.Kill() }

type caughtSignals struct {
	caught chan os.Signal
	done   chan struct{}
}

// catchSignals leaves an ignored signal so, since a child must inherit that.
func catchSignals() caughtSignals {
	s := caughtSignals{caught: make(chan os.Signal, 16), done: make(chan struct{})}
	for _, name := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGPIPE,
	} {
		if !signal.Ignored(name) {
			signal.Notify(s.caught, name)
		}
	}
	return s
}

func (s caughtSignals) stop() { close(s.done) }

// relay passes signals on until stop. It kills the process if the parent of [Fork] was killed.
func (s caughtSignals) relay(to signalled) {
	defer signal.Stop(s.caught)
	var parentGone chan struct{}
	if parent != nil {
		parentGone = parent.gone
	}
	for {
		select {
		case <-s.done:
			return
		case <-parentGone:
			to.Kill()
			parentGone = nil
		case caught := <-s.caught:
			if caught != unix.SIGPIPE && !isFromTerminal(caught) {
				_ = to.Signal(caught) // it may have ended
			}
		}
	}
}

// isFromTerminal reports whether a key may have sent the signal, which has then reached the program too.
func isFromTerminal(caught os.Signal) bool {
	if caught != unix.SIGINT && caught != unix.SIGQUIT {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer closeDescriptors(terminal)
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(foreground) == unix.Getpgrp()
}

func superviseOutside(process *os.Process) (int, error) {
	signals := catchSignals()
	defer signals.stop()
	go signals.relay(plainProcess{process})
	state, err := process.Wait()
	if err != nil {
		return 0, err
	}
	status := state.Sys().(syscall.WaitStatus)
	if parent != nil {
		parent.tell(status)
	}
	return shellStatus(status), nil
}
