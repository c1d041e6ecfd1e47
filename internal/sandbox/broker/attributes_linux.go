package broker

import (
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not judge a file's mode, owner, times or extended attributes,
// so none of these calls ever goes on to the kernel.

// subject is the file whose attributes a call changes: a path, or with no address the descriptor dir.
type subject struct {
	name
	flags int
}

func byPath(address uint64, flags int) subject { return subject{name{unix.AT_FDCWD, address}, flags} }

func byDescriptor(fd int) subject { return subject{name: name{dir: fd}} }

// touch judges a change of attributes, and has it made through a descriptor of the file.
func (c *call) touch(s subject, do func(file int, kind FileType) error) error {
	if s.address == 0 {
		return c.touchHeld(s.dir, do)
	}
	if err := c.exclude(unix.LOCK_SH); err != nil {
		return err
	}
	text, err := c.text(s.address)
	if err != nil {
		return err
	}
	if text == "" && s.flags&unix.AT_EMPTY_PATH != 0 {
		if s.dir != unix.AT_FDCWD {
			return c.touchHeld(s.dir, do)
		}
		text = "."
	}
	if text, err = c.absolute(s.dir, text); err != nil {
		return err
	}
	p, err := c.lookUp(text, s.flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	switch {
	case p.through >= 0:
		return c.touchHeld(p.through, do)
	case err != nil:
		return err
	case !p.exists:
		return unix.ENOENT
	}
	return c.change(func() error { return do(p.file, p.Type) }, Change{p.Path, Touch})
}

// touchHeld judges one of the program's descriptors by the name that its file has now.
func (c *call) touchHeld(fd int, do func(file int, kind FileType) error) error {
	held, err := c.descriptor(fd)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(held, &stat); err != nil {
		return err
	}
	flags, err := unix.FcntlInt(uintptr(held), unix.F_GETFL, 0)
	if err == nil && landlocked(flags) && typeOf(stat.Mode) == Regular { // it was judged when it was opened for writing
		return do(held, Regular)
	}
	if err := c.exclude(unix.LOCK_SH); err != nil {
		return err
	}
	text, err := c.readLink(c.descriptors, strconv.Itoa(held))
	if err != nil {
		return err
	}
	if stat.Nlink == 0 || !strings.HasPrefix(text, "/") { // it is in no folder
		return do(held, typeOf(stat.Mode))
	}
	p, err := c.resolve(text, false)
	if err != nil || !p.exists || p.File != (FileID{widen(stat.Dev), stat.Ino}) {
		return unix.EPERM
	}
	return c.change(func() error { return do(p.file, p.Type) }, Change{p.Path, Touch})
}

// widen takes a number whose size differs between processors.
func widen[N uint32 | uint64](number N) uint64 { return uint64(number) }

func (c *call) chmod(s subject, mode uint32) error {
	return c.touch(s, func(file int, kind FileType) error {
		if kind == Symlink {
			return unix.EOPNOTSUPP
		}
		if kind != Folder {
			mode &= permissions
		}
		return unix.Chmod(throughProc(file), mode)
	})
}

func (c *call) chown(s subject, user, group int) error {
	return c.touch(s, func(file int, _ FileType) error { return unix.Fchownat(file, "", user, group, unix.AT_EMPTY_PATH) })
}

// timeUnit says how a call gives its two times.
type timeUnit int

const (
	wholeSeconds timeUnit = iota
	microseconds
	nanoseconds
)

func (c *call) setTimes(s subject, address uint64, unit timeUnit) error {
	times, err := c.times(address, unit)
	if err != nil {
		return err
	}
	return c.touch(s, func(file int, _ FileType) error { return unix.UtimesNanoAt(file, "", times, unix.AT_EMPTY_PATH) })
}

// times returns nil, which stands for the present, if there is no address.
func (c *call) times(address uint64, unit timeUnit) ([]unix.Timespec, error) {
	if address == 0 {
		return nil, nil
	}
	times := make([]unix.Timespec, 2)
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&times[0])), 2*unsafe.Sizeof(times[0]))
	if unit == wholeSeconds { // two numbers, where the others have two pairs
		err := c.copyIn(raw[:len(raw)/2], address)
		return []unix.Timespec{{Sec: times[0].Sec}, {Sec: times[0].Nsec}}, err
	}
	err := c.copyIn(raw, address)
	if unit == microseconds {
		times[0].Nsec *= 1000
		times[1].Nsec *= 1000
	}
	return times, err
}

// attribute returns the name of an extended attribute that confers no privilege.
func (c *call) attribute(address uint64) (string, error) {
	text, err := c.text(address)
	if err == nil && !strings.HasPrefix(text, "user.") && !strings.HasPrefix(text, "system.posix_acl_") {
		return "", unix.EOPNOTSUPP
	}
	return text, err
}

// setAttribute takes the name, value, size and flags from the operands after the first.
func (c *call) setAttribute(s subject) error {
	const maxValue = 64 << 10
	attribute, err := c.attribute(c.operand[1])
	if err != nil {
		return err
	}
	if c.operand[3] > maxValue {
		return unix.E2BIG
	}
	value := make([]byte, c.operand[3])
	if err := c.copyIn(value, c.operand[2]); err != nil {
		return err
	}
	return c.touch(s, func(file int, _ FileType) error {
		return unix.Setxattr(throughProc(file), attribute, value, c.integer(4))
	})
}

func (c *call) removeAttribute(s subject) error {
	attribute, err := c.attribute(c.operand[1])
	if err != nil {
		return err
	}
	return c.touch(s, func(file int, _ FileType) error { return unix.Removexattr(throughProc(file), attribute) })
}
