package oauth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// inside stands for a service on a private network, and counts its connections.
func inside(t *testing.T) (*httptest.Server, *atomic.Int32) {
	visits := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	t.Cleanup(server.Close)
	return server, visits
}

func get(w *web, address string) error {
	response, err := w.client().Get(address)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// The server's own address is never dialled here.
var onTheInternet = &url.URL{Scheme: "https", Host: "mcp.example.org"}

func TestAServerOnTheInternetCannotLeadToThisMachine(t *testing.T) {
	private, visits := inside(t)
	issuer := httptest.NewServer(http.RedirectHandler(private.URL, http.StatusFound))
	defer issuer.Close()
	w := newWeb(onTheInternet, issuer.URL)
	for _, address := range []string{private.URL, strings.Replace(private.URL, "127.0.0.1", "localhost", 1), issuer.URL} {
		if err := get(w, address); !errors.Is(err, errPrivate) {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := findResource(t.Context(), w, onTheInternet, private.URL); !errors.Is(err, errPrivate) {
		t.Errorf("as the address of its metadata: %v", err)
	}
	page, _ := url.Parse(private.URL)
	if err := w.check(t.Context(), page); !errors.Is(err, errPrivate) {
		t.Errorf("as the page for the browser: %v", err)
	}
	expect.Same(t, "visits", 0, visits.Load())
	if err := get(newWeb(onTheInternet, private.URL), private.URL); err != nil || visits.Load() != 1 {
		t.Errorf("once the person has named it: %v", err)
	}
}

// These ask the guard's own tests, which connect to nothing.
func TestEvenALocalServerCannotLeadToAPrivateNetwork(t *testing.T) {
	w := newWeb(&url.URL{Scheme: "http", Host: "localhost:3000"}, "")
	for target, refused := range map[string]bool{
		"127.0.0.1:4000": false, "203.0.113.7:443": false, "10.0.0.1:443": true, "169.254.1.1:443": true, "[fd00::1]:443": true,
	} {
		expect.Same(t, target, refused, w.beforeConnect("tcp", target, nil) != nil)
	}
	wantError(t, needTLS(&url.URL{Scheme: "http", Host: "login.example.org"}), "needs https")
}

func TestCredentialsFollowNoRedirect(t *testing.T) {
	s := newSite(t)
	elsewhere, visits := inside(t)
	s.override["/token"] = http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP
	wantError(t, s.login(), "HTTP 307")
	expect.Same(t, "visits", 0, visits.Load())
}
