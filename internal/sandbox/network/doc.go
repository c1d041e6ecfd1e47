// Package network joins a sandbox's own network to the host's, one TCP connection at a time.
//
// The sandbox has only a loopback. Its resolver gives each name an address from
// 198.18.0.0/15 without asking any other server, so a look-up tells nobody
// anything. When the program connects, the name and port are put to a [Policy].
// An allowed connection is dialled from outside and relayed, so programs need no
// proxy settings. A port on which the program listens is served on the host's loopback.
package network

import "net/netip"

// Policy decides which connections leave a sandbox. It must be safe for concurrent use.
type Policy interface {
	// Connect is asked about a host's name or address. The host's own loopback is "localhost".
	Connect(host string, port uint16) bool
	// Resolved is asked when an allowed name leads to an address that is not on the internet.
	Resolved(host string, to netip.AddrPort) bool
}
