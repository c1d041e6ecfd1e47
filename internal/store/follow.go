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
// or until a record that it has passed is no longer in the log.
func (s *Store) Follow(ctx context.Context, from uint64) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		// Each round starts with the last record of the round before.
		var last *audit.Record
		for start := max(from, 2) - 1; ; {
			held := last == nil
			for r, err := range s.Records(ctx, start) {
				if err != nil {
					yield(nil, err)
					return
				}
				if !held {
					if held = r.Seq == last.Seq && r.Prev == last.Prev && r.Time.Equal(last.Time); !held {
						break
					}
					continue
				}
				if last, start = r, r.Seq; r.Seq >= from && !yield(r, nil) {
					return
				}
			}
			if !held {
				yield(nil, fmt.Errorf("record %d is no longer in the audit log, which was cut back or replaced", last.Seq))
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(followEvery):
			}
		}
	}
}

// Latest returns the number to read from, to get the last n records that f picks.
func (s *Store) Latest(ctx context.Context, f *Filter, n uint) (uint64, error) {
	from, err := s.Size(ctx)
	if from++; err != nil || n == 0 {
		return from, err
	}
	for r, err := range s.Backward(ctx) {
		if err != nil {
			return 0, err
		}
		if f.Match(r) {
			if from, n = r.Seq, n-1; n == 0 {
				break
			}
		}
	}
	return from, nil
}
