// Package ship sends a log's records to an OpenTelemetry collector, as OTLP logs.
//
// It sends one batch at a time, and moves a saved cursor after each that was
// taken: so records arrive in order, and at least once. It never takes the log's
// lock. It writes OTLP's JSON itself, because every hook links this package and
// would pay at its start for a protobuf library.
package ship

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store"
)

const (
	batchRecords = 512
	batchBytes   = 1 << 20
	pollEvery    = 250 * time.Millisecond
	// The wait after a failure doubles from firstWait to longestWait, unless the collector names one.
	firstWait   = 250 * time.Millisecond
	longestWait = 30 * time.Second
	// openDecisions is how many decisions' spans are held for their results.
	openDecisions = 8192
)

// errUnsound lasts until a person recovers the log.
var errUnsound = errors.New("the audit log cannot be shipped")

// Shipper sends one log to one collector.
type Shipper struct {
	Log       *store.Store
	Project   string
	Collector *Collector
	// Follow has Run wait for more records, and outlast any outage.
	Follow bool
	// Patience is how long, without Follow, Run tries again before it gives up.
	Patience time.Duration

	report Report
	// limit is the most records in a batch. A collector's refusal lowers it.
	limit int
	// spans holds the span of each recent decision, by its id.
	spans map[string]span
}

// Report is what a run has shipped.
type Report struct {
	To      string `json:"to"`
	Shipped uint64 `json:"shipped"`
	// Last is the last record that the collector has, from this run or an earlier one.
	Last uint64 `json:"last"`
}

// Run ships until the collector has every record or, with Follow, until ctx is done.
func (s *Shipper) Run(ctx context.Context) (Report, error) {
	s.report = Report{To: s.Collector.String()}
	s.limit = batchRecords
	s.spans = map[string]span{}
	var trouble outage
	for ctx.Err() == nil {
		more, err := s.shipBatch(ctx)
		var wait time.Duration
		switch {
		case ctx.Err() != nil:
		case err != nil:
			wait, err = s.waitAfter(err, &trouble)
			if err != nil {
				return s.report, err
			}
		case more:
			trouble = outage{}
		case s.Follow:
			trouble = outage{}
			wait = pollEvery
		default:
			return s.report, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	if s.Follow {
		return s.report, nil
	}
	return s.report, ctx.Err()
}

// outage is a run of failures.
type outage struct {
	start time.Time
	wait  time.Duration
}

// waitAfter returns the wait before the next try, or the error if there is to be none.
func (s *Shipper) waitAfter(failure error, trouble *outage) (time.Duration, error) {
	refused, isRefusal := errors.AsType[*refusal](failure)
	if isRefusal && !refused.passing() || !s.Follow && errors.Is(failure, errUnsound) {
		return 0, failure
	}
	if trouble.start.IsZero() {
		trouble.start = time.Now()
	}
	trouble.wait = min(max(firstWait, 2*trouble.wait), longestWait)
	wait := trouble.wait/2 + rand.N(trouble.wait/2)
	if isRefusal {
		wait = max(wait, min(refused.retryAfter, 10*longestWait))
	}
	if !s.Follow && time.Since(trouble.start)+wait > s.Patience {
		return 0, failure
	}
	slog.Warn("shipping will be tried again", "in", wait.Round(time.Millisecond), "error", failure)
	return wait, nil
}

// shipBatch sends what follows the cursor, and reports whether there was anything.
func (s *Shipper) shipBatch(ctx context.Context) (bool, error) {
	cursor, err := s.Log.Cursor(ctx, s.report.To)
	if err != nil {
		return false, err
	}
	s.report.Last = cursor.Seq
	if cursor.V == 0 { // from now on, prunes wait for this collector
		if err := s.Log.SaveCursor(ctx, cursor); err != nil {
			return false, err
		}
	}
	records, end, err := s.read(ctx, cursor)
	if len(records) == 0 {
		return false, err
	}
	// A power cut must not take back what the collector has.
	if err := s.Log.Sync(); err != nil {
		return false, err
	}
	err = s.Collector.post(ctx, newRequest(s.Project, records))
	if refused, ok := errors.AsType[*refusal](err); ok && refused.tooLarge() && len(records) > 1 {
		s.limit = len(records) / 2
		return true, nil
	} else if err != nil {
		return false, err
	}
	s.report.Shipped += uint64(len(records))
	s.report.Last = end.Seq
	return true, s.Log.SaveCursor(context.WithoutCancel(ctx), end)
}

// read returns the next batch and the cursor after it. With an error, it returns
// the sound records before that.
func (s *Shipper) read(ctx context.Context, cursor store.Cursor) ([]logRecord, store.Cursor, error) {
	var records []logRecord
	size := 0
	for line, err := range s.Log.Lines(ctx, cursor.Seq+1) {
		if err != nil {
			return records, cursor, err
		}
		r, err := store.ParseLine(line)
		if err == nil && cursor.Seq > 0 && (r.Seq != cursor.Seq+1 || r.Prev != cursor.Head) {
			err = s.explainGap(ctx, cursor, r)
		}
		if err != nil {
			return records, cursor, fmt.Errorf("%w past record %d: %w", errUnsound, cursor.Seq, err)
		}
		in, err := s.spanOf(ctx, r)
		if err != nil {
			return records, cursor, err
		}
		records = append(records, newLogRecord(r, line, in))
		cursor.Seq = r.Seq
		cursor.Head = chain.Hash(line).String()
		cursor.Time = r.Time
		size += len(line)
		if len(records) >= s.limit || size >= batchBytes {
			break
		}
	}
	return records, cursor, nil
}

// explainGap lets pass only the gap of a prune that began before the first shipment.
func (s *Shipper) explainGap(ctx context.Context, cursor store.Cursor, next *audit.Record) error {
	first, err := s.Log.First(ctx)
	if err != nil {
		return err
	}
	if next.Seq != first || first <= cursor.Seq+1 {
		return errors.New("the chain breaks there; run: knotrust audit verify")
	}
	slog.Warn("records were pruned before they could be shipped", "first", cursor.Seq+1, "last", first-1)
	return nil
}

// spanOf gives a result the span of its decision.
func (s *Shipper) spanOf(ctx context.Context, r *audit.Record) (span, error) {
	if r.Kind == audit.KindDecision {
		if len(s.spans) >= openDecisions {
			clear(s.spans)
		}
		s.spans[r.ID] = spanOf(r.Traceparent)
	}
	if r.Decision == "" {
		return spanOf(r.Traceparent), nil
	}
	if known, ok := s.spans[r.Decision]; ok {
		return known, nil
	}
	for decision, err := range s.Log.SelectBackward(ctx, &store.Filter{ID: r.Decision, Kind: string(audit.KindDecision), Before: r.Seq}) {
		if err != nil {
			return span{}, err
		}
		return spanOf(decision.Traceparent), nil
	}
	return span{}, nil
}
