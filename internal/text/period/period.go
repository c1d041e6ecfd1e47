// Package period reads and writes lengths of time as people type them.
package period

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// Day is 24 hours, whatever the calendar does.
const Day = 24 * time.Hour

// Parse reads what [time.ParseDuration] does, and leading days, as in "30d" or "1d12h".
func Parse(text string) (time.Duration, error) {
	mistake := fmt.Errorf("%q is not a duration; write a time like 90s, 15m, 8h or 30d", text)
	parts := regexp.MustCompile(`^([0-9.]+)d([0-9].*)?$`).FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		length, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil {
			return 0, mistake
		}
		return length, nil
	}
	daysAsHours, daysErr := time.ParseDuration(parts[1] + "h")
	rest, restErr := time.ParseDuration("0s" + parts[2])
	if daysErr != nil || restErr != nil || daysAsHours > (math.MaxInt64-rest)/24 {
		return 0, mistake
	}
	return 24*daysAsHours + rest, nil
}

// Text writes a length as [Parse] reads it, without the units that are zero.
func Text(length time.Duration) string {
	if length >= Day {
		days := fmt.Sprintf("%dd", length/Day)
		if length%Day == 0 {
			return days
		}
		return days + Text(length%Day)
	}
	text := length.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
