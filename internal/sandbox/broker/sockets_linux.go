package broker

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// socket is a copy of one of the program's sockets.
type socket struct{ fd, family, kind int }

func (s socket) isTCP() bool {
	return s.kind == unix.SOCK_STREAM && (s.family == unix.AF_INET || s.family == unix.AF_INET6)
}

// waits reports whether connecting the socket can take long.
func (s socket) waits() bool {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	return s.kind != unix.SOCK_DGRAM && flags&unix.O_NONBLOCK == 0
}

// socket returns the call's first operand.
func (c *call) socket() (s socket, err error) {
	if s.fd, err = c.descriptor(c.integer(0)); err != nil {
		return s, err
	}
	if s.family, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil {
		return s, err
	}
	s.kind, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return s, err
}

// address is a struct sockaddr, at least as long as its family.
type address []byte

// address returns the call's second and third operands.
func (c *call) address() (address, error) {
	const longest = 128
	size := c.integer(2)
	if size < 2 || size > longest {
		return nil, unix.EINVAL
	}
	a := make(address, size)
	return a, c.copyIn(a, c.operand[1])
}

func (a address) family() int { return int(binary.NativeEndian.Uint16(a)) }

// path returns the file that a Unix address names, or "".
func (a address) path() string {
	if a.family() != unix.AF_UNIX {
		return ""
	}
	text, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(text)
}

func (a address) internet() (to netip.AddrPort, ok bool) {
	var host netip.Addr
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		host = netip.AddrFrom4([4]byte(a[4:8]))
	case a.family() == unix.AF_INET6 && len(a) >= 24:
		host = netip.AddrFrom16([16]byte(a[8:24]))
	default:
		return to, false
	}
	return netip.AddrPortFrom(host.Unmap(), binary.BigEndian.Uint16(a[2:])), true
}

// connect never goes on to the kernel: an older Landlock would let it reach a socket of the host.
func (c *call) connect() error {
	s, err := c.socket()
	if err != nil {
		return err
	}
	a, err := c.address()
	if err != nil {
		return err
	}
	if s.waits() {
		c.mayBlock()
	}
	if to, ok := a.internet(); ok && s.isTCP() {
		return c.Network.Connect(s.fd, to, c.mayBlock)
	}
	if a.path() != "" {
		return c.connectToFile(s, a.path())
	}
	// Any other address lies in the sandbox's own network.
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(s.fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)))
	if errno != 0 {
		return errno
	}
	return nil
}

func (c *call) connectToFile(s socket, text string) error {
	text, err := c.absolute(unix.AT_FDCWD, text)
	if err != nil {
		return err
	}
	p, err := c.resolve(text, true)
	switch {
	case err != nil:
		return err
	case !p.exists:
		return unix.ENOENT
	case p.mode&unix.S_IFMT != unix.S_IFSOCK:
		return unix.ECONNREFUSED
	}
	access := c.zone(p.Real).Access
	if access != Private && access != Direct && !c.Roster.Has(roster.Socket, socketNumber(p)) {
		c.Policy.RefusedSocket(p.Real)
		return unix.ECONNREFUSED // as for one that nobody serves, which it may well be
	}
	return unix.Connect(s.fd, &unix.SockaddrUnix{Name: throughProc(p.file)})
}

func socketNumber(p *place) uint64 { return roster.SocketNumber(p.File.Device, p.File.Inode) }

// bind leaves to the kernel every address but a file that is judged, which Landlock would refuse.
func (c *call) bind() error {
	a, err := c.address()
	if err != nil || a.path() == "" {
		return errProceed
	}
	s, err := c.socket()
	if err != nil {
		return err
	}
	if err := c.exclude(unix.LOCK_EX); err != nil { // the keeper looks the name up again
		return err
	}
	text, err := c.absolute(unix.AT_FDCWD, a.path())
	if err != nil {
		return err
	}
	p, err := c.resolve(text, false)
	switch {
	case err != nil:
		return err
	case c.zone(p.Real).Access >= Direct:
		return errProceed
	case p.exists:
		return unix.EADDRINUSE
	}
	return c.makeEntry(p, Special, func(dir int, base string) error {
		if strings.HasPrefix(a.path(), "/") && len(p.Real) < len(unix.RawSockaddrUnix{}.Path) {
			base = p.Real // so that the socket knows its whole name
		}
		return c.bindAs(s, p, dir, base)
	})
}

func (c *call) bindAs(s socket, p *place, dir int, text string) error {
	umask, err := c.own("Umask", 8)
	if err != nil {
		return err
	}
	if strings.HasPrefix(text, "@") { // which would ask for an abstract name
		text = "./" + text
	}
	if err := c.Cell.Bind(s.fd, dir, text, umask); err != nil {
		return err
	}
	if err := c.look(p); err != nil {
		return err
	}
	pin, err := unix.FcntlInt(uintptr(p.file), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sockets = append(c.sockets, pin)
	return c.Roster.Add(roster.Socket, socketNumber(p))
}

// listen tells the network of a new TCP server. Listening is harmless in itself.
func (c *call) listen() error {
	s, err := c.socket()
	if err != nil || !s.isTCP() {
		return errProceed
	}
	if err := unix.Listen(s.fd, c.integer(1)); err != nil {
		return err
	}
	bound, err := unix.Getsockname(s.fd)
	switch a := bound.(type) {
	case *unix.SockaddrInet4:
		return c.Network.Listening(netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)))
	case *unix.SockaddrInet6:
		return c.Network.Listening(netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port)))
	}
	return err
}
