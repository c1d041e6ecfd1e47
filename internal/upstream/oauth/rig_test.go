package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
)

// site is a server and its authorization server in one, which approves at once.
type site struct {
	*httptest.Server
	t       *testing.T
	account *Account

	mu sync.Mutex
	// override, if it has a path, answers in place of the site.
	override map[string]http.HandlerFunc
	// lifetime is that of the next access token, in seconds.
	lifetime              int
	registrations, issued int
	// asked has the scope of each authorization, and grants the form of each request for tokens.
	asked  []string
	grants []url.Values
}

func newSite(t *testing.T) *site {
	s := &site{t: t, override: map[string]http.HandlerFunc{}, lifetime: 3600}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	u, _ := url.Parse(s.URL + "/mcp")
	s.account = &Account{State: t.TempDir(), Name: "crm", URL: u, Remedy: "knotrust login crm"}
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = r.ParseForm()
	w.Header().Set("Content-Type", "application/json")
	if h := s.override[r.URL.Path]; h != nil {
		h(w, r)
		return
	}
	switch r.URL.Path {
	case resourcePath + "/mcp":
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":["%[1]s/"],"scopes_supported":["read"]}`, s.URL)
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":"%s/","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",`+
			`"registration_endpoint":"%[1]s/register","code_challenge_methods_supported":["S256"]}`, s.URL)
	case "/register":
		s.registrations++
		fmt.Fprint(w, `{"client_id":"app","client_secret":"CANARY-secret"}`)
	case "/authorize":
		s.asked = append(s.asked, r.Form.Get("scope"))
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?code=c&state="+r.Form.Get("state"), http.StatusFound)
	case "/token":
		s.grants = append(s.grants, r.Form)
		s.issued++
		fmt.Fprintf(w, `{"access_token":"CANARY-access-%d","refresh_token":"CANARY-refresh-%[1]d","expires_in":%d}`, s.issued, s.lifetime)
	default:
		http.NotFound(w, r)
	}
}

// answer makes a path give this response from now on.
func (s *site) answer(path string, status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.override[path] = func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (s *site) restore(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.override, path)
}

// login follows the link as a browser would, after a stray request to the same port.
func (s *site) login() error {
	var browser sync.WaitGroup
	defer browser.Wait()
	visit := func(link string) {
		u, _ := url.Parse(link)
		for _, page := range []string{u.Query().Get("redirect_uri") + "?code=stray&state=guess", link} {
			if response, err := http.Get(page); err == nil {
				_ = response.Body.Close()
			}
		}
	}
	show := func(link string) { browser.Go(func() { visit(link) }) }
	_, err := s.account.Login(s.t.Context(), Attempt{Settings: s.account.Settings, Asked: true, Show: show})
	return err
}

func (s *site) mustLogin() {
	s.t.Helper()
	if err := s.login(); err != nil {
		s.t.Fatal(err)
	}
}

// refused tells the account of the server's answer to its stored token.
func (s *site) refused(status int, challenge string) error {
	response := &http.Response{StatusCode: status, Header: http.Header{"Www-Authenticate": {challenge}}}
	return s.account.Refused(s.t.Context(), s.account.Stored(), response, false)
}
