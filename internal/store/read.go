package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
)

// Export returns the log's bytes as they are now, unchecked, for [audit.VerifyPruned].
func (s *Store) Export(ctx context.Context) (io.ReadCloser, error) { return s.ExportFrom(ctx, 1) }

// ExportFrom is [Store.Export] from a record on.
func (s *Store) ExportFrom(ctx context.Context, from uint64) (io.ReadCloser, error) {
	return s.log.Read(ctx, max(from, 1))
}

// First returns the number of the first record that has not been pruned.
func (s *Store) First(ctx context.Context) (uint64, error) { return s.log.First(ctx) }

// Size returns the number of the last record, without checking the log.
func (s *Store) Size(ctx context.Context) (uint64, error) {
	end, err := s.log.End(ctx)
	return end.Seq, err
}

// Torn returns how many bytes of an unfinished line follow the last record.
func (s *Store) Torn(ctx context.Context) (int, error) {
	end, err := s.log.End(ctx)
	return len(end.Torn), err
}

// Lines yields the log's lines from a record on, unchecked and without their
// newlines. Each is valid until the next.
func (s *Store) Lines(ctx context.Context, from uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		r, err := s.ExportFrom(ctx, from)
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.Close()
		watched := &watchedReader{Reader: r}
		lines := bufio.NewScanner(watched)
		lines.Buffer(make([]byte, 16<<10), chain.MaxLine+2)
		for ctx.Err() == nil && lines.Scan() && !watched.failed {
			if len(lines.Bytes()) > 0 && !yield(lines.Bytes(), nil) {
				return
			}
		}
		err = errors.Join(ctx.Err(), lines.Err())
		if errors.Is(err, bufio.ErrTooLong) {
			yield(nil, damaged("it has a line longer than 64 MiB"))
		} else if err != nil {
			yield(nil, fmt.Errorf("reading the audit log: %w", err))
		}
	}
}

// watchedReader notes a failure, after which a scanner would offer half a line.
type watchedReader struct {
	io.Reader
	failed bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// Records yields the records from a number on. It does not check the chain.
func (s *Store) Records(ctx context.Context, from uint64) iter.Seq2[*audit.Record, error] {
	return s.records(ctx, from, math.MaxUint64, nil)
}

// records yields those from first to last. It parses only the lines that are
// wanted, if that is not nil.
func (s *Store) records(ctx context.Context, first, last uint64, wanted func([]byte) bool) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		next := max(first, 1)
		for line, err := range s.Lines(ctx, first) {
			if err != nil {
				yield(nil, err)
				return
			}
			seq, _, err := chain.Link(line)
			if seq > last {
				return
			}
			var r *audit.Record
			if err == nil && (wanted == nil || wanted(line)) {
				r, err = parse(line)
			}
			if err != nil {
				yield(nil, unreadable(fmt.Sprint("record ", next), err))
				return
			}
			if r != nil && !yield(r, nil) || seq == last {
				return
			}
			next = seq + 1
		}
	}
}
