package state

import (
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
)

const (
	// historyWindow is how far back history reaches when there is no task.
	historyWindow = 12 * time.Hour
	// keptMinutes is how many minutes of the log's use a count is stored for. Dates
	// play no part in that, so a wrong one erases nothing.
	keptMinutes = int64(historyWindow/time.Minute) + 3
	// maxMinutes bounds a tally in a log that is used too seldom for its counts to age.
	maxMinutes = 2048
	// idleTaskMinutes is how long, in the log's use, the history of a task that
	// nobody started outlasts its last call. No record ends such a task.
	idleTaskMinutes = 7 * 24 * 60
)

// History counts the requests that were allowed: by task, caller and action.
type History map[string]map[string]map[string]*Tally

// Tally counts one action. With no task it also knows when, to the minute, so
// that old requests fall away.
type Tally struct {
	Total int64 `json:"total"`
	// Minutes are sorted by their time.
	Minutes []Minute `json:"minutes,omitzero"`
	// InUse is the minute of the log's use of the last count in a task.
	InUse int64 `json:"in_use,omitzero"`
}

// Minute is the count in a minute. It is an array to keep snapshots small.
type Minute [3]int64

// The members of a Minute.
const (
	minuteUnix  = iota // the Unix time, in minutes
	minuteCount        // the requests in it
	minuteInUse        // the minute of the log's use
)

// caller tells apart the people who use one agent.
func caller(agent, person string) string {
	if person == "" {
		return agent
	}
	return agent + "\x00" + person
}

// Counts returns how often the person's agent was allowed each action in the task.
func (h History) Counts(agent, person, task string, now time.Time) map[string]int64 {
	tallies := h[task][caller(agent, person)]
	counts := make(map[string]int64, len(tallies))
	first := now.Add(-historyWindow).Unix() / 60
	for action, t := range tallies {
		if total := t.since(first); total > 0 {
			counts[action] = total
		}
	}
	return counts
}

// since returns the total without the minutes before first.
func (t *Tally) since(first int64) int64 {
	total := t.Total
	for _, m := range t.Minutes {
		if m[minuteUnix] >= first {
			break
		}
		total -= m[minuteCount]
	}
	return total
}

func (h History) add(r *audit.Record, clock *Clock) {
	if h[r.Task] == nil {
		h[r.Task] = map[string]map[string]*Tally{}
	}
	tallies := h[r.Task][caller(r.Agent, r.By)]
	if tallies == nil {
		tallies = map[string]*Tally{}
		h[r.Task][caller(r.Agent, r.By)] = tallies
	}
	// After a clock is set back, the latest minute takes the count.
	minute := max(r.Time.Unix(), clock.High.Unix()) / 60
	for _, req := range r.Requests {
		t := tallies[req.Action]
		if t == nil {
			t = &Tally{}
			tallies[req.Action] = t
		}
		t.Total++
		if r.Task == "" {
			t.countIn(minute, clock.minutesInUse())
		} else {
			t.InUse = clock.minutesInUse()
		}
	}
}

func (t *Tally) countIn(minute, inUse int64) {
	at := len(t.Minutes)
	for at > 0 && t.Minutes[at-1][minuteUnix] > minute {
		at--
	}
	if at > 0 && t.Minutes[at-1][minuteUnix] == minute && inUse-t.Minutes[at-1][minuteInUse] <= 1 {
		t.Minutes[at-1][minuteCount]++
		return
	}
	t.Minutes = slices.Insert(t.Minutes, at, Minute{minuteUnix: minute, minuteCount: 1, minuteInUse: inUse})
}

// takeBack removes the requests of a prompted call that did not run.
func (h History) takeBack(p Prompt) {
	tallies := h[p.Task][caller(p.Agent, p.By)]
	for _, action := range p.Actions {
		t := tallies[action]
		if t == nil {
			continue
		}
		at := slices.IndexFunc(t.Minutes, func(m Minute) bool { return m[minuteUnix] == p.Time.Unix()/60 && m[minuteCount] > 0 })
		if at >= 0 {
			t.Minutes[at][minuteCount]--
		}
		if at >= 0 || p.Task != "" {
			t.Total--
		}
	}
}

// sweep drops the counts outside any task that are past the window for certain.
func (h History) sweep(clock *Clock) {
	for who, tallies := range h[""] {
		for action, t := range tallies {
			t.dropOld(clock.minutesInUse() - keptMinutes)
			if t.Total == 0 {
				delete(tallies, action)
			}
		}
		if len(tallies) == 0 {
			delete(h[""], who)
		}
	}
}

func (t *Tally) dropOld(firstInUse int64) {
	kept := t.Minutes[:0]
	for i, m := range t.Minutes {
		if m[minuteInUse] >= firstInUse && len(t.Minutes)-i <= maxMinutes {
			kept = append(kept, m)
		} else {
			t.Total -= m[minuteCount]
		}
	}
	t.Minutes = kept
}

// forgetIdleTasks drops the history of tasks that only a flag or a token has named.
func (h History) forgetIdleTasks(clock *Clock, started map[string]Task) {
	current := map[string]bool{"": true}
	for _, task := range started {
		current[task.ID] = true
	}
	for task, callers := range h {
		if !current[task] && clock.minutesInUse()-lastUse(callers) > idleTaskMinutes {
			delete(h, task)
		}
	}
}

func lastUse(callers map[string]map[string]*Tally) (inUse int64) {
	for _, tallies := range callers {
		for _, t := range tallies {
			inUse = max(inUse, t.InUse)
		}
	}
	return inUse
}
