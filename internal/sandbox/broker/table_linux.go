package broker

import (
	"maps"

	"golang.org/x/sys/unix"
)

// table gives the handler of each system call, by its number.
type table map[int32]func(*call) error

// here returns the path in an operand, which starts at the working folder.
func (c *call) here(i int) name { return name{unix.AT_FDCWD, c.operand[i]} }

// at returns the path in the operand after a folder's descriptor.
func (c *call) at(i int) name { return name{c.integer(i), c.operand[i+1]} }

func (c *call) mode(i int) uint32 { return uint32(uint16(c.operand[i])) }

const ioPriorityOfProcess = 1

// handlers has every call that the filter may send to the broker.
var handlers table

func init() {
	const noFollow = unix.AT_SYMLINK_NOFOLLOW
	handlers = table{
		unix.SYS_OPENAT:    func(c *call) error { return c.open(c.at(0), c.integer(2), c.mode(3)) },
		unix.SYS_TRUNCATE:  func(c *call) error { return c.truncate(c.here(0), int64(c.operand[1])) },
		unix.SYS_MKDIRAT:   func(c *call) error { return c.mkdir(c.at(0), c.mode(2)) },
		unix.SYS_MKNODAT:   func(c *call) error { return c.mknod(c.at(0), c.mode(2)) },
		unix.SYS_SYMLINKAT: func(c *call) error { return c.symlink(c.operand[0], c.at(1)) },
		unix.SYS_UNLINKAT:  func(c *call) error { return c.unlink(c.at(0), c.integer(2)) },
		unix.SYS_LINKAT:    func(c *call) error { return c.link(c.at(0), c.at(2), c.integer(4)) },
		unix.SYS_RENAMEAT2: func(c *call) error { return c.rename(c.at(0), c.at(2), c.integer(4)) },

		unix.SYS_FCHMOD:       func(c *call) error { return c.chmod(byDescriptor(c.integer(0)), c.mode(1)) },
		unix.SYS_FCHMODAT:     func(c *call) error { return c.chmod(subject{c.at(0), 0}, c.mode(2)) },
		unix.SYS_FCHMODAT2:    func(c *call) error { return c.chmod(subject{c.at(0), c.integer(3)}, c.mode(2)) },
		unix.SYS_FCHOWN:       func(c *call) error { return c.chown(byDescriptor(c.integer(0)), c.integer(1), c.integer(2)) },
		unix.SYS_FCHOWNAT:     func(c *call) error { return c.chown(subject{c.at(0), c.integer(4)}, c.integer(2), c.integer(3)) },
		unix.SYS_UTIMENSAT:    func(c *call) error { return c.setTimes(subject{c.at(0), c.integer(3)}, c.operand[2], nanoseconds) },
		unix.SYS_SETXATTR:     func(c *call) error { return c.setAttribute(byPath(c.operand[0], 0)) },
		unix.SYS_LSETXATTR:    func(c *call) error { return c.setAttribute(byPath(c.operand[0], noFollow)) },
		unix.SYS_FSETXATTR:    func(c *call) error { return c.setAttribute(byDescriptor(c.integer(0))) },
		unix.SYS_REMOVEXATTR:  func(c *call) error { return c.removeAttribute(byPath(c.operand[0], 0)) },
		unix.SYS_LREMOVEXATTR: func(c *call) error { return c.removeAttribute(byPath(c.operand[0], noFollow)) },
		unix.SYS_FREMOVEXATTR: func(c *call) error { return c.removeAttribute(byDescriptor(c.integer(0))) },

		unix.SYS_CONNECT: (*call).connect,
		unix.SYS_BIND:    (*call).bind,
		unix.SYS_LISTEN:  (*call).listen,

		unix.SYS_KILL:               (*call).kill,
		unix.SYS_TKILL:              onMember(0),
		unix.SYS_TGKILL:             onMember(0),
		unix.SYS_RT_SIGQUEUEINFO:    onMember(0),
		unix.SYS_RT_TGSIGQUEUEINFO:  onMember(0),
		unix.SYS_FCNTL:              onMember(2), // only F_SETOWN comes here
		unix.SYS_PRLIMIT64:          onMember(0),
		unix.SYS_SCHED_SETAFFINITY:  onMember(0),
		unix.SYS_SCHED_SETATTR:      onMember(0),
		unix.SYS_SCHED_SETPARAM:     onMember(0),
		unix.SYS_SCHED_SETSCHEDULER: onMember(0),
		unix.SYS_SETPRIORITY:        prioritise(unix.PRIO_PROCESS),
		unix.SYS_IOPRIO_SET:         prioritise(ioPriorityOfProcess),
	}
	maps.Copy(handlers, olderCalls())
}
