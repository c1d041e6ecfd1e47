package streamable

import (
	"bytes"
	"cmp"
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
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// Endpoint is a server's address and the headers that it is sent. Both may hold
// credentials, so no error quotes either.
type Endpoint struct {
	URL *url.URL
	// Account, unless it is nil, signs each request in.
	Account *oauth.Account
	header  http.Header
}

// NewEndpoint replaces each ${NAME} in the address and the headers' values. A header
// may also hold ${NAME:-DEFAULT}, and is left out if that leaves it without a value.
func NewEndpoint(address string, headers map[string]string, lookup func(string) (string, bool)) (*Endpoint, error) {
	address, err := config.Expand(address, lookup)
	if err != nil {
		return nil, fmt.Errorf("the server's URL: %w", err)
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's URL should look like https://mcp.example.org/mcp")
	}
	e := &Endpoint{URL: u, header: http.Header{}}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := e.setHeader(name, headers[name], lookup); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *Endpoint) setHeader(name, written string, lookup func(string) (string, bool)) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("a header's name is empty, or holds a space or a sign that HTTP does not allow")
	}
	reserved := []string{HeaderSession, HeaderLastEvent, headerMethod, headerName, "Host", "Content-Length"}
	if slices.Contains(reserved, http.CanonicalHeaderKey(name)) {
		return fmt.Errorf("the header %s is set by knotrust", name)
	}
	optional := false
	value, err := config.Expand(written, func(reference string) (string, bool) {
		variable, fallback, hasFallback := strings.Cut(reference, ":-")
		text, set := lookup(variable)
		if !hasFallback {
			return text, set
		}
		optional = true
		return cmp.Or(text, fallback, " "), true
	})
	if err != nil {
		return fmt.Errorf("the header %s: %w", name, err)
	}
	value = strings.TrimSpace(value) // a secret that was read from a file often ends in a newline
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the header %s holds a line break or a control character", name)
	}
	if !optional || value != "" && !strings.EqualFold(value, "Bearer") {
		e.header.Set(name, value)
	}
	return nil
}

// Authorized reports that the endpoint has its own Authorization, and so takes no sign-in.
func (e *Endpoint) Authorized() bool { return e.header.Get("Authorization") != "" || e.URL.User != nil }

// Challenge asks the server for its tools without a sign-in. It reports whether
// the server asked for one, and in what words.
func (e *Endpoint) Challenge(ctx context.Context) (c oauth.Challenge, asked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, promptLimit)
	defer cancel()
	response, err := e.send(ctx, http.MethodPost, nil, jsonrpc.Request([]byte("0"), jsonrpc.ListTools, []byte("{}")), "")
	if err != nil {
		return c, false, err
	}
	defer response.Body.Close()
	return oauth.ParseChallenge(response.Header), response.StatusCode == http.StatusUnauthorized, nil
}

// client is shared, so that sessions share connections.
var client = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = 1024
	transport.MaxIdleConnsPerHost = 256
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
})

// checkRedirect keeps the credentials to one origin, and the message as it was judged.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// post sends a message. If the server refuses its token, it has not acted on it,
// and gets it once more with a better one.
func (e *Endpoint) post(ctx context.Context, more http.Header, body []byte) (*http.Response, error) {
	for again := false; ; again = true {
		token, err := e.token(ctx)
		if err != nil {
			return nil, err
		}
		response, err := e.send(ctx, http.MethodPost, more, body, token)
		if err != nil || !e.wantsSignIn(response, token) {
			return response, err
		}
		_ = response.Body.Close() // its text is not used
		if err := e.Account.Refused(ctx, token, response, again); err != nil {
			return nil, err
		}
	}
}

func (e *Endpoint) token(ctx context.Context) (string, error) {
	if e.Account == nil {
		return "", nil
	}
	return e.Account.Token(ctx)
}

func (e *Endpoint) storedToken() string {
	if e.Account == nil {
		return ""
	}
	return e.Account.Stored()
}

func (e *Endpoint) wantsSignIn(response *http.Response, token string) bool {
	if e.Account == nil {
		return false
	}
	switch response.StatusCode {
	case http.StatusUnauthorized: // unless it is about a key in the configured headers
		return token != "" || len(e.header) == 0 || oauth.ParseChallenge(response.Header).Metadata != ""
	case http.StatusForbidden:
		return oauth.ParseChallenge(response.Header).LacksScope
	}
	return false
}

// send makes a request with the endpoint's headers, and more. token may be empty.
func (e *Endpoint) send(ctx context.Context, method string, more http.Header, body []byte, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.URL.String(), bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header.Set("User-Agent", "knotrust")
		maps.Copy(request.Header, e.header)
		maps.Copy(request.Header, more)
		request.Header.Set("Accept", TypeJSON+", "+TypeEvents)
		if body != nil {
			request.Header.Set("Content-Type", TypeJSON)
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err = client().Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, fmt.Errorf("reaching the server: %w", err)
	}
	return response, nil
}

// statusError leaves out the response's text, which may repeat a credential.
func statusError(status int) error {
	hint := ""
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		hint = "; check the credential that knotrust sends it"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		hint = "; check that the URL is its Streamable HTTP endpoint"
	case status/100 == 3:
		hint = "; such a redirect is not followed, so give the final URL"
	}
	return fmt.Errorf("the server answered HTTP %d %s%s", status, http.StatusText(status), hint)
}
