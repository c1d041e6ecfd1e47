package sandbox

import (
	"cmp"
	"os"
	"sync"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// Standby is a sandbox that starts up while its command is judged. It holds the command's streams.
type Standby struct {
	starting sync.WaitGroup
	cell     *cell.Cell
	err      error
}

// Prepare begins to start a sandbox, for a command that may not come to run in it.
func Prepare(c Command) *Standby {
	s := &Standby{}
	s.starting.Go(func() {
		if s.cell, s.err = startCell(c); s.err == nil {
			s.err = cmp.Or(broker.Supported(), s.cell.Supported())
		}
	})
	return s
}

// Available is [Available], as this sandbox has found it.
func (s *Standby) Available() error {
	s.starting.Wait()
	return s.err
}

// take hands the cell over, if there is one.
func (s *Standby) take() (*cell.Cell, error) {
	err := s.Available()
	taken := s.cell
	s.cell = nil
	return taken, err
}

// Close ends the sandbox, unless a command has taken it.
func (s *Standby) Close() {
	if unused, _ := s.take(); unused != nil {
		unused.Close()
	}
}

func startCell(c Command) (*cell.Cell, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return cell.Start(append([]*os.File{cmp.Or(c.Stdin, null), cmp.Or(c.Stdout, null), cmp.Or(c.Stderr, null)}, c.ExtraFiles...))
}
