package broker

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// kinship is what a process is to the sandbox.
type kinship int

const (
	stranger kinship = iota
	// neighbour runs in another sandbox of the workspace.
	neighbour
	member
)

// kinshipOf takes the id of a process or of a thread.
func (c *call) kinshipOf(id int) kinship {
	if id == int(c.thread) {
		return member
	}
	namespace := cell.NamespaceOf(id)
	if namespace == 0 || !c.Roster.Has(roster.Namespace, namespace) {
		return stranger
	}
	pid, err := statusField(c.readProc(id, "status"), "Tgid", 10)
	switch {
	case err != nil || c.Roster.Has(roster.Keeper, uint64(pid)):
		return stranger
	case namespace == c.Cell.Namespace:
		return member
	}
	return neighbour
}

// aboutNeighbours are the files in /proc that ps and pkill need.
var aboutNeighbours = []string{"", "cgroup", "cmdline", "comm", "stat", "statm", "status", "task"}

// splitProc takes apart a path below /proc/PID. pid is 0 for any other path.
func splitProc(clean string) (pid int, rest string) {
	below, inProc := strings.CutPrefix(clean, "/proc/")
	if !inProc {
		return 0, ""
	}
	first, rest, _ := strings.Cut(below, "/")
	pid, _ = strconv.Atoi(first)
	return pid, rest
}

// checkProc hides the processes outside the workspace's sandboxes.
func (c *call) checkProc(clean string) error {
	pid, rest := splitProc(clean)
	if pid == 0 {
		return nil
	}
	switch c.kinshipOf(pid) {
	case member:
		return nil
	case neighbour:
		if slices.Contains(aboutNeighbours, rest) {
			return nil
		}
		return unix.EACCES
	}
	return unix.ENOENT
}

// procLink stands in for the links of /proc that depend on who looks. It notes in
// p when a path ends in one of the program's own descriptors.
func (c *call) procLink(p *place, clean string, last bool) (string, error) {
	self, err := c.process()
	switch {
	case err != nil:
		return "", err
	case clean == "/proc/self":
		return strconv.Itoa(self), nil
	case clean == "/proc/thread-self":
		return strconv.Itoa(self) + "/task/" + strconv.Itoa(int(c.thread)), nil
	}
	pid, rest := splitProc(clean)
	if pid == self && last && path.Base(path.Dir(rest)) == "fd" && p.through < 0 {
		if fd, err := strconv.ParseInt(path.Base(rest), 10, 32); err == nil {
			p.through = int(fd)
		}
	}
	return "", c.checkProc(clean)
}

// statField returns a number from /proc/PID/stat, counted from the one after the program's name.
func (c *call) statField(pid, index int) int {
	text := c.readProc(pid, "stat")
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if index >= len(fields) {
		return 0
	}
	number, _ := strconv.Atoi(string(fields[index]))
	return number
}

// kill lets a program signal the processes of the workspace's sandboxes, and no others.
func (c *call) kill() error {
	target := c.integer(0)
	signal := syscall.Signal(c.integer(1))
	if target <= 0 {
		return c.killGroup(target, signal)
	}
	switch c.kinshipOf(target) {
	case member:
		return errProceed
	case neighbour:
		return unix.Kill(target, signal)
	}
	return refuseStranger(target)
}

func refuseStranger(id int) error {
	if _, err := unix.Getpgid(id); err != nil {
		return err
	}
	return unix.EPERM
}

// killGroup signals a process group one by one, since it may have processes outside.
func (c *call) killGroup(target int, signal syscall.Signal) error {
	self, err := c.process()
	if err != nil {
		return err
	}
	group := -target
	if target == 0 {
		if group, err = unix.Getpgid(self); err != nil {
			return err
		}
	}
	err = unix.ESRCH
	for _, pid := range cell.Processes() {
		its, _ := unix.Getpgid(pid)
		everyone := target == -1 && pid != self && c.kinshipOf(pid) == member
		if everyone || target != -1 && its == group && c.kinshipOf(pid) != stranger {
			if unix.Kill(pid, signal) == nil {
				err = nil
			}
		}
	}
	return err
}

// onMember lets a call go on if the operand at index names a process of this sandbox.
func onMember(index int) func(*call) error {
	return func(c *call) error {
		id := c.integer(index)
		switch {
		case id == 0 || id > 0 && c.kinshipOf(id) == member:
			return errProceed
		case id < 0:
			return unix.EPERM
		}
		return refuseStranger(id)
	}
}

// prioritise handles a call whose first operand says whether the second names one process.
func prioritise(oneProcess int) func(*call) error {
	return func(c *call) error {
		if c.integer(0) != oneProcess {
			return unix.EPERM
		}
		return onMember(1)(c)
	}
}
