package store_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

func TestLineFormat(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		at := time.Date(2030, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
		storetest.Append(t, s,
			&audit.Record{Time: at, Kind: audit.KindDecision, Arguments: []byte("{\n \"n\": 49.0, \"s\": \"<é\\n\\u0000\"}"),
				Outcome: audit.Deny},
			&audit.Record{Time: at, Kind: audit.KindResult, Success: new(false)})
		first := `{"v":1,"seq":1,"prev":"sha256:` + strings.Repeat("0", 64) +
			`","time":"2030-01-02T03:04:05Z","kind":"decision","arguments":{"n":49.0,"s":"<é\n\u0000"},"outcome":"deny"}`
		second := fmt.Sprintf(`{"v":1,"seq":2,"prev":"sha256:%x","time":"2030-01-02T03:04:05Z","kind":"result","success":false}`,
			sha256.Sum256([]byte(first)))
		var got []string
		for line, err := range s.Lines(t.Context(), 0) {
			must(t, err)
			got = append(got, string(line))
		}
		equal(t, "lines", []string{first, second}, got)
	})
}

func TestReadFromAnyRecord(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		var want []*audit.Record
		for i := range 120 {
			r := storetest.Decision(i)
			r.Message = strings.Repeat("x", []int{0, 0, 0, 0, 0, 3300, 0, 0, 0, 0, 0, 0, 17000}[i%13])
			storetest.Append(t, s, r)
			want = append(want, r)
		}
		equal(t, "all", want, records(t, s, 1))
		for i := range want {
			got := records(t, s, uint64(i+1))
			equal(t, "count", len(want)-i, len(got))
			equal(t, "first", want[i], got[0])
		}
		equal(t, "past the end", nil, append(records(t, s, 121), records(t, s, 500)...))
		var back []*audit.Record
		for r, err := range s.Backward(t.Context()) {
			must(t, err)
			back = append(back, r)
		}
		slices.Reverse(back)
		equal(t, "backward", want, back)
		equal(t, "size", 120, verified(t, s))
	})
}

func TestUpdateIsAllOrNothing(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		addDecisions(t, s, 1)
		before := folded(t, s)
		refused := errors.New("no")
		wantError(t, s.Update(t.Context(), func(*state.State) ([]*audit.Record, error) { return []*audit.Record{grant("g")}, refused }),
			"no")
		wantError(t, add(t, s, grant("g"), &audit.Record{Kind: audit.KindDecision, Arguments: []byte(`{"a":`)}),
			"decision cannot be recorded")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, s.Update(ctx, spend("g", 1, new(bool))), "context canceled")
		func() {
			defer func() { equal[any](t, "panic", "boom", recover()) }()
			_ = s.View(t.Context(), func(*state.State) error { panic("boom") })
		}()
		equal(t, "state", before, folded(t, s))
		addDecisions(t, s, 1)
		equal(t, "size", 2, verified(t, s))
		must(t, s.Close())
		wantError(t, add(t, s, grant("g")), "closed")
	})
}

func TestRacersSpendExactlyTheUses(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		stores := []*store.Store{open(t, opts), open(t, opts), open(t, opts)}
		storetest.Append(t, stores[0], grant("g"))
		var wg sync.WaitGroup
		var uses atomic.Int64
		for i := range 64 {
			wg.Go(func() {
				for range 10 {
					var spent bool
					if err := stores[i%3].Update(t.Context(), spend("g", 25, &spent)); err != nil {
						t.Error(err)
					} else if spent {
						uses.Add(1)
					}
				}
			})
		}
		wg.Wait()
		equal(t, "uses", 25, uses.Load())
		equal(t, "size", 641, verified(t, stores[1]))
		storetest.Append(t, stores[2], &audit.Record{Kind: audit.KindRevoke, ID: "g"})
		equal(t, "the very next look", "revoked", folded(t, stores[0]).Grants["g"].Dead)
		equal(t, "state", folded(t, stores[0]), folded(t, open(t, opts)))
	})
}

func TestInvalidTextFoldsAlikeEverywhere(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, r := open(t, opts), storetest.Decision(0)
		r.Agent, r.Arguments = "caf\xe9", []byte(`{"a":"\ud800","a":"`+"\xff"+`"}`)
		storetest.Append(t, s, r)
		equal(t, "state", folded(t, s), folded(t, open(t, opts)))
		equal(t, "size", 1, verified(t, s))
	})
}

func TestLater(t *testing.T) {
	result := func(id string) *audit.Record { return &audit.Record{Kind: audit.KindResult, ID: id} }
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, other := open(t, opts), open(t, opts)
		s.Later(result("before the update"))
		storetest.Append(t, s, result("update"))
		s.Later(result("by itself"))
		eventually(t, "it is written", func() bool { return len(records(t, other, 1)) == 3 })
		s.Later(result("by Close"))
		must(t, s.Close())
		var got []string
		for _, r := range records(t, other, 1) {
			got = append(got, r.ID)
		}
		equal(t, "order", []string{"before the update", "update", "by itself", "by Close"}, got)
	})
}

