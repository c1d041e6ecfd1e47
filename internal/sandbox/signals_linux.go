package sandbox

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/knotrust/knotrust/internal/sandbox/front"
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

func catchSignals() caughtSignals { return caughtSignals{front.CatchSignals(), make(chan struct{})} }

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
			if front.ShouldPass(caught) {
				_ = to.Signal(caught) // it may have ended
			}
		}
	}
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
	return front.ShellStatus(status), nil
}
