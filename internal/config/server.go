package config

import (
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
	Results Results           `toml:"results"`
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
	if s.URL != "" && !strings.Contains(s.URL, "${") {
		if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			doc.Reportf(key("servers", name, "url"), "url must be an http:// or https:// address")
		}
	}
	if s.Results.MaxText < 0 {
		doc.Reportf(key("servers", name, "results", "max_text"), "max_text must not be negative")
	}
}
