package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

// Config is the sandbox that a network serves.
type Config struct {
	Cell *cell.Cell
	// Relay and Resolver are the cell's sockets. The network closes them.
	Relay, Resolver int
	Policy          Policy
	Roster          *roster.Roster
}

// Network serves one sandbox.
type Network struct {
	Config
	ctx      context.Context
	cancel   context.CancelFunc
	names    *names
	relay    *net.TCPListener
	resolver net.PacketConn
	// relaying counts the connections that are under way.
	relaying sync.WaitGroup

	mu sync.Mutex
	// expected holds the way out for each connection that is on its way to the relay, by its source.
	expected map[netip.AddrPort]func() (*net.TCPConn, error)
	servers  map[uint16]*server
	watching bool
}

// Serve starts the resolver and the relay.
func Serve(config Config) (*Network, error) {
	n := &Network{
		Config: config, names: newNames(),
		expected: map[netip.AddrPort]func() (*net.TCPConn, error){}, servers: map[uint16]*server{},
	}
	relay := os.NewFile(uintptr(config.Relay), "relay")
	defer relay.Close()
	resolver := os.NewFile(uintptr(config.Resolver), "resolver")
	defer resolver.Close()
	listener, err := net.FileListener(relay)
	if err != nil {
		return nil, err
	}
	n.relay = listener.(*net.TCPListener)
	if n.resolver, err = net.FilePacketConn(resolver); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	go n.names.serve(n.resolver)
	go accept(n.relay, n.relayOut)
	return n, nil
}

// Close gives up the ports, and lets what the program has already sent arrive.
func (n *Network) Close() {
	const grace = 2 * time.Second
	n.mu.Lock()
	for port := range n.servers {
		n.withdraw(port)
	}
	n.mu.Unlock()
	timer := time.AfterFunc(grace, n.cancel)
	defer timer.Stop()
	n.relaying.Wait()
	n.cancel()
	_ = n.relay.Close()
	_ = n.resolver.Close()
}

func accept(listener *net.TCPListener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, perhaps
			time.Sleep(50 * time.Millisecond)
		default:
			go handle(conn)
		}
	}
}

// Connect connects a TCP socket of the program, to one of its own servers or through the relay.
// It calls mayBlock before it asks the policy or dials.
func (n *Network) Connect(socket int, to netip.AddrPort, mayBlock func()) error {
	isLocal := to.Addr().IsLoopback() || to.Addr().IsUnspecified()
	if isLocal && (hasBegun(socket) || n.serves(to.Port())) {
		return connect(socket, to)
	}
	mayBlock()
	if isLocal {
		return n.connectToHost(socket, to)
	}
	if hasBegun(socket) {
		return connect(socket, n.relayAddress())
	}
	host := n.names.host(to.Addr())
	if !n.Policy.Connect(host, to.Port()) {
		return unix.EACCES
	}
	// Dialling may take long, and the program may not want to wait.
	return n.connectToRelay(socket, func() (*net.TCPConn, error) { return dial(n.ctx, n.Policy, host, to.Port()) })
}

// connectToHost connects a socket to a port of the host's loopback.
func (n *Network) connectToHost(socket int, to netip.AddrPort) error {
	// Waiting for a server to come up is nothing to ask a person about.
	if !n.Roster.Has(roster.Port, uint64(to.Port())) && !hostMayListen(to.Port()) {
		return unix.ECONNREFUSED
	}
	switch { // the server that was awaited may have come up just now
	case n.serves(to.Port()):
		return connect(socket, to)
	case !n.Roster.Has(roster.Port, uint64(to.Port())):
		if !n.Policy.Connect(localName(to.Addr()), to.Port()) {
			return unix.EACCES
		}
	case to.Addr() != netip.IPv6Loopback(): // the only other address that a sandbox serves
		to = netip.AddrPortFrom(loopback4, to.Port())
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	outside, err := dialer.DialTCP(n.ctx, "tcp", netip.AddrPort{}, to)
	if err != nil {
		return unix.ECONNREFUSED
	}
	err = n.connectToRelay(socket, func() (*net.TCPConn, error) { return outside, nil })
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		reset(outside)
	}
	return err
}

func localName(address netip.Addr) string {
	if address == loopback4 || address == netip.IPv6Loopback() || address.IsUnspecified() {
		return "localhost"
	}
	return address.String()
}

// hasBegun reports whether a socket is connected, or on its way. Some programs connect again to learn which.
func hasBegun(socket int) bool {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State != unix.BPF_TCP_CLOSE
}

func (n *Network) relayAddress() netip.AddrPort { return n.relay.Addr().(*net.TCPAddr).AddrPort() }

// connectToRelay connects the socket to the relay, which will join it to what open returns.
func (n *Network) connectToRelay(socket int, open func() (*net.TCPConn, error)) error {
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // the relay has only an IPv4 address
	n.mu.Lock()
	defer n.mu.Unlock()
	result := connect(socket, n.relayAddress())
	if result != nil && !errors.Is(result, unix.EINPROGRESS) {
		return result
	}
	bound, err := unix.Getsockname(socket)
	switch source := bound.(type) {
	case *unix.SockaddrInet4:
		n.expected[netip.AddrPortFrom(netip.AddrFrom4(source.Addr), uint16(source.Port))] = open
	case *unix.SockaddrInet6:
		n.expected[netip.AddrPortFrom(netip.AddrFrom16(source.Addr).Unmap(), uint16(source.Port))] = open
	default:
		return err
	}
	n.relaying.Add(1)
	return result
}

func (n *Network) relayOut(inside *net.TCPConn) {
	source := inside.RemoteAddr().(*net.TCPAddr).AddrPort()
	n.mu.Lock()
	open := n.expected[source]
	delete(n.expected, source)
	n.mu.Unlock()
	if open == nil {
		reset(inside)
		return
	}
	defer n.relaying.Done()
	outside, err := open()
	if err != nil {
		reset(inside)
		return
	}
	join(n.ctx, inside, outside)
}

// connect connects a socket of either family.
func connect(socket int, to netip.AddrPort) error {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	switch {
	case err != nil:
		return err
	case family == unix.AF_INET6:
		return unix.Connect(socket, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	case !to.Addr().Is4():
		return unix.EAFNOSUPPORT
	}
	return unix.Connect(socket, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
}
