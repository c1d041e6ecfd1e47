package inbox

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

// Local is the [Service] of a gate in this process.
type Local struct {
	Gate *gate.Gate
	// By is recorded as the approver.
	By string
	// OwnAgent, if set, is the agent that the approver can act as. They cannot sign
	// a grant that their own calls could use, which would be approving those.
	OwnAgent string
	// Signer signs grants and approvals; nil is the local key.
	Signer crypto.Signer
	// Personal is true if the approver is this machine's user, who may add lasting
	// rules and read the other projects' logs.
	Personal bool
}

// Status implements [Service].
func (l Local) Status(ctx context.Context) (*Status, error) {
	task, err := l.Gate.Task(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{Project: l.Gate.ProjectID(), Approver: l.By, Task: task.ID, Personal: l.Personal}
	rules, problem := l.Gate.Rules(ctx)
	if problem != nil {
		status.Problem = problem.Error()
	} else {
		status.Notice = l.Gate.Notice(rules)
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
	if period != 0 {
		held, err := l.Gate.Held(ctx, id)
		if err != nil {
			return nil, l.withFate(ctx, id, err)
		}
		if err := l.checkNotOwn(held.Agent, held.By); err != nil {
			return nil, err
		}
	}
	grant, err := l.Gate.Approve(ctx, gate.Approval{ID: id, For: period, By: l.By, Signer: l.Signer})
	if err != nil {
		return nil, l.withFate(ctx, id, err)
	}
	return l.Grant(ctx, grant.ID)
}

// checkNotOwn refuses a grant, to an agent and perhaps one person, that the approver could use.
func (l Local) checkNotOwn(agent, person string) error {
	switch {
	case l.OwnAgent == "":
		return nil
	case person == l.By:
		return fmt.Errorf("%w, or give themselves a grant", gate.ErrOwnCall)
	case person == "" && agent == l.OwnAgent:
		return fmt.Errorf("%w, or give a grant to their own agent %q unless it names another person", gate.ErrOwnCall, agent)
	}
	return nil
}

// Reject implements [Service].
func (l Local) Reject(ctx context.Context, id, why string) error {
	return l.withFate(ctx, id, l.Gate.Reject(ctx, id, l.By, why))
}

// Grants implements [Service].
func (l Local) Grants(ctx context.Context) ([]Grant, error) {
	all, err := l.Gate.Grants(ctx)
	if err != nil {
		return nil, err
	}
	return l.describe(ctx, all...)
}

// Grant implements [Service].
func (l Local) Grant(ctx context.Context, id string) (*Grant, error) {
	status, err := l.Gate.Grant(ctx, id)
	if err != nil {
		return nil, err
	}
	one, err := l.describe(ctx, *status)
	return &one[0], err
}

// Issue implements [Service].
func (l Local) Issue(ctx context.Context, grant grants.Grant) (*Grant, error) {
	rules, err := l.Gate.Rules(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.checkNotOwn(cmp.Or(grant.Agent, rules.Agent), grant.Person); err != nil {
		return nil, err
	}
	if err := checkTools(rules.Project, grant); err != nil {
		return nil, err
	}
	return described(l.Gate.Issue(ctx, grant, l.Signer, l.By))
}

// Sign returns a grant's token for another log, and adds nothing here. It needs no trust.
func (l Local) Sign(ctx context.Context, grant grants.Grant) (string, error) {
	rules, err := l.Gate.Rules(ctx)
	if err == nil {
		if err := checkTools(rules.Project, grant); err != nil {
			return "", err
		}
	}
	return l.Gate.Sign(grant, l.Signer)
}

// checkTools refuses a grant for a misspelt tool, which would give nothing.
func checkTools(p *config.Project, grant grants.Grant) error {
	for _, scope := range grant.Scopes {
		for _, action := range scope.Actions {
			if err := calls.CheckTool(p, action); err != nil {
				return err
			}
		}
	}
	return nil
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
	return &Grant{GrantStatus: *status, Gives: Gives(&status.Grant)}, nil
}
