package broker

import (
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"syscall"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

const (
	allow  = seccomp.ActionAllow
	notify = seccomp.ActionUserNotify
)

func fail(errno syscall.Errno) seccomp.Action { return seccomp.ActionErrno | seccomp.Action(errno) }

// test compares the low half of an operand, which is all that the kernel reads of an int.
type test struct {
	operand uint32
	how     bpf.JumpTest
	value   uint32
}

func is(operand, value uint32) test { return test{operand, bpf.JumpEqual, value} }

func hasAny(operand, bits uint32) test { return test{operand, bpf.JumpBitsSet, bits} }

// rule gives the action for a call that passes all its tests. Of a call's rules the first that applies wins.
type rule struct {
	action seccomp.Action
	tests  []test
}

func when(action seccomp.Action, tests ...test) rule { return rule{action, tests} }

// absent are the calls that would get round the broker, or reach what the host shares.
// Programs take ENOSYS for an older kernel, and use another way.
var absent = []int32{
	unix.SYS_OPENAT2, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_CLONE3, unix.SYS_SETNS,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_SYSLOG,
}

// The ioctl requests that x/sys/unix lacks.
const (
	setFileAttributes = 0x401c5820 // FS_IOC_FSSETXATTR
	setFileVersion    = 0x40087602 // FS_IOC_SETVERSION
	setSignalOwner    = 0x8901     // FIOSETOWN
)

// subvolumeRequests make, copy, remove and change the subvolumes of btrfs, through a folder that is only open for reading.
var subvolumeRequests = []uint32{0x50009401, 0x5000940e, 0x5000940f, 0x50009417, 0x50009418, 0x4008941a, 0x5000943f}

// Supported says whether the broker knows this processor's system calls.
func Supported() error {
	if architecture == 0 {
		return fmt.Errorf("the sandbox runs on amd64 and arm64, and this is %s", runtime.GOARCH)
	}
	return nil
}

func rules(abi int) map[int32][]rule {
	all := map[int32][]rule{}
	for number := range handlers {
		all[number] = []rule{when(notify)}
	}
	for _, number := range absent {
		all[number] = []rule{when(fail(unix.ENOSYS))}
	}
	all[unix.SYS_OPENAT] = []rule{when(allow, hasAny(2, unix.O_PATH)), when(notify)}
	for _, number := range olderOpen {
		all[number] = []rule{when(allow, hasAny(1, unix.O_PATH)), when(notify)}
	}
	for _, number := range []int32{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER,
	} {
		all[number] = []rule{when(allow, is(0, 0)), when(notify)}
	}
	// In a user namespace of its own, a program could give a file another name.
	all[unix.SYS_CLONE] = []rule{when(fail(unix.EPERM), hasAny(0, unix.CLONE_NEWUSER))}
	all[unix.SYS_UNSHARE] = all[unix.SYS_CLONE]
	all[unix.SYS_SECCOMP] = []rule{when(fail(unix.EBUSY), hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))}
	for _, request := range append([]uint32{
		unix.TIOCSTI, unix.TIOCLINUX, // typing into the terminal
		unix.FS_IOC_SETFLAGS, setFileAttributes, setFileVersion, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY,
		setSignalOwner, unix.SIOCSPGRP,
	}, subvolumeRequests...) {
		all[unix.SYS_IOCTL] = append(all[unix.SYS_IOCTL], when(fail(unix.EPERM), is(1, request)))
	}
	addSocketRules(all, abi)
	addSignalRules(all, abi)
	return all
}

func addSocketRules(all map[int32][]rule, abi int) {
	var sockets []rule
	if abi < cell.UnixSocketABI { // a datagram can be sent to a file with no connect
		const datagram, sequenced = unix.SOCK_DGRAM, unix.SOCK_SEQPACKET &^ unix.SOCK_STREAM
		sockets = []rule{
			when(allow, is(0, unix.AF_UNIX), hasAny(1, sequenced)),
			when(fail(unix.EACCES), is(0, unix.AF_UNIX), hasAny(1, datagram)),
		}
	}
	all[unix.SYS_SOCKET] = append(sockets,
		when(fail(unix.EPROTONOSUPPORT), is(2, unix.IPPROTO_MPTCP)),
		when(allow, is(0, unix.AF_UNIX)), when(allow, is(0, unix.AF_INET)), when(allow, is(0, unix.AF_INET6)),
		when(allow, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
		when(allow, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_SOCK_DIAG)),
		when(fail(unix.EAFNOSUPPORT)))
	all[unix.SYS_SOCKETPAIR] = all[unix.SYS_SOCKET]
}

func addSignalRules(all map[int32][]rule, abi int) {
	if abi >= cell.SignalScopeABI {
		for _, number := range []int32{
			unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_FCNTL,
		} {
			delete(all, number)
		}
		return
	}
	all[unix.SYS_PIDFD_SEND_SIGNAL] = []rule{when(fail(unix.ENOSYS))}
	all[unix.SYS_FCNTL] = []rule{when(notify, is(1, unix.F_SETOWN)), when(fail(unix.EINVAL), is(1, unix.F_SETOWN_EX))}
}

// Filter returns the seccomp program that sends a sandbox's calls to the broker,
// for a Landlock version. It allows the calls that it does not name, unless they
// are newer than it or belong to another processor.
func Filter(abi int) ([]byte, error) {
	const numberOffset, architectureOffset = 0, 4
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: architectureOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1},
		bpf.RetConstant{Val: uint32(fail(unix.ENOSYS))},
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: unix.SYS_MSEAL, SkipTrue: 1},
		bpf.RetConstant{Val: uint32(fail(unix.ENOSYS))},
	}
	p := seccomp.NewProgram()
	all := rules(abi)
	for _, number := range slices.Sorted(maps.Keys(all)) {
		nextCall := p.NewLabel()
		p.JmpIfTrue(bpf.JumpNotEqual, uint32(number), nextCall)
		assemble(&p, all[number])
		p.SetLabel(nextCall)
	}
	p.Ret(allow)
	body, err := p.Assemble()
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(append(program, body...))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// assemble writes the rules of one call. Every way through them returns.
func assemble(p *seccomp.Program, rules []rule) {
	for _, r := range rules {
		nextRule := p.NewLabel()
		for _, t := range r.tests {
			passed := p.NewLabel()
			p.LdLo(t.operand)
			p.JmpIf(t.how, t.value, passed, nextRule)
			p.SetLabel(passed)
		}
		p.Ret(r.action)
		if len(r.tests) == 0 {
			return
		}
		p.SetLabel(nextRule)
	}
	p.Ret(allow)
}
