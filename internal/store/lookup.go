package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store/index"
)

// lookup is a filter, and the part of the log that it is applied to.
type lookup struct {
	log         *Store
	filter      *Filter
	query       index.Query
	index       *index.Index
	first, last uint64
}

func (s *Store) newLookup(ctx context.Context, f *Filter) (*lookup, error) {
	first, err := s.First(ctx)
	if err != nil {
		return nil, err
	}
	last, err := s.Size(ctx)
	if err != nil {
		return nil, err
	}
	l := &lookup{log: s, filter: f, query: f.query(), first: max(first, f.From), last: last}
	if f.Before > 0 {
		l.last = min(last, f.Before-1)
	}
	if l.query != (index.Query{}) {
		l.index = s.openIndex(ctx, first, last, func() bool { return ctx.Err() != nil })
	}
	return l, nil
}

// openIndex returns nil, which knows nothing, for a log in memory.
func (s *Store) openIndex(ctx context.Context, first, last uint64, enough func() bool) *index.Index {
	if s.inMemory {
		return nil
	}
	return index.Open(ctx, index.Log{Blobs: s.log, Lines: s.Lines, First: first, Last: last}, enough)
}

func (l *lookup) mayHold(ctx context.Context, seq uint64) bool {
	return l.index.MayHold(ctx, index.BlockOf(seq), &l.query)
}

func blockStart(seq uint64) uint64 { return index.BlockOf(seq)*index.BlockSize + 1 }

// scan yields the matches among the records from first to last, and reports whether to go on.
func (l *lookup) scan(ctx context.Context, first, last uint64, yield func(*audit.Record, error) bool) bool {
	for r, err := range l.log.records(ctx, first, last, l.query.MayMatch) {
		if err != nil {
			yield(nil, err)
			return false
		}
		if l.filter.Match(r) && !yield(r, nil) {
			return false
		}
	}
	return true
}

// Select yields the records that f picks, oldest first. With a time, id, kind or
// refusal in f, it reads little else. It does not check the chain.
func (s *Store) Select(ctx context.Context, f *Filter) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		l, err := s.newLookup(ctx, f)
		if errors.Is(err, ErrDamaged) { // at its end: show what comes before
			l = &lookup{log: s, filter: f}
			l.scan(ctx, f.From, math.MaxUint64, yield)
			return
		} else if err != nil {
			yield(nil, err)
			return
		}
		for start := l.first; start <= l.last; {
			end := start
			for end <= l.last && l.mayHold(ctx, end) {
				end = blockStart(end) + index.BlockSize
			}
			if end > start && !l.scan(ctx, start, min(end-1, l.last), yield) {
				return
			}
			start = blockStart(end) + index.BlockSize
		}
	}
}

// SelectBackward is [Store.Select], newest first. It reads in growing pages.
func (s *Store) SelectBackward(ctx context.Context, f *Filter) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		l, err := s.newLookup(ctx, f)
		if err != nil {
			yield(nil, err)
			return
		}
		size := uint64(16)
		for end := l.last; end >= l.first; {
			if !l.mayHold(ctx, end) {
				end = blockStart(end) - 1
				continue
			}
			start := max(l.first, blockStart(end), end-min(end, size)+1)
			if !l.scanBackward(ctx, start, end, yield) {
				return
			}
			end = start - 1
			size = min(4*size, index.BlockSize)
		}
	}
}

func (l *lookup) scanBackward(ctx context.Context, first, last uint64, yield func(*audit.Record, error) bool) bool {
	var page []*audit.Record
	whole := l.scan(ctx, first, last, func(r *audit.Record, err error) bool {
		if err != nil {
			return yield(nil, err)
		}
		page = append(page, r)
		return true
	})
	if !whole {
		return false
	}
	for _, r := range slices.Backward(page) {
		if !yield(r, nil) {
			return false
		}
	}
	return true
}

// Backward yields all records, newest first.
func (s *Store) Backward(ctx context.Context) iter.Seq2[*audit.Record, error] {
	return s.SelectBackward(ctx, &Filter{})
}

// firstOf returns nil if there are no records.
func firstOf(records iter.Seq2[*audit.Record, error]) (*audit.Record, error) {
	for r, err := range records {
		return r, err
	}
	return nil, nil
}

// Record returns one record. The error is [fs.ErrNotExist] if the log lacks it.
// A decision that a host may still repeat outlives a prune.
func (s *Store) Record(ctx context.Context, seq uint64) (*audit.Record, error) {
	r, err := firstOf(s.records(ctx, seq, seq, nil))
	if r != nil || err != nil {
		return r, err
	}
	line, err := s.Fetch(ctx, sparedName(seq))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("record %d of the audit log: %w", seq, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	return parse(line)
}

// FirstSince returns the number of the first record dated t or later, or else
// that of the next record to come.
func (s *Store) FirstSince(ctx context.Context, t time.Time) (uint64, error) {
	return s.firstMatch(ctx, &Filter{Since: t})
}

func (s *Store) firstMatch(ctx context.Context, f *Filter) (uint64, error) {
	size, err := s.Size(ctx)
	if err != nil {
		return 0, err
	}
	r, err := firstOf(s.Select(ctx, f))
	if r == nil {
		return size + 1, err
	}
	return r.Seq, nil
}

// Latest returns the number to read from, to get the last n records that f picks.
func (s *Store) Latest(ctx context.Context, f *Filter, n uint) (uint64, error) {
	size, err := s.Size(ctx)
	from := size + 1
	if err != nil || n == 0 {
		return from, err
	}
	for r, err := range s.SelectBackward(ctx, f) {
		if err != nil {
			return 0, err
		}
		from = r.Seq
		n--
		if n == 0 {
			break
		}
	}
	return from, nil
}
