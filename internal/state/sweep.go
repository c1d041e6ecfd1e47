package state

import (
	"maps"
	"time"
)

// historySweep is how often old counts are dropped, which reads every one.
const historySweep = 30 * time.Minute

// advance moves the state to the time of a record.
func (s *State) advance(t time.Time) {
	hoursInUse := s.Clock.minutesInUse() / 60
	before := s.Latest
	now := s.Clock.tick(t)
	if now.Before(before.Add(-time.Second)) { // what had expired stays so
		s.sweepTokens(before)
	}
	s.Latest = now
	if now.Sub(s.Swept).Abs() >= time.Minute {
		if !now.Truncate(historySweep).Equal(s.Swept.Truncate(historySweep)) {
			s.History.sweep(&s.Clock)
		}
		s.Swept = now
		s.sweepTokens(now)
		s.sweepRequests(earlier(before, now))
	}
	if s.Clock.minutesInUse()/60 > hoursInUse {
		s.History.forgetIdleTasks(&s.Clock, s.Tasks)
	}
}

// sweepTokens drops the grants and permits that had expired by now. Readers
// check expiry themselves; sweeps only keep the state small.
func (s *State) sweepTokens(now time.Time) {
	var grants, permits []int64
	for id, g := range s.Grants {
		if now.Before(g.Expires) {
			continue
		}
		if g.Used > 0 || g.Dead != "" {
			grants = append(grants, g.Expires.Unix())
		}
		delete(s.Grants, id)
	}
	for id, expires := range s.Redeemed {
		if !now.Before(expires) {
			permits = append(permits, expires.Unix())
			delete(s.Redeemed, id)
		}
	}
	s.ForgottenGrants = s.ForgottenGrants.with(grants)
	s.ForgottenPermits = s.ForgottenPermits.with(permits)
}

func (s *State) sweepRequests(now time.Time) {
	maps.DeleteFunc(s.Pending, func(_ string, p *Pending) bool { return !now.Before(p.Expires) })
	maps.DeleteFunc(s.Chains, func(_ string, c Chain) bool { return !now.Before(c.Expires) })
}
