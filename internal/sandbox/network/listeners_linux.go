package network

import (
	"encoding/binary"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// listenersRequest is the inet_diag_req_v2 of sock_diag(7), in its message.
type listenersRequest struct {
	header           unix.NlMsghdr
	family, protocol uint8
	_                [2]byte
	states           uint32
	_                [48]byte
}

// hostMayListen is false if the host surely has no listener on a port.
func hostMayListen(port uint16) bool {
	ports, err := listeningPorts(cell.NewSocket(unix.AF_NETLINK))
	return err != nil || ports[port]
}

// listeningPorts returns the TCP ports with a listener in the network of a netlink socket, which it closes.
// /proc/net/tcp would tell too, but only after a walk through the kernel's whole table of connections.
func listeningPorts(netlink int, err error) (map[uint16]bool, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(netlink) }()
	ports := map[uint16]bool{}
	_ = addListeners(ports, netlink, unix.AF_INET6) // there may be no IPv6
	return ports, addListeners(ports, netlink, unix.AF_INET)
}

func addListeners(ports map[uint16]bool, netlink int, family uint8) error {
	const portOffset = 4
	request := listenersRequest{family: family, protocol: unix.IPPROTO_TCP, states: 1 << unix.BPF_TCP_LISTEN}
	request.header.Len = uint32(binary.Size(request))
	request.header.Type = unix.SOCK_DIAG_BY_FAMILY
	request.header.Flags = unix.NLM_F_REQUEST | unix.NLM_F_DUMP
	text, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	if _, err := unix.Write(netlink, text); err != nil {
		return err
	}
	buffer := make([]byte, 32<<10)
	for {
		size, err := unix.Read(netlink, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.SOCK_DIAG_BY_FAMILY:
				ports[binary.BigEndian.Uint16(m.Data[portOffset:])] = true
			case binary.NativeEndian.Uint32(m.Data) != 0: // the last message holds an error's number
				return errors.New("the kernel does not list its sockets")
			default:
				return nil
			}
		}
	}
}
