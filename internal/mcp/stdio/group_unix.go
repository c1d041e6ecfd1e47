//go:build unix

package stdio

import (
	"io"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is a server with its descendants: a process group.
type group struct {
	cmd    *exec.Cmd
	id     int
	killed sync.Once // afterwards the id may be another's
}

func startGroup(cmd *exec.Cmd) (Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{cmd: cmd, id: cmd.Process.Pid}
	g.guard()
	return g, nil
}

// guard adds a shell to the group that kills it once the relay's end of a pipe is
// closed, as it is even if the relay is killed outright. If that cannot start, as
// in a container with no shell, the group still ends in every other case.
func (g *group) guard() {
	sh := exec.Command("/bin/sh", "-c", `trap "" TERM; read _; kill -9 0`, "knotrust-guard")
	sh.Env = []string{}
	sh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if _, err := sh.StdinPipe(); err == nil && sh.Start() == nil {
		go func() { _ = sh.Wait() }() // this keeps the pipe open until the group ends
	}
}

// A signal fails only when no one is left to get it.
func (g *group) Terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) Kill()      { g.killed.Do(func() { _ = syscall.Kill(-g.id, syscall.SIGKILL) }) }

// hungUp reports, without reading, that the other end of a pipe or socket is closed.
func hungUp(r io.Reader) bool {
	file, ok := r.(syscall.Conn)
	if !ok {
		return false
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return false
	}
	fds := []unix.PollFd{{Events: unix.POLLIN}}
	err = conn.Control(func(fd uintptr) {
		fds[0].Fd = int32(fd)
		_, _ = unix.Poll(fds, 0) // a failure leaves Revents empty
	})
	return err == nil && fds[0].Revents&unix.POLLHUP != 0
}
