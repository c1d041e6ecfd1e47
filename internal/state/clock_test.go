package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

const year = 365 * 24 * time.Hour

func allowed(s *State, at time.Time, task, action string) {
	s.Apply(&audit.Record{Kind: audit.KindDecision, Time: at, Agent: "a", Task: task, Outcome: audit.Allow,
		Requests: []audit.Request{{Action: action}}})
}

// busy has the log in use from a time on, and returns when that ends.
func busy(s *State, from time.Time, length time.Duration) time.Time {
	for at := from; !at.After(from.Add(length)); at = at.Add(10 * time.Minute) {
		allowed(s, at, "", "other")
	}
	return from.Add(length)
}

func wantCount(t *testing.T, what string, s *State, task string, at time.Time, want int64) {
	t.Helper()
	if got := s.History.Counts("a", "", task, at)["secrets.read"]; got != want {
		t.Errorf("%s: the count is %d, want %d", what, got, want)
	}
}

func TestAWrongClockErasesNoHistory(t *testing.T) {
	for _, shift := range []time.Duration{2 * time.Hour, 13 * time.Hour, year, -48 * time.Hour, -50 * year} {
		for _, length := range []time.Duration{0, 3 * time.Hour} {
			s := New()
			allowed(s, noon, "", "secrets.read")
			busy(s, noon.Add(shift), length)
			back := busy(s, noon.Add(length), 10*time.Minute)
			what := fmt.Sprint(shift, " off for ", length)
			wantCount(t, what, s, "", back, 1)
			wantCount(t, what+", the next day", s, "", noon.Add(13*time.Hour), 0)
		}
	}
}

func TestACallCountsWhateverTheClockSaid(t *testing.T) {
	for _, shift := range []time.Duration{year, -year} {
		s := New()
		now := busy(s, noon, time.Hour)
		allowed(s, now.Add(shift), "", "secrets.read")
		wantCount(t, fmt.Sprint(shift), s, "", busy(s, now, time.Hour), 1)
		wantCount(t, fmt.Sprint(shift, ", later"), s, "", busy(s, now.Add(time.Hour), 13*time.Hour), 0)
	}
}

func TestReplicasWithSkewedClocksAgeNothing(t *testing.T) {
	for _, skew := range []time.Duration{30 * time.Second, 2 * time.Hour} {
		s := New()
		allowed(s, noon, "", "secrets.read")
		for i := range 10_000 {
			allowed(s, noon.Add(time.Duration(i%2)*skew), "", "other")
		}
		wantCount(t, fmt.Sprint(skew), s, "", noon, 1)
	}
}

func TestOneRecordFromTheFutureEndsNothing(t *testing.T) {
	s := New()
	s.Apply(&audit.Record{Kind: audit.KindGrant, Time: noon, ID: "g", Expires: noon.Add(time.Hour)})
	s.Apply(&audit.Record{Kind: audit.KindDecision, Time: noon, CallHash: "h", Approval: "a", Expires: noon.Add(time.Hour)})
	for _, at := range []time.Time{noon.Add(year), noon.Add(time.Minute), noon.Add(year)} {
		allowed(s, at, "", "other")
		if status := s.StatusOf(&grants.Grant{ID: "g"}); status != Live || !s.Pending["h"].IsOpen(noon) {
			t.Fatalf("after %v the grant is %s, and the request is %v", at, status, s.Pending["h"])
		}
	}
	allowed(s, noon.Add(year), "", "other")
	allowed(s, noon, "", "other")
	if status := s.StatusOf(&grants.Grant{ID: "g"}); status != Expired {
		t.Errorf("two records in a row saw the grant expire, and it is %s", status)
	}
}

func TestOnlyForgottenExpiriesAreBarred(t *testing.T) {
	s := New()
	var used []time.Time
	for _, start := range []time.Time{noon, noon.Add(year)} {
		for i := range 200 {
			at := start.Add(time.Duration(i*i) * time.Second)
			used = append(used, at.Add(time.Minute))
			s.Apply(&audit.Record{Kind: audit.KindRedeem, Time: at, ID: fmt.Sprint(at), Expires: at.Add(time.Minute)})
		}
	}
	busy(s, noon.Add(year+24*time.Hour), time.Hour)
	for _, expires := range used {
		if !s.ForgottenPermits.Covers(expires) {
			t.Errorf("a permit until %v can be used again", expires)
		}
	}
	if len(s.Redeemed) > 0 || len(s.ForgottenPermits) > maxSpans || s.ForgottenPermits.Covers(noon.Add(24*time.Hour)) {
		t.Errorf("%d permits are held, and these are barred: %v", len(s.Redeemed), s.ForgottenPermits)
	}
}

func TestTheHistoryOfIdleTasksIsForgotten(t *testing.T) {
	s := New()
	s.Apply(&audit.Record{Kind: audit.KindTask, Time: noon, Event: TaskStart, Task: "started", Workspace: "/w"})
	for _, task := range []string{"started", "idle", "active"} {
		allowed(s, noon, task, "secrets.read")
	}
	now := busy(s, noon, 6*24*time.Hour)
	wantCount(t, "idle for six days", s, "idle", now, 1)
	allowed(s, now, "active", "other")
	now = busy(s, now, 26*time.Hour)
	for task, want := range map[string]int64{"started": 1, "idle": 0, "active": 1} {
		wantCount(t, task, s, task, now, want)
	}
	if minutes := len(s.History[""]["a"]["other"].Minutes); minutes > 13*6 {
		t.Errorf("a tally holds %d minutes", minutes)
	}
}
