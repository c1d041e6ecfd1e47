package store_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

var trustedKeys = []ed25519.PublicKey{keys.Public(testKey)}

func exported(t testing.TB, s *store.Store, from uint64) []byte {
	t.Helper()
	lines, err := s.ExportFrom(t.Context(), from)
	must(t, err)
	defer lines.Close()
	text, err := io.ReadAll(lines)
	must(t, err)
	return text
}

// whole returns the archive and what follows it in the log, which must be one chain from record 1.
func whole(t testing.TB, s *store.Store, archive string) []byte {
	t.Helper()
	var text []byte
	paths, last, _ := store.Archived(archive, "") // there may be none yet
	for _, path := range paths {
		part, err := os.ReadFile(path)
		must(t, err)
		text = append(text, part...)
	}
	text = append(text, exported(t, s, last+1)...)
	_, _, err := audit.Verify(bytes.NewReader(text))
	must(t, err)
	return text
}

func span(t testing.TB, s *store.Store) audit.Span {
	t.Helper()
	known, err := s.Known(t.Context())
	must(t, err)
	found, err := audit.VerifyPruned(bytes.NewReader(exported(t, s, 1)), trustedKeys, known...)
	must(t, err)
	return found
}

// through returns the options that prune up to a record.
func through(last uint64, archive string) store.PruneOptions {
	return store.PruneOptions{Before: time.Now().AddDate(9, 0, 0), Limit: last, Archive: archive}
}

func prune(t testing.TB, s *store.Store, opts store.PruneOptions) store.Pruning {
	t.Helper()
	done, err := s.Prune(t.Context(), opts)
	must(t, err)
	return done
}

func removeBlobs(t testing.TB, opts store.Options, names ...string) {
	for _, name := range names {
		if opts.URL != "" {
			sql(t, opts.URL, `DELETE FROM knotrust_blobs WHERE project = $1 AND starts_with(name, $2)`, opts.Project, name)
		} else {
			must(t, os.RemoveAll(filepath.Join(opts.Dir, name)))
		}
	}
}

func dated(t *testing.T, s *store.Store, daysAgo ...int) {
	for i, days := range daysAgo {
		r := storetest.Decision(i)
		r.Time = time.Now().AddDate(0, 0, -days)
		storetest.Append(t, s, r)
	}
}

func TestPruneStopsAtTheFirstRecentRecord(t *testing.T) {
	for _, tc := range []struct {
		name    string
		daysAgo []int
		want    uint64
	}{
		{"empty", nil, 0},
		{"all recent", []int{5, 1}, 0},
		{"some old", []int{50, 40, 5, 1}, 2},
		{"all old", []int{50, 40}, 2},
		{"a clock that was set back", []int{50, 5, 900, 1}, 1},
		{"the future among the old", []int{50, -365, 40, 5}, 3},
		{"the future before the recent", []int{50, -365, 5}, 1},
	} {
		s := open(t, inFiles(t))
		dated(t, s, tc.daysAgo...)
		equal(t, tc.name, tc.want, prune(t, s, store.PruneOptions{Before: time.Now().AddDate(0, 0, -30)}).Count())
	}
}

func TestRetention(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, archive := open(t, opts), t.TempDir()
		dated(t, s, -365, 50, 40, 5)
		must(t, s.Close())
		equal(t, "first, by default", 1, span(t, open(t, opts)).First)
		for range 2 {
			s = open(t, opts)
			s.Retain(store.Retention{Keep: 30 * 24 * time.Hour, Archive: archive})
			addDecisions(t, s, 1)
			must(t, s.Close())
		}
		s = open(t, opts)
		equal(t, "first", 4, span(t, s).First)
		equal(t, "records, with one base", 7, bytes.Count(whole(t, s, archive), []byte("\n")))
	})
}

func TestAClockThatHasJustLeaptDeletesNothingRecent(t *testing.T) {
	for _, tc := range []struct {
		name    string
		daysAgo []int
		first   uint64
	}{
		{"just leapt", []int{420, 370, 365}, 2},
		{"leapt two days ago", []int{420, 370, 365, 2}, 4},
	} {
		opts := inFiles(t)
		s := open(t, opts)
		dated(t, s, tc.daysAgo...)
		s.Retain(store.Retention{Keep: 30 * 24 * time.Hour})
		addDecisions(t, s, 3)
		must(t, s.Close())
		equal(t, tc.name, tc.first, span(t, open(t, opts)).First)
	}
}

func TestPruneVouchesForNoDamage(t *testing.T) {
	for _, seq := range []int{3, 10} { // among those that go, and the last of them
		opts := inFiles(t)
		used(t, opts)
		edit(t, segments(t, opts)[0], func(text []byte) []byte {
			lines := bytes.SplitAfter(text, []byte("\n"))
			lines[seq-1] = bytes.Replace(lines[seq-1], []byte(`"kind"`), []byte(`"by":"x","kind"`), 1)
			return bytes.Join(lines, nil)
		})
		s := open(t, opts)
		before := exported(t, s, 1)
		_, err := s.Prune(t.Context(), through(10, ""))
		wantError(t, err, fmt.Sprint("the chain breaks after record ", seq))
		equal(t, "the log", before, exported(t, s, 1))
	}
}

