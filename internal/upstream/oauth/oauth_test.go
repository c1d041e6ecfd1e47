package oauth

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "CANARY") {
		t.Fatalf("want an error without a credential, got %v", err)
	}
	expect.Holds(t, err.Error(), parts...)
}

func TestASignInIsPrivateAndForOneServer(t *testing.T) {
	s := newSite(t)
	wantError(t, s.refused(401, `Bearer realm=""`), "knotrust login crm")
	asking, _ := Known(s.account.State, "crm")
	s.mustLogin()
	_, signedIn := Known(s.account.State, "crm")
	expect.Same(t, "the server by its name", []string{s.URL + "/mcp", s.URL + "/mcp"}, append(asking, signedIn...))
	expect.Same(t, "the code", "c", s.grants[0].Get("code"))
	info, err := os.Stat(s.account.path())
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	for address, want := range map[string]bool{s.URL + "/mcp/": true, s.URL + "/other": false, "https://other.example.org/mcp": false} {
		expect.Same(t, address, want, SignedIn(s.account.State, address))
	}
	had, _, err := s.account.Logout(t.Context())
	if !had || err != nil || s.account.Stored() != "" {
		t.Errorf("signing out: %v, %v", had, err)
	}
}

func TestATokenIsRenewedOnceForAllWhoNeedIt(t *testing.T) {
	s := newSite(t)
	s.lifetime = -1
	s.mustLogin()
	s.lifetime = 3600
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			own := *s.account
			token, err := own.Token(t.Context())
			expect.Same(t, "the token", "CANARY-access-2 <nil>", fmt.Sprint(token, " ", err))
		})
	}
	callers.Wait()
	want := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {"CANARY-refresh-1"}, "resource": {s.URL + "/mcp"}}
	expect.Same(t, "the renewals", []url.Values{want}, s.grants[1:])
}

func TestOnlyAFinalRefusalEndsASignIn(t *testing.T) {
	s := newSite(t)
	s.mustLogin()
	s.answer("/token", 503, `{"error":"CANARY-refresh-1","error_description":"CANARY-refresh-1"}`)
	wantError(t, s.refused(401, "Bearer"), "HTTP 503")
	s.restore("/token")
	if err := s.refused(401, "Bearer"); err != nil || s.account.Stored() != "CANARY-access-2" {
		t.Errorf("after the outage: %v", err)
	}
	s.answer("/token", 400, `{"error":"invalid_grant","error_description":"CANARY-refresh-2"}`)
	if err := s.refused(401, "Bearer"); !errors.Is(err, ErrSignIn) || s.account.Stored() != "" {
		t.Errorf("after a revocation: %v", err)
	}
	s.restore("/token")
	s.mustLogin()
	expect.Same(t, "the token", "CANARY-access-3", s.account.Stored())
}

func TestAStepUpKeepsEarlierScopesAndIsAskedForOnce(t *testing.T) {
	const more = `Bearer error="insufficient_scope", scope="write"`
	s := newSite(t)
	s.mustLogin()
	wantError(t, s.refused(403, more), "write", "knotrust login crm")
	s.mustLogin()
	expect.Same(t, "the scopes", []string{"read", "read write"}, s.asked)
	if err := s.refused(403, more); err == nil || errors.Is(err, ErrSignIn) {
		t.Errorf("when signing in again cannot help: %v", err)
	}
}

func TestChosenScopesAreWidenedOnlyByAPerson(t *testing.T) {
	s := newSite(t)
	s.account.Settings.Scopes = []string{"read"}
	for range 2 {
		_ = s.refused(401, `Bearer scope="read admin"`)
		s.mustLogin()
	}
	for _, scope := range []string{"write", "delete"} {
		wantError(t, s.refused(403, `Bearer error="insufficient_scope", scope=`+scope), "knotrust login crm")
		s.mustLogin()
	}
	expect.Same(t, "the scopes", []string{"read", "read", "read write", "read write delete"}, s.asked)

	s.account.Settings = config.OAuth{ClientID: "service", ClientSecret: "CANARY-own", ClientCredentials: true, Scopes: []string{"read"}}
	if err := s.refused(401, "Bearer"); err != nil {
		t.Fatal(err)
	}
	wantError(t, s.refused(403, `Bearer error="insufficient_scope", scope="write"`), "[servers.crm.oauth]")
}

func TestAClientWithItsOwnCredentialsNeedsNoPerson(t *testing.T) {
	s := newSite(t)
	s.mustLogin()
	t.Setenv("CRM_SECRET", "CANARY-own\n")
	s.account.Settings = config.OAuth{ClientID: "service", ClientSecret: "${CRM_SECRET}", ClientCredentials: true}
	expect.Same(t, "what it has of the person's", "", s.account.Stored())
	for _, token := range []string{"CANARY-access-2", "CANARY-access-3"} {
		if err := s.refused(401, "Bearer"); err != nil || s.account.Stored() != token {
			t.Fatalf("want %s, got %v", token, err)
		}
	}
	want := url.Values{"grant_type": {"client_credentials"}, "scope": {"read"}, "resource": {s.URL + "/mcp"}}
	expect.Same(t, "the grants", []url.Values{want, want}, s.grants[1:])
}

func TestAClientsSecretGoesToNoOtherIssuer(t *testing.T) {
	s, other := newSite(t), newSite(t)
	s.account.Settings = config.OAuth{ClientID: "own", ClientSecret: "CANARY-own"}
	s.mustLogin()
	s.answer(resourcePath+"/mcp", 200, fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q]}`, s.URL, other.URL))
	wantError(t, s.login(), "belongs to", "--issuer")
	expect.Same(t, "requests to the other", 0, len(other.asked)+len(other.grants))
	expect.Same(t, "the token", "CANARY-access-1", s.account.Stored())
}

func TestBadMetadataStopsASignInWithItsCause(t *testing.T) {
	s := newSite(t)
	for cause, metadata := range map[string]string{
		"another resource":         fmt.Sprintf(`{"resource":"%s/m","authorization_servers":[%[1]q]}`, s.URL),
		"no authorization server":  fmt.Sprintf(`{"resource":%q}`, s.URL),
		"publishes no metadata":    fmt.Sprintf(`{"resource":%q,"authorization_servers":["%[1]s/tenant"]}`, s.URL),
		"too large":                `{"resource":"` + strings.Repeat("x", maxBody),
		"reading the server's met": "{",
	} {
		s.answer(resourcePath+"/mcp", 200, metadata)
		wantError(t, s.login(), cause)
	}
	expect.Same(t, "registrations", 0, s.registrations)
}

func TestADamagedFileIsNamedAndCanBeRemoved(t *testing.T) {
	s := newSite(t)
	s.mustLogin()
	for text, cause := range map[string]string{`{"v":1,"tokens":CANARY`: "damaged", `{"v":2}`: "later release"} {
		if err := os.WriteFile(s.account.path(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := s.account.Token(t.Context())
		wantError(t, err, cause, "knotrust logout")
	}
	if _, _, err := s.account.Logout(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.mustLogin()
}
