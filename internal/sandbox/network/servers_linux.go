package network

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// firstEphemeralPort starts the ports that the kernel picks by itself, unaware of the host's.
const firstEphemeralPort = 32768

// server is a port on which the program listens.
type server struct {
	// inside holds the addresses that it was bound to, and outside the host's listeners.
	inside  []netip.Addr
	outside []*net.TCPListener
	since   time.Time
}

func (n *Network) serves(port uint16) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.servers[port] != nil
}

// Listening serves a port of the program on the host's loopback. A port that is
// taken there is taken for the program too.
func (n *Network) Listening(on netip.AddrPort) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.servers[on.Port()]
	if s == nil {
		outside, err := n.publish(on.Port())
		if errors.Is(err, unix.EADDRINUSE) && on.Port() < firstEphemeralPort {
			return unix.EADDRINUSE
		}
		s = &server{outside: outside}
		n.servers[on.Port()] = s
	}
	s.since = time.Now()
	s.inside = append(reachableAt(on.Addr()), s.inside[:min(len(s.inside), 4)]...)
	if !n.watching {
		n.watching = true
		go n.watch()
	}
	return nil
}

func reachableAt(bound netip.Addr) []netip.Addr {
	switch bound {
	case netip.IPv4Unspecified():
		return []netip.Addr{loopback4}
	case netip.IPv6Unspecified():
		return []netip.Addr{loopback4, netip.IPv6Loopback()}
	}
	return []netip.Addr{bound}
}

// publish takes both loopback addresses or neither, so that the roster never vouches for a server of the host.
func (n *Network) publish(port uint16) ([]*net.TCPListener, error) {
	var listeners []*net.TCPListener
	var config net.ListenConfig
	config.SetMultipathTCP(false) // it is slow to set up, and a test suite may listen thousands of times
	for _, address := range []netip.Addr{loopback4, netip.IPv6Loopback()} {
		listener, err := config.Listen(n.ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err == nil {
			listeners = append(listeners, listener.(*net.TCPListener))
		} else if address.Is4() || errors.Is(err, unix.EADDRINUSE) { // the host may have no IPv6
			closeListeners(listeners)
			return nil, err
		}
	}
	for _, listener := range listeners {
		go accept(listener, func(outside *net.TCPConn) { n.relayIn(outside, port) })
	}
	return listeners, n.Roster.Add(roster.Port, uint64(port))
}

func closeListeners(listeners []*net.TCPListener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

func (n *Network) withdraw(port uint16) {
	n.Roster.Remove(roster.Port, uint64(port))
	closeListeners(n.servers[port].outside)
	delete(n.servers, port)
}

// watch withdraws the ports on which the program has stopped listening.
func (n *Network) watch() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
		}
		asOf := time.Now()
		listening, err := listeningPorts(n.Cell.Socket(unix.AF_NETLINK))
		if err != nil { // the ports then stay until the sandbox ends
			continue
		}
		n.mu.Lock()
		for port, s := range n.servers {
			if !listening[port] && s.since.Before(asOf) {
				n.withdraw(port)
			}
		}
		n.watching = len(n.servers) > 0
		done := !n.watching
		n.mu.Unlock()
		if done {
			return
		}
	}
}

func (n *Network) relayIn(outside *net.TCPConn, port uint16) {
	var addresses []netip.Addr
	n.mu.Lock()
	if s := n.servers[port]; s != nil {
		addresses = s.inside
		n.relaying.Add(1)
		defer n.relaying.Done()
	}
	n.mu.Unlock()
	for _, address := range addresses {
		if inside, err := n.dialInside(netip.AddrPortFrom(address, port)); err == nil {
			join(n.ctx, inside, outside)
			return
		}
	}
	reset(outside)
}

func (n *Network) dialInside(to netip.AddrPort) (*net.TCPConn, error) {
	family := unix.AF_INET6
	if to.Addr().Is4() {
		family = unix.AF_INET
	}
	socket, err := n.Cell.Socket(family)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(socket), "inside")
	defer file.Close()
	if err := connect(socket, to); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
