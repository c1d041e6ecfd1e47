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
	"github.com/knotrust/knotrust/internal/upstream/address"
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
	mux.HandleFunc("GET /metrics", g.serveMetrics)

	route := func(name, pattern string, h http.HandlerFunc) {
		mux.Handle(pattern, g.observed(name, g.sameSiteOnly(h)))
	}
	route("mcp", mcpPrefix+"{server}", g.authenticated(g.serveMCP))
	route("inbox", inbox.Prefix, inbox.Handler(g.gate, g.approver).ServeHTTP)
	route("inbox", "GET /{$}", http.RedirectHandler(inbox.Prefix, http.StatusFound).ServeHTTP)

	service := &authzen.Service{Gate: g.gate, NoFiles: g.verifier != nil && !g.settings.SharedFiles, Allow: g.rates.allow}
	evaluate := g.authenticated(func(w http.ResponseWriter, r *http.Request, who *identity.Caller) {
		charge := &chargedBody{ReadCloser: r.Body, share: g.shares.of(ownerOf(who))}
		defer charge.release()
		body, ok := g.readBody(w, charge)
		if ok {
			service.Serve(w, r, body, who)
		}
	})
	route("authzen", "POST "+authzen.EvaluationPath, evaluate)
	route("authzen", "POST "+authzen.EvaluationsPath, evaluate)
	route("metadata", "GET "+authzen.MetadataPath, func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, authzen.Describe(g.URL()))
	})
	if g.verifier != nil {
		route("metadata", "GET "+resourcePath, g.serveResource)
		route("metadata", "GET "+resourcePath+mcpPrefix+"{server}", g.serveResource)
	}
	return mux
}

// sameSiteOnly refuses what a page on another site makes a browser send, even one
// whose name was pointed at this address.
func (g *Gateway) sameSiteOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if id := r.Header.Get("X-Request-Id"); id != "" {
			w.Header().Set("X-Request-Id", id)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		named := func(name string) bool { return strings.EqualFold((&url.URL{Host: name}).Hostname(), host) }
		switch origin := r.Header.Get("Origin"); {
		case !address.Loopback(r.Host) && !named(g.base.Host) && !slices.ContainsFunc(g.settings.Hosts, named):
			http.Error(w, "the Host is not this gateway's; see url and hosts under [serve]", http.StatusForbidden)
		case origin != "" && origin != g.URL() && origin != g.base.Scheme+"://"+r.Host:
			http.Error(w, "the request comes from another origin", http.StatusForbidden)
		default:
			next(w, r)
		}
	}
}

// readBody answers the request itself if it fails.
func (g *Gateway) readBody(w http.ResponseWriter, from *chargedBody) ([]byte, bool) {
	limit := g.settings.MaxBody
	body, err := io.ReadAll(http.MaxBytesReader(w, from, int64(limit)))
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLong:
		text := fmt.Sprintf("the body is over the limit of %d bytes, which is max_body under [serve]", limit)
		http.Error(w, text, http.StatusRequestEntityTooLarge)
	case errors.Is(err, errTooMuch):
		tooMany(w, err)
	case err != nil:
		http.Error(w, "reading the body: "+err.Error(), http.StatusBadRequest)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), err == nil
}

func tooMany(w http.ResponseWriter, err error) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, err.Error(), http.StatusTooManyRequests)
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, body) // it fails only when the caller has gone
}
