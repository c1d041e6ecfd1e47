package gate

import (
	"context"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/state"
)

// Offer returns the grant, without an expiry, that approving a held call for a
// while would sign. An error may say why it can only be approved once.
// It does not search the waiting calls, so a list of them takes linear time.
func (g *Gate) Offer(ctx context.Context, held *Held) (*grants.Grant, error) {
	rules, err := g.Rules(ctx)
	if err != nil {
		return nil, err
	}
	f, err := g.fetchHeld(ctx, openRequest{Pending: state.Pending{ID: held.ID, By: held.By}, callHash: held.CallHash})
	if err != nil {
		return nil, err
	}
	return g.narrowest(ctx, rules, f)
}
