package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/store"
)

const (
	pageSize = 100
	buckets  = 60
	minSpan  = time.Minute
	// maxScanned bounds the work of one query, which a page repeats as the log grows.
	maxScanned = 50_000
)

// Query selects records of the recent past.
type Query struct {
	// Span is how far back to look.
	Span          time.Duration
	Text, Outcome string
	// Before, unless 0, turns the page: only earlier records are listed.
	Before uint64
}

// Timeline is a page of records, newest first, and the outcomes of the whole span.
type Timeline struct {
	Records []*audit.Record `json:"records"`
	// About says, by id, what a listed grant gives and which call an approval was for.
	About map[string]string `json:"about"`
	// Buckets start at the oldest record in the span, or a minute ago.
	Buckets []Bucket `json:"buckets"`
	// More is true if older records match, and Partial if the search gave up early.
	More    bool `json:"more"`
	Partial bool `json:"partial"`
}

// Bucket counts the decisions in one of the chart's equal parts.
type Bucket struct {
	Start time.Time `json:"start"`
	Allow int       `json:"allow"`
	Ask   int       `json:"ask"`
	Deny  int       `json:"deny"`
}

// Timeline implements [Service].
func (l Local) Timeline(ctx context.Context, q Query) (*Timeline, error) {
	if q.Span < minSpan {
		return nil, fmt.Errorf("the span %s is shorter than a minute", q.Span)
	}
	now := time.Now()
	start, oldest := now.Add(-q.Span), now.Add(-minSpan)
	t := &Timeline{Records: []*audit.Record{}, About: map[string]string{}}
	filter, scanned := store.Filter{Text: q.Text, Outcome: q.Outcome}, 0
	var points []point
	for r, err := range l.Gate.Backward(ctx) {
		if err != nil {
			return nil, err
		}
		scanned++
		if t.Partial = scanned > maxScanned; t.Partial || r.Time.Before(start) {
			break
		}
		if r.Time.Before(oldest) {
			oldest = r.Time
		}
		if _, listed := t.About[r.Approval]; listed {
			t.About[r.Approval] = gate.CallName(r.Server, r.Tool)
		}
		if r.Kind == audit.KindResult || !filter.Match(r) {
			continue
		}
		if r.Kind == audit.KindDecision {
			points = append(points, point{r.Time, r.Outcome})
		}
		if q.Before == 0 || r.Seq < q.Before {
			t.list(r)
		}
	}
	t.Buckets = chart(points, oldest, now)
	for _, r := range t.Records {
		if r.Kind != audit.KindGrant && r.Kind != audit.KindRevoke {
			continue
		}
		if grant, err := l.Grant(ctx, r.ID); err == nil && grant.ID == r.ID { // an expired one is known by its id alone
			t.About[r.ID] = grant.Gives
		}
	}
	return t, nil
}

func (t *Timeline) list(r *audit.Record) {
	if t.More = len(t.Records) == pageSize; t.More {
		return
	}
	t.Records = append(t.Records, r)
	if r.Kind == audit.KindApproval {
		t.About[r.ID] = "" // until the search reaches the call that asked
	}
}

type point struct {
	time    time.Time
	outcome audit.Outcome
}

func chart(points []point, start, end time.Time) []Bucket {
	width, out := end.Sub(start)/buckets, make([]Bucket, buckets)
	for i := range out {
		out[i].Start = start.Add(time.Duration(i) * width)
	}
	for _, p := range points {
		out[min(p.time.Sub(start)/width, buckets-1)].count(p.outcome)
	}
	return out
}

func (b *Bucket) count(outcome audit.Outcome) {
	switch outcome {
	case audit.Allow:
		b.Allow++
	case audit.Ask:
		b.Ask++
	default:
		b.Deny++
	}
}
