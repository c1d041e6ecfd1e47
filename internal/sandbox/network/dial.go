package network

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const dialTimeout = 30 * time.Second

var errAddressRefused = errors.New("the name leads to an address that the policy refuses")

// dial reaches an allowed host from outside the sandbox, through the user's proxy if there is one.
func dial(ctx context.Context, policy Policy, host string, port uint16) (*net.TCPConn, error) {
	target := net.JoinHostPort(host, strconv.Itoa(int(port)))
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: Scheme(port), Host: target}})
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		return tunnel(ctx, proxy, target)
	}
	// Each address is checked as it is dialled, so a second answer of the resolver changes nothing.
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err == nil && to.Addr().String() != host && isNearby(to.Addr()) && !policy.Resolved(host, to) {
			return errAddressRefused
		}
		return err
	}}
	conn, err := dialer.DialContext(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// Scheme is the scheme under which a connection to a port is judged.
func Scheme(port uint16) string {
	if port == 443 {
		return "https"
	}
	return "http"
}

func isNearby(address netip.Addr) bool {
	return !address.IsGlobalUnicast() || address.IsPrivate() || IsOwn(address)
}

// IsOwn reports whether an address leads to this machine.
func IsOwn(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == address.Unmap().WithZone("")
	})
}

// tunnel asks an HTTP proxy for a connection.
func tunnel(ctx context.Context, proxy *url.URL, target string) (*net.TCPConn, error) {
	if proxy.Scheme != "http" {
		return nil, fmt.Errorf("the sandbox cannot use a proxy of the kind %q; set an http:// one", proxy.Scheme)
	}
	address := proxy.Host
	if proxy.Port() == "" {
		address += ":80"
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if err := requestTunnel(conn, proxy.User, target); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn.(*net.TCPConn), nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		request.Header = http.Header{"Proxy-Authorization": request.Header["Authorization"]}
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %s", response.Status)
	}
	return conn.SetDeadline(time.Time{})
}

// byteByByte keeps a buffer from taking what follows the proxy's answer.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

// join copies between two connections until both have ended, and closes them.
func join(ctx context.Context, a, b *net.TCPConn) {
	stop := context.AfterFunc(ctx, func() {
		reset(a)
		reset(b)
	})
	defer stop()
	done := make(chan struct{})
	go func() {
		pour(a, b)
		close(done)
	}()
	pour(b, a)
	<-done
	_ = a.Close()
	_ = b.Close()
}

func pour(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		reset(to)
		reset(from)
		return
	}
	_ = to.CloseWrite()
}

// reset ends a connection so that its other end sees a failure.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
