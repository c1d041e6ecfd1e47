package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

func segments(t *testing.T, opts store.Options) []string {
	paths, err := filepath.Glob(filepath.Join(opts.Dir, "log", "*"))
	must(t, err)
	return paths
}

func lastSegment(t *testing.T, opts store.Options) string {
	paths := segments(t, opts)
	return paths[len(paths)-1]
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

func dropLastLine(text []byte) []byte { return text[:bytes.LastIndexByte(text[:len(text)-1], '\n')+1] }

// used returns a closed log of 105 records, whose last two spend and revoke grants.
func used(t *testing.T, opts store.Options) *state.State {
	s := open(t, opts)
	storetest.Append(t, s, grant("spent"), grant("revoked"), &audit.Record{Kind: audit.KindTrust, Workspace: "/w", Digest: "d"})
	addDecisions(t, s, 100)
	must(t, s.Update(t.Context(), spend("spent", 1, new(bool))))
	storetest.Append(t, s, &audit.Record{Kind: audit.KindRevoke, ID: "revoked"})
	final := folded(t, s)
	must(t, s.Close())
	return final
}

func TestFilesArePrivateAndReadersMakeNone(t *testing.T) {
	opts := inFiles(t)
	reader := opts
	reader.ReadOnly = true
	s := open(t, reader)
	folded(t, s)
	must(t, s.Close())
	if _, err := os.Stat(filepath.Dir(opts.Dir)); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("after a reader: %v", err)
	}
	used(t, opts)
	must(t, open(t, opts).Keep(t.Context(), "a", nil, time.Time{}))
	modes := map[fs.FileMode]bool{}
	must(t, filepath.Walk(filepath.Dir(opts.Dir), func(_ string, info fs.FileInfo, err error) error {
		modes[info.Mode()] = true
		return err
	}))
	equal(t, "modes", map[fs.FileMode]bool{0o600: true, fs.ModeDir | 0o700: true}, modes)
}

func TestSnapshotIsOnlyACache(t *testing.T) {
	opts := inFiles(t)
	want := used(t, opts)
	path := filepath.Join(opts.Dir, "snapshot")
	good, err := os.ReadFile(path)
	must(t, err)
	opts.ReadOnly = true
	equal(t, "with it", want, folded(t, open(t, opts)))
	for i := 0; i < len(good); i += 23 {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		for _, bad := range [][]byte{flipped, good[:i]} {
			must(t, os.WriteFile(path, bad, 0o600))
			equal(t, fmt.Sprint("damaged at byte ", i), want, folded(t, open(t, opts)))
		}
	}
	must(t, os.Remove(path))
	equal(t, "without it", want, folded(t, open(t, opts)))

	// With it, a cold start does not look at old records.
	must(t, os.WriteFile(path, good, 0o600))
	must(t, os.Remove(segments(t, opts)[0]))
	equal(t, "with it alone", want, folded(t, open(t, opts)))
}

func TestTornLine(t *testing.T) {
	for _, size := range []int{1, 50, 3000, 30000} {
		for _, before := range []int{0, 1, 26, 27, 28} { // about where a segment fills
			opts := inFiles(t)
			running := open(t, opts)
			addDecisions(t, running, before)
			torn := fmt.Appendf(nil, `{"v":1,"seq":%d,"prev":"%s","message":"%030000d`, before+1, folded(t, running).Head, 0)[:size]
			path := filepath.Join(opts.Dir, "log", fmt.Sprintf("%020d.jsonl", before+1))
			if before > 0 {
				if text, _ := os.ReadFile(lastSegment(t, opts)); len(text) < 20<<10 {
					path = lastSegment(t, opts)
				}
			}
			text, _ := os.ReadFile(path)
			must(t, os.WriteFile(path, append(text, torn...), 0o600))
			equal(t, "size for a reader", uint64(before), verified(t, running))

			addDecisions(t, running, 1)
			addDecisions(t, open(t, opts), 1)
			equal(t, "size", uint64(before+3), verified(t, running))
			r := records(t, running, uint64(before+1))[0]
			equal(t, "record", "recovery torn", fmt.Sprint(r.Kind, " ", r.Event))
			aside, _ := filepath.Glob(filepath.Join(opts.Dir, "aside", "torn-*"))
			kept, err := os.ReadFile(aside[0])
			must(t, err)
			equal(t, "set aside", torn, kept)
		}
	}
}

