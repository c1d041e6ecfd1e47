package state

import "time"

const (
	// maxLeap is the longest step forward that is believed on the word of one record.
	maxLeap = 12 * time.Hour
	// maxPause is the longest gap between records that counts as time in use.
	maxPause = time.Hour
)

// Clock is what the times of the records say, given that any of them may be wrong.
type Clock struct {
	// Last is the time of the last record.
	Last time.Time `json:"last"`
	// InUse is how many milliseconds the log has been in use: the sum of the short
	// steps by which Edge has moved forward. A wrong clock cannot hurry it.
	InUse int64     `json:"in_use"`
	Edge  time.Time `json:"edge"`
	// High is the latest time that two records in a row have reached, and
	// HighInUse is InUse as of then. It comes down when it has long been ahead.
	High      time.Time `json:"high"`
	HighInUse int64     `json:"high_in_use"`
}

// tick takes in the time of a record, and returns the time to believe.
func (c *Clock) tick(t time.Time) time.Time {
	before := c.Last
	c.Last = t
	switch step := t.Sub(c.Edge); {
	case step.Abs() > maxPause:
		c.Edge = t
	case step > 0:
		c.InUse += step.Milliseconds()
		c.Edge = c.Edge.Add(step.Truncate(time.Millisecond))
	}
	attested := earlier(before, t)
	if attested.After(c.High) || c.InUse-c.HighInUse > historyWindow.Milliseconds() {
		c.High = attested
		c.HighInUse = c.InUse
	}
	if t.Sub(before) > maxLeap {
		return before
	}
	return t
}

// minutesInUse is InUse in minutes.
func (c *Clock) minutesInUse() int64 { return c.InUse / time.Minute.Milliseconds() }

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
