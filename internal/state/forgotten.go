package state

import (
	"cmp"
	"slices"
	"time"
)

const maxSpans = 32

// Forgotten covers the expiries of used or dead tokens that the state has dropped,
// so that a clock that is set back cannot let one in again. It is a few sorted
// spans, not one limit, so that a spell with a wrong clock blocks nothing else.
type Forgotten []Span

// Span is Unix seconds from the first to the second, inclusive.
type Span [2]int64

// Covers reports whether a token with this expiry may have been dropped.
func (f Forgotten) Covers(expires time.Time) bool {
	at := expires.Unix()
	return slices.ContainsFunc(f, func(s Span) bool { return s[0] <= at && at <= s[1] })
}

// with covers more expiries, and joins the closest spans until few are left.
func (f Forgotten) with(expiries []int64) Forgotten {
	if len(expiries) == 0 {
		return f
	}
	for _, at := range expiries {
		f = append(f, Span{at, at})
	}
	slices.SortFunc(f, func(a, b Span) int { return cmp.Compare(a[0], b[0]) })
	f = f.joined(0)
	if len(f) <= maxSpans {
		return f
	}
	gaps := make([]int64, len(f)-1)
	for i := range gaps {
		gaps[i] = f[i+1][0] - f[i][1]
	}
	slices.Sort(gaps)
	return f.joined(gaps[len(f)-maxSpans-1])
}

// joined makes one span of any that are no further apart than gap.
func (f Forgotten) joined(gap int64) Forgotten {
	out := Forgotten{f[0]}
	for _, s := range f[1:] {
		if end := &out[len(out)-1][1]; s[0]-*end <= gap {
			*end = max(*end, s[1])
		} else {
			out = append(out, s)
		}
	}
	return out
}
