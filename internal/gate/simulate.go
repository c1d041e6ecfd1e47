package gate

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Simulation judges calls as a gate does, but on a state and a clock that its
// user controls. It has no log, needs no trust, and is not safe for concurrent use.
type Simulation struct {
	rules *judge.Rules
	state *state.State
}

// Moment places a simulated call.
type Moment struct {
	Time time.Time
	// CallHash, if set, replaces the hash of the call, whose arguments may have been
	// redacted. FileState then stands for the files as they were.
	CallHash, FileState string
}

// Simulate starts from an empty state. Grants count if a trusted key signed them.
func Simulate(p *config.Project) (*Simulation, error) {
	local, err := (&localKey{folder: p.State}).public()
	if err != nil {
		return nil, err
	}
	rules, err := judge.New(p, nil, judge.RealKeys(local))
	return &Simulation{rules, state.New()}, err
}

// Imagine starts from an empty state, and reads no key: each trusted issuer,
// with its ceiling, has a stand-in that signs for [Simulation.Give].
func Imagine(p *config.Project) *Simulation {
	rules, _ := judge.New(p, nil, standInKeys) // that keyring cannot fail
	return &Simulation{rules, state.New()}
}

func standInKeys(c *config.Config) ([]grants.Issuer, error) {
	var issuers []grants.Issuer
	if c.TrustLocal {
		issuers = append(issuers, grants.Issuer{Name: config.LocalIssuer, Unlimited: true})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Issuers)) {
		issuers = append(issuers, grants.Issuer{Name: name, Roles: c.Issuers[name].Roles, Actions: c.Issuers[name].Actions})
	}
	for i := range issuers {
		issuers[i].Key = keys.Public(standIn(issuers[i].Name))
	}
	return issuers, nil
}

// standIn returns a key that no real gate trusts.
func standIn(issuer string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(issuer))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Judge answers a call and changes nothing. What the call would touch is nil if
// it was refused before the policies were asked.
func (s *Simulation) Judge(req Request, at Moment) (*audit.Record, *entities.Resolved) {
	req.Identity = cmp.Or(req.Identity, &Identity{})
	call := s.rules.Resolve(req.call(false))
	if at.CallHash != "" {
		call.LoggedHash, call.FileState = at.CallHash, at.FileState
	}
	p := &prepared{request: req, rules: s.rules, resolved: call}
	d := p.decision(s.rules.Judge(s.state, call, at.Time), at.Time)
	return d.Record(), d.Reading()
}

// Apply makes a record part of the past.
func (s *Simulation) Apply(r *audit.Record) { s.state.Apply(r) }

// Give puts a grant in force for an hour from now. With no Issuer, the first
// trusted one signs it.
func (s *Simulation) Give(grant grants.Grant, now time.Time) error {
	var names []string
	for _, issuer := range s.rules.TrustedKeys() {
		names = append(names, issuer.Name)
	}
	grant.Issuer = cmp.Or(grant.Issuer, cmp.Or(names...))
	if !slices.Contains(names, grant.Issuer) {
		return fmt.Errorf("knotrust.toml trusts no issuer %q%s", grant.Issuer, suggest.Hint(grant.Issuer, names))
	}
	grant.IssuedAt, grant.Expires = now, now.Add(time.Hour)
	token, err := sign(s.rules.Project, grant, standIn(grant.Issuer))
	if err != nil {
		return err
	}
	signed, err := s.open(token, now)
	if err != nil {
		return err
	}
	record, err := grantRecord(s.state, signed, token, "")
	if err != nil {
		return err
	}
	record.Time = now
	s.Apply(record)
	return nil
}

// Verifies reports whether the grant with this id is known, and valid at a time.
func (s *Simulation) Verifies(id string, at time.Time) bool {
	held := s.state.Grants[id]
	if held == nil {
		return false
	}
	_, err := s.open(held.Token, at)
	return err == nil
}

func (s *Simulation) open(token string, at time.Time) (*grants.Grant, error) {
	return grants.Open(token, s.rules.Project.Project, s.rules.TrustedKeys(), at)
}
