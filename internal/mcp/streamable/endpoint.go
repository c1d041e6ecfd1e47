package streamable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/knotrust/knotrust/internal/config"
)

// Endpoint is a server's address and the headers that it is sent. Both may hold
// credentials, so no error quotes either.
type Endpoint struct {
	url    *url.URL
	header http.Header
}

// NewEndpoint replaces each ${NAME} in the address and the headers' values.
func NewEndpoint(address string, headers map[string]string, lookup func(string) (string, bool)) (*Endpoint, error) {
	address, err := config.Expand(address, lookup)
	if err != nil {
		return nil, fmt.Errorf("the server's URL: %w", err)
	}
	e := &Endpoint{header: http.Header{"User-Agent": {"knotrust"}}}
	if e.url, err = url.Parse(strings.TrimSpace(address)); err != nil || e.url.Hostname() == "" || e.url.Scheme != "http" && e.url.Scheme != "https" {
		return nil, errors.New("the server's URL should look like https://mcp.example.org/mcp")
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("a header's name is empty, or holds a space or a sign that HTTP does not allow")
		}
		if reserved(http.CanonicalHeaderKey(name)) {
			return nil, fmt.Errorf("the header %s is set by knotrust", name)
		}
		value, err := config.Expand(headers[name], lookup)
		if err != nil {
			return nil, fmt.Errorf("the header %s: %w", name, err)
		}
		// A secret that was read from a file often ends in a newline.
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %s holds a line break or a control character", name)
		}
		e.header.Set(name, value)
	}
	return e, nil
}

func reserved(name string) bool {
	return slices.Contains([]string{HeaderSession, HeaderLastEvent, headerMethod, headerName, "Host", "Content-Length"}, name)
}

// Host returns the host, with its port if the address has one.
func (e *Endpoint) Host() string { return e.url.Host }

// client is shared, so that sessions share connections.
var client = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 1024, 256
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// The credentials are for one origin, and the message must arrive as it was judged.
		if first := via[0]; len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}}
})

// do makes a request with the endpoint's headers, and more.
func (e *Endpoint) do(ctx context.Context, method string, more http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.url.String(), bytes.NewReader(body))
	var resp *http.Response
	if err == nil {
		maps.Copy(req.Header, e.header)
		maps.Copy(req.Header, more)
		req.Header.Set("Accept", TypeJSON+", "+TypeEvents)
		if body != nil {
			req.Header.Set("Content-Type", TypeJSON)
		}
		resp, err = client().Do(req)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, fmt.Errorf("reaching the server: %w", err)
	}
	return resp, nil
}

// statusError leaves out the response's text, which may repeat a credential.
func statusError(status int) error {
	hint := ""
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		hint = "; check the credential in the headers that knotrust sends it"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		hint = "; check that the URL is its Streamable HTTP endpoint"
	case status/100 == 3:
		hint = "; such a redirect is not followed, so give the final URL"
	}
	return fmt.Errorf("the server answered HTTP %d %s%s", status, http.StatusText(status), hint)
}
