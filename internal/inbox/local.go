package inbox

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
)

// Local is the [Service] of a gate in this process.
type Local struct {
	Gate *gate.Gate
	// By is recorded as the approver.
	By string
	// OwnAgent, if set, is the agent that the approver can act as. They cannot
	// sign it a grant, which would be approving their own calls.
	OwnAgent string
	// Signer signs grants and approvals; nil is the local key.
	Signer crypto.Signer
}

// Status implements [Service].
func (l Local) Status(ctx context.Context) (*Status, error) {
	task, err := l.Gate.Task(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{Project: l.Gate.ProjectID(), Approver: l.By, Task: task.ID}
	if _, problem := l.Gate.Rules(ctx); problem != nil {
		status.Problem = problem.Error()
	}
	status.Seq, err = l.Gate.LastSeq(ctx)
	return status, err
}

// Pending implements [Service].
func (l Local) Pending(ctx context.Context) ([]gate.Held, error) {
	held, err := l.Gate.Pending(ctx)
	return append([]gate.Held{}, held...), err
}

// Approve implements [Service].
func (l Local) Approve(ctx context.Context, id string, period time.Duration) (*Grant, error) {
	grant, err := l.Gate.Approve(ctx, gate.Approval{ID: id, For: period, By: l.By, Signer: l.Signer})
	if err != nil {
		return nil, err
	}
	return l.Grant(ctx, grant.ID)
}

// Reject implements [Service].
func (l Local) Reject(ctx context.Context, id, why string) error {
	return l.Gate.Reject(ctx, id, l.By, why)
}

// Grants implements [Service].
func (l Local) Grants(ctx context.Context) ([]Grant, error) {
	all, err := l.Gate.Grants(ctx)
	out := make([]Grant, len(all))
	for i, status := range all {
		out[i] = Grant{status, Gives(&status.Grant)}
	}
	return out, err
}

// Grant implements [Service].
func (l Local) Grant(ctx context.Context, id string) (*Grant, error) {
	return described(l.Gate.Grant(ctx, id))
}

// Issue implements [Service].
func (l Local) Issue(ctx context.Context, grant grants.Grant) (*Grant, error) {
	rules, err := l.Gate.Rules(ctx)
	if err != nil {
		return nil, err
	}
	if agent := cmp.Or(grant.Agent, rules.Agent); agent == l.OwnAgent {
		return nil, fmt.Errorf("%w, or give a grant to their own agent %q", gate.ErrOwnCall, agent)
	}
	return described(l.Gate.Issue(ctx, grant, l.Signer, l.By))
}

// Add implements [Service].
func (l Local) Add(ctx context.Context, token string) (*Grant, error) {
	return described(l.Gate.AddGrant(ctx, token, l.By))
}

// Revoke implements [Service].
func (l Local) Revoke(ctx context.Context, id string) error {
	return l.Gate.Revoke(ctx, id, l.By)
}

// Explain implements [Service].
func (l Local) Explain(ctx context.Context, id string) (*Explanation, error) {
	e, err := l.Gate.Explain(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Explanation{*e, fields(e.Decision.Arguments)}, nil
}

func described(status *gate.GrantStatus, err error) (*Grant, error) {
	if err != nil {
		return nil, err
	}
	return &Grant{*status, Gives(&status.Grant)}, nil
}
