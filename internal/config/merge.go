package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
)

// say is how much of a say the layers have on a key.
type say int

const (
	// policyOwner leaves the key to the repository, or to the higher layers where it has no files.
	policyOwner say = iota
	// lowestWins applies the layers from the highest down.
	lowestWins
	// organisationWins does the same, and then the organisation's once more.
	organisationWins
)

// mergeRule says how a layer that sets a key changes the configuration.
type mergeRule struct {
	key  string
	say  say
	take func(into, from *Config)
}

var mergeRules = []mergeRule{
	{"version", policyOwner, func(into, from *Config) { into.Version = from.Version }},
	{"project", policyOwner, func(into, from *Config) { into.Project = from.Project }},
	{"agent", policyOwner, func(into, from *Config) { into.Agent = from.Agent }},
	{"profile", policyOwner, func(into, from *Config) { into.Profile = from.Profile }},
	{"policies", policyOwner, func(into, from *Config) { into.Policies = from.Policies }},

	{"roles", lowestWins, func(into, from *Config) { into.Roles = extend(into.Roles, from.Roles) }},
	{"labels", lowestWins, mergeLabels},
	{"trust_local", lowestWins, func(into, from *Config) { into.TrustLocal = into.TrustLocal && from.TrustLocal }},
	{"durability", lowestWins, mergeDurability},
	{"approvals.hold", lowestWins, func(into, from *Config) { into.Approvals.Hold = from.Approvals.Hold }},

	{"store", organisationWins, func(into, from *Config) { into.Store = from.Store }},
	{"skip_host_prompt", organisationWins, func(into, from *Config) { into.SkipHostPrompt = from.SkipHostPrompt }},
	{"approvals.expire", organisationWins, func(into, from *Config) { into.Approvals.Expire = from.Approvals.Expire }},
	{"approvals.notify", organisationWins, func(into, from *Config) { into.Approvals.Notify = from.Approvals.Notify }},
	{"approvals.elicitation", organisationWins, func(into, from *Config) { into.Approvals.Elicitation = from.Approvals.Elicitation }},
	{"audit.keep", organisationWins, func(into, from *Config) { into.Audit.Keep = from.Audit.Keep }},
	{"audit.archive", organisationWins, func(into, from *Config) { into.Audit.Archive = from.Audit.Archive }},
	{"serve", organisationWins, func(into, from *Config) { into.Serve = from.Serve }},
	{"profiles", organisationWins, func(into, from *Config) { byName(&into.Profiles, from.Profiles) }},
	{"issuers", organisationWins, func(into, from *Config) { byName(&into.Issuers, from.Issuers) }},
	{"servers", organisationWins, func(into, from *Config) { byName(&into.Servers, from.Servers) }},
	{"maps", organisationWins, func(into, from *Config) { byName(&into.Maps, from.Maps) }},
	{"commands", organisationWins, func(into, from *Config) { byName(&into.Commands, from.Commands) }},
}

// merge joins the decoded files, which run from the highest layer to the lowest.
func merge(files []decoded) *Config {
	c := defaults()
	hasRepository := slices.ContainsFunc(files, func(f decoded) bool { return f.layer == "" })
	for _, f := range files {
		f.apply(c, func(s say) bool { return s != policyOwner || f.layer == "" || !hasRepository })
	}
	for _, f := range slices.Backward(files) {
		if f.layer == Organisation {
			f.apply(c, func(s say) bool { return s == organisationWins })
		}
	}
	return c
}

func (f decoded) apply(into *Config, hasSay func(say) bool) {
	for _, rule := range mergeRules {
		if hasSay(rule.say) && f.doc.Has(strings.Split(rule.key, ".")...) {
			rule.take(into, f.config)
		}
	}
}

func byName[Entry any](into *map[string]Entry, from map[string]Entry) {
	if *into == nil {
		*into = map[string]Entry{}
	}
	maps.Copy(*into, from)
}

// mergeLabels adds a layer's globs to each label, but replaces those of writable,
// which is the one label that says what a policy's owner wants changed.
func mergeLabels(into, from *Config) {
	merged := maps.Clone(from.Labels)
	for name, globs := range from.Labels {
		if model.Label(name) != model.Writable && len(into.Labels[name]) > 0 {
			merged[name] = slices.Concat(into.Labels[name], globs)
		}
	}
	byName(&into.Labels, merged)
}

func mergeDurability(into, from *Config) {
	if into.Durability != SyncAll || from.Durability != SyncAuthority {
		into.Durability = from.Durability
	}
}
