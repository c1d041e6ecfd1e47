//go:build unix

package mcp

import (
	"io"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is a server with its descendants: a process group.
type group struct {
	id     int
	killed sync.Once // afterwards the id may be another's
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &group{id: cmd.Process.Pid}, nil
}

// A signal fails only when no one is left to get it.
func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) kill()      { g.killed.Do(func() { _ = syscall.Kill(-g.id, syscall.SIGKILL) }) }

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
