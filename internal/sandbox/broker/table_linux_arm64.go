package broker

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

var olderOpen []int32

// olderCalls are the calls that only some processors have.
func olderCalls() table {
	return table{unix.SYS_RENAMEAT: func(c *call) error { return c.rename(c.at(0), c.at(2), 0) }}
}
