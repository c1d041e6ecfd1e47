//go:build amd64 || arm64

package broker

import (
	"encoding/binary"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs the filter on a call. The interpreter reads big-endian words.
func verdict(t *testing.T, abi int, processor, number uint32, operands ...uint64) seccomp.Action {
	text, err := Filter(abi)
	must(t, err)
	raw := make([]bpf.RawInstruction, len(text)/unix.SizeofSockFilter)
	_, err = binary.Decode(text, binary.NativeEndian, raw)
	must(t, err)
	program, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(program)
	must(t, err)
	words := []uint32{number, processor, 0, 0}
	for _, operand := range append(operands, make([]uint64, 6)...) {
		words = append(words, uint32(operand), uint32(operand>>32))
	}
	data, err := binary.Append(nil, binary.BigEndian, words)
	must(t, err)
	action, err := machine.Run(data)
	must(t, err)
	return seccomp.Action(action)
}

func TestFilter(t *testing.T) {
	const high = 1 << 32
	for name, c := range map[string]struct {
		abi      int
		number   uint32
		operands []uint64
		want     seccomp.Action
	}{
		"read":                  {11, unix.SYS_READ, nil, allow},
		"open to read":          {11, unix.SYS_OPENAT, nil, notify},
		"open a path":           {11, unix.SYS_OPENAT, []uint64{0, 0, unix.O_PATH}, allow},
		"a flag in unread bits": {11, unix.SYS_OPENAT, []uint64{0, 0, unix.O_PATH * high}, notify},
		"typing, disguised":     {11, unix.SYS_IOCTL, []uint64{0, high | unix.TIOCSTI}, fail(unix.EPERM)},
		"another ioctl":         {11, unix.SYS_IOCTL, []uint64{0, unix.TCGETS}, allow},
		"a newer call":          {11, unix.SYS_SETXATTRAT, nil, fail(unix.ENOSYS)},
		"an x32 call":           {11, 1<<30 | unix.SYS_OPENAT, nil, fail(unix.ENOSYS)},
		"a second listener":     {11, unix.SYS_SECCOMP, []uint64{1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}, fail(unix.EBUSY)},
		"a hypervisor socket":   {11, unix.SYS_SOCKET, []uint64{unix.AF_VSOCK, unix.SOCK_STREAM}, fail(unix.EAFNOSUPPORT)},
		"datagrams":             {9, unix.SYS_SOCKETPAIR, []uint64{unix.AF_UNIX, unix.SOCK_DGRAM}, allow},
		"old datagrams":         {8, unix.SYS_SOCKETPAIR, []uint64{unix.AF_UNIX, unix.SOCK_DGRAM | unix.SOCK_CLOEXEC}, fail(unix.EACCES)},
		"old raw datagrams":     {8, unix.SYS_SOCKET, []uint64{unix.AF_UNIX, unix.SOCK_RAW}, fail(unix.EACCES)},
		"old packets":           {8, unix.SYS_SOCKET, []uint64{unix.AF_UNIX, unix.SOCK_SEQPACKET}, allow},
		"a thread's signal":     {6, unix.SYS_TGKILL, nil, allow},
		"an old thread signal":  {5, unix.SYS_TGKILL, nil, notify},
		"an old signal owner":   {5, unix.SYS_FCNTL, []uint64{0, unix.F_SETOWN}, notify},
	} {
		if got := verdict(t, c.abi, architecture, c.number, c.operands...); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, uint32(got), uint32(c.want))
		}
	}
	if got := verdict(t, 11, unix.AUDIT_ARCH_I386, 5); got != fail(unix.ENOSYS) {
		t.Errorf("another processor's call gives %#x", uint32(got))
	}
}
