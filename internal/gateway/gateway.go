// Package gateway offers a gate over HTTP: each configured MCP server at
// /mcp/NAME, the AuthZEN API, the inbox, and health and metrics.
//
// It judges nothing itself. Each MCP message goes through an [mcp.Session], as on
// stdio. Authority lives in the log, so replicas on one database share it; only
// sessions belong to one replica.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/upstream/address"
)

// Options says what a gateway guards and where it stands.
type Options struct {
	// Gate's Identity is that of every caller, if no identity provider is configured.
	Gate gate.Options
	// Address is where it listens, and TLS whether it speaks that there.
	Address net.Addr
	TLS     bool
	// Hold is how long a call waits for approval; nil is the configured time.
	Hold *time.Duration
	Log  *slog.Logger
}

// Gateway is an [http.Handler].
type Gateway struct {
	http.Handler
	opts     Options
	gate     *gate.Gate
	settings config.Serve
	// base is where clients reach it, with no path.
	base *url.URL
	// verifier is nil without an identity provider; every caller is then local.
	verifier *identity.Verifier
	local    *identity.Caller
	// scopes are what a client is told to ask the identity provider for.
	scopes []string

	sessions sessions
	rates    rates
	shares   shares
	metrics  *metrics
	// misfit is why this replica does not fit with the others, if it does not.
	misfit atomic.Pointer[error]
	// serving ends when the gateway starts to stop.
	serving     context.Context
	stop        context.CancelFunc
	upkeepEnded chan struct{}
}

// Open returns a gateway, which must then be run. The configuration must be
// trusted, since it says who may call and what is run. A database may be down.
func Open(ctx context.Context, opts Options) (*Gateway, error) {
	g := &Gateway{opts: opts, upkeepEnded: make(chan struct{}), local: &identity.Caller{Identity: opts.Gate.Identity}}
	g.metrics = newMetrics()
	opts.Gate.Decided = g.decided
	var err error
	g.gate, err = gate.Open(ctx, opts.Gate)
	if err != nil {
		return nil, err
	}
	if err := g.setUp(ctx); err != nil {
		return nil, errors.Join(err, g.gate.Close())
	}
	g.Handler = g.routes()
	g.serving, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	go g.upkeep()
	return g, nil
}

func (g *Gateway) setUp(ctx context.Context) error {
	p, err := g.trusted(ctx)
	if err != nil {
		return err
	}
	g.settings = p.Serve
	g.rates.perSecond = p.Serve.Rate
	g.shares.limit = p.Serve.MaxCallerMemory
	g.base, err = g.baseURL()
	if err != nil {
		return err
	}
	if err := g.checkExposure(); err != nil {
		return err
	}
	if err := checkServers(p); err != nil {
		return err
	}
	if err := g.setUpIdentity(ctx, p); err != nil {
		return err
	}
	return g.checkReplicas(ctx, p)
}

func (g *Gateway) setUpIdentity(ctx context.Context, p *config.Project) error {
	oidc := &g.settings.OIDC
	if oidc.Issuer == "" {
		return nil
	}
	if id := g.local.Identity; id.Agent+id.Profile+id.Task != "" {
		return errors.New("with [serve.oidc], tokens name the agent, roles and task; leave out --agent, --profile and --task")
	}
	var issuerErr, audienceErr error
	oidc.Issuer, issuerErr = config.Expand(oidc.Issuer, os.LookupEnv)
	oidc.Audience, audienceErr = config.Expand(oidc.Audience, os.LookupEnv)
	if err := errors.Join(issuerErr, audienceErr); err != nil {
		return fmt.Errorf("serve.oidc: %w", err)
	}
	verifier, err := identity.New(ctx, *oidc, p.RoleNames())
	if err != nil {
		return err
	}
	g.verifier = verifier
	g.scopes = verifier.Scopes(p.Profiles[p.Profile])
	return nil
}

func (g *Gateway) baseURL() (*url.URL, error) {
	if g.settings.URL == "" {
		base := &url.URL{Scheme: "http", Host: g.opts.Address.String()}
		if g.opts.TLS {
			base.Scheme = "https"
		}
		return base, nil
	}
	text, err := config.Expand(g.settings.URL, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("serve.url: %w", err)
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Hostname() == "" || !address.Secure(u) || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, errors.New("serve.url should look like https://knotrust.example.org, with no path")
	}
	return u, nil
}

// checkExposure refuses a gateway that is open to strangers.
func (g *Gateway) checkExposure() error {
	onLoopback := address.Loopback(g.opts.Address.String())
	private := onLoopback && address.Loopback(g.base.Host) && len(g.settings.Hosts) == 0
	switch {
	case !private && g.settings.OIDC.Issuer == "":
		return errors.New("a gateway that other machines can reach must know who calls; " +
			"add [serve.oidc] to knotrust.toml, or keep to loopback, as with --listen 127.0.0.1:8080")
	case !onLoopback && g.settings.URL == "":
		return errors.New("set url under [serve] to the address at which clients reach the gateway")
	case !onLoopback && !g.opts.TLS:
		g.opts.Log.Warn("listening without TLS; bearer tokens are safe only if a proxy in front ends TLS and the " +
			"network behind it is private")
	}
	return nil
}

// URL returns where clients reach the gateway.
func (g *Gateway) URL() string { return g.base.String() }

// trusted returns the configuration, if it may be acted on.
func (g *Gateway) trusted(ctx context.Context) (*config.Project, error) {
	rules, err := g.gate.Rules(ctx)
	if err != nil {
		return nil, err
	}
	return rules.Project, nil
}

// upkeep ends the sessions that are idle or whose server was changed, and keeps
// in touch with the other replicas.
func (g *Gateway) upkeep() {
	defer close(g.upkeepEnded)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	checked := time.Now()
	last, _ := g.trusted(g.serving)
	for {
		select {
		case <-g.serving.Done():
			return
		case <-tick.C:
		}
		g.rates.sweep()
		g.shares.sweep()
		g.sessions.endIf(func(s *session) bool { return s.users == 0 && time.Since(s.used) > g.settings.Idle })
		p, err := g.trusted(g.serving)
		if err != nil {
			continue
		}
		g.sessions.endIf(func(s *session) bool { return !sameServer(s.config, p.Servers[s.server]) })
		if last != nil && !reflect.DeepEqual(p.Serve, last.Serve) {
			g.opts.Log.Warn("[serve] has changed, and takes effect after a restart")
		}
		last = p
		if time.Since(checked) < noteEvery {
			continue
		}
		checked = time.Now()
		misfit := g.checkReplicas(g.serving, p)
		g.misfit.Store(&misfit)
		if misfit != nil {
			g.opts.Log.Error("this replica is not ready", "error", misfit)
		}
	}
}
