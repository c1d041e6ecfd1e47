package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
)

const (
	pageSize = 100
	buckets  = 60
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
	Buckets []Bucket        `json:"buckets"`
	// More is true if older records match, and Partial if the search gave up early.
	More    bool `json:"more"`
	Partial bool `json:"partial"`
}

// Bucket counts the decisions in one of the span's equal parts.
type Bucket struct {
	Start time.Time `json:"start"`
	Allow int       `json:"allow"`
	Ask   int       `json:"ask"`
	Deny  int       `json:"deny"`
}

// Timeline implements [Service].
func (l Local) Timeline(ctx context.Context, q Query) (*Timeline, error) {
	if q.Span < time.Minute {
		return nil, fmt.Errorf("the span %s is shorter than a minute", q.Span)
	}
	start, width := time.Now().Add(-q.Span), q.Span/buckets
	t := &Timeline{Records: []*audit.Record{}, Buckets: make([]Bucket, buckets)}
	for i := range t.Buckets {
		t.Buckets[i].Start = start.Add(time.Duration(i) * width)
	}
	filter, scanned := store.Filter{Text: q.Text, Outcome: q.Outcome}, 0
	for r, err := range l.Gate.Store().Backward(ctx) {
		if err != nil {
			return nil, err
		}
		scanned++
		if t.Partial = scanned > maxScanned; t.Partial || r.Time.Before(start) {
			break
		}
		if r.Kind == audit.KindResult || !filter.Match(r) {
			continue
		}
		if r.Kind == audit.KindDecision {
			t.Buckets[min(r.Time.Sub(start)/width, buckets-1)].count(r.Outcome)
		}
		switch {
		case q.Before != 0 && r.Seq >= q.Before:
		case len(t.Records) == pageSize:
			t.More = true
		default:
			t.Records = append(t.Records, r)
		}
	}
	return t, nil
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
