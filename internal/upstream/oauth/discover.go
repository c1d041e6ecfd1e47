package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	maxScopes    = 200
	resourcePath = "/.well-known/oauth-protected-resource"
)

// Challenge is what a server says of the token that it wants.
type Challenge struct {
	// Metadata is the URL of its metadata.
	Metadata string   `json:"metadata,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// LacksScope says that it wants a token with more rights.
	LacksScope bool `json:"-"`
}

// ParseChallenge reads the WWW-Authenticate headers of a response.
func ParseChallenge(h http.Header) Challenge {
	// The parser refuses an empty value, which says as much as none.
	values := slices.Clone(h.Values("WWW-Authenticate"))
	for i := range values {
		values[i] = strings.ReplaceAll(values[i], `=""`, `=" "`)
	}
	all, _ := oauthex.ParseWWWAuthenticate(values) // without them, the well-known addresses remain
	for _, c := range all {
		if c.Scheme == "bearer" {
			return Challenge{
				Metadata: strings.TrimSpace(c.Params["resource_metadata"]), Scopes: union(strings.Fields(c.Params["scope"])),
				LacksScope: c.Params["error"] == "insufficient_scope",
			}
		}
	}
	return Challenge{}
}

// findResource returns the server's metadata, or nil if it has none.
func findResource(ctx context.Context, w *web, server *url.URL, named string) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(server) + resourcePath
	for _, place := range union([]string{named, root + strings.TrimSuffix(server.EscapedPath(), "/"), root}) {
		if place == "" {
			continue
		}
		found, err := fetch[oauthex.ProtectedResourceMetadata](ctx, w, place)
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading the server's metadata: %w", withoutURL(err))
		case found == nil:
			continue
		case !describes(found.Resource, server):
			return nil, fmt.Errorf("the server's metadata is about another resource, %.200q", found.Resource)
		case len(found.AuthorizationServers) == 0:
			return nil, errors.New("the server's metadata names no authorization server")
		}
		return found, nil
	}
	return nil, nil
}

// fetch returns nil where there is no such document.
func fetch[Document any](ctx context.Context, w *web, place string) (*Document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return nil, err
	}
	response, err := w.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= 500 || status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	case status != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, nil
	}
	found := new(Document)
	return found, json.NewDecoder(response.Body).Decode(found)
}

// describes reports a resource that is the server, or a folder of its site that holds it.
// A token for any other would let this server act at that one.
func describes(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil || !strings.EqualFold(origin(u), origin(server)) {
		return false
	}
	return strings.HasPrefix(server.EscapedPath()+"/", strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

func origin(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort)
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// provider is a server's authorization server.
type provider struct {
	*oauthex.AuthServerMeta
	// resource is the server's name there, and scopes are those that the server knows.
	resource string
	scopes   []string
}

var errOpen = errors.New("the server asks for no sign-in")

func discover(ctx context.Context, w *web, server *url.URL, try Attempt) (*provider, error) {
	resource, err := findResource(ctx, w, server, try.Challenge.Metadata)
	if err != nil {
		return nil, err
	}
	p, issuer := &provider{resource: origin(server) + server.EscapedPath()}, try.Settings.Issuer
	switch {
	case resource == nil && !try.Asked:
		return nil, errOpen
	case resource == nil && issuer == "":
		p.AuthServerMeta, err = onOwnSite(ctx, w, origin(server))
		return p, err
	case resource != nil:
		listed := resource.AuthorizationServers
		if issuer != "" && !slices.ContainsFunc(listed, func(other string) bool { return sameIssuer(other, issuer) }) {
			return nil, fmt.Errorf("the server names the authorization server %.200q, not %q", listed[0], issuer)
		}
		issuer = cmp.Or(issuer, listed[0])
		p.resource = resource.Resource
		p.scopes = resource.ScopesSupported
	}
	p.AuthServerMeta, err = auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(issuer, "/"), w.client())
	if err != nil {
		return nil, fmt.Errorf("reading the metadata of %.200q: %w", issuer, err)
	}
	if p.AuthServerMeta == nil {
		return nil, fmt.Errorf("the authorization server %.200q publishes no metadata", issuer)
	}
	return p, nil
}

// onOwnSite returns the authorization server of MCP 2025-03-26, which is somewhere
// on the server's own site, and has fixed paths if it publishes none.
func onOwnSite(ctx context.Context, w *web, site string) (*oauthex.AuthServerMeta, error) {
	place := site + "/.well-known/oauth-authorization-server"
	meta, err := fetch[oauthex.AuthServerMeta](ctx, w, place)
	switch {
	case err != nil:
	case meta == nil:
		meta = &oauthex.AuthServerMeta{
			Issuer: site, CodeChallengeMethodsSupported: []string{"S256"},
			AuthorizationEndpoint: site + "/authorize", TokenEndpoint: site + "/token", RegistrationEndpoint: site + "/register",
		}
	case !strings.HasPrefix(meta.Issuer+"/", site+"/"):
		err = fmt.Errorf("it is about another site, %.200q", meta.Issuer)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the authorization server's metadata: %w", err)
	}
	return meta, nil
}

// withoutURL drops the address from an HTTP client's error, since a server's may hold a credential.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
