package main

import (
	"errors"
	"io"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

var socketSteps = map[string]func(address string) (string, error){
	"tcp":        func(address string) (string, error) { return hear("tcp", address) },
	"unix":       func(address string) (string, error) { return hear("unix", address) },
	"serve-tcp":  func(address string) (string, error) { return serveSelf("tcp", address) },
	"serve-unix": func(address string) (string, error) { return serveSelf("unix", address) },
	"datagram": func(path string) (string, error) {
		return "", sendTo(unix.AF_UNIX, unix.SOCK_DGRAM, 0, 0, &unix.SockaddrUnix{Name: path})
	},
	"udp": func(address string) (string, error) {
		return "", sendTo(unix.AF_INET, unix.SOCK_DGRAM, 0, 0, internet(address))
	},
	"fastopen": func(address string) (string, error) {
		return "", sendTo(unix.AF_INET, unix.SOCK_STREAM, 0, unix.MSG_FASTOPEN, internet(address))
	},
	"mptcp": func(address string) (string, error) { return "", connectByMPTCP(address) },
}

func connectByMPTCP(address string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
	if err != nil {
		return err
	}
	return unix.Connect(fd, internet(address))
}

func internet(address string) unix.Sockaddr {
	to := netip.MustParseAddrPort(address)
	return &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
}

func sendTo(family, kind, protocol, flags int, to unix.Sockaddr) error {
	fd, err := unix.Socket(family, kind, protocol)
	if err != nil {
		return err
	}
	return errors.Join(unix.Sendto(fd, []byte("sent from inside"), flags, to), unix.Close(fd))
}

// hear returns all that a server says.
func hear(network, address string) (string, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	text, err := io.ReadAll(conn)
	return string(text), err
}

// serveSelf listens, and connects to the address that the listener says that it has.
func serveSelf(network, address string) (string, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, "own")
			_ = conn.Close()
		}
	}()
	return hear(network, listener.Addr().String())
}
