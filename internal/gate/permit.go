package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

const permitLife = time.Minute

// Authorize is [Gate.Advise] for a door that runs the call later. An allowed call
// comes with a permit, to be presented to [Gate.Redeem].
func (g *Gate) Authorize(ctx context.Context, req Request) (d *Decision, permit string) {
	key, err := g.key.signer() // before anything is spent
	if err != nil {
		return g.Refuse(ctx, req, model.StoreError, err.Error()), ""
	}
	d = g.Advise(ctx, req)
	if d.Outcome != audit.Allow {
		return d, ""
	}
	p := grants.Permit{ID: d.ID, Expires: d.Time.Add(permitLife), CallHash: d.CallHash, Subject: d.Subject, Inert: d.Reading().Inert}
	if permit, err = p.Sign(key); err != nil {
		return g.Refuse(ctx, req, model.StoreError, err.Error()), ""
	}
	return d, permit
}

// Redeem uses a permit up, if it is for exactly this call as that resolves now
// under trusted rules. The decision that it returns is the permit's, or else a
// recorded denial; then the error says why too.
func (g *Gate) Redeem(ctx context.Context, token string, req Request) (*Decision, error) {
	p := g.prepareToRun(ctx, req)
	head := recordOfRequest(&p.request, g.opened.Dir, p.rules)
	permit, unsound := g.openPermit(token, &p.request)
	var d *Decision
	var fault *judge.Fault
	err := g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		var v judge.Verdict
		v, fault = g.checkPermit(p, st, permit, unsound)
		d = p.decision(v, time.Now().UTC())
		if fault != nil {
			d = d.overruled(*fault)
			d.ID = NewID("d")
			return []*audit.Record{d.recordFrom(head)}, nil
		}
		d.ID, d.Outcome = permit.ID, audit.Allow
		return []*audit.Record{{Kind: audit.KindRedeem, ID: permit.ID, Agent: d.Agent, Task: d.Task, Expires: permit.Expires}}, nil
	})
	if err != nil || fault != nil {
		p.latch.Release()
	}
	switch {
	case err != nil:
		return g.unrecorded(p, err), fmt.Errorf("the use of the permit could not be recorded: %w", err)
	case fault != nil:
		return d, fault.Cause
	}
	return d, nil
}

// openPermit checks a permit's signature, time and arguments.
func (g *Gate) openPermit(token string, req *Request) (*grants.Permit, error) {
	key, err := g.PublicKey()
	if err != nil {
		return nil, err
	}
	redeemer := grants.Redeemer{Key: key, Project: g.ProjectID()} // the log, not this, remembers uses
	return redeemer.Redeem(token, req.Server, req.Tool, req.Arguments, time.Now())
}

// checkPermit names the call, and says why the permit cannot run it. unsound is the error of opening it.
func (g *Gate) checkPermit(p *prepared, st *state.State, permit *grants.Permit, unsound error) (judge.Verdict, *judge.Fault) {
	if p.rules == nil {
		return g.denial(p, st, p.fault), &p.fault
	}
	v, unresolved := p.rules.Identify(st, p.resolved)
	if err := g.checkStillTrusted(st, p.rules); err != nil {
		return v, new(faultOf(err))
	}
	var cause error
	switch {
	case unresolved != nil:
		cause = fmt.Errorf("%w: %w", grants.ErrWrongCall, unresolved.Cause)
	case p.resolved.Fault() != nil:
		cause = fmt.Errorf("%w: %w", grants.ErrWrongCall, p.resolved.Fault().Cause)
	case unsound != nil:
		cause = unsound
	case v.CallHash != permit.CallHash:
		cause = grants.ErrWrongCall
	case mayHaveBeenUsed(st, permit):
		cause = grants.ErrUsed
	default:
		return v, nil
	}
	return v, &judge.Fault{Reason: model.CallMismatch, Cause: cause}
}

func mayHaveBeenUsed(st *state.State, permit *grants.Permit) bool {
	_, used := st.Redeemed[permit.ID]
	forgotten := st.ForgottenPermits.Covers(permit.Expires)
	signedBeforeLoss := !permit.Expires.After(st.Reset.Add(permitLife - time.Second))
	return used || forgotten || signedBeforeLoss
}
