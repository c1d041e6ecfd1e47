package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/redact"
)

var errNoServer = errors.New("there is no such server with a command or a url in knotrust.toml")

// dial returns the way to a configured server. p must be trusted.
func (g *Gateway) dial(p *config.Project, name string) (mcp.Dial, error) {
	server := p.Servers[name]
	switch {
	case len(server.Command) > 0:
		return mcp.CommandEnv(server.Command, p.Dir, serverEnv(p.Config, os.Environ()), stderrLog{g.opts.Log.With("server", name)}), nil
	case server.URL == "":
		return nil, errNoServer
	}
	endpoint, err := streamable.NewEndpoint(server.URL, server.Headers, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("servers.%s: %w", name, err)
	}
	return streamable.Dial(endpoint, g.sessions.mirrorsOf(name)), nil
}

// sameServer reports whether a session that was started under a can go on under b.
func sameServer(a, b config.Server) bool {
	return slices.Equal(a.Command, b.Command) && a.URL == b.URL && maps.Equal(a.Headers, b.Headers) && slices.Equal(a.Roots, b.Roots)
}

// serverEnv returns env without the gateway's own credentials: a tool that shows
// its environment must not hand an agent the database or another server.
func serverEnv(c *config.Config, env []string) []string {
	private := map[string]bool{"KNOTRUST_TOKEN": true}
	note := func(value string) {
		_, _ = config.Expand(value, func(name string) (string, bool) { private[name] = true; return name, true })
	}
	note(c.Store)
	for _, server := range c.Servers {
		note(server.URL)
		for _, value := range server.Headers {
			note(value)
		}
	}
	kept := []string{} // nil would mean all of it
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if !private[name] && (c.Store == "" || !strings.HasPrefix(name, "PG")) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// stderrLog logs what a server prints.
type stderrLog struct{ log *slog.Logger }

func (l stderrLog) Write(text []byte) (int, error) {
	clean, _ := redact.Text(string(text))
	for line := range strings.Lines(clean) {
		if line = strings.TrimSpace(line); line != "" {
			l.log.Info("the server printed", "text", line)
		}
	}
	return len(text), nil
}
