package network

import (
	"net"
	"testing"
)

func TestOnlyAListenerCountsAsListening(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", ":0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if !hostMayListen(listener.Addr().(*net.TCPAddr).AddrPort().Port()) {
			t.Errorf("the listener at %s is not found", listener.Addr())
		}
		if hostMayListen(conn.LocalAddr().(*net.TCPAddr).AddrPort().Port()) {
			t.Errorf("the client at %s is taken for a listener", conn.LocalAddr())
		}
	}
}
