package install

import (
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream/address"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// Obstacle says why a server would stop working if it were wrapped. The zero value is none.
type Obstacle struct {
	Why string
	// SignIn says that "knotrust login" removes it.
	SignIn bool
}

// Obstacle returns what keeps install from wrapping a server. A remote one that
// is sent no credential may depend on the host's own sign-in, so it is wrapped
// only if it answers knotrust too.
func (s *Setup) Obstacle(h table.Host, server hosts.Server) Obstacle {
	if server.Command != "" {
		return Obstacle{}
	}
	why := unwrappable(h, server)
	if why != "" {
		return Obstacle{Why: why}
	}
	signedIn := oauth.SignedIn(s.State, server.Address())
	switch {
	case len(signInSettings(server)) > 0 && !signedIn:
		return Obstacle{"the host signs in to it by OAuth, and knotrust has not", true}
	case SendsCredential(server):
		return Obstacle{}
	}
	err := s.Try(server.Address())
	switch {
	case err == nil || isStoppedHere(server.Address(), err):
		return Obstacle{}
	case errors.Is(err, oauth.ErrSignIn):
		return Obstacle{"it needs a sign-in by OAuth", true}
	}
	return Obstacle{Why: "it did not answer knotrust: " + err.Error()}
}

// isStoppedHere reports a server of this machine that is not running, as is
// usual for one that comes and goes with an application.
func isStoppedHere(server string, cause error) bool {
	link, err := url.Parse(server)
	failure, network := errors.AsType[*net.OpError](cause)
	return err == nil && address.Loopback(link.Host) && network && failure.Op == "dial"
}

// Try returns what [Setup.Reach] makes of a server, and asks once for each address.
func (s *Setup) Try(address string) error {
	if s.Reach == nil {
		return errors.New("it was not tried")
	}
	if _, tried := s.reached[address]; !tried {
		s.reached[address] = s.Reach(address)
	}
	return s.reached[address]
}

// unwrappable returns why no sign-in would let wrap stand in for a remote server, or "".
func unwrappable(h table.Host, server hosts.Server) string {
	link, err := url.Parse(server.Address())
	has := func(member string) bool { return server.Members[member] != nil }
	switch {
	case server.Address() == "":
		return "it has neither a command nor a URL"
	case h == table.ClaudeDesktop:
		return "Claude Desktop does not start remote servers from this file"
	case err != nil || strings.ContainsAny(server.Address(), "$?#") || mayHoldSecret(link):
		return "its URL may hold a credential, which must not stand on a command line"
	case server.Type == "sse" || strings.HasSuffix(link.Path, "/sse"),
		h == table.Gemini && server.HTTPURL == "" && server.Type != "http",
		link.Scheme != "http" && link.Scheme != "https":
		return "it does not speak Streamable HTTP"
	case slices.ContainsFunc([]string{"authProviderType", "headersHelper", "http_headers_helper"}, has):
		return "the host gets its credential from a helper"
	}
	return ""
}

func mayHoldSecret(link *url.URL) bool {
	const tokenLength = 24
	_, found := redact.Text(link.String())
	likeToken := func(segment string) bool { return len(segment) >= tokenLength }
	return found > 0 || link.User != nil || slices.ContainsFunc(strings.Split(link.Path, "/"), likeToken)
}

var credentialHeader = hosts.Pattern(`(?i)auth|key|token|secret|cookie`)

// SendsCredential reports whether the entry, wrapped or not, gives a remote server a credential of its own.
func SendsCredential(server hosts.Server) bool {
	var names []string
	for _, headers := range []map[string]string{server.Headers, server.HTTPHeaders, server.EnvHTTPHeaders} {
		names = slices.AppendSeq(names, maps.Keys(headers))
	}
	flags := server.WrapFlags()
	for i := 1; i < len(flags); i++ {
		if strings.HasPrefix(flags[i-1], "--header") {
			names = append(names, flags[i])
		}
	}
	return server.BearerVariable != "" || slices.ContainsFunc(names, credentialHeader().MatchString)
}
