//go:build !linux

package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/knotrust/knotrust/internal/gate"
)

var errUnsupported = fmt.Errorf("the sandbox needs Linux, and this is %s; run the agent in a Linux virtual machine for it", runtime.GOOS)

// Available says why this machine cannot contain a program.
func Available() error { return errUnsupported }

// Probe is [Available].
func Probe() error { return errUnsupported }

// Fork does nothing here.
func Fork() error { return nil }

// InheritedFiles returns nothing here.
func InheritedFiles() []*os.File { return nil }

// Standby is a sandbox that starts up while its command is judged. There is none on this system.
type Standby struct{}

// Prepare starts nothing.
func Prepare(Command) *Standby { return &Standby{} }

// Available is [Available].
func (*Standby) Available() error { return errUnsupported }

// Close does nothing.
func (*Standby) Close() {}

// Process is a program in the sandbox. There is none on this system.
type Process struct{}

// Start fails.
func Start(context.Context, *gate.Gate, Warrant, Command) (*Process, error) {
	return nil, errUnsupported
}

// Wait fails.
func (*Process) Wait() (status int, err error) { return 0, errUnsupported }

// Signal fails.
func (*Process) Signal(os.Signal) error { return errUnsupported }

// Admit does nothing.
func (*Process) Admit(Warrant) (end func()) { return func() {} }

// Kill does nothing.
func (*Process) Kill() {}

func run(context.Context, *gate.Gate, Warrant, Command) (int, error) { return 0, errUnsupported }

func superviseOutside(process *os.Process) (int, error) {
	state, err := process.Wait()
	if err != nil {
		return 0, err
	}
	return state.ExitCode(), nil
}
