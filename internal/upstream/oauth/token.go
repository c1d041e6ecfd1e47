package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	grantCode    = "authorization_code"
	grantRefresh = "refresh_token"
	// renewEarly is how long before its end a token is replaced, unless it is short-lived.
	renewEarly = 30 * time.Second
)

// refusalError is the authorization server's "no". It has only the code, since the
// description may repeat what was sent.
type refusalError struct {
	status int
	code   string
}

func (e *refusalError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the authorization server answered HTTP %d %s", e.status, e.code))
}

// isFinal is false for trouble that may pass.
func (e *refusalError) isFinal() bool {
	passing := e.status >= 500 || e.status == http.StatusTooManyRequests || e.code == "temporarily_unavailable" || e.code == "server_error"
	return !passing && (e.code != "" || e.status == http.StatusBadRequest || e.status == http.StatusUnauthorized)
}

func clientGrant(scopes []string) url.Values {
	grant := url.Values{"grant_type": {"client_credentials"}}
	if len(scopes) > 0 {
		grant.Set("scope", strings.Join(scopes, " "))
	}
	return grant
}

// identify adds the client's name and proof to a form, unless they go in a header.
func (l *login) identify(form url.Values) error {
	if l.Client.Method == byBasic {
		return nil
	}
	form.Set("client_id", l.Client.ID)
	switch l.Client.Method {
	case byPost:
		form.Set("client_secret", l.Client.Secret)
	case byKey:
		assertion, err := l.Client.assertion(l.Issuer)
		if err != nil {
			return fmt.Errorf("the client's private key: %w", err)
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	return nil
}

// requestTokens exchanges a grant of any type for tokens to the server.
func (l *login) requestTokens(ctx context.Context, w *web, grant url.Values) (tokens, error) {
	grant.Set("resource", l.Resource)
	if err := l.identify(grant); err != nil {
		return tokens{}, err
	}
	// Of the library's requests, only this one takes further parameters with each type of grant.
	request := clientcredentials.Config{TokenURL: l.TokenURL, EndpointParams: grant, AuthStyle: oauth2.AuthStyleInParams}
	if l.Client.Method == byBasic {
		request.AuthStyle = oauth2.AuthStyleInHeader
		request.ClientID = l.Client.ID
		request.ClientSecret = l.Client.Secret
	}
	got, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, w.client()))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		refusal := &refusalError{status: refused.Response.StatusCode}
		if len(refused.ErrorCode) < 40 && strings.Trim(refused.ErrorCode, "abcdefghijklmnopqrstuvwxyz_") == "" {
			refusal.code = refused.ErrorCode
		}
		return tokens{}, refusal
	}
	if err != nil {
		return tokens{}, withoutURL(err)
	}
	if got.Type() != "Bearer" || !httpguts.ValidHeaderFieldValue(got.AccessToken) {
		return tokens{}, errors.New("the authorization server gave something other than a bearer token")
	}
	fresh := tokens{Access: got.AccessToken, Refresh: got.RefreshToken, Expires: got.Expiry}
	if !got.Expiry.IsZero() {
		fresh.RenewAt = got.Expiry.Add(-min(renewEarly, time.Until(got.Expiry)/4))
	}
	return fresh, nil
}

// revoke ends the tokens at the authorization server, as in RFC 7009.
func (l *login) revoke(ctx context.Context, w *web) error {
	if l.RevokeURL == "" {
		return errors.New("the authorization server offers no way to revoke a token")
	}
	if l.Tokens.Refresh == "" {
		return l.revokeToken(ctx, w, l.Tokens.Access)
	}
	_ = l.revokeToken(ctx, w, l.Tokens.Access) // many cannot revoke these, which are short-lived
	return l.revokeToken(ctx, w, l.Tokens.Refresh)
}

func (l *login) revokeToken(ctx context.Context, w *web, token string) error {
	form := url.Values{"token": {token}}
	if err := l.identify(form); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if l.Client.Method == byBasic {
		request.SetBasicAuth(url.QueryEscape(l.Client.ID), url.QueryEscape(l.Client.Secret))
	}
	response, err := w.client().Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return &refusalError{status: response.StatusCode}
	}
	return nil
}