func TestForkChangesNothing(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		storetest.Append(t, s, grant("g"), storetest.Decision(0))
		before := folded(t, s)
		fork, err := s.Fork(t.Context())
		must(t, err)
		equal(t, "fork", before, folded(t, fork))
		must(t, fork.Update(t.Context(), spend("g", 1, new(bool))))
		equal(t, "uses in the fork", 1, folded(t, fork).Grants["g"].Used)
		equal(t, "original", before, folded(t, s))
		var seqs []uint64
		for r, err := range fork.Backward(t.Context()) {
			must(t, err)
			seqs = append(seqs, r.Seq)
		}
		equal(t, "the fork's log", []uint64{3}, seqs)
	})
}

func TestAMemoryStoreIsBounded(t *testing.T) {
	s := store.Memory()
	storetest.Append(t, s, grant("g"))
	for range 400 {
		r := storetest.Decision(0)
		r.Message, r.Spent = strings.Repeat("x", 100_000), []string{"g"}
		storetest.Append(t, s, r)
	}
	if size := len(exported(t, s, 1)); size < 4<<20 || size > 8<<20 {
		t.Errorf("it holds %d bytes", size)
	}
	s.Later(&audit.Record{Kind: audit.KindResult})
	func() { // this makes the store build its state again
		defer func() { _ = recover() }()
		_ = s.View(t.Context(), func(*state.State) error { panic("boom") })
	}()
	equal(t, "uses", 400, folded(t, s).Grants["g"].Used)
}

func TestKeep(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *store.Store) {
		ctx := t.Context()
		for _, name := range []string{"held/1", "../../x", "snapshot", "é\x00"} {
			must(t, s.Keep(ctx, name, []byte("old"), time.Time{}))
			must(t, s.Keep(ctx, name, []byte(name), time.Now().Add(time.Hour)))
			got, err := s.Fetch(ctx, name)
			must(t, err)
			equal(t, "blob", name, string(got))
			must(t, s.Drop(ctx, name))
			must(t, s.Drop(ctx, name))
		}
		must(t, s.Keep(ctx, "expired", []byte("x"), time.Now().Add(-time.Second)))
		for _, name := range []string{"held/1", "expired", "never"} {
			if _, err := s.Fetch(ctx, name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("fetching %s: %v", name, err)
			}
		}
	})
}

func TestReadOnly(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		writer := open(t, opts)
		opts.ReadOnly = true
		s := open(t, opts)
		equal(t, "a missing log", folded(t, store.Memory()), folded(t, s))
		equal(t, "its size", 0, verified(t, s))
		wantError(t, add(t, s, grant("g")), "read-only")
		wantError(t, s.Keep(t.Context(), "a", nil, time.Time{}), "read-only")
		for range 3 {
			addDecisions(t, writer, 20)
			equal(t, "state", folded(t, writer), folded(t, s))
		}
	})
}

func TestAutomaticCheckpoints(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, other := open(t, opts), open(t, opts)
		last := func() (c audit.Checkpoint) {
			if token, err := other.LastCheckpoint(t.Context()); !errors.Is(err, fs.ErrNotExist) {
				c, err = audit.OpenCheckpoint(token, keys.Public(testKey))
				must(t, err)
			}
			return c
		}
		addDecisions(t, s, 100)
		eventually(t, "a running store has signed one", func() bool { return last().Size > 0 })
		storetest.Append(t, s, grant("g"))
		must(t, s.Close())
		c := last()
		equal(t, "checkpoint", audit.Checkpoint{Project: opts.Project, Size: 101, Head: folded(t, other).Head, Time: c.Time}, c)
		equal(t, "size", 101, verified(t, other, c))
	})
}

func TestLongBacklog(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s := open(t, opts)
		addDecisions(t, s, 1)
		storetest.Fill(t, opts, 5000)
		addDecisions(t, s, 1)
		equal(t, "history", 5002, folded(t, s).History.Counts("coder", "", "", time.Now())["repo.read.files"])
		equal(t, "size", 5002, verified(t, s))
	})
}

func TestFilter(t *testing.T) {
	r := storetest.Decision(7)
	r.Time, r.Task = time.Unix(100, 0), "T-1"
	r.Arguments = []byte(`{"command":"grep -rn \"package main\" src"}`)
	for f, want := range map[store.Filter]bool{
		{}:                                      true,
		{Since: r.Time, Until: r.Time.Add(1)}:   true,
		{Since: r.Time.Add(1)}:                  false,
		{Until: r.Time}:                         false,
		{Agent: "coder", Task: "T-1"}:           true,
		{Agent: "coder", Task: "T-2"}:           false,
		{Agent: "code"}:                         false,
		{Tool: "read_text_file"}:                true,
		{Tool: "filesystem"}:                    true,
		{Tool: "filesystem/read_text_file"}:     true,
		{Tool: "repo.read.files"}:               true,
		{Tool: "other/read_text_file"}:          false,
		{Outcome: "allow", Kind: "decision"}:    true,
		{Outcome: "deny"}:                       false,
		{Kind: "result"}:                        false,
		{Text: "FILE7.go"}:                      true,
		{Text: "read-workspace", Task: "other"}: false,
		{Text: `grep -rn "package main" src`}:   true,
		{Text: "src  coder"}:                    true,
		{Text: "src reviewer"}:                  false,
		{Text: "file8"}:                         false,
	} {
		if got := f.Match(r); got != want {
			t.Errorf("%+v matches: %v", f, got)
		}
	}
}
