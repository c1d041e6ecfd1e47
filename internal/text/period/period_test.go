package period

import (
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestLengthsReadBackAsWritten(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 720 * time.Hour, "1d12h": 36 * time.Hour, "1h": time.Hour, "1h30m": 90 * time.Minute, "10m": 10 * time.Minute,
		"1m30s": 90 * time.Second, "50ms": 50 * time.Millisecond, "0s": 0, "-1h": -time.Hour,
	} {
		got, err := Parse(text)
		expect.Same(t, text, nil, err)
		expect.Same(t, text, want, got)
		expect.Same(t, "text", text, Text(want))
	}
}

func TestOtherSpellings(t *testing.T) {
	for text, want := range map[string]time.Duration{"1.5d": 36 * time.Hour, "2d0h": 2 * Day, "0": 0, "48h": 2 * Day} {
		got, err := Parse(text)
		expect.Same(t, text, nil, err)
		expect.Same(t, text, want, got)
	}
	for _, text := range []string{"", "d", "30", "1d1", "1d-1h", "-1d", "1..d", "1h1d", "30 days", "999999d"} {
		_, err := Parse(text)
		expect.Same(t, text+" is refused", true, err != nil)
	}
}
