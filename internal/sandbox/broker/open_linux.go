package broker

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// temporary is the bit that O_TMPFILE adds to O_DIRECTORY.
	temporary = unix.O_TMPFILE &^ unix.O_DIRECTORY
	// permissions leaves out the bits that would give a file's runner its owner's rights.
	permissions = 0o1777
	// plainFlags are those of an open that does nothing but read.
	plainFlags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_DIRECTORY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_LARGEFILE
)

func reads(flags int) bool { return flags&unix.O_ACCMODE != unix.O_WRONLY }

func writes(flags int) bool { return flags&unix.O_ACCMODE != unix.O_RDONLY || flags&unix.O_TRUNC != 0 }

// landlocked reports whether Landlock would refuse such an open of every file that is judged.
func landlocked(flags int) bool {
	return flags&unix.O_ACCMODE == unix.O_WRONLY || flags&unix.O_ACCMODE == unix.O_RDWR
}

func (c *call) open(n name, flags int, mode uint32) error {
	c.openFlags = flags
	c.onlyReads = flags&^plainFlags == 0
	if writes(flags) || flags&unix.O_CREAT != 0 {
		if err := c.exclude(unix.LOCK_SH); err != nil {
			return err
		}
	}
	text, err := c.text(n.address)
	if err != nil {
		return err
	}
	if content, replaced := c.Files[text]; replaced && !writes(flags) {
		return c.give(standIn(content))
	}
	if text, err = c.absolute(n.dir, text); err != nil {
		return err
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	for attempt := 0; ; attempt++ {
		p, err := c.lookUp(text, flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive)
		if p.through >= 0 && c.reopenHeld(p.through, flags) {
			return nil
		}
		if err == nil {
			err = c.openPlace(p, flags, mode)
		}
		lostRace := errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0
		if !lostRace || attempt == 3 {
			return err
		}
	}
}

// reopenHeld opens anew what the program already has open in that way.
func (c *call) reopenHeld(fd, flags int) bool {
	held, err := c.descriptor(fd)
	if err != nil {
		return false
	}
	has, err := unix.FcntlInt(uintptr(held), unix.F_GETFL, 0)
	if err != nil || has&unix.O_PATH != 0 || has&unix.O_ACCMODE == unix.O_ACCMODE || flags&temporary != 0 {
		return false
	}
	if reads(flags) && !reads(has) || writes(flags) && !writes(has) {
		return false
	}
	return c.reopen(held, flags, true) == nil
}

func (c *call) reopen(file, flags int, mayBlock bool) error {
	if mayBlock {
		c.mayBlock()
		_ = unix.Flock(c.lock, unix.LOCK_UN)
	}
	flags = flags&^(unix.O_CREAT|unix.O_NOFOLLOW) | unix.O_CLOEXEC | unix.O_NOCTTY
	return c.give(unix.Openat(c.descriptors, strconv.Itoa(file), flags, 0))
}

func (c *call) openPlace(p *place, flags int, mode uint32) error {
	switch {
	case landlocked(flags) && c.plannedZone(p.Real).Access >= Direct:
		return errProceed
	case flags&temporary != 0: // a file with no name cannot be judged, and programs know another way
		return unix.EOPNOTSUPP
	case !p.exists && flags&unix.O_CREAT == 0:
		return c.supply(p, flags)
	case !p.exists:
		return c.create(p, flags, mode)
	case flags&unix.O_CREAT != 0 && flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case flags&unix.O_DIRECTORY != 0 && p.Type != Folder:
		return unix.ENOTDIR
	case p.Type == Symlink:
		return unix.ELOOP
	case p.Type == Folder && (writes(flags) || flags&unix.O_CREAT != 0):
		return unix.EISDIR
	case p.Real == "/dev/tty":
		return c.openTerminal(p, flags)
	}
	if reads(flags) {
		reading := c.read(p)
		if reading.StandIn != nil && !writes(flags) {
			return c.give(standIn(reading.StandIn))
		}
		if reading.Copy != "" && !writes(flags) {
			return c.give(unix.Open(reading.Copy, unix.O_RDONLY|unix.O_CLOEXEC, 0))
		}
		if !reading.Allowed {
			return unix.EACCES
		}
	}
	if p.ready && p.Type != Special {
		return c.giveReady(p.file, flags)
	}
	reopen := func() error { return c.reopen(p.file, flags, p.mode&unix.S_IFMT == unix.S_IFIFO) }
	if !writes(flags) {
		return reopen()
	}
	return c.change(reopen, Change{p.Path, Overwrite})
}

// giveReady makes a file that [call.reach] has opened for reading the call's result.
func (c *call) giveReady(file, flags int) error {
	if _, err := unix.FcntlInt(uintptr(file), unix.F_SETFL, flags); err != nil {
		return err
	}
	c.held = slices.DeleteFunc(c.held, func(fd int) bool { return fd == file })
	return c.give(file, nil)
}

// supply answers an open of a file that does not exist.
func (c *call) supply(p *place, flags int) error {
	if writes(flags) || c.plannedZone(p.Real).Access != Judged {
		return unix.ENOENT
	}
	content := c.Policy.Supply(Read{Path: p.Path, Thread: int(c.thread)})
	if content == nil {
		return unix.ENOENT
	}
	return c.give(standIn(content))
}

// read judges the reading of a file that exists.
func (c *call) read(p *place) Reading {
	public := p.mode&unix.S_IROTH != 0
	if strings.HasPrefix(p.Real, "/proc/") || p.Real == "/proc" {
		pid, _ := splitProc(p.Real)
		return Reading{Allowed: public || pid != 0}
	}
	if access := c.accessTo(p); access != Judged && access != Cached {
		return Reading{Allowed: true}
	}
	return c.Policy.Read(Read{Path: p.Path, Public: public, Thread: int(c.thread)})
}

func (c *call) create(p *place, flags int, mode uint32) error {
	if p.wantsFolder {
		return unix.EISDIR
	}
	return c.makeEntry(p, Regular, func(dir int, base string) error {
		return c.give(unix.Openat(dir, base, flags|unix.O_EXCL|unix.O_CLOEXEC|unix.O_NOCTTY, mode&permissions))
	})
}

// openTerminal opens the program's controlling terminal, which need not be the broker's.
func (c *call) openTerminal(p *place, flags int) error {
	const terminalField = 4
	theirs, _ := unix.Getsid(int(c.thread))
	ours, _ := unix.Getsid(0)
	if theirs == ours {
		return c.reopen(p.file, flags, false)
	}
	device := uint64(c.statField(int(c.thread), terminalField))
	file, err := c.openExactly("/dev/pts/" + strconv.Itoa(int(unix.Minor(device))))
	if device == 0 || err != nil {
		return unix.ENXIO
	}
	return c.reopen(file, flags, false)
}

// standIn returns a file in memory that can only be read.
func standIn(content []byte) (int, error) {
	fd, err := unix.MemfdCreate("knotrust", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeAll(fd)
	if _, err := unix.Write(fd, content); err != nil {
		return -1, err
	}
	return unix.Open(throughProc(fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func (c *call) truncate(n name, length int64) error {
	p, err := c.locateToChange(n, true)
	switch {
	case err != nil:
		return err
	case !p.exists:
		return unix.ENOENT
	}
	return c.change(func() error { return unix.Truncate(throughProc(p.file), length) }, Change{p.Path, Overwrite})
}
