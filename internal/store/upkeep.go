package store

import (
	"context"
	"crypto/ed25519"
	"errors"
	"sync"
	"time"
)

const (
	// upkeepEvery is how often a process that stays looks for things that have expired.
	upkeepEvery = time.Minute
	// briefWork is how long upkeep reads the log for, where a caller may be waiting.
	briefWork = 200 * time.Millisecond
)

// Retention has a store prune by age, off the path of calls.
type Retention struct {
	// Keep is how long a record stays at least. Zero keeps all.
	Keep time.Duration
	// Archive and Trusted are as in [PruneOptions].
	Archive string
	Trusted []ed25519.PublicKey
}

// keeper schedules the removal of what has expired: kept blobs and old records.
type keeper struct {
	// running is held during upkeep.
	running sync.Mutex

	mu        sync.Mutex
	retention Retention
	// timer is nil until the log has been written or locked.
	timer *time.Timer
	due   time.Time
	off   bool
}

// Retain sets the retention. It deletes records, so only trusted rules may give it.
func (s *Store) Retain(r Retention) {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	s.keeper.retention = r
}

// upkeepBy sees to it that upkeep runs no later than a time.
func (s *Store) upkeepBy(due time.Time) {
	if s.opts.ReadOnly || s.inMemory {
		return
	}
	k := &s.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.off || !k.due.IsZero() && k.due.Before(due) {
		return
	}
	if k.timer != nil {
		k.timer.Stop()
	}
	k.due = due
	k.timer = time.AfterFunc(time.Until(due), func() {
		k.mu.Lock()
		k.due = time.Time{}
		k.mu.Unlock()
		s.upkeep(context.Background())
		s.upkeepBy(time.Now().Add(upkeepEvery))
	})
}

// stop reports whether the store has been in use.
func (k *keeper) stop() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	used := k.timer != nil && !k.off
	k.off = true
	if used {
		k.timer.Stop()
	}
	return used
}

func (k *keeper) settings() (r Retention, off bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.retention, k.off
}

// upkeep loses nothing by a failure: [Store.Fetch] checks expiry itself.
func (s *Store) upkeep(ctx context.Context) {
	s.keeper.running.Lock()
	defer s.keeper.running.Unlock()
	err := s.log.Sweep(ctx, time.Now())
	if err != nil && s.opts.URL != "" {
		return // the database is out of reach, and calls say so
	}
	err = s.pruneByAge(ctx)
	if err != nil && !errors.Is(err, errPrunedMeanwhile) && !errors.Is(err, errOvertaken) && !errors.Is(err, errClosed) {
		warn("the audit log was not pruned", err)
	}
}

// pruneByAge waits until the first record is well past its time, so that it
// runs about once a day. A process that is ending does only a part.
func (s *Store) pruneByAge(ctx context.Context) error {
	retention, _ := s.keeper.settings()
	if retention.Keep <= 0 {
		return nil
	}
	oldest, err := firstOf(s.Records(ctx, 1))
	if oldest == nil {
		return err
	}
	start := time.Now()
	before := start.Add(-retention.Keep)
	slack := min(retention.Keep/8, 24*time.Hour)
	if oldest.Time.After(start) { // the clock was wrong: ask the others
		oldest, err = firstOf(s.Select(ctx, &Filter{Until: start}))
	}
	if oldest == nil || oldest.Time.After(before.Add(-slack)) {
		return err
	}
	if retention.Archive == "" {
		// Deletion is for good, so a clock that leaps ahead must stay there for a while first.
		settled, err := firstOf(s.SelectBackward(ctx, &Filter{Until: start.Add(-slack)}))
		if settled == nil {
			return err
		}
		before = settled.Time.Add(slack - retention.Keep)
		if oldest.Time.After(before.Add(-slack)) {
			return nil
		}
	}
	enough := func() bool {
		_, ending := s.keeper.settings()
		return ending && time.Since(start) > briefWork
	}
	_, err = s.Prune(ctx, PruneOptions{Before: before, Archive: retention.Archive, Trusted: retention.Trusted, enough: enough})
	return err
}