func TestPruneBuildsOnlyOnATrustedBase(t *testing.T) {
	opts := inFiles(t)
	used(t, opts)
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	other := opts
	other.Key = func() (crypto.Signer, error) { return private, nil }
	prune(t, open(t, other), through(10, ""))
	s, more := open(t, opts), through(20, "")
	_, err = s.Prune(t.Context(), more)
	wantError(t, err, "not trusted")
	more.Trusted = []ed25519.PublicKey{public}
	equal(t, "pruned", 10, prune(t, s, more).Count())
}

func TestArchiveOverwritesNothingElse(t *testing.T) {
	archive := t.TempDir()
	first, second := inFiles(t), inFiles(t)
	used(t, first)
	used(t, second)
	s := open(t, first)
	prune(t, s, through(10, archive))
	_, err := open(t, second).Prune(t.Context(), through(20, archive))
	wantError(t, err, "is in the way")
	equal(t, "first of the other log", 1, span(t, open(t, second)).First)
	whole(t, s, archive)
	left, _ := os.ReadDir(archive)
	equal(t, "files", 1, len(left))
}

func TestPruneWaitsForCollectors(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		used(t, opts)
		s, cursor := open(t, opts), store.Cursor{To: "http://collector/v1/logs"}
		cursor.Seq = 7
		must(t, s.SaveCursor(t.Context(), cursor))
		equal(t, "held back", store.Pruning{First: 1, Last: 7, Unshipped: cursor.To}, prune(t, s, through(50, "")))
		_, err := s.ForgetCursor(t.Context(), cursor.To)
		must(t, err)
		equal(t, "freed", store.Pruning{First: 8, Last: 50}, prune(t, s, through(50, "")))
	})
}

func TestARepeatableDecisionOutlivesAPrune(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, r := open(t, opts), storetest.Decision(1)
		r.HostCall = "call-1"
		storetest.Append(t, s, storetest.Decision(0), r)
		prune(t, s, through(2, ""))
		got, err := s.Record(t.Context(), 2)
		must(t, err)
		equal(t, "record", r, got)
		if _, err := s.Record(t.Context(), 1); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("record 1: %v", err)
		}
	})
}

func TestWritersAndPrunersRace(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, archive := open(t, opts), t.TempDir()
		storetest.Append(t, s, grant("g"))
		var wg sync.WaitGroup
		for range 2 {
			writer, pruner := open(t, opts), open(t, opts)
			wg.Go(func() {
				for i := range 150 {
					if i%15 == 0 { // a cold start, as a hook has
						writer = open(t, opts)
					}
					if err := writer.Update(t.Context(), spend("g", 1000, new(bool))); err != nil {
						t.Error(err)
					}
				}
			})
			wg.Go(func() {
				for range 10 {
					_, err := pruner.Prune(t.Context(), through(0, archive))
					if err != nil && !bytes.Contains([]byte(err.Error()), []byte("try again")) {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		equal(t, "uses", 300, folded(t, s).Grants["g"].Used)
		equal(t, "state", foldOf(t, whole(t, s, archive)), folded(t, s))
	})
}

// The content of a segment is replaced before its name.
func TestASegmentLeftUnderItsOldName(t *testing.T) {
	opts := inFiles(t)
	used(t, opts)
	s, old := open(t, opts), segments(t, opts)[0]
	prune(t, s, through(10, ""))
	want := folded(t, s)
	must(t, os.Rename(segments(t, opts)[0], old))
	removeBlobs(t, opts, "snapshot")
	s = open(t, opts)
	equal(t, "state", want, folded(t, s))
	for from := range uint64(14) {
		equal(t, "first read", max(from, 11), records(t, s, from)[0].Seq)
	}
	equal(t, "the next prune", store.Pruning{First: 11, Last: 12}, prune(t, s, through(12, "")))
}

func TestACutByAnythingElseIsDamage(t *testing.T) {
	opts := inFiles(t)
	used(t, opts)
	prune(t, open(t, opts), through(10, ""))
	must(t, os.Remove(segments(t, opts)[0]))
	removeBlobs(t, opts, "snapshot")
	s := open(t, opts)
	wantError(t, add(t, s, grant("g")), "no base record accounts for the cut")
	_, err := audit.VerifyPruned(bytes.NewReader(exported(t, s, 1)), trustedKeys)
	wantError(t, err, "record 1 is bad", "accounts only for records 1 to 10")
	recovers(t, opts, s, 0)
}

func TestRecoveryKeepsTheBase(t *testing.T) {
	opts := inFiles(t)
	used(t, opts)
	s := open(t, opts)
	prune(t, s, through(50, ""))
	must(t, s.Close())
	edit(t, lastSegment(t, opts), func(text []byte) []byte { return bytes.Replace(text, []byte(`"revoked"`), []byte(`"x"`), 1) })
	s = open(t, opts)
	found, err := s.Recover(t.Context(), "dev")
	must(t, err)
	equal(t, "sound", 104, found.Sound)
	equal(t, "first", 51, span(t, s).First)
	removeBlobs(t, opts, "snapshot")
	after := folded(t, open(t, opts))
	equal(t, "history", 101, after.History.Counts("coder", "", "", time.Now())["repo.read.files"])
	equal(t, "grant", state.Lost, after.Grants["revoked"].Dead)
	kinds := slices.Collect(func(yield func(audit.Kind) bool) {
		for _, r := range records(t, s, 105) {
			yield(r.Kind)
		}
	})
	equal(t, "last records", []audit.Kind{audit.KindRecovery, audit.KindBase}, kinds)
}
