package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// standIns is set aside for benchmarks by RFC 2544, so no real host is in it.
var standIns = netip.MustParsePrefix("198.18.0.0/15")

// names gives each host name an address of its own.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
}

func newNames() *names {
	return &names{addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}}
}

func (n *names) address(host string) (netip.Addr, bool) {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return loopback4, true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if address, known := n.addresses[host]; known {
		return address, true
	}
	raw := standIns.Addr().As4()
	binary.BigEndian.PutUint32(raw[:], binary.BigEndian.Uint32(raw[:])+uint32(len(n.hosts))+1)
	address := netip.AddrFrom4(raw)
	if !standIns.Contains(address) {
		return address, false
	}
	n.addresses[host] = address
	n.hosts[address] = host
	return address, true
}

// host returns the name that an address stands for, or else the address itself.
func (n *names) host(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if host, known := n.hosts[address]; known {
		return host
	}
	return address.String()
}

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// serve answers queries until the socket is closed.
func (n *names) serve(socket net.PacketConn) {
	query := make([]byte, 1500)
	for {
		size, from, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		if answer, err := n.answer(query[:size]); err == nil {
			_, _ = socket.WriteTo(answer, from) // the program asks again
		}
	}
}

func (n *names) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	host := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	if !isHostName(host) {
		reply.RCode = dnsmessage.RCodeNameError
		return reply.Pack()
	}
	address, found := n.address(host)
	if found && question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply.Pack()
}

// isHostName refuses what a URL or a resolver could take for something else, such as an address.
func isHostName(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	last := host[strings.LastIndexByte(host, '.')+1:]
	if last == "" || last[0] >= '0' && last[0] <= '9' || last == "invalid" || last == "arpa" {
		return false
	}
	return strings.Trim(host, allowed) == ""
}
