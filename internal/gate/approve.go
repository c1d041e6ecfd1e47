package gate

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

// ErrOwnCall reports an approver who is also the caller.
var ErrOwnCall = errors.New("nobody can approve their own call")

// Approval is a person's yes to a held call.
type Approval struct {
	ID string
	// For is how long calls like it may run. Zero allows this call once.
	For time.Duration
	By  string
	// Signer is the approver's key, or nil for the local one.
	Signer crypto.Signer
}

// Approve answers a held call with a grant.
func (g *Gate) Approve(ctx context.Context, yes Approval) (*grants.Grant, error) {
	f, err := g.findHeld(ctx, yes.ID)
	if err != nil {
		return nil, err
	}
	if f.By != "" && f.By == yes.By {
		return nil, ErrOwnCall
	}
	draft, life := &grants.Grant{Agent: f.Agent, Task: f.Task, CallHash: f.CallHash, Uses: 1}, g.Project().Approvals.Expire
	if yes.For != 0 {
		if draft, err = g.narrowest(ctx, f); err != nil {
			return nil, err
		}
		life = yes.For
	}
	draft.Expires = time.Now().Add(life)
	token, err := g.Sign(*draft, yes.Signer)
	if err != nil {
		return nil, err
	}
	grant, err := g.openGrant(ctx, token)
	if err == nil {
		err = g.covers(grant, token, f)
	}
	if err != nil {
		return nil, err
	}
	return grant, g.answer(ctx, f.ID, &audit.Record{Event: state.Approved, By: yes.By, Grants: []string{grant.ID}}, func(st *state.State) (*audit.Record, error) {
		return grantRecord(st, grant, token, yes.By)
	})
}

// covers refuses an approval that its issuer's ceiling would make worthless.
func (g *Gate) covers(grant *grants.Grant, token string, f *heldFile) error {
	r, _ := g.rules()
	issuers, err := g.issuers(r)
	if err != nil {
		return err
	}
	index, subject := grants.NewIndex(r.Project.Project, issuers), f.subject(r.Project.Project)
	index.Set(maps.All(map[string]string{grant.ID: token}))
	for i, effect := range subject.Effects {
		if grant.CallHash != "" && f.Requests[i].Outcome == audit.Ask && len(index.Match(subject, f.CallHash, effect, time.Now())) == 0 {
			return fmt.Errorf("the action %q is above the ceiling of the issuer %q", effect.Action, grant.Issuer)
		}
	}
	return nil
}

// Reject answers a held call with no. The same call is denied until the request expires.
func (g *Gate) Reject(ctx context.Context, id, by, why string) error {
	return g.answer(ctx, id, &audit.Record{Event: state.Rejected, By: by, Message: bounded(why, maxMessage)}, nil)
}

// answer closes an open request, together with the record that also returns.
func (g *Gate) answer(ctx context.Context, id string, rec *audit.Record, also func(*state.State) (*audit.Record, error)) error {
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		hash, p, err := findOpen(st, id)
		if err != nil {
			return nil, err
		}
		rec.Kind, rec.ID, rec.CallHash, rec.Task = audit.KindApproval, p.ID, hash, p.Task
		if also == nil {
			return []*audit.Record{rec}, nil
		}
		first, err := also(st)
		return []*audit.Record{first, rec}, err
	})
	if err == nil {
		_ = g.store.Drop(ctx, heldName(rec.ID)) // it expires in any case
	}
	return err
}

func findOpen(st *state.State, prefix string) (callHash string, p state.Pending, err error) {
	open, hashes := unanswered(st), map[string]string{}
	for hash, p := range open {
		hashes[p.ID] = hash
	}
	id, err := unique("open request", prefix, maps.Keys(hashes))
	return hashes[id], open[hashes[id]], err
}

// Held returns the waiting call whose id is, or alone starts with, id.
func (g *Gate) Held(ctx context.Context, id string) (*Held, error) {
	f, err := g.findHeld(ctx, id)
	if err != nil {
		return nil, err
	}
	return &f.Held, nil
}

func (g *Gate) findHeld(ctx context.Context, id string) (*heldFile, error) {
	var hash string
	var p state.Pending
	err := g.store.View(ctx, func(st *state.State) (err error) { hash, p, err = findOpen(st, id); return err })
	if err != nil {
		return nil, err
	}
	return g.fetchHeld(ctx, hash, &p)
}

// Narrowest returns the grant, without an expiry, that approving a held call
// for a while would sign. An error may say why it can only be approved once.
func (g *Gate) Narrowest(ctx context.Context, id string) (*grants.Grant, error) {
	f, err := g.findHeld(ctx, id)
	if err != nil {
		return nil, err
	}
	return g.narrowest(ctx, f)
}

func (g *Gate) narrowest(ctx context.Context, f *heldFile) (*grants.Grant, error) {
	a := g.begin(&Request{
		Call:     entities.Call{Server: f.Server, Tool: f.Tool, Arguments: f.Arguments, Dir: f.Dir, Map: f.Map, Method: f.Method, Roots: f.Roots, Rewrite: f.Rewrite, NoFiles: f.NoFiles},
		Identity: &Identity{Agent: f.Agent, Task: f.Task, Roles: f.Roles, Verified: true},
	})
	a.resolve(false)
	grant := &grants.Grant{Agent: f.Agent, Task: f.Task}
	err := g.store.View(ctx, func(st *state.State) error {
		if g.conclude(a, st); a.CallHash != f.CallHash || a.resolved == nil {
			return errors.New("it no longer touches what it did when it was held")
		}
		t := newTrial(a.rules, a.resolved, a.Record, st, "")
		t.admit(st, &a.subject)
		for i, effect := range a.subject.Effects {
			if t.answer(i, t.standing(i)).Allow {
				continue
			}
			if _, secrets := redact.Text(effect.ID); secrets > 0 {
				return errors.New("a grant would have to hold the credential in it")
			}
			scoped := t.scoped(i)
			if !t.answer(i, t.standing(i).with(scoped)).Allow {
				return fmt.Errorf("the policies want an approval of each %s, and no grant replaces that", effect.Action)
			}
			grant.Scopes = append(grant.Scopes, scoped.Scopes...)
		}
		if len(grant.Scopes) == 0 {
			return errors.New("it needs no further grant")
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("this call can only be approved once: %w", err)
	}
	return grant, nil
}
