package sandbox

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/network"
)

// endpoint is a host and a port.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func (e endpoint) fetch() gate.Capability {
	return gate.Capability{Action: model.Fetch, Argument: "url", Value: network.Scheme(e.port) + "://" + e.String() + "/"}
}

// loopbackNames are the ways in which a policy may name the host's loopback.
var loopbackNames = []string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}

// endpointOf returns where a URL leads.
func endpointOf(text string) (endpoint, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return endpoint{}, false
	}
	usual := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	e := endpoint{strings.ToLower(u.Hostname()), uint16(port)}
	if slices.Contains(loopbackNames, e.host) || strings.HasSuffix(e.host, ".localhost") {
		e.host = "localhost"
	}
	return e, err == nil
}

// Connect judges a connection as a net.fetch of its host and port.
func (p *policy) Connect(host string, port uint16) bool {
	e := endpoint{host, port}
	allowed := p.isCovered(e) || p.mayFetch(e)
	if allowed {
		p.report.reach(e.String())
	}
	return allowed
}

// isCovered reports whether a call's own decision allowed an endpoint.
func (p *policy) isCovered(e endpoint) bool {
	p.mu.Lock()
	readSecret := p.readSecret // which the decision did not reckon with
	p.mu.Unlock()
	leadsThere := func(a gate.Allowance) bool {
		named, ok := endpointOf(a.ID)
		return ok && a.Action == model.Fetch && named == e
	}
	if p.anyCall(func(call *admitted) bool {
		return (call.Approved || !readSecret) && slices.ContainsFunc(call.Allowed, leadsThere)
	}) {
		return true
	}
	if !slices.Contains(p.registries(), e) {
		return false
	}
	return !p.inside.Forbids(e.fetch()) || p.warrant.Approved && p.inside.Check(e.fetch()).Outcome == audit.Ask
}

func (p *policy) mayFetch(e endpoint) bool {
	c := e.fetch()
	if e.host == "localhost" {
		c = p.nameLoopback(e)
	}
	p.mu.Lock()
	spentGrant, decided := p.paid[c]
	p.mu.Unlock()
	if spentGrant || decided && p.inside.Check(c).Outcome == audit.Allow {
		return true
	}
	d := p.decide(c)
	if d.Outcome != audit.Allow {
		p.report.refuse(d.Verdict, approvalOf(d))
	}
	return d.Outcome == audit.Allow
}

// nameLoopback picks the name of the loopback that the policy has most to say about. The program's own choice is not known.
func (p *policy) nameLoopback(e endpoint) gate.Capability {
	chosen := e.fetch()
	for _, name := range slices.Backward(loopbackNames[:3]) {
		c := endpoint{name, e.port}.fetch()
		d := p.inside.Check(c)
		if d.Outcome == audit.Allow {
			chosen = c
		} else if d.Outcome == audit.Deny && p.inside.Forbids(c) && !p.hasAllowList(e.port) {
			return c
		}
	}
	return chosen
}

// hasAllowList reports whether a forbid stands against a host that no policy can have meant.
func (p *policy) hasAllowList(port uint16) bool {
	return p.inside.Forbids(endpoint{"unlisted.invalid", port}.fetch())
}

// Resolved keeps an allowed name from leading to this machine, or to a link-local
// service, unless that is allowed too. A private network needs only to be unforbidden.
func (p *policy) Resolved(_ string, to netip.AddrPort) bool {
	e := endpoint{to.Addr().String(), to.Port()}
	if slices.Contains(loopbackNames, e.host) {
		e.host = "localhost"
	}
	if to.Addr().IsPrivate() && !network.IsOwn(to.Addr()) && (!p.inside.Forbids(e.fetch()) || p.hasAllowList(e.port)) {
		return true
	}
	return p.isCovered(e) || p.mayFetch(e)
}
