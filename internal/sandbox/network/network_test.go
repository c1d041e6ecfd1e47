package network

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func lookUp(t *testing.T, n *names, host string) (netip.Addr, dnsmessage.RCode) {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(host), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		t.Fatal(err)
	}
	var reply dnsmessage.Message
	answer, err := n.answer(query)
	if err := errors.Join(err, reply.Unpack(answer)); err != nil {
		t.Fatal(err)
	}
	if len(reply.Answers) == 0 {
		return netip.Addr{}, reply.RCode
	}
	return netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A), reply.RCode
}

func TestEachNameHasItsOwnAddress(t *testing.T) {
	n := newNames()
	first, _ := lookUp(t, n, "Docs.Example.com.")
	second, _ := lookUp(t, n, "example.com.")
	again, _ := lookUp(t, n, "docs.example.com.")
	if first != again || n.host(first) != "docs.example.com" || n.host(second) != "example.com" {
		t.Errorf("got %v, %v and %v", first, second, again)
	}
}

func TestANameCannotStandForSomethingElse(t *testing.T) {
	for _, host := range []string{"good.com/@evil.com.", "good.com#.evil.com.", "a b.com.", "127.1.", "0x7f000001.", "a:1.com.", "."} {
		if address, code := lookUp(t, newNames(), host); code != dnsmessage.RCodeNameError {
			t.Errorf("%q has the address %v", host, address)
		}
	}
}

// addressPolicy gives one answer about the addresses that names lead to.
type addressPolicy bool

func (addressPolicy) Connect(string, uint16) bool            { return true }
func (p addressPolicy) Resolved(string, netip.AddrPort) bool { return bool(p) }

func TestANameThatLeadsToThisMachineIsJudgedAgain(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	if _, err := dial(t.Context(), addressPolicy(false), "localhost", port); !errors.Is(err, errAddressRefused) {
		t.Errorf("a refused address gives %v", err)
	}
	conn, err := dial(t.Context(), addressPolicy(true), "localhost", port)
	if err != nil {
		t.Fatal(err)
	}
	reset(conn)
}
