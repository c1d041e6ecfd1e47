package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/gateway/authzen"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
)

const (
	mcpPrefix    = "/mcp/"
	resourcePath = "/.well-known/oauth-protected-resource"
	// ioLimit is how long a client may take to send a body, or to take a message.
	ioLimit = time.Minute
)

func (g *Gateway) routes() http.Handler {
	mux := http.NewServeMux()
	// Probes come by a replica's own address, and learn nothing private.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", g.serveReady)
	mux.Handle("GET /metrics", g.metrics.handler())

	route := func(name, pattern string, h http.HandlerFunc) { mux.Handle(pattern, g.observed(name, g.ownSite(h))) }
	route("mcp", mcpPrefix+"{server}", g.authenticated(g.serveMCP))
	route("inbox", inbox.Prefix, inbox.Handler(g.gate, g.approver).ServeHTTP)
	route("inbox", "GET /{$}", http.RedirectHandler(inbox.Prefix, http.StatusFound).ServeHTTP)

	service := &authzen.Service{Gate: g.gate, NoFiles: g.verifier != nil && !g.settings.SharedFiles, Allow: g.rates.allow}
	evaluate := g.authenticated(func(w http.ResponseWriter, r *http.Request, who *identity.Caller) {
		if body, ok := g.readBody(w, r); ok {
			service.Serve(w, r, body, who)
		}
	})
	route("authzen", "POST "+authzen.EvaluationPath, evaluate)
	route("authzen", "POST "+authzen.EvaluationsPath, evaluate)
	route("metadata", "GET "+authzen.MetadataPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, authzen.Describe(g.URL())) })
	if g.verifier != nil {
		route("metadata", "GET "+resourcePath, g.serveResource)
		route("metadata", "GET "+resourcePath+mcpPrefix+"{server}", g.serveResource)
	}
	return mux
}

// ownSite refuses what a page on another site makes a browser send, even one
// whose name was pointed at this address.
func (g *Gateway) ownSite(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if id := r.Header.Get("X-Request-Id"); id != "" {
			w.Header().Set("X-Request-Id", id)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		named := func(name string) bool { return strings.EqualFold((&url.URL{Host: name}).Hostname(), host) }
		switch origin := r.Header.Get("Origin"); {
		case !inbox.Loopback(r.Host) && !named(g.base.Host) && !slices.ContainsFunc(g.settings.Hosts, named):
			http.Error(w, "the Host is not this gateway's; see url and hosts under [serve]", http.StatusForbidden)
		case origin != "" && origin != g.URL() && origin != g.base.Scheme+"://"+r.Host:
			http.Error(w, "the request comes from another origin", http.StatusForbidden)
		default:
			next(w, r)
		}
	}
}

// resource returns the path that a request's token may name as its audience, below the gateway's URL.
func resource(r *http.Request) string {
	if name := r.PathValue("server"); name != "" {
		return mcpPrefix + url.PathEscape(name)
	}
	return ""
}

// serveResource tells a client where to get a token, as in RFC 9728.
func (g *Gateway) serveResource(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
	}{g.URL() + resource(r), []string{g.settings.OIDC.Issuer}, []string{"header"}})
}

var (
	errNoToken = errors.New("the request needs a bearer token")
	errRate    = errors.New("too many requests; the limit is rate under [serve]")
)

func (g *Gateway) identify(r *http.Request) (*identity.Caller, error) {
	if g.verifier == nil {
		return g.local, nil
	}
	words := strings.Fields(r.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return nil, errNoToken
	}
	audience := ""
	if path := resource(r); path != "" {
		audience = g.URL() + path
	}
	who, err := g.verifier.Verify(r.Context(), words[1], audience)
	if err != nil && !errors.Is(err, identity.ErrUnavailable) {
		err = errors.New("the token was refused: " + redact.Cut(err.Error(), 300))
		g.opts.Log.Info("a token was refused", "from", r.RemoteAddr, "error", err)
	}
	return who, err
}

func (g *Gateway) authenticated(next func(http.ResponseWriter, *http.Request, *identity.Caller)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch who, err := g.identify(r); {
		case errors.Is(err, identity.ErrUnavailable):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			challenge := fmt.Sprintf("Bearer resource_metadata=%q", g.URL()+resourcePath+resource(r))
			if !errors.Is(err, errNoToken) {
				challenge += `, error="invalid_token"`
			}
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !g.rates.allow(who, 1):
			w.Header().Set("Retry-After", "1")
			http.Error(w, errRate.Error(), http.StatusTooManyRequests)
		default:
			next(w, r, who)
		}
	}
}

// approver says who uses the inbox. Without identities nobody may: an agent
// could then approve its own calls.
func (g *Gateway) approver(r *http.Request) (inbox.Approver, error) {
	who, err := g.identify(r)
	switch {
	case err != nil:
		return inbox.Approver{}, err
	case g.verifier == nil:
		return inbox.Approver{}, fmt.Errorf(`%w: without [serve.oidc] the gateway cannot tell a person from an agent; use "knotrust ui" or "knotrust approve" in its workspace`, inbox.ErrForbidden)
	case !who.Approver:
		return inbox.Approver{}, fmt.Errorf("%w: the token lacks the role %q", inbox.ErrForbidden, g.settings.OIDC.ApproverRole)
	}
	return inbox.Approver{Name: who.By, Agent: who.Agent}, nil
}

// readBody answers the request itself if it fails.
func (g *Gateway) readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(g.settings.MaxBody)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		http.Error(w, fmt.Sprintf("the body is over the limit of %d bytes, which is max_body under [serve]", g.settings.MaxBody), http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, "reading the body: "+err.Error(), http.StatusBadRequest)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), err == nil
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, body) // it fails only when the caller has gone
}
