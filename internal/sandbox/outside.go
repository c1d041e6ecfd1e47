package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"

	"github.com/knotrust/knotrust/internal/redact"
)

// RunOutside runs a command with no confinement, and passes signals on as [Run] does.
func RunOutside(c Command) (status int, err error) {
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Stdin = c.Stdin
	cmd.Stdout = c.Stdout
	cmd.Stderr = c.Stderr
	cmd.ExtraFiles = c.ExtraFiles
	if err := cmd.Start(); err != nil {
		return c.notStarted(errors.Unwrap(err)), nil
	}
	return superviseOutside(cmd.Process)
}

// notStarted says why a program could not be executed, and returns a shell's status for that.
func (c Command) notStarted(cause error) int {
	if errors.Is(cause, fs.ErrNotExist) || errors.Is(cause, exec.ErrNotFound) {
		fmt.Fprintf(c.Stderr, "knotrust: %s: command not found\n", redact.Visible(c.Argv[0]))
		return StatusNotFound
	}
	fmt.Fprintf(c.Stderr, "knotrust: %s: %v\n", redact.Visible(c.Argv[0]), cause)
	return StatusRefused
}
