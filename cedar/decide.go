package cedar

import (
	"fmt"
	"iter"

	cedargo "github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
)

// A Decision answers one request. The zero value denies.
type Decision struct {
	Allow bool
	// Policies are the deciding ones, sorted by id: the forbids that could not
	// be evaluated, or else the forbids that applied, or else the permits.
	Policies []*Policy
	// Failed says that a forbid could not be evaluated.
	Failed bool
	// Errors has a message for each policy, permits too, that could not be evaluated.
	Errors []string
}

// Decide evaluates a request. It looks only at policies whose scope can match
// the request, however many others there are.
func (s *Set) Decide(entities types.EntityGetter, req types.Request) Decision {
	if entities == nil {
		entities = types.EntityMap{}
	}
	verdict, diagnostic := cedargo.Authorize(list(s.index.candidates(entities, req.Principal, req.Action, req.Resource)), entities, req)
	var d Decision
	for _, e := range diagnostic.Errors {
		p := s.byID[string(e.PolicyID)]
		d.Errors = append(d.Errors, fmt.Sprintf("policy %q (%s:%d): %s", p.ID, p.File, p.Line, e.Message))
		if p.Forbid {
			d.Failed, d.Policies = true, append(d.Policies, p)
		}
	}
	if d.Failed {
		return d
	}
	d.Allow = verdict == cedargo.Allow
	for _, reason := range diagnostic.Reasons {
		d.Policies = append(d.Policies, s.byID[string(reason.PolicyID)])
	}
	return d
}

type list []*Policy

func (l list) All() iter.Seq2[cedargo.PolicyID, *cedargo.Policy] {
	return func(yield func(cedargo.PolicyID, *cedargo.Policy) bool) {
		for _, p := range l {
			if !yield(cedargo.PolicyID(p.ID), p.compiled) {
				return
			}
		}
	}
}
