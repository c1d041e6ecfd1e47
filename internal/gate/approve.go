package gate

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

// ErrOwnCall reports an approver who is also the caller.
var ErrOwnCall = errors.New("nobody can approve their own call")

// ErrOutdated reports a held call whose files are no longer as they were shown.
var ErrOutdated = errors.New("a file that the call writes has changed since the call was held")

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
	rules, err := g.Rules(ctx)
	if err != nil {
		return nil, err
	}
	f, err := g.findHeld(ctx, yes.ID)
	if err != nil {
		return nil, err
	}
	if f.By != "" && f.By == yes.By {
		return nil, ErrOwnCall
	}
	if err := g.checkUnchanged(ctx, f, yes.By); err != nil {
		return nil, err
	}
	draft, err := g.draftApproval(ctx, rules, f, yes.For)
	if err != nil {
		return nil, err
	}
	token, err := g.Sign(*draft, yes.Signer)
	if err != nil {
		return nil, err
	}
	grant, err := g.openGrant(ctx, token)
	if err != nil {
		return nil, err
	}
	if err := checkCeiling(rules, grant, f); err != nil {
		return nil, err
	}
	answer := &audit.Record{Event: state.Approved, By: yes.By, Grants: []string{grant.ID}}
	return grant, g.closeRequest(ctx, f.ID, answer, func(st *state.State) (*audit.Record, error) {
		return grantRecord(st, grant, token, yes.By)
	})
}

// checkUnchanged closes a request whose files have changed, so that the call is
// held again and shown as it would now act.
func (g *Gate) checkUnchanged(ctx context.Context, f *heldFile, by string) error {
	if f.FileState == "" || f.FileState == judge.FileState(f.Written, f.Branches) {
		return nil
	}
	if err := g.closeRequest(ctx, f.ID, &audit.Record{Event: state.Outdated, By: by}, nil); err != nil {
		return err
	}
	return fmt.Errorf("%s was not approved: %w; it waits under a new id when the agent tries again", f.ID, ErrOutdated)
}

func (g *Gate) draftApproval(ctx context.Context, rules *judge.Rules, f *heldFile, period time.Duration) (*grants.Grant, error) {
	if period == 0 {
		return &grants.Grant{
			Agent: f.Agent, Task: f.Task, CallHash: f.CallHash, Uses: 1, FileState: f.FileState,
			Expires: time.Now().Add(rules.Approvals.Expire),
		}, nil
	}
	draft, err := g.narrowest(ctx, rules, f)
	if err != nil {
		return nil, err
	}
	draft.Expires = time.Now().Add(period)
	return draft, nil
}

// checkCeiling refuses an approval that its issuer's ceiling would make worthless.
func checkCeiling(rules *judge.Rules, grant *grants.Grant, f *heldFile) error {
	for _, r := range f.Requests {
		if r.Outcome == audit.Ask && !rules.WithinCeiling(grant, model.Action(r.Action)) {
			return fmt.Errorf("the action %q is above the ceiling of the issuer %q", r.Action, grant.Issuer)
		}
	}
	return nil
}

// Reject answers a held call with no. The same call is denied until the request
// expires, whatever is granted meanwhile.
func (g *Gate) Reject(ctx context.Context, id, by, why string) error {
	return g.closeRequest(ctx, id, &audit.Record{Event: state.Rejected, By: by, Message: redact.Bounded(why, judge.MaxMessage)}, nil)
}

// Settle closes a request that a new rule covers. It gives no authority: a call
// that still waits is judged again.
func (g *Gate) Settle(ctx context.Context, id, by string) error {
	return g.closeRequest(ctx, id, &audit.Record{Event: state.Settled, By: by}, nil)
}

// closeRequest records the answer to an open request, after any record that first returns.
func (g *Gate) closeRequest(ctx context.Context, id string, answer *audit.Record, first func(*state.State) (*audit.Record, error)) error {
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		request, err := findOpen(st, id)
		if err != nil {
			return nil, err
		}
		answer.Kind, answer.ID = audit.KindApproval, request.ID
		answer.CallHash, answer.Task = request.callHash, request.Task
		if first == nil {
			return []*audit.Record{answer}, nil
		}
		record, err := first(st)
		return []*audit.Record{record, answer}, err
	})
	if err == nil {
		_ = g.store.Drop(ctx, heldName(answer.ID)) // it expires in any case
	}
	return err
}

func (g *Gate) narrowest(ctx context.Context, rules *judge.Rules, f *heldFile) (*grants.Grant, error) {
	call := rules.Resolve(f.call())
	grant := &grants.Grant{Agent: f.Agent, Person: f.By, Task: f.Task}
	err := g.store.View(ctx, func(st *state.State) (err error) {
		grant.Scopes, err = rules.NarrowestScopes(st, call, f.CallHash, time.Now())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("this call can only be approved once: %w", err)
	}
	return grant, nil
}
