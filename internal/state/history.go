package state

import (
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
)

// historyWindow is how far back history reaches when there is no task.
const historyWindow = 12 * time.Hour

// History counts the requests that were allowed: by task, caller and action.
type History map[string]map[string]map[string]*Tally

// Tally counts one action. With no task it also knows when, to the minute, so
// that old requests fall away.
type Tally struct {
	Total   int64    `json:"total"`
	Minutes []Minute `json:"minutes,omitzero"`
}

// Minute is a Unix time in minutes and the count in it.
type Minute [2]int64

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
	for action, t := range tallies {
		if total, _ := t.recent(now); total > 0 {
			counts[action] = total
		}
	}
	return counts
}

// recent returns the tally without the minutes that lie wholly before the window.
func (t *Tally) recent(now time.Time) (int64, []Minute) {
	total, minutes := t.Total, t.Minutes
	for first := now.Add(-historyWindow).Unix() / 60; len(minutes) > 0 && minutes[0][0] < first; minutes = minutes[1:] {
		total -= minutes[0][1]
	}
	return total, minutes
}

func (h History) add(r *audit.Record) {
	if h[r.Task] == nil {
		h[r.Task] = map[string]map[string]*Tally{}
	}
	tallies := h[r.Task][caller(r.Agent, r.By)]
	if tallies == nil {
		tallies = map[string]*Tally{}
		h[r.Task][caller(r.Agent, r.By)] = tallies
	}
	minute := r.Time.Unix() / 60
	for _, req := range r.Requests {
		t := tallies[req.Action]
		if t == nil {
			t = &Tally{}
			tallies[req.Action] = t
		}
		t.Total++
		if r.Task != "" {
			continue
		}
		// After a clock is set back, the latest minute takes the count.
		if last := len(t.Minutes) - 1; last >= 0 && t.Minutes[last][0] >= minute {
			t.Minutes[last][1]++
		} else {
			t.Minutes = append(t.Minutes, Minute{minute, 1})
		}
	}
}

// takeBack removes the requests of a prompted call that did not run.
func (h History) takeBack(p Prompt) {
	tallies := h[p.Task][caller(p.Agent, p.By)]
	for _, action := range p.Actions {
		t := tallies[action]
		if t == nil {
			continue
		}
		at := slices.IndexFunc(t.Minutes, func(m Minute) bool { return m[0] == p.Time.Unix()/60 && m[1] > 0 })
		if at >= 0 {
			t.Minutes[at][1]--
		}
		if at >= 0 || p.Task != "" {
			t.Total--
		}
	}
}

func (h History) sweep(now time.Time) {
	for agent, tallies := range h[""] {
		for action, t := range tallies {
			if t.Total, t.Minutes = t.recent(now); t.Total == 0 {
				delete(tallies, action)
			}
		}
		if len(tallies) == 0 {
			delete(h[""], agent)
		}
	}
}
