package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"

	"github.com/knotrust/knotrust/internal/upstream/address"
)

const maxDocument = 1 << 20

// metadata is what the gateway needs of an issuer's.
type metadata struct {
	Issuer string `json:"issuer"`
	Keys   string `json:"jwks_uri"`
	// openID says that it came from OpenID Connect's discovery.
	openID bool
}

// provider reads an issuer's public documents.
type provider struct {
	issuer string
	client *http.Client
}

func newProvider(issuer string) provider {
	return provider{issuer, &http.Client{Timeout: requestLimit, Transport: politeTransport{rate.NewLimiter(2, 10)}}}
}

// politeTransport keeps keys from coming in the clear, and a flood of bad tokens,
// each of which asks for the keys again, from reaching the provider.
type politeTransport struct{ limit *rate.Limiter }

func (p politeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !address.Secure(r.URL) {
		return nil, errors.New("an identity provider must be reached by https")
	}
	if err := p.limit.Wait(r.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}

// discover tries OpenID Connect's address, then those of RFC 8414.
func (p provider) discover(ctx context.Context) (metadata, error) {
	u, err := url.Parse(strings.TrimSuffix(p.issuer, "/"))
	if err != nil {
		return metadata{}, err
	}
	const openID, oauth = "/.well-known/openid-configuration", "/.well-known/oauth-authorization-server"
	site, path := u.Scheme+"://"+u.Host, u.EscapedPath()
	places := []string{site + path + openID, site + oauth + path}
	if path != "" {
		places = append(places, site+openID+path)
	}
	var failures []error
	for _, place := range places {
		found := metadata{openID: strings.Contains(place, openID)}
		err := p.get(ctx, place, &found)
		switch {
		case err != nil:
			failures = append(failures, err)
		case found.Issuer != p.issuer:
			return metadata{}, fmt.Errorf("%s is about the issuer %.200q, not %q", place, found.Issuer, p.issuer)
		case found.Keys == "":
			return metadata{}, fmt.Errorf("%s names no jwks_uri, so its tokens cannot be checked", place)
		default:
			return found, nil
		}
	}
	return metadata{}, errors.Join(failures...)
}

// signingKeys leaves out the keys that are for encryption, or of a kind that is unknown here.
func (p provider) signingKeys(ctx context.Context, place string) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := p.get(ctx, place, &set); err != nil {
		return nil, err
	}
	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if json.Unmarshal(text, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (p provider) get(ctx context.Context, place string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", place, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(into); err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}
