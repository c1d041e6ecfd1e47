package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
)

const pollInterval = 50 * time.Millisecond

// The inbox holds maxOpen requests. A known person may have fairShare of them,
// and can always open reservedShare, however many the others have.
const (
	maxOpen       = 1000
	fairShare     = 100
	reservedShare = 10
)

// enqueue gives an ask its place in the inbox, and reports whether that is a new one.
// It is the last step in making a decision, and runs under the log's lock.
func (d *Decision) enqueue(st *state.State) bool {
	wanted := d.request.Hold && !d.Prompted || d.request.Queue
	if !wanted || d.Outcome != audit.Ask || d.Observed {
		return false
	}
	earlier := st.Request(d.CallHash, d.Time)
	sameFiles := earlier != nil && earlier.FileState == d.resolved.FileState
	if earlier.IsOpen(d.Time) && sameFiles {
		d.Approval, d.Expires = earlier.ID, earlier.Expires
		return false
	}
	if open, full := d.isInboxFull(st); full && !earlier.IsOpen(d.Time) {
		d.Message += fmt.Sprintf("; it was not queued, since %d requests are open already", open)
		return false
	}
	if earlier != nil && !sameFiles {
		d.Message += "; a file or branch that it writes has changed since the call was last held"
	}
	d.Approval, d.Expires = NewID("a"), d.Time.Add(d.Rules.Approvals.Expire)
	return true
}

func (d *Decision) isInboxFull(st *state.State) (open int, full bool) {
	own := 0
	for _, p := range st.Pending {
		if !p.IsOpen(d.Time) {
			continue
		}
		open++
		if p.By == d.By {
			own++
		}
	}
	if d.By != "" && own >= fairShare {
		return own, true
	}
	return open, open >= maxOpen && own >= reservedShare
}

// Await is the one way to wait for a person. It returns the decision that stands
// once they have answered, or else d, when the limit has passed or ctx has ended.
//
// meanwhile, unless nil, runs during each wait, and must return when its context ends.
func (g *Gate) Await(ctx context.Context, d *Decision, limit time.Duration, meanwhile func(context.Context, *Decision)) *Decision {
	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	for d.Next() == Wait && g.awaitClosed(waiting, d, meanwhile) {
		// An answer gives no authority, and an identical call may have used it up.
		earlier := d.Approval
		d = g.Decide(context.WithoutCancel(ctx), d.request)
		if d.Approval == earlier {
			break
		}
	}
	return d
}

// awaitClosed reports whether the decision's request closed before ctx ended.
func (g *Gate) awaitClosed(ctx context.Context, d *Decision, meanwhile func(context.Context, *Decision)) bool {
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if meanwhile != nil {
		beside.Go(func() { meanwhile(ctx, d) })
	}
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		open := true
		err := g.store.View(ctx, func(st *state.State) error {
			p := st.Pending[d.CallHash]
			open = p.IsOpen(time.Now()) && p.ID == d.Approval
			return nil
		})
		if err != nil || !open {
			return err == nil && ctx.Err() == nil
		}
		select {
		case <-ctx.Done():
			return false
		case <-tick.C:
		}
	}
}
