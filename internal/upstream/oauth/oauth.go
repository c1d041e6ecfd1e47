// Package oauth signs in to a remote MCP server, by MCP's authorization rules.
//
// A sign-in is one private file in the folder "logins" of the state folder. It is
// named for the server's URL, so another server that takes the same name gets
// nothing, and it holds the issuer that its client and tokens belong to. Every
// process reads the file at each request, and changes it under a lock: a refresh
// token may be good for only one use.
//
// No error of this package holds a token or a client's secret.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/config"
)

// ErrSignIn matches an error that a person mends by signing in. Its text says how.
var ErrSignIn = errors.New("a sign-in is needed")

// Account is the sign-in to one server. It is safe for concurrent use.
type Account struct {
	// State is the state folder.
	State string
	// Name is what the server is called, and URL where it is.
	Name string
	URL  *url.URL
	// Settings are the configured ones.
	Settings config.OAuth
	// Remedy is the command that signs in.
	Remedy string
}

// Token returns the access token to send, or "" if there is none.
func (a *Account) Token(ctx context.Context) (string, error) {
	l, err := a.read()
	if err != nil {
		return "", err
	}
	if !l.Tokens.due() || !l.renewable() {
		return l.Tokens.Access, nil
	}
	old := l.Tokens
	err = a.update(ctx, func(ctx context.Context, latest *login) error {
		l = latest
		if latest.Tokens.Access != old.Access || !latest.Tokens.due() {
			return nil // another process was first
		}
		return a.renew(ctx, latest)
	})
	if err != nil && time.Now().Before(old.Expires) {
		return old.Access, nil
	}
	return l.Tokens.Access, err
}

// Stored is [Account.Token] for a request that is not worth a renewal.
func (a *Account) Stored() string {
	l, err := a.read()
	if err != nil {
		return ""
	}
	return l.Tokens.Access
}

// Refused takes the server's 401 or 403 to a request that had token. It returns nil
// if there is now a better token, with which to try again; again says that this
// has been done already.
func (a *Account) Refused(ctx context.Context, token string, response *http.Response, again bool) error {
	c := ParseChallenge(response.Header)
	return a.update(ctx, func(ctx context.Context, l *login) error {
		if !again && l.Tokens.Access != "" && l.Tokens.Access != token {
			return nil // another process was first
		}
		lacksScope := response.StatusCode == http.StatusForbidden
		switch {
		case !lacksScope || token == "":
		case covers(l.Scopes, c.Scopes):
			return fmt.Errorf("%s wants more rights than its authorization server gives this sign-in%s", a.Name, listed(c.Scopes))
		case a.Settings.ClientCredentials && len(a.Settings.Scopes) > 0 && !covers(a.Settings.Scopes, c.Scopes):
			return fmt.Errorf("%s wants more rights%s than scopes under [servers.%[1]s.oauth] allows", a.Name, listed(c.Scopes))
		}
		l.Name = a.Name
		l.Wanted.Metadata = cmp.Or(c.Metadata, l.Wanted.Metadata)
		if lacksScope || token == "" { // a token that has only expired needs no more than it had
			l.Wanted.Scopes = union(l.Wanted.Scopes, c.Scopes)
		}
		if !again && !lacksScope && l.renewable() {
			err := a.renew(ctx, l)
			if err != nil || l.Tokens.Access != "" {
				return err
			}
		}
		l.AskedAt = time.Now().Truncate(time.Second)
		switch {
		case a.Settings.ClientCredentials && again:
			return fmt.Errorf("%s refuses the token that its authorization server gave this client", a.Name)
		case a.Settings.ClientCredentials:
			return a.signInAsClient(ctx, l)
		case lacksScope:
			return fmt.Errorf("%w with more rights%s; ask the user to run: %s", ErrSignIn, listed(c.Scopes), a.Remedy)
		}
		return fmt.Errorf("%w for %s; ask the user to run: %s", ErrSignIn, a.Name, a.Remedy)
	})
}

// renew replaces the tokens. If the authorization server has ended the sign-in,
// that is no error, and leaves none.
func (a *Account) renew(ctx context.Context, l *login) error {
	grant := url.Values{"grant_type": {grantRefresh}, "refresh_token": {l.Tokens.Refresh}}
	if l.AsClient {
		grant = clientGrant(l.Scopes)
	}
	fresh, err := l.requestTokens(ctx, newWeb(a.URL, l.NamedIssuer), grant)
	refusal, refused := errors.AsType[*refusalError](err)
	switch {
	case refused && refusal.isFinal():
		l.Tokens = tokens{}
		l.Client.Reusable = l.Client.Reusable && refusal.code != "invalid_client"
	case err != nil:
		return fmt.Errorf("renewing the sign-in to %s: %w", a.Name, err)
	default:
		fresh.Refresh = cmp.Or(fresh.Refresh, l.Tokens.Refresh)
		l.Tokens = fresh
	}
	return nil
}

// signInAsClient needs no person, so it happens whenever the server asks for it.
func (a *Account) signInAsClient(ctx context.Context, l *login) error {
	fresh, err := a.signIn(ctx, l, Attempt{Settings: a.Settings, Asked: true})
	if err != nil {
		return fmt.Errorf("signing in to %s: %w", a.Name, err)
	}
	*l = *fresh
	return nil
}

// Logout forgets the sign-in, and reports whether there was one. It also asks the
// authorization server to revoke it; notRevoked says why that failed.
func (a *Account) Logout(ctx context.Context) (had bool, notRevoked, err error) {
	old, err := a.remove(ctx)
	if err != nil || old.Tokens.Access == "" {
		return false, nil, err
	}
	return true, old.revoke(ctx, newWeb(a.URL, old.NamedIssuer)), nil
}

// SignedIn reports whether a sign-in to the server at a URL is stored.
func SignedIn(state, address string) bool {
	u, err := url.Parse(address)
	return err == nil && (&Account{State: state, URL: u}).Stored() != ""
}

func covers(scopes, wanted []string) bool { return len(union(scopes, wanted)) == len(union(scopes)) }

func union(lists ...[]string) []string {
	var all []string
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) && len(all) < maxScopes {
			all = append(all, scope)
		}
	}
	return all
}

func listed(scopes []string) string {
	if len(scopes) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%.200q)", strings.Join(scopes, " "))
}
