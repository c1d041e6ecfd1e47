package store_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

// varied appends n records, a minute apart and up to now, with a few that are rare or wrongly dated.
func varied(t *testing.T, s *store.Store, n int, seed uint64) (all []*audit.Record) {
	random := rand.New(rand.NewPCG(seed, 2))
	for i := range n {
		r := &audit.Record{Kind: audit.KindDecision, ID: fmt.Sprintf("d-%016x", random.Uint64()), Outcome: audit.Allow}
		r.Time = time.Now().Add(time.Duration(i-n) * time.Minute)
		switch i {
		case 100:
			r.Outcome, r.Approval = audit.Ask, "a-rare"
		case 1023:
			r.Time = r.Time.AddDate(1, 0, 0)
		case 1024:
			r.Kind, r.Outcome = audit.KindRevoke, ""
		case 2100:
			r.Kind, r.Outcome, r.Decision, r.ID = audit.KindResult, "", all[50].ID, ""
		case 2200:
			r.Time = time.Unix(0, 0)
		}
		all = append(all, r)
	}
	storetest.Append(t, s, all...)
	return all
}

func seqs(t *testing.T, found iter.Seq2[*audit.Record, error]) (all []uint64) {
	t.Helper()
	for r, err := range found {
		must(t, err)
		all = append(all, r.Seq)
	}
	return all
}

// wantLookups compares each look-up with a scan of all records.
func wantLookups(t *testing.T, s *store.Store, all []*audit.Record) {
	t.Helper()
	logged := records(t, s, 1)
	for _, f := range []store.Filter{
		{}, {From: 1000, Before: 2050}, {Refused: true}, {Outcome: "ask"}, {Kind: "revoke"}, {Kind: "grant"},
		{Since: time.Now().Add(-time.Hour)}, {Until: time.Unix(1, 0)}, {Since: all[1500].Time, Until: all[2048].Time},
		{ID: all[50].ID}, {ID: all[2047].ID[:7]}, {ID: all[2048].ID[:4]}, {ID: "a-r"}, {ID: "d-mistyped"}, {ID: `"`},
	} {
		var want []uint64
		for _, r := range logged {
			if f.Match(r) {
				want = append(want, r.Seq)
			}
		}
		equal(t, fmt.Sprintf("%+v", f), fmt.Sprint(want), fmt.Sprint(seqs(t, s.Select(t.Context(), &f))))
		slices.Reverse(want)
		equal(t, fmt.Sprintf("%+v backward", f), fmt.Sprint(want), fmt.Sprint(seqs(t, s.SelectBackward(t.Context(), &f))))
	}
}

func TestLookupsAgreeWithAScan(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		all := varied(t, s, 3300, 1)
		wantLookups(t, s, all)
		varied(t, s, 900, 2)
		wantLookups(t, s, all)
	})
}

func TestTheIndexIsOnlyACache(t *testing.T) {
	opts, other := inFiles(t), inFiles(t)
	s := open(t, opts)
	all := varied(t, s, 3300, 1)
	wantLookups(t, s, all)
	foreign := open(t, other)
	wantLookups(t, foreign, varied(t, foreign, 3300, 2))
	files, _ := filepath.Glob(filepath.Join(opts.Dir, "index", "*.*[a-z]"))
	equal(t, "files", 2, len(files))
	for _, path := range files {
		edit(t, path, func(data []byte) []byte { return slices.Concat(data[:40], []byte("x"), data[41:]) })
		wantLookups(t, s, all)
		data, err := os.ReadFile(filepath.Join(other.Dir, "index", filepath.Base(path)))
		must(t, err)
		must(t, os.WriteFile(path, data, 0o600))
		wantLookups(t, s, all)
	}
	prune(t, s, through(1500, ""))
	wantLookups(t, s, all)
	removeBlobs(t, opts, "index")
	wantLookups(t, s, all)
}

func TestLookupsReadLittleOfALongLog(t *testing.T) {
	opts := store.Options{Dir: t.TempDir()}
	s := open(t, opts)
	all := varied(t, s, 70_000, 1) // more than one volume of ids
	must(t, s.Close())
	opts.ReadOnly = true
	seqs(t, open(t, opts).Select(t.Context(), &store.Filter{Kind: "grant"})) // whatever indexing Close left undone
	for f, want := range map[store.Filter]int{
		{Since: time.Now().Add(-time.Hour)}: 60, {ID: all[50].ID}: 2, {ID: all[66_000].ID}: 1, {ID: "d-0123456789abcdef"}: 0,
		{Refused: true}: 1,
	} {
		s := open(t, opts)
		read := s.CountReads()
		if got := len(seqs(t, s.SelectBackward(t.Context(), &f))); got < want || got > want+1 {
			t.Errorf("%+v found %d records", f, got)
		}
		if log := len(exported(t, open(t, opts), 1)); *read > log/12 {
			t.Errorf("%+v read %d of %d bytes", f, *read, log)
		}
	}
}

func TestAColdStartKeepsItsProgress(t *testing.T) {
	opts := store.Options{Dir: t.TempDir()}
	s := open(t, opts)
	varied(t, s, 20_000, 1)
	want := folded(t, s)
	must(t, s.Close())
	removeBlobs(t, opts, "snapshot", "milestones")
	over, cancel := context.WithCancel(t.Context())
	cancel()
	var told []string
	for range 5 {
		s := open(t, opts)
		err := s.Update(over, spend("g", 1, new(bool)))
		_, progress, _ := strings.Cut(err.Error(), "still being read (")
		told = append(told, strings.Split(progress, ":")[0])
		must(t, s.Close())
	}
	equal(t, "progress", []string{"20%", "40%", "61%", "81%", ""}, told)
	s = open(t, opts)
	equal(t, "state, with nothing recorded for callers who gave up", want, folded(t, s))

	read := s.CountReads()
	st, err := s.StateBefore(t.Context(), 17_000)
	must(t, err)
	equal(t, "an earlier state", 16_999, st.Seq)
	if log := len(exported(t, open(t, opts), 1)); *read > log/10 {
		t.Errorf("that took %d of %d bytes", *read, log)
	}
}

func TestStateBeforeStartsFromTheBase(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s := open(t, opts)
		storetest.Append(t, s, grant("g"))
		must(t, s.Update(t.Context(), spend("g", 1, new(bool))))
		storetest.Append(t, s, &audit.Record{Kind: audit.KindRevoke, ID: "g"})
		prune(t, s, through(1, ""))
		for seq, want := range map[uint64]string{2: "0 ", 3: "1 ", 4: "1 " + string(state.Revoked)} {
			st, err := s.StateBefore(t.Context(), seq)
			must(t, err)
			equal(t, "grant", want, fmt.Sprint(st.Grants["g"].Used, " ", st.Grants["g"].Dead))
		}
	})
}
