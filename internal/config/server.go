package config

import (
	"math"
	"net/url"
	"strings"

	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

// Server is one MCP server.
type Server struct {
	Command      []string `toml:"command"`
	URL          string   `toml:"url"`
	Map          string   `toml:"map"`
	Roots        []string `toml:"roots"`
	AllowMethods []string `toml:"allow_methods"`
	// Headers go to a remote server. Values hold ${NAME} for the environment.
	Headers map[string]string `toml:"headers"`
	OAuth   OAuth             `toml:"oauth"`
	// Sandbox confines a server with a command to what the policies allow.
	Sandbox bool `toml:"sandbox"`
	// PassEnv names variables that the command gets, though they hold a credential.
	PassEnv []string `toml:"pass_env"`
	Results Results  `toml:"results"`
}

// OAuth says how to sign in to a remote server. With none of it set, knotrust
// registers itself as a client and a person signs in through a browser.
type OAuth struct {
	// Issuer is the only authorization server to accept. It may be on a private network.
	Issuer string `toml:"issuer"`
	// ClientID names a client that was registered beforehand. It proves itself with
	// ClientSecret, or the PEM key in the file PrivateKey, or is a public client.
	ClientID     string `toml:"client_id"`
	ClientSecret string `toml:"client_secret"`
	PrivateKey   string `toml:"private_key"`
	// ClientMetadata is the URL of a client ID metadata document.
	ClientMetadata string `toml:"client_metadata"`
	// ClientCredentials signs in as the client itself, with no person.
	ClientCredentials bool `toml:"client_credentials"`
	// Scopes are asked for in place of those that the server suggests.
	Scopes []string `toml:"scopes"`
	// Port is the loopback port that the browser returns to; zero is any.
	Port int `toml:"port"`
}

// Problem returns the key that does not fit with the others and why, or "".
func (o OAuth) Problem() (key, problem string) {
	proves := o.ClientSecret != "" || o.PrivateKey != ""
	switch {
	case o.ClientSecret != "" && o.PrivateKey != "":
		return "private_key", "a client has a secret or a private key, not both"
	case proves && o.ClientID == "":
		return "client_id", "a client with a secret or a private key needs its id"
	case o.ClientCredentials && !proves:
		return "client_credentials", "client credentials need a client's id, and its secret or private key"
	case o.ClientMetadata != "" && !strings.HasPrefix(o.ClientMetadata, "https://"):
		return "client_metadata", "a client's metadata document must be at an https:// address"
	case o.Port < 0 || o.Port > math.MaxUint16:
		return "port", "the port must be from 1 to 65535"
	}
	return "", ""
}

// Results sets a server's result firewall.
type Results struct {
	Redact  bool `toml:"redact"`
	MaxText int  `toml:"max_text"`
}

func (s Server) validate(doc *tomlfile.Document, name string) {
	if name == "" || strings.Contains(name, "/") {
		doc.Reportf(key("servers", name), `a server's name must not be empty or hold "/"`)
	}
	if len(s.Command) > 0 && s.URL != "" {
		doc.Reportf(key("servers", name, "url"), "a server has a command or a url, not both")
	}
	if s.URL != "" && !strings.Contains(s.URL, "${") && !isWebAddress(s.URL) {
		doc.Reportf(key("servers", name, "url"), "url must be an http:// or https:// address")
	}
	if s.Sandbox && s.URL != "" {
		doc.Reportf(key("servers", name, "sandbox"), "only a server that knotrust starts can be confined, not one with a url")
	}
	if at, problem := s.OAuth.Problem(); problem != "" {
		doc.Reportf(key("servers", name, "oauth", at), "%s", problem)
	}
	if s.Results.MaxText < 0 {
		doc.Reportf(key("servers", name, "results", "max_text"), "max_text must not be negative")
	}
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
