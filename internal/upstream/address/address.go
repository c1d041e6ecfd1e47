// Package address tells this machine, private networks and the internet apart.
package address

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Loopback reports whether a host, with or without a port, names this machine alone.
func Loopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	ip, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && ip.IsLoopback()
}

// Secure reports an address whose traffic no other machine can read.
func Secure(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && Loopback(u.Host)
}

// Public reports an address on the internet.
func Public(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(ip) { // NAT64 carries an IPv4 address at its end
		ip, _ = netip.AddrFromSlice(ip.AsSlice()[12:])
	}
	reserved := []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
	}
	holds := func(block string) bool { return netip.MustParsePrefix(block).Contains(ip) }
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !slices.ContainsFunc(reserved, holds)
}
