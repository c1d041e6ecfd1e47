package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
)

const scopeOffline = "offline_access"

// Attempt is one sign-in.
type Attempt struct {
	// Settings are the account's, with what the person said on the command line.
	Settings config.OAuth
	// Asked says that the server has just refused a request without a token, with Challenge.
	Asked     bool
	Challenge Challenge
	// Show sends the person to a link. It must not wait for them.
	Show func(link string)
}

// Outcome describes a sign-in that succeeded.
type Outcome struct {
	Issuer string
	Scopes []string
	// Lasting says that it outlives its access token.
	Lasting bool
}

// Login signs in. The last sign-in stays in use until the new one is complete.
func (a *Account) Login(ctx context.Context, try Attempt) (Outcome, error) {
	old, err := a.read()
	if err != nil {
		return Outcome{}, err
	}
	fresh, failure := a.signIn(ctx, old, try)
	err = a.update(context.WithoutCancel(ctx), func(_ context.Context, l *login) error {
		if failure == nil {
			*l = *fresh
		} else if l.Client.Registered {
			l.Client.Reusable = false // a server that has forgotten it tells only the browser
		}
		return failure
	})
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Issuer: fresh.Issuer, Scopes: fresh.Scopes, Lasting: fresh.renewable() || fresh.Tokens.Expires.IsZero()}, nil
}

// signIn returns the login that replaces old.
func (a *Account) signIn(ctx context.Context, old *login, try Attempt) (*login, error) {
	if err := needTLS(a.URL); err != nil {
		return nil, err
	}
	try.Asked = try.Asked || old.Wanted.Metadata != "" || len(old.Wanted.Scopes) > 0
	try.Challenge.Metadata = cmp.Or(try.Challenge.Metadata, old.Wanted.Metadata)
	try.Settings.Issuer = cmp.Or(try.Settings.Issuer, old.NamedIssuer)
	w := newWeb(a.URL, try.Settings.Issuer)
	p, err := discover(ctx, w, a.URL, try)
	if err != nil {
		return nil, err
	}
	l := &login{
		V: fileVersion, Name: a.Name, URL: a.URL.String(), Resource: p.resource,
		Issuer: p.Issuer, NamedIssuer: try.Settings.Issuer, TokenURL: p.TokenEndpoint, RevokeURL: p.RevocationEndpoint,
		AsClient: try.Settings.ClientCredentials || try.Settings.ClientID == "" && old.AsClient,
		Scopes:   chooseScopes(p, old, try),
	}
	if a.Name == a.URL.Host { // the person gave only the URL
		l.Name = cmp.Or(old.Name, a.Name)
	}
	var grant url.Values
	if l.AsClient {
		grant = clientGrant(l.Scopes)
		l.Client, err = chooseClient(ctx, w, p, try.Settings, old, 0, l.Scopes)
	} else {
		grant, err = l.askPerson(ctx, w, p, old, try)
	}
	if err != nil {
		return nil, err
	}
	l.Tokens, err = l.requestTokens(ctx, w, grant)
	if err != nil {
		return nil, fmt.Errorf("asking for a token: %w", err)
	}
	return l, nil
}

// chooseScopes asks for what the server wants now, and keeps what the last sign-in
// had, so that one step up does not undo another.
func chooseScopes(p *provider, old *login, try Attempt) []string {
	var earlier []string
	if sameIssuer(old.Issuer, p.Issuer) {
		earlier = old.Scopes
	}
	if chosen := try.Settings.Scopes; len(chosen) > 0 {
		if old.Tokens.Access == "" || len(old.Wanted.Scopes) == 0 {
			return union(chosen)
		}
		return union(chosen, earlier, old.Wanted.Scopes)
	}
	scopes := union(earlier, try.Challenge.Scopes, old.Wanted.Scopes)
	if len(scopes) == 0 {
		return union(p.scopes)
	}
	return scopes
}

// askPerson chooses the client, and returns the grant that the person gives it in a browser.
func (l *login) askPerson(ctx context.Context, w *web, p *provider, old *login, try Attempt) (url.Values, error) {
	if !slices.Contains(p.CodeChallengeMethodsSupported, "S256") {
		return nil, errors.New("the authorization server does not offer PKCE with S256, which MCP requires")
	}
	page, err := url.Parse(p.AuthorizationEndpoint)
	if err == nil {
		err = w.check(ctx, page)
	}
	if err != nil {
		return nil, fmt.Errorf("the authorization server's sign-in page: %w", err)
	}
	if slices.Contains(p.ScopesSupported, scopeOffline) {
		l.Scopes = union(l.Scopes, []string{scopeOffline})
	}
	back, err := listen(try.Settings.Port, old.Client.Port)
	if err != nil {
		return nil, err
	}
	defer back.Close()
	l.Client, err = chooseClient(ctx, w, p, try.Settings, old, back.port, l.Scopes)
	if err != nil {
		return nil, err
	}
	return back.authorize(ctx, p, l, try.Show)
}
