package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
)

// Export returns the log's bytes as they are now, unchecked, for [audit.Verify].
func (s *Store) Export(ctx context.Context) (io.ReadCloser, error) { return s.log.Read(ctx, 1) }

// Size returns the number of the last record, without checking the log.
func (s *Store) Size(ctx context.Context) (uint64, error) {
	end, err := s.log.End(ctx)
	return end.Seq, err
}

// Lines yields the log's lines from a record on, unchecked and without their
// newlines. Each is valid until the next.
func (s *Store) Lines(ctx context.Context, from uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		r, err := s.log.Read(ctx, max(from, 1))
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.Close()
		lines := bufio.NewScanner(r)
		lines.Buffer(make([]byte, 8<<10), chain.MaxLine+2)
		for ctx.Err() == nil && lines.Scan() {
			if len(lines.Bytes()) > 0 && !yield(lines.Bytes(), nil) {
				return
			}
		}
		if err := errors.Join(ctx.Err(), lines.Err()); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, damaged("it has a line longer than 64 MiB"))
		} else if err != nil {
			yield(nil, fmt.Errorf("reading the audit log: %w", err))
		}
	}
}

// Records yields the records from a number on. It does not check the chain.
func (s *Store) Records(ctx context.Context, from uint64) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		seq := max(from, 1)
		for line, err := range s.Lines(ctx, from) {
			var r *audit.Record
			if err == nil {
				if r, err = parse(line); err != nil {
					err = unreadable(fmt.Sprint("record ", seq), err)
				}
			}
			if !yield(r, err) || err != nil {
				return
			}
			seq = r.Seq + 1
		}
	}
}

// Backward yields the records, newest first. It reads them in growing pages.
func (s *Store) Backward(ctx context.Context) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		last, err := s.Size(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for n := uint64(16); last > 0; n = min(2*n, 1024) {
			before := last - min(n, last)
			var page []*audit.Record
			for r, err := range s.Records(ctx, before+1) {
				if err != nil {
					yield(nil, err)
					return
				}
				if r.Seq <= last {
					page = append(page, r)
				}
				if r.Seq >= last {
					break
				}
			}
			if len(page) == 0 {
				return // the start of a fork's log
			}
			for _, r := range slices.Backward(page) {
				if !yield(r, nil) {
					return
				}
			}
			last = before
		}
	}
}
