// Package config reads what a user commits: knotrust.toml, the policies and
// knotrust.lock. knotrust.toml.example describes every key.
package config

import (
	"crypto/ed25519"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
)

// Version is the format of knotrust.toml and knotrust.lock that this release writes.
const Version = 1

// Config is knotrust.toml, with defaults filled in.
type Config struct {
	Version        int      `toml:"version"`
	Project        string   `toml:"project"`
	Agent          string   `toml:"agent"`
	Profile        string   `toml:"profile"`
	Policies       string   `toml:"policies"`
	Store          string   `toml:"store"`
	Durability     string   `toml:"durability"`
	Roles          []string `toml:"roles"`
	TrustLocal     bool     `toml:"trust_local"`
	SkipHostPrompt bool     `toml:"skip_host_prompt"`

	Profiles  map[string][]string `toml:"profiles"`
	Issuers   map[string]Issuer   `toml:"issuers"`
	Approvals Approvals           `toml:"approvals"`
	Servers   map[string]Server   `toml:"servers"`
	Serve     Serve               `toml:"serve"`
	Audit     Audit               `toml:"audit"`
	entities.Config
}

// Issuer is another key whose grants are trusted, up to a ceiling.
type Issuer struct {
	Key     string   `toml:"key"`
	Roles   []string `toml:"roles"`
	Actions []string `toml:"actions"`
}

// Approvals says how a call waits for a person.
type Approvals struct {
	Hold        time.Duration `toml:"hold"`
	Expire      time.Duration `toml:"expire"`
	Notify      []string      `toml:"notify"`
	Elicitation bool          `toml:"elicitation"`
}

// The values of Durability.
const (
	SyncAuthority = "authority"
	SyncAll       = "sync"
)

// LocalIssuer is the name of the key that is made on first use.
const LocalIssuer = "local"

func defaults() *Config {
	return &Config{
		Version: Version, Agent: "coder", Profile: "edit", Policies: "policies", Durability: SyncAuthority, TrustLocal: true,
		Profiles:  builtInProfiles(),
		Approvals: Approvals{Hold: 45 * time.Second, Expire: time.Hour},
		Serve:     defaultServe(),
	}
}

// RoleNames returns the built-in roles, then the project's own.
func (c *Config) RoleNames() []string { return extend(model.Strings(model.Roles()), c.Roles) }

// LabelNames returns the built-in labels, then the project's own.
func (c *Config) LabelNames() []string {
	return extend(model.Strings(model.Labels()), slices.Sorted(maps.Keys(c.Labels)))
}

// ProfileNames returns the profiles, sorted.
func (c *Config) ProfileNames() []string { return slices.Sorted(maps.Keys(c.Profiles)) }

// MapName returns the name of the tool map for a server.
func (c *Config) MapName(server string) string {
	if name := c.Servers[server].Map; name != "" {
		return name
	}
	return server
}

// ReplicaKeys returns the keys of the other machines that may prune a log in a database.
func (c *Config) ReplicaKeys() []ed25519.PublicKey {
	if c.Store == "" {
		return nil
	}
	var found []ed25519.PublicKey
	for _, issuer := range c.Issuers {
		if key, err := keys.ParsePublic(issuer.Key); err == nil {
			found = append(found, key)
		}
	}
	return found
}

func extend(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
