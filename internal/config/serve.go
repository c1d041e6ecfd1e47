package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

// Serve is the [serve] table, which sets up the gateway. It is read at start.
type Serve struct {
	// URL is where clients reach the gateway, and Hosts are other names that it answers to.
	URL   string   `toml:"url"`
	Hosts []string `toml:"hosts"`
	// SharedFiles says that AuthZEN callers' files are the gateway's own.
	SharedFiles bool `toml:"shared_files"`

	MaxBody           int `toml:"max_body"`
	MaxSessions       int `toml:"max_sessions"`
	MaxCallerSessions int `toml:"max_caller_sessions"`
	// MaxCallerMemory bounds the bytes of a caller's requests in flight, and of its unread results.
	MaxCallerMemory int           `toml:"max_caller_memory"`
	Idle            time.Duration `toml:"idle"`
	// Rate is requests a second for each caller; zero is no limit.
	Rate int `toml:"rate"`

	OIDC OIDC `toml:"oidc"`
}

// OIDC says whose bearer tokens the gateway takes, and how to read them. With no
// Issuer, the gateway knows no identities.
type OIDC struct {
	Issuer   string `toml:"issuer"`
	Audience string `toml:"audience"`
	// Scopes are those that a client is told to ask the issuer for.
	Scopes []string `toml:"scopes"`

	PersonClaim string `toml:"person_claim"`
	AgentClaim  string `toml:"agent_claim"`
	RolesClaim  string `toml:"roles_claim"`
	TaskClaim   string `toml:"task_claim"`

	// ApproverRole and HostRole are values of the roles claim.
	ApproverRole string `toml:"approver_role"`
	HostRole     string `toml:"host_role"`
	// Roles, if set, translates values of the roles claim; others then give nothing.
	Roles map[string][]string `toml:"roles"`
}

const maxBody = 64 << 20

func defaultServe() Serve {
	return Serve{
		MaxBody: 16 << 20, MaxSessions: 1000, MaxCallerSessions: 100, MaxCallerMemory: 16 << 20,
		Idle: 30 * time.Minute, Rate: 200,
		OIDC: OIDC{PersonClaim: "sub", AgentClaim: "sub", RolesClaim: "roles", ApproverRole: "approver"},
	}
}

func (c *Config) validateServe(doc *tomlfile.Document) {
	s, o := &c.Serve, &c.Serve.OIDC
	want := func(ok bool, problem string, at ...string) {
		if !ok {
			doc.Reportf(append(key("serve"), at...), "%s %s", at[len(at)-1], problem)
		}
	}
	want(s.MaxBody > 0 && s.MaxBody <= maxBody, "must be from 1 to 67108864 bytes", "max_body")
	want(s.MaxSessions > 0, "must be above zero", "max_sessions")
	want(s.MaxCallerSessions > 0, "must be above zero", "max_caller_sessions")
	want(s.MaxCallerMemory > 0, "must be above zero", "max_caller_memory")
	want(s.Idle >= time.Second, `must be a second or more, such as "30m"`, "idle")
	want(s.Rate >= 0, "must not be negative", "rate")
	want(o.Issuer != "" || o.Audience == "" && o.Roles == nil, "needs an issuer", "oidc")
	want(o.Issuer == "" || o.Audience != "", `needs an audience: the "aud" of tokens that are meant for this gateway`, "oidc")
	want(!slices.ContainsFunc(o.Scopes, isBadScope), "must each be one word, without quotes or backslashes", "oidc", "scopes")
	want(o.PersonClaim != "", "must name a claim", "oidc", "person_claim")
	want(o.AgentClaim != "", "must name a claim", "oidc", "agent_claim")
	for _, name := range slices.Sorted(maps.Keys(o.Roles)) {
		if err := c.CheckRoles(o.Roles[name]); err != nil {
			doc.Reportf(key("serve", "oidc", "roles", name), "%v", err)
		}
	}
}

func isBadScope(scope string) bool {
	return scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
}
