package replay

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// maxPlayedGap is the most records that are cheaper to play than to skip.
const maxPlayedGap = 1000

// Stored returns the records of a store that are dated since a time. With a wrong
// clock, others may lie between them.
func Stored(ctx context.Context, log *store.Store, since time.Time) Log {
	records := func(yield func(*audit.Record, error) bool) {
		var last uint64
		for r, err := range log.Select(ctx, &store.Filter{Since: since}) {
			if err != nil {
				yield(nil, err)
				return
			}
			if last > 0 && r.Seq > last+1 && r.Seq-last <= maxPlayedGap {
				for between, err := range log.Select(ctx, &store.Filter{From: last + 1, Before: r.Seq}) {
					if !yield(between, err) {
						return
					}
				}
			}
			if !yield(r, nil) {
				return
			}
			last = r.Seq
		}
	}
	return Log{Records: records, StateBefore: func(seq uint64) (*state.State, error) { return log.StateBefore(ctx, seq) }}
}

// Exported reads the output of "knotrust audit export". It does not check the chain.
func Exported(r io.Reader, name string) (Log, error) {
	rest := exportedRecords(r, name)
	// A pruned log says in a later record what came before its first.
	var read []*audit.Record
	var before *state.State
	for record, err := range rest {
		if err != nil {
			return Log{}, err
		}
		read = append(read, record)
		before, err = stateInBase(record, read[0].Seq)
		if err != nil {
			return Log{}, fmt.Errorf("%s: record %d: %w", name, record.Seq, err)
		}
		if read[0].Seq == 1 || before != nil {
			break
		}
	}
	stateBefore := func(seq uint64) (*state.State, error) {
		if seq != read[0].Seq {
			return nil, nil
		}
		return before, nil
	}
	return Log{StateBefore: stateBefore, Records: func(yield func(*audit.Record, error) bool) {
		for _, record := range read {
			if !yield(record, nil) {
				return
			}
		}
		rest(yield)
	}}, nil
}

// stateInBase returns nil unless r is the base record for a log that starts at first.
func stateInBase(r *audit.Record, first uint64) (*state.State, error) {
	if r.Kind != audit.KindBase {
		return nil, nil
	}
	base, err := chain.ClaimedBase(r.Token, r.Prev)
	if err != nil || base.Size+1 != first {
		return nil, err
	}
	return state.FromBase(base.State)
}

// exportedRecords goes on, each time it is ranged over, from where it stopped.
func exportedRecords(r io.Reader, name string) iter.Seq2[*audit.Record, error] {
	lines := bufio.NewScanner(textfile.NewReader(r))
	lines.Buffer(nil, chain.MaxLine+2)
	n := 0
	return func(yield func(*audit.Record, error) bool) {
		for lines.Scan() {
			n++
			line := bytes.TrimSpace(lines.Bytes())
			if len(line) == 0 {
				continue
			}
			record, err := store.ParseLine(line)
			if err != nil {
				err = fmt.Errorf("%s:%d: not a record of the audit log: %w", name, n, err)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, fmt.Errorf("%s:%d: %w", name, n+1, err))
		}
	}
}

// MovePath takes a path in the workspace from to the same place in the workspace to.
func MovePath(path, from, to string) string {
	if rel, err := filepath.Rel(from, path); err == nil && from != "" && filepath.IsLocal(rel) {
		return filepath.Join(to, rel)
	}
	return path
}

// MoveArguments replaces the folder from, wherever a string names it, with the
// folder to. That lets one clone replay the log of another.
func MoveArguments(arguments json.RawMessage, from, to string) json.RawMessage {
	if from == to || len(from) < 2 {
		return arguments
	}
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) }
	old := escaped(from)
	rest := []byte(arguments)
	var out []byte
	for {
		before, after, found := bytes.Cut(rest, old)
		out = append(out, before...)
		if !found {
			return out
		}
		last, _ := utf8.DecodeLastRune(out)
		next, _ := utf8.DecodeRune(after)
		if inName(last) || inName(next) {
			out = append(out, old...)
		} else {
			out = append(out, escaped(to)...)
		}
		rest = after
	}
}

func escaped(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8, as the log does
	return quoted[1 : len(quoted)-1]
}
