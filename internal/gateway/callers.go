package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
)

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
		Scopes   []string `json:"scopes_supported,omitempty"`
	}{g.URL() + resource(r), []string{g.settings.OIDC.Issuer}, []string{"header"}, g.scopes})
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
		who, err := g.identify(r)
		switch {
		case errors.Is(err, identity.ErrUnavailable):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			challenge := fmt.Sprintf("Bearer resource_metadata=%q", g.URL()+resourcePath+resource(r))
			if len(g.scopes) > 0 {
				challenge += fmt.Sprintf(", scope=%q", strings.Join(g.scopes, " "))
			}
			if !errors.Is(err, errNoToken) {
				challenge += `, error="invalid_token"`
			}
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !g.rates.allow(who, 1):
			tooMany(w, errRate)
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
		return inbox.Approver{}, fmt.Errorf(`%w: without [serve.oidc] the gateway cannot tell a person from an agent; `+
			`use "knotrust ui" or "knotrust approve" in its workspace`, inbox.ErrForbidden)
	case !who.Approver:
		return inbox.Approver{}, fmt.Errorf("%w: the token lacks the role %q", inbox.ErrForbidden, g.settings.OIDC.ApproverRole)
	}
	return inbox.Approver{Name: who.By, Agent: who.Agent}, nil
}
