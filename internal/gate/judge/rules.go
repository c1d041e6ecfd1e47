// Package judge is the one judgement under every live call and dry run.
//
// [Rules.Resolve] looks at the file system to learn what a call would touch.
// [Rules.Judge] is then a pure function from the rules, the state, that call and
// a time to a [Verdict]: it reads no file and no clock, and changes nothing.
package judge

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
)

// Rules is an immutable snapshot of all that a call is judged by. It is safe
// for concurrent use.
type Rules struct {
	*config.Project
	// sets must each allow a call. The first is the project's own.
	sets []*ruleSet
}

// ruleSet is one configuration with its policies, and what is remembered of them.
type ruleSet struct {
	*config.Project
	kind    setKind
	issuers []grants.Issuer
	index   *grantIndex
	pins    sync.Map // "SERVER/TOOL" → *pin
	bare    principalCache
}

type setKind int

const (
	ownRules setKind = iota
	// unreviewedRules are a repository's files that nobody has trusted yet.
	unreviewedRules
	// organisationRules are an organisation's forbids under its own configuration,
	// so that no lower layer changes what they mean.
	organisationRules
)

// Keyring returns the issuers that a configuration trusts.
type Keyring func(*config.Config) ([]grants.Issuer, error)

// RealKeys is the keyring of the keys that a configuration lists. local is this
// machine's key, or nil if it has not been made.
func RealKeys(local ed25519.PublicKey) Keyring {
	return func(c *config.Config) ([]grants.Issuer, error) {
		var all []grants.Issuer
		if c.TrustLocal && local != nil {
			all = append(all, grants.Issuer{Name: config.LocalIssuer, Key: local, Unlimited: true})
		}
		for _, name := range slices.Sorted(maps.Keys(c.Issuers)) {
			issuer := c.Issuers[name]
			key, err := keys.ParsePublic(issuer.Key)
			if err != nil {
				return nil, fmt.Errorf("issuers.%s.key: %w", name, err)
			}
			all = append(all, grants.Issuer{Name: name, Key: key, Roles: issuer.Roles, Actions: issuer.Actions})
		}
		return all, nil
	}
}

// New returns the rules of a project. unreviewed, unless nil, is a later text
// of its files, which can refuse a call but allow nothing more.
func New(p, unreviewed *config.Project, keyring Keyring) (*Rules, error) {
	r := &Rules{Project: p, sets: []*ruleSet{{Project: p, kind: ownRules}}}
	if unreviewed != nil {
		r.sets = append(r.sets, &ruleSet{Project: unreviewed, kind: unreviewedRules})
	}
	for _, organisation := range p.Organisations {
		r.sets = append(r.sets, &ruleSet{Project: organisation, kind: organisationRules})
	}
	for _, set := range r.sets {
		var err error
		if set.issuers, err = keyring(set.Config); err != nil {
			return nil, err
		}
		set.index = newGrantIndex(p.Project, set.issuers)
	}
	return r, nil
}

// TrustedKeys returns the issuers whose grants count. The local one comes first.
func (r *Rules) TrustedKeys() []grants.Issuer { return r.sets[0].issuers }

// Unreviewed returns the files that wait for a person's trust, or nil.
func (r *Rules) Unreviewed() *config.Project {
	for _, set := range r.sets {
		if set.kind == unreviewedRules {
			return set.Project
		}
	}
	return nil
}

// Digest differs between any two snapshots that could judge a call differently.
func (r *Rules) Digest() string {
	digest := r.Files.LayersDigest()
	if unreviewed := r.Unreviewed(); unreviewed != nil {
		digest += unreviewed.Files.Digest()
	}
	return digest
}

// WithinCeiling reports whether the grant's issuer may approve the action.
func (r *Rules) WithinCeiling(g *grants.Grant, action model.Action) bool {
	return withinCeiling(r.TrustedKeys(), g, action)
}

func withinCeiling(issuers []grants.Issuer, g *grants.Grant, action model.Action) bool {
	return slices.ContainsFunc(issuers, func(i grants.Issuer) bool {
		return i.Name == g.Issuer && (i.Unlimited || action.In(i.Actions))
	})
}
