package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
)

const (
	laterDelay = 5 * time.Millisecond
	laterRetry = time.Second
	// maxLater bounds the records that wait. Past it, the caller waits too.
	maxLater = 4096
	// unwrittenFolder, in [Options.Dir], holds results that the log could not take.
	unwrittenFolder = "unwritten"
)

// Later appends a result record without waiting: before the records of the next
// update, or within a few milliseconds. If the log cannot be written, it tries
// again until [Store.Close]. The record now belongs to the store.
func (s *Store) Later(r *audit.Record) {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	s.mu.Lock()
	full := len(s.later) >= maxLater
	s.mu.Unlock()
	if full {
		if err := s.flush(); err != nil {
			_ = s.putOff(s.takeLater(), err)
		}
	}
	s.mu.Lock()
	open := !s.closed && !s.opts.ReadOnly
	if open {
		s.later = append(s.later, r)
		s.flushIn(laterDelay)
	}
	s.mu.Unlock()
	if !open {
		_ = s.putOff([]*audit.Record{r}, errors.New("the audit log is not open for writing"))
	}
}

// Flush writes what [Store.Later] holds. It tries until it has, or ctx is done.
func (s *Store) Flush(ctx context.Context) error {
	for {
		err := s.flush()
		if err == nil || errors.Is(err, errClosed) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("results still wait to be recorded: %w", err)
		case <-time.After(laterRetry / 4):
		}
	}
}

// flushIn needs s.mu.
func (s *Store) flushIn(delay time.Duration) {
	if s.flusher != nil || s.closed || len(s.later) == 0 {
		return
	}
	s.flusher = time.AfterFunc(delay, func() {
		next := laterDelay
		if err := s.flush(); err != nil {
			next = laterRetry
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flusher = nil
		s.flushIn(next)
	})
}

func (s *Store) flush() error {
	s.mu.Lock()
	idle := len(s.later) == 0 && !s.writingLater
	s.mu.Unlock()
	if idle {
		return nil
	}
	nothing := func(*state.State) ([]*audit.Record, error) { return nil, nil }
	return s.runSynced(&job{ctx: context.Background(), durable: s.opts.SyncAll, fn: nothing})
}

func (s *Store) takeLater() []*audit.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	later := s.later
	s.later = nil
	return later
}

// borrowLater takes the waiting records for a commit. [Store.returnLater] follows it.
func (s *Store) borrowLater() []*audit.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	later := s.later
	s.later = nil
	s.writingLater = len(later) > 0
	return later
}

// returnLater queues again those that were not written.
func (s *Store) returnLater(unwritten []*audit.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writingLater = false
	if len(unwritten) > 0 {
		s.later = append(unwritten, s.later...)
		s.flushIn(laterRetry)
	}
}

// putOff saves results in the state folder, for whoever next writes the log. It
// says so on the program's own log and in its error, as it does if they are lost.
func (s *Store) putOff(results []*audit.Record, cause error) error {
	if len(results) == 0 {
		return nil
	}
	var lines lineWriter
	var decisions []string
	var failed error
	for _, r := range results {
		r.V = audit.Version
		decisions = append(decisions, r.Decision)
		failed = errors.Join(failed, lines.encode(r, true), lines.WriteByte('\n'))
	}
	if s.opts.Dir == "" || s.opts.ReadOnly {
		failed = errors.New("there is no folder to save them in")
	}
	if failed == nil {
		name := fmt.Sprintf("%s/%d-%s.jsonl", unwrittenFolder, time.Now().UnixNano(), rand.Text())
		failed = folder{s.opts.Dir}.writeFile(name, &lines)
	}
	if failed != nil {
		slog.Error("results are lost: the audit log could not take them", "decisions", decisions, "error", errors.Join(cause, failed))
		return fmt.Errorf("%d results are lost: %w", len(results), errors.Join(cause, failed))
	}
	s.noneUnwritten.Store(false)
	slog.Warn("results are not recorded yet, and wait in the state folder", "decisions", decisions, "error", cause)
	return fmt.Errorf("%d results are not recorded yet, and wait in the state folder for the next start: %w", len(results), cause)
}

// stageUnwritten stages what [Store.putOff] saved, and returns the names to remove
// after the commit. It looks once in a process's life, and after each putOff.
func (s *Store) stageUnwritten(ctx context.Context) (staged []string) {
	if s.opts.Dir == "" || s.opts.ReadOnly || s.noneUnwritten.Swap(true) {
		return nil
	}
	local := folder{s.opts.Dir}
	names, _ := local.List(ctx, unwrittenFolder)
	for _, name := range names {
		data, err := local.Get(ctx, name)
		var results []*audit.Record
		if err == nil {
			results, err = parseUnwritten(data)
		}
		if err == nil {
			err = s.stage(results...)
		}
		if err != nil {
			slog.Warn("results that wait in the state folder cannot be recorded", "file", name, "error", err)
			continue
		}
		staged = append(staged, name)
	}
	return staged
}

// removeUnwritten removes files whose results are now in the log.
func (s *Store) removeUnwritten(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}
	if err := s.log.Sync(); err != nil {
		return // twice is better than never
	}
	for _, name := range names {
		_ = folder{s.opts.Dir}.Remove(ctx, name)
	}
}

func parseUnwritten(data []byte) ([]*audit.Record, error) {
	var results []*audit.Record
	for line := range bytes.Lines(data) {
		r := new(audit.Record)
		if err := json.Unmarshal(line, r, jsontext.AllowDuplicateNames(true)); err != nil {
			return nil, err
		}
		if r.V != audit.Version || r.Kind != audit.KindResult {
			return nil, errors.New("it holds something other than results of this version")
		}
		results = append(results, r)
	}
	return results, nil
}
