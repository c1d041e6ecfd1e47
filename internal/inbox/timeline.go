package inbox

import (
	"context"
	"fmt"
	"maps"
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
	// Calls names, by a listed record's id, the call that it decided or answered.
	Calls map[string]*Call `json:"calls"`
	// About says, by id, what a listed grant gives.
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
	t := &Timeline{Records: []*audit.Record{}, Calls: map[string]*Call{}, About: map[string]string{}}
	now := time.Now()
	oldest := now.Add(-minSpan)
	filter := store.Filter{Text: q.Text, Outcome: q.Outcome}
	var points []point
	scanned := 0
	for r, err := range l.Gate.SelectBackward(ctx, &store.Filter{Since: now.Add(-q.Span)}) {
		if err != nil {
			return nil, err
		}
		scanned++
		if scanned > maxScanned {
			t.Partial = true
			break
		}
		if r.Time.Before(oldest) {
			oldest = r.Time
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
	if err := l.nameRecords(ctx, t); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Timeline) list(r *audit.Record) {
	if len(t.Records) == pageSize {
		t.More = true
		return
	}
	t.Records = append(t.Records, r)
}

// nameRecords fills in Calls and About. An expired grant is known by its id alone.
func (l Local) nameRecords(ctx context.Context, t *Timeline) error {
	requests := map[string]bool{}
	var listed []gate.GrantStatus
	for _, r := range t.Records {
		switch r.Kind {
		case audit.KindDecision:
			t.Calls[r.ID] = CallOf(r)
		case audit.KindApproval:
			requests[r.ID] = true
		case audit.KindGrant, audit.KindRevoke:
			status, err := l.Gate.Grant(ctx, r.ID)
			if err == nil && status.ID == r.ID && status.Agent != "" {
				listed = append(listed, *status)
			}
		}
	}
	answered, err := l.callsOfRequests(ctx, requests)
	if err != nil {
		return err
	}
	maps.Copy(t.Calls, answered)
	described, err := l.describe(ctx, listed...)
	for _, grant := range described {
		t.About[grant.ID] = grant.Gives
	}
	return err
}

type point struct {
	time    time.Time
	outcome audit.Outcome
}

func chart(points []point, start, end time.Time) []Bucket {
	width := end.Sub(start) / buckets
	out := make([]Bucket, buckets)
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
