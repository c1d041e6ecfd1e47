package gate

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Simulation judges calls as a gate does, but on a state and a clock that its
// user controls. It has no log, needs no trust, and is not safe for concurrent use.
type Simulation struct {
	gate  *Gate
	state *state.State
	// standIns holds a key for each trusted issuer, if grants are imagined.
	standIns map[string]ed25519.PrivateKey
	issuers  []grants.Issuer
}

// Moment places a simulated call.
type Moment struct {
	Time time.Time
	// CallHash, if set, replaces the hash of the call, whose arguments may have been redacted.
	CallHash string
}

// Simulate starts from an empty state. Grants count if a trusted key signed them.
func Simulate(p *config.Project) (*Simulation, error) {
	s := newSimulation(p)
	issuers, err := s.gate.issuers(s.gate.watch.current)
	s.trust(issuers)
	return s, err
}

// Imagine starts from an empty state, and reads no key: each trusted issuer,
// with its ceiling, has a stand-in that signs for [Simulation.Give].
func Imagine(p *config.Project) *Simulation {
	s := newSimulation(p)
	var issuers []grants.Issuer
	if p.TrustLocal {
		issuers = append(issuers, grants.Issuer{Name: config.LocalIssuer, Unlimited: true})
	}
	for _, name := range slices.Sorted(maps.Keys(p.Issuers)) {
		issuers = append(issuers, grants.Issuer{Name: name, Roles: p.Issuers[name].Roles, Actions: p.Issuers[name].Actions})
	}
	s.standIns = map[string]ed25519.PrivateKey{}
	for i := range issuers {
		key := ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%032d", i)) // no real gate trusts it
		s.standIns[issuers[i].Name], issuers[i].Key = key, keys.Public(key)
	}
	s.trust(issuers)
	return s
}

func newSimulation(p *config.Project) *Simulation {
	g := &Gate{opts: Options{Project: p}}
	g.watch.current = &rules{Project: p}
	return &Simulation{gate: g, state: state.New()}
}

func (s *Simulation) trust(issuers []grants.Issuer) {
	r := s.gate.watch.current
	s.issuers, r.index, r.hasLocal = issuers, grants.NewIndex(r.Project.Project, issuers), true
}

// Judge answers a call and changes nothing. What the call would touch is nil if
// it was refused before the policies were asked.
func (s *Simulation) Judge(req Request, at Moment) (*audit.Record, *entities.Resolved) {
	a := s.gate.begin(&req)
	a.moment = &at
	a.resolve(false)
	s.gate.conclude(a, s.state)
	a.ID = ""
	return a.Record, a.resolved
}

// Apply makes a record part of the past.
func (s *Simulation) Apply(r *audit.Record) { s.state.Apply(r) }

// Give puts a grant in force for an hour from now. With no Issuer, the first
// trusted one signs it.
func (s *Simulation) Give(grant grants.Grant, now time.Time) error {
	if len(s.issuers) > 0 {
		grant.Issuer = cmp.Or(grant.Issuer, s.issuers[0].Name)
	}
	key, ok := s.standIns[grant.Issuer]
	if !ok {
		return fmt.Errorf("knotrust.toml trusts no issuer %q%s", grant.Issuer, suggest.Hint(grant.Issuer, slices.Collect(maps.Keys(s.standIns))))
	}
	grant.IssuedAt, grant.Expires = now, now.Add(time.Hour)
	token, err := s.gate.Sign(grant, key)
	if err != nil {
		return err
	}
	signed, err := grants.Open(token, s.gate.Project().Project, s.issuers, now)
	if err != nil {
		return err
	}
	rec, err := grantRecord(s.state, signed, token, "")
	if err == nil {
		rec.Time = now
		s.Apply(rec)
	}
	return err
}

// Verifies reports whether the grant with this id is known, and valid at a time.
func (s *Simulation) Verifies(id string, at time.Time) bool {
	held := s.state.Grants[id]
	if held == nil {
		return false
	}
	_, err := grants.Open(held.Token, s.gate.Project().Project, s.issuers, at)
	return err == nil
}
