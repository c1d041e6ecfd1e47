package address

import (
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyInternetAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 2001:db8::7 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		false: "127.0.0.1 ::1 0.0.0.0 0.1.2.3 :: 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			"fd00::1 fe80::1%eth0 fec0::1%eth0 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::",
	} {
		for text := range strings.FieldsSeq(addresses) {
			if got := Public(netip.MustParseAddr(text)); got != want {
				t.Errorf("Public(%s) = %v", text, got)
			}
		}
	}
}

func TestLoopbackNamesThisMachineAlone(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LOCALHOST:80": true, "127.0.0.9:1": true, "[::1]:8080": true,
		"": false, ":8080": false, "0.0.0.0:1": false, "localhost.example.org": false, "127.0.0.1.example.org": false,
	} {
		if got := Loopback(host); got != want {
			t.Errorf("Loopback(%q) = %v", host, got)
		}
	}
}
