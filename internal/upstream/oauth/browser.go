package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const returnPath = "/callback"

func returnAddress(port int) string { return fmt.Sprintf("http://127.0.0.1:%d%s", port, returnPath) }

// returnPoint is where the authorization server sends the browser back to.
type returnPoint struct {
	net.Listener
	port int
}

// listen opens the port that the person chose, or else the last one if it is free, or else any.
func listen(chosen, last int) (*returnPoint, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", cmp.Or(chosen, last)))
	if err != nil && chosen == 0 {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for the browser: %w", err)
	}
	return &returnPoint{listener, listener.Addr().(*net.TCPAddr).Port}, nil
}

// authorize sends the person to the authorization server, and returns their grant.
func (b *returnPoint) authorize(ctx context.Context, p *provider, l *login, show func(link string)) (url.Values, error) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	request := oauth2.Config{
		ClientID: l.Client.ID, Scopes: l.Scopes, RedirectURL: returnAddress(b.port),
		Endpoint: oauth2.Endpoint{AuthURL: p.AuthorizationEndpoint},
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", l.Resource)}
	if slices.Contains(l.Scopes, scopeOffline) {
		options = append(options, oauth2.ApprovalForce) // without it, OpenID Connect ignores that scope
	}
	show(request.AuthCodeURL(state, options...))
	answer, err := b.await(ctx, p, state)
	if err != nil {
		return nil, err
	}
	return url.Values{
		"grant_type": {grantCode}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {request.RedirectURL},
	}, nil
}

// await returns the answer that comes with state. A request without it does not end the wait.
func (b *returnPoint) await(ctx context.Context, p *provider, state string) (url.Values, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if r.URL.Path != returnPath || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that knotrust is waiting for.", http.StatusBadRequest)
			return
		}
		if p.checkAnswer(answer) != nil {
			http.Error(w, "The sign-in failed. The terminal says why.", http.StatusForbidden)
		} else {
			fmt.Fprintln(w, "knotrust has your answer. You can close this page.")
		}
		select {
		case answers <- answer:
		default:
		}
	})}
	go func() { _ = server.Serve(b) }() // it ends when the server is closed
	defer server.Close()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		writing, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(writing) // the page is a courtesy
		return answer, p.checkAnswer(answer)
	}
}

// checkAnswer believes nothing in an answer from another issuer, as RFC 9207 asks.
func (p *provider) checkAnswer(answer url.Values) error {
	switch {
	case answer.Has("iss") && answer.Get("iss") != p.Issuer:
		return fmt.Errorf("the answer came from %.200q, not from %.200q", answer.Get("iss"), p.Issuer)
	case !answer.Has("iss") && p.AuthorizationResponseIssParameterSupported:
		return errors.New("the answer does not name its issuer, though the authorization server promises to")
	case answer.Has("error"):
		return fmt.Errorf("the authorization server refused: %.300q",
			strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	case answer.Get("code") == "":
		return errors.New("the answer holds no code")
	}
	return nil
}
