package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/front"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// Probe starts a shell in a sandbox that shows only the system, and checks that
// the broker is asked. Its error says how to mend the machine.
func Probe() error {
	if err := Available(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "knotrust-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	members, err := roster.Open(filepath.Join(scratch, "roster"))
	if err != nil {
		return err
	}
	defer members.Close()
	c, err := startCell(Command{})
	if err != nil {
		return err
	}
	defer c.Close()
	tree := newLayout()
	tree.showSystem(Command{})
	mounts, zones := tree.settle()
	abi, abiErr := cell.ABI()
	filter, err := broker.Filter(abi)
	if err := errors.Join(abiErr, err); err != nil {
		return err
	}
	const line = ": </bin/sh && : >/dev/null && ! (: >/probe)"
	handles, err := c.Launch(cell.Plan{Mounts: mounts, Filter: filter, ABI: abi, Argv: []string{"/bin/sh", "-c", line}, Dir: "/"})
	if err != nil {
		return fmt.Errorf("the sandbox did not start: %w", err)
	}
	defer closeDescriptors(handles.Relay, handles.Resolver)
	err = broker.Serve(broker.Config{
		Cell: c, Listener: handles.Listener, Root: handles.Root, Zones: zones,
		Policy: onlyReads{}, Roster: members, MoveLock: filepath.Join(scratch, "moves"),
	})
	if err != nil {
		return err
	}
	if status, _ := c.Wait(); status != 0 {
		return fmt.Errorf("a shell in the sandbox ended with status %d; a security module may hide its calls", front.ShellStatus(status))
	}
	return nil
}

type onlyReads struct{}

func (onlyReads) Read(broker.Read) broker.Reading  { return broker.Reading{Allowed: true} }
func (onlyReads) Supply(broker.Read) []byte        { return nil }
func (onlyReads) Permit(int, []broker.Change) bool { return false }
func (onlyReads) Changed([]broker.Change)          {}
func (onlyReads) RefusedSocket(string)             {}
func (onlyReads) Redirect([]broker.Change, time.Duration) (func(), error) {
	return nil, os.ErrPermission
}
