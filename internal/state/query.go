package state

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
)

// StatusOf says what has become of a verified grant.
func (s *State) StatusOf(g *grants.Grant) Status {
	switch held := s.Grants[g.ID]; {
	case held == nil || !held.Expires.After(s.Latest): // whatever the clock says now
		return Expired
	case held.Dead != "":
		return held.Dead
	case g.Uses > 0 && held.Used >= g.Uses:
		return Used
	}
	return Live
}

// Request returns the request for approval of a call, answered or not, unless it has expired.
func (s *State) Request(callHash string, now time.Time) *Pending {
	if p := s.Pending[callHash]; p != nil && now.Before(p.Expires) {
		return p
	}
	return nil
}

// Rejection returns the request for a call if a person said no to it.
func (s *State) Rejection(callHash string, now time.Time) *Pending {
	if p := s.Request(callHash, now); p != nil && p.Answer == Rejected {
		return p
	}
	return nil
}

// IsOpen reports whether the request still waits for a person.
func (p *Pending) IsOpen(now time.Time) bool {
	return p != nil && p.Answer == "" && now.Before(p.Expires)
}

// Trusts reports whether a person has ever trusted these files in the workspace.
func (s *State) Trusts(workspace, digest string) bool {
	return digest != "" && s.Trusted[workspace] == digest || slices.Contains(s.Reviewed[workspace], digest)
}

// CallKey digests what a decision's record shows of its call.
func CallKey(r *audit.Record) string {
	arguments := jsontext.Value(r.Arguments).Clone()
	_ = arguments.Canonicalize() // what has no canonical form stands as it is
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s\x00%s", r.Session, r.Server, r.Tool, arguments)))
}
