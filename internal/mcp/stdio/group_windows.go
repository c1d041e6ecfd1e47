package stdio

import (
	"errors"
	"io"
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a server with its descendants: a job that ends when its handle is
// closed, as it is when the relay dies.
type group struct {
	cmd    *exec.Cmd
	job    windows.Handle
	killed sync.Once
}

func startGroup(cmd *exec.Cmd) (Process, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{cmd: cmd, job: job}
	if err := g.start(cmd); err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var joinErr error
	err = cmd.Process.WithHandle(func(h uintptr) { joinErr = windows.AssignProcessToJobObject(g.job, windows.Handle(h)) })
	if err := errors.Join(err, joinErr); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return nil
}

// Terminate kills, for Windows has no gentler way.
func (g *group) Terminate() { g.Kill() }
func (g *group) Kill()      { g.killed.Do(func() { _ = windows.CloseHandle(g.job) }) }

// hungUp cannot tell here without reading.
func hungUp(io.Reader) bool { return false }