func TestLogAsAnEditorSavesIt(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"no last newline": func(text []byte) []byte { return text[:len(text)-1] },
		"blank last line": func(text []byte) []byte { return append(text, '\n') },
		"CRLF":            func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			opts := inFiles(t)
			want := used(t, opts)
			other := open(t, opts)
			edit(t, lastSegment(t, opts), change)
			equal(t, "state", want, folded(t, other))
			s := open(t, opts)
			addDecisions(t, s, 2)
			addDecisions(t, other, 1)
			equal(t, "size", 108, verified(t, s))
		})
	}
}

func TestDamageDeniesUntilRecovered(t *testing.T) {
	remove := func(t *testing.T, opts store.Options, names ...string) {
		for _, name := range names {
			must(t, os.RemoveAll(filepath.Join(opts.Dir, name)))
		}
	}
	shorten := func(t *testing.T, opts store.Options) {
		edit(t, lastSegment(t, opts), func(text []byte) []byte { return dropLastLine(dropLastLine(text)) })
	}
	for _, tc := range []struct {
		name, want string
		sound      uint64
		damage     func(*testing.T, store.Options)
	}{
		{"shorter than its snapshot", "which its snapshot saw", 103, shorten},
		{"shorter than its checkpoint", "which its checkpoint saw", 103, func(t *testing.T, opts store.Options) {
			shorten(t, opts)
			remove(t, opts, "snapshot")
		}},
		{"shorter than a process saw", "which this process saw", 103, func(t *testing.T, opts store.Options) {
			shorten(t, opts)
			remove(t, opts, "snapshot", "checkpoint")
		}},
		{"cut inside a record", "ends before record 105", 104, func(t *testing.T, opts store.Options) {
			edit(t, lastSegment(t, opts), func(text []byte) []byte { return text[:len(text)-9] })
		}},
		{"last record rewritten", "record 105 is not the one", 104, func(t *testing.T, opts store.Options) {
			edit(t, lastSegment(t, opts), func(text []byte) []byte { return bytes.Replace(text, []byte(`"revoked"`), []byte(`"x"`), 1) })
		}},
		{"text added", "last record cannot be read", 105, func(t *testing.T, opts store.Options) {
			edit(t, lastSegment(t, opts), func(text []byte) []byte { return append(text, "hello\n"...) })
		}},
		{"segments deleted", "ends before record 105", 0, func(t *testing.T, opts store.Options) { remove(t, opts, "log") }},
		{"folder deleted", "which this process saw", 0, func(t *testing.T, opts store.Options) { remove(t, opts, "") }},
		{"old record altered too", "ends before record 105", 1, func(t *testing.T, opts store.Options) {
			shorten(t, opts)
			edit(t, segments(t, opts)[0],
				func(text []byte) []byte { return bytes.Replace(text, []byte("token-revoked"), []byte("token-x"), 1) })
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			opts := inFiles(t)
			used(t, opts)
			running := open(t, opts)
			folded(t, running)
			tc.damage(t, opts)
			before := everyLine(opts.Dir)
			wantError(t, add(t, running, grant("g")), tc.want)
			recovers(t, opts, running, tc.sound)
			after := everyLine(opts.Dir)
			for line := range before {
				if !after[line] {
					t.Errorf("recovery lost %q", line)
				}
			}
		})
	}
}

func everyLine(dir string) map[string]bool {
	lines := map[string]bool{}
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			text, _ := os.ReadFile(path) // or a folder
			for line := range bytes.Lines(text) {
				lines[string(line)] = true
			}
		}
	}
	return lines
}

