package broker

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

// olderOpen is open(2), where there is one.
var olderOpen = []int32{unix.SYS_OPEN}

// olderCalls are the calls that only this processor has.
func olderCalls() table {
	const creat = unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC
	return table{
		unix.SYS_OPEN:     func(c *call) error { return c.open(c.here(0), c.integer(1), c.mode(2)) },
		unix.SYS_CREAT:    func(c *call) error { return c.open(c.here(0), creat, c.mode(1)) },
		unix.SYS_MKDIR:    func(c *call) error { return c.mkdir(c.here(0), c.mode(1)) },
		unix.SYS_MKNOD:    func(c *call) error { return c.mknod(c.here(0), c.mode(1)) },
		unix.SYS_SYMLINK:  func(c *call) error { return c.symlink(c.operand[0], c.here(1)) },
		unix.SYS_UNLINK:   func(c *call) error { return c.unlink(c.here(0), 0) },
		unix.SYS_RMDIR:    func(c *call) error { return c.unlink(c.here(0), unix.AT_REMOVEDIR) },
		unix.SYS_LINK:     func(c *call) error { return c.link(c.here(0), c.here(1), 0) },
		unix.SYS_RENAME:   func(c *call) error { return c.rename(c.here(0), c.here(1), 0) },
		unix.SYS_RENAMEAT: func(c *call) error { return c.rename(c.at(0), c.at(2), 0) },
		unix.SYS_CHMOD:    func(c *call) error { return c.chmod(byPath(c.operand[0], 0), c.mode(1)) },
		unix.SYS_CHOWN:    func(c *call) error { return c.chown(byPath(c.operand[0], 0), c.integer(1), c.integer(2)) },
		unix.SYS_LCHOWN: func(c *call) error {
			return c.chown(byPath(c.operand[0], unix.AT_SYMLINK_NOFOLLOW), c.integer(1), c.integer(2))
		},
		unix.SYS_UTIME:     func(c *call) error { return c.setTimes(byPath(c.operand[0], 0), c.operand[1], wholeSeconds) },
		unix.SYS_UTIMES:    func(c *call) error { return c.setTimes(byPath(c.operand[0], 0), c.operand[1], microseconds) },
		unix.SYS_FUTIMESAT: func(c *call) error { return c.setTimes(subject{c.at(0), 0}, c.operand[2], microseconds) },
		unix.SYS_USELIB:    func(*call) error { return unix.ENOSYS },
	}
}
