package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/confine"
)

// describe returns a configured server. p must be trusted.
func describe(p *config.Project, name string) upstream.Server {
	return upstream.Describe(p, upstream.Server{Name: name, AtGateway: true})
}

// dial returns the way to a server for one caller.
func (g *Gateway) dial(p *config.Project, server upstream.Server, box *confine.Box, q *request) (jsonrpc.Dial, error) {
	log := g.opts.Log.With("server", server.Name)
	return server.Dial(upstream.Options{
		Project: p, Sandbox: box, Stderr: stderrLog{log}, Log: func(line string) { log.Warn(line) },
		Mirrors: g.sessions.mirrorsOf(server.Name), Throttle: q.share.throttle,
	})
}

// checkServers finds at the start what would keep a server from every caller.
func checkServers(p *config.Project) error {
	for name := range p.Servers {
		var err error
		server := describe(p, name)
		if server.URL != "" {
			_, err = server.Endpoint(p)
		} else if server.Sandbox && len(server.Command) > 0 {
			err = confine.Available()
		}
		if err != nil {
			return fmt.Errorf("servers.%s: %w", name, err)
		}
	}
	return nil
}

// sameServer reports whether a session that was started under a can go on under b.
func sameServer(a, b config.Server) bool {
	a.AllowMethods, b.AllowMethods = nil, nil // the relay reads these at each call
	a.Results = b.Results
	return reflect.DeepEqual(a, b)
}

// stderrLog logs what a server prints.
type stderrLog struct{ log *slog.Logger }

func (l stderrLog) Write(text []byte) (int, error) {
	clean, _ := redact.Text(string(text))
	for line := range strings.Lines(clean) {
		line = strings.TrimSpace(line)
		if line != "" {
			l.log.Info("the server printed", "text", line)
		}
	}
	return len(text), nil
}

// rightsOf differs for two tokens of one caller that the policies could treat differently.
func rightsOf(id *gate.Identity) string { return fmt.Sprintf("%q %q", id.Roles, id.Task) }

// suits is false for a server that was confined to the rights of another of the caller's tokens.
func (s *session) suits(q *request) bool {
	return !s.upstream.Sandbox || rightsOf(s.box.Identity) == rightsOf(&q.who.Identity)
}

// open returns a session for the request for one use, and starts it if need be.
func (g *Gateway) open(q *request) (*session, error) {
	s, err := g.openKey(q)
	if err != nil || s.suits(q) {
		return s, err
	}
	g.sessions.release(s)
	q.key.rights = rightsOf(&q.who.Identity)
	return g.openKey(q)
}

func (g *Gateway) openKey(q *request) (*session, error) {
	if s := g.sessions.find(q.key); s != nil {
		return s, s.failed
	}
	p, err := g.trusted(q.Context())
	if err != nil {
		return nil, err
	}
	server := describe(p, q.key.server)
	if server.URL == "" && len(server.Command) == 0 {
		return nil, upstream.ErrNoServer
	}
	box := &confine.Box{Gate: g.gate, Identity: &q.who.Identity}
	dial, err := g.dial(p, server, box, q)
	if err != nil {
		return nil, err
	}
	fresh := &session{sessionKey: q.key, config: p.Servers[server.Name], upstream: server, box: box, started: make(chan struct{})}
	s, err := g.sessions.add(fresh, &g.settings)
	if err != nil {
		return nil, err
	}
	if s == fresh {
		g.start(q, s, dial)
	}
	<-s.started
	return s, s.failed
}

func (g *Gateway) start(q *request, s *session, dial jsonrpc.Dial) {
	defer close(s.started)
	log := g.opts.Log.With("server", s.server, "agent", s.agent)
	o := mcp.Options{Gate: g.gate, Server: s.upstream, Admit: s.box.Admit, Hold: g.opts.Hold, Log: func(line string) { log.Info(line) }}
	life, end := context.WithCancel(context.Background())
	guess := s.upstream.URL == "" // over stdio nothing says which call a message belongs to
	if s.id == "" {
		s.shared = &shared{guess: guess, calls: map[string]*sharedCall{}}
		o.Client = s.shared
	} else {
		s.streams = newStreams(life, q.share, guess)
		o.Client = s.streams
	}
	s.relay, s.failed = mcp.NewSession(q.Context(), o, dial)
	if s.failed != nil {
		log.Error("a session could not start", "error", s.failed)
		g.sessions.end(s)
		end()
		return
	}
	go func() {
		<-s.relay.Done()
		log.Debug("a session ended", "why", s.relay.Err())
		g.sessions.end(s)
		end()
	}()
}

// openStatus is the HTTP status for an error of [Gateway.open].
func openStatus(err error) int {
	switch {
	case errors.Is(err, upstream.ErrNoServer):
		return http.StatusNotFound
	case errors.Is(err, errFull):
		return http.StatusTooManyRequests
	}
	return http.StatusServiceUnavailable
}
