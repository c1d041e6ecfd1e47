package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

// FuzzLog puts any bytes after a good record. The log must refuse with its
// cause or go on, and be a valid chain after recovery.
func FuzzLog(f *testing.F) {
	first := func() *audit.Record { return &audit.Record{Kind: audit.KindTask, Time: time.Unix(1, 0)} }
	seed := store.Memory()
	storetest.Append(f, seed, first(), storetest.Decision(1), grant("g"))
	log, err := seed.Export(f.Context())
	must(f, err)
	text, err := io.ReadAll(log)
	must(f, err)
	start, rest, _ := bytes.Cut(text, []byte("\n"))
	for _, tail := range [][]byte{rest, rest[:len(rest)-1], rest[:200], start, []byte("\r\n\n{}"), make([]byte, 5000)} {
		f.Add(tail)
	}
	f.Fuzz(func(t *testing.T, tail []byte) {
		opts := store.Options{Dir: t.TempDir()}
		must(t, os.Mkdir(filepath.Join(opts.Dir, "log"), 0o700))
		must(t, os.WriteFile(filepath.Join(opts.Dir, "log", fmt.Sprintf("%020d.jsonl", 1)), fmt.Appendf(nil, "%s\n%s", start, tail), 0o600))
		s := open(t, opts)
		if err := add(t, s, first()); errors.Is(err, store.ErrDamaged) {
			if _, err := s.Recover(t.Context(), ""); err != nil {
				wantError(t, err, "later knotrust")
				return
			}
			must(t, add(t, s, first()))
		} else if err != nil {
			wantError(t, err, "later knotrust")
			return
		}
		equal(t, "size", folded(t, open(t, opts)).Seq, verified(t, s))
	})
}

// FuzzRecord checks that whatever an agent sends is refused or makes one valid line.
func FuzzRecord(f *testing.F) {
	f.Add("coder", []byte(`{"path":"a\nb"}`))
	f.Add("\xff\n\"", []byte("[1.0,\r\n\"\\ud800\"]"))
	f.Add("", []byte(`1},"seq":7,{`))
	f.Fuzz(func(t *testing.T, text string, arguments []byte) {
		s, r := store.Memory(), storetest.Decision(0)
		r.Agent, r.Message, r.Arguments = text, text, arguments
		want := uint64(0)
		if add(t, s, r) == nil {
			want = 1
		}
		equal(t, "size", want, verified(t, s))
		equal(t, "records", int(want), len(records(t, s, 1)))
	})
}
