package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
)

const permitLife = time.Minute

// Permit signs an allowed decision, so that it can be presented with its call.
func (g *Gate) Permit(d *Decision) (string, error) {
	if d.Outcome != audit.Allow || d.ID == "" {
		return "", errors.New("only a recorded, allowed call has a permit")
	}
	key, err := g.Key()
	if err != nil {
		return "", err
	}
	p := grants.Permit{ID: d.ID, Expires: d.Time.Add(permitLife), CallHash: d.CallHash, Subject: d.subject, Inert: d.inert}
	return p.Sign(key)
}

// Redeem uses a permit up, if it is for exactly this call as that resolves now.
// The decision that it returns is the permit's, or else a recorded denial; then
// the error says why too.
func (g *Gate) Redeem(ctx context.Context, token string, req Request) (*Decision, error) {
	a := g.begin(&req)
	a.resolve(false)
	var permit *grants.Permit
	key, cause := g.Key()
	if cause == nil {
		permit, cause = grants.OpenPermit(token, keys.Public(key), time.Now())
	}
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		if cause == nil {
			cause = a.redeemable(permit, st)
		}
		record := a.Record
		if cause != nil {
			a.deny(CallMismatch, cause)
		} else {
			a.ID, a.Outcome = permit.ID, audit.Allow
			record = &audit.Record{Kind: audit.KindRedeem, ID: permit.ID, Agent: a.Agent, Task: a.Task, Expires: permit.Expires}
		}
		return []*audit.Record{record}, nil
	})
	if err != nil {
		cause = fmt.Errorf("the use of the permit could not be recorded: %w", err)
		a.deny(StoreError, cause)
	}
	return a.Decision, cause
}

func (a *attempt) redeemable(permit *grants.Permit, st *state.State) error {
	who, err := a.who.complete(a.rules.Project, st)
	if a.Agent, a.Task, a.Profile, a.By = who.Agent, who.Task, who.Profile, who.By; err != nil {
		return err
	}
	if a.refused != nil {
		return fmt.Errorf("%w: %w", grants.ErrWrongCall, a.refused.cause)
	}
	if err := a.hash(); err != nil || a.CallHash != permit.CallHash {
		return grants.ErrWrongCall
	}
	if _, used := st.Redeemed[permit.ID]; used || !permit.Expires.After(st.Horizon) || !permit.Expires.After(st.Reset.Add(permitLife-time.Second)) {
		return grants.ErrUsed
	}
	return nil
}
