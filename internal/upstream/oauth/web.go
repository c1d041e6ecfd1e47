package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/upstream/address"
)

// The limits on each request of a sign-in.
const (
	requestLimit = 15 * time.Second
	maxBody      = 1 << 20
	maxRedirects = 3
)

var errPrivate = errors.New("sign-in traffic may not go to a private address; if that is your authorization server, name it with --issuer")

// web makes the requests of a sign-in. A server's metadata chooses where they go,
// so they reach the internet and the hosts that the person named, and nothing else.
type web struct {
	named []string
	// local says that the server is on this machine, and so may lead to it.
	local bool
}

func newWeb(server *url.URL, namedIssuer string) *web {
	w := &web{named: []string{server.Host}, local: address.Loopback(server.Host)}
	if issuer, err := url.Parse(namedIssuer); err == nil && issuer.Host != "" {
		w.named = append(w.named, issuer.Host)
	}
	return w
}

func (w *web) client() *http.Client {
	return &http.Client{Transport: w, Timeout: requestLimit, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || via[0].Method != http.MethodGet { // a POST holds credentials
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func (w *web) isNamed(u *url.URL) bool {
	return slices.ContainsFunc(w.named, func(host string) bool { return strings.EqualFold(host, u.Host) })
}

func (w *web) admits(ip netip.Addr) bool { return address.Public(ip) || w.local && ip.IsLoopback() }

// check is for an address that a browser or a proxy will connect to. A name that
// cannot be looked up here passes, since only the proxy may be able to.
func (w *web) check(ctx context.Context, u *url.URL) error {
	if err := needTLS(u); err != nil || w.isNamed(u) {
		return err
	}
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !w.admits(ip) }) {
		return fmt.Errorf("%.100q: %w", u.Host, errPrivate)
	}
	return nil
}

func needTLS(u *url.URL) error {
	if !address.Secure(u) {
		return fmt.Errorf("a sign-in needs https, which %.100q is not", u.Scheme+"://"+u.Host)
	}
	return nil
}

// beforeConnect sees the very address that is about to be dialled, whatever a name resolved to earlier.
func (w *web) beforeConnect(_, target string, _ syscall.RawConn) error {
	at, err := netip.ParseAddrPort(target)
	if err != nil || !w.admits(at.Addr()) {
		return errPrivate
	}
	return nil
}

// RoundTrip implements [http.RoundTripper].
func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := needTLS(r.URL); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	transport.MaxResponseHeaderBytes = maxBody
	proxy, err := http.ProxyFromEnvironment(r)
	if proxy != nil {
		err = w.check(r.Context(), r.URL)
	} else if !w.isNamed(r.URL) {
		transport.DialContext = (&net.Dialer{Control: w.beforeConnect}).DialContext
	}
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxBody)
	return response, nil
}