// recovers checks that a damaged log refuses everyone, and that recovery revives nothing.
func recovers(t *testing.T, opts store.Options, running *store.Store, sound uint64) {
	t.Helper()
	s := open(t, opts)
	for _, each := range []*store.Store{running, s, running} {
		if err := add(t, each, grant("g")); !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("got %v from a damaged log", err)
		}
	}
	planned, err := s.Diagnose(t.Context())
	must(t, err)
	done, err := s.Recover(t.Context(), "dev")
	must(t, err)
	equal(t, "recovery", &store.Damage{Cause: planned.Cause, Sound: sound, Aside: done.Aside}, done)
	r := records(t, s, sound+1)[0]
	equal(t, "record", "recovery reset dev", fmt.Sprint(r.Kind, " ", r.Event, " ", r.By))
	for _, each := range []*store.Store{running, s, open(t, opts)} {
		addDecisions(t, each, 1)
		after := folded(t, each)
		for id, g := range after.Grants {
			if g.Dead == "" {
				t.Errorf("the grant %q lives", id)
			}
		}
		equal(t, "trust", map[string]string{}, after.Trusted)
		equal(t, "reset", r.Time, after.Reset)
	}
	equal(t, "size", sound+4, verified(t, s))
	again, err := s.Recover(t.Context(), "dev")
	must(t, err)
	equal(t, "a second recovery", nil, again)
}

func TestLaterFormatIsLeftAlone(t *testing.T) {
	opts := inFiles(t)
	used(t, opts)
	edit(t, lastSegment(t, opts), func(text []byte) []byte { return append(text, `{"v":2,"seq":106}`+"\n"...) })
	s := open(t, opts)
	wantError(t, add(t, s, grant("g")), "version 2", "upgrade")
	_, err := s.Recover(t.Context(), "dev")
	wantError(t, err, "version 2", "upgrade")
}

func TestClockSetBack(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, now := open(t, opts), time.Now()
		storetest.Append(t, s, grant("g"))
		for _, shift := range []time.Duration{0, -48 * time.Hour, time.Minute} {
			r := storetest.Decision(0)
			r.Time, r.Spent = now.Add(shift), []string{"g"}
			storetest.Append(t, s, r)
		}
		equal(t, "uses", 3, folded(t, s).Grants["g"].Used)
		equal(t, "state", folded(t, s), folded(t, open(t, opts)))
		equal(t, "size", 4, verified(t, s))
	})
}

func TestExpiredBlobsAreDeleted(t *testing.T) {
	opts := inFiles(t)
	left := func() int {
		files, err := os.ReadDir(filepath.Join(opts.Dir, "kept"))
		must(t, err)
		return len(files)
	}
	s := open(t, opts)
	must(t, s.Keep(t.Context(), "for ever", []byte("x"), time.Time{}))
	must(t, s.Keep(t.Context(), "later", []byte("x"), time.Now().Add(time.Hour)))
	must(t, s.Keep(t.Context(), "soon", []byte("x"), time.Now().Add(50*time.Millisecond)))
	eventually(t, "the running process has removed it", func() bool { return left() == 2 })
	must(t, s.Close())

	must(t, s.Keep(t.Context(), "expired since", []byte("x"), time.Now().Add(-time.Second)))
	storetest.Fill(t, opts, 1)
	equal(t, "files after any later call", 2, left())
}

func TestAnUnknownKindIsNeitherSkippedNorRecovered(t *testing.T) {
	opts := inFiles(t)
	head := used(t, opts).Head
	wantError(t, add(t, open(t, opts), &audit.Record{Kind: "suspend"}), "kind is unknown")
	edit(t, lastSegment(t, opts), func(text []byte) []byte {
		return fmt.Appendf(text, `{"v":1,"seq":106,"prev":"%s","time":"2030-01-02T03:04:05Z","kind":"suspend"}`+"\n", head)
	})
	s := open(t, opts)
	wantError(t, add(t, s, grant("g")), `record 106 has the unknown kind "suspend"`, "upgrade")
	_, err := s.Recover(t.Context(), "dev")
	wantError(t, err, "unknown kind")
}
