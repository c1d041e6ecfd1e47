package store

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/knotrust/knotrust/audit"
)

const followEvery = 200 * time.Millisecond

// Follow is [Store.Records] without an end: it waits for more until ctx is done,
// or until it would miss a record, or one that it has passed is replaced.
func (s *Store) Follow(ctx context.Context, from uint64) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		f := follower{log: s, from: from, yield: yield}
		for f.round(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(followEvery):
			}
		}
	}
}

type follower struct {
	log   *Store
	from  uint64
	yield func(*audit.Record, error) bool
	// last is where the round before ended, and the next starts.
	last *audit.Record
}

// round yields what is new, and reports whether to go on.
func (f *follower) round(ctx context.Context) bool {
	start := max(f.from, 2) - 1
	if f.last != nil {
		start = f.last.Seq
	}
	joined := f.last == nil
	for r, err := range f.log.Records(ctx, start) {
		if err != nil {
			f.yield(nil, err)
			return false
		}
		if !joined {
			same := r.Seq == f.last.Seq && r.Prev == f.last.Prev && r.Time.Equal(f.last.Time)
			justPruned := r.Seq == f.last.Seq+1
			if !same && !justPruned {
				break
			}
			joined = true
			if same {
				continue
			}
		}
		f.last = r
		if r.Seq >= f.from && !f.yield(r, nil) {
			return false
		}
	}
	if !joined {
		f.yield(nil, fmt.Errorf("record %d is no longer in the audit log, which was cut back, pruned or replaced", f.last.Seq))
	}
	return joined
}
