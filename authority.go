package knotrust

import (
	"cmp"
	"context"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
)

// Grant signs a grant with the gate's own key, puts it in force and returns its
// id. The grant needs an expiry; its id, agent and project are filled in.
func (g *Gate) Grant(ctx context.Context, grant grants.Grant) (id string, err error) {
	grant.Agent = cmp.Or(grant.Agent, g.who.Agent)
	return grantID(g.gate.Issue(ctx, grant, nil, ""))
}

// AddGrant puts in force a grant that a trusted issuer signed, and returns its id.
func (g *Gate) AddGrant(ctx context.Context, token string) (id string, err error) {
	return grantID(g.gate.AddGrant(ctx, token, ""))
}

// Revoke withdraws a grant, from the next call on.
func (g *Gate) Revoke(ctx context.Context, id string) error { return g.gate.Revoke(ctx, id, "") }

// Approve lets the call that waits under a [Decision.Approval] run once. by
// names the person who agreed.
func (g *Gate) Approve(ctx context.Context, approval, by string) error {
	_, err := g.gate.Approve(ctx, gate.Approval{ID: approval, By: by})
	return err
}

// Reject denies the call that waits under a [Decision.Approval].
func (g *Gate) Reject(ctx context.Context, approval, by, why string) error {
	return g.gate.Reject(ctx, approval, by, why)
}

// StartTask makes id the workspace's current task, and ends any other. The
// profile may be empty.
func (g *Gate) StartTask(ctx context.Context, id, profile string) error {
	return g.gate.StartTask(ctx, id, profile, "")
}

// EndTask ends the workspace's current task, and with it its grants and history.
func (g *Gate) EndTask(ctx context.Context) error {
	_, err := g.gate.EndTask(ctx, "")
	return err
}

func grantID(s *gate.GrantStatus, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return s.ID, nil
}
