package store_test

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	_ "github.com/knotrust/knotrust/internal/store/postgres"
	"github.com/knotrust/knotrust/internal/store/storetest"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const patient = 30 * time.Second

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func signer() (crypto.Signer, error) { return testKey, nil }

// inFiles returns the options of a new log, with segments of about 25 records.
func inFiles(t *testing.T) store.Options {
	return store.Lowered(store.Options{Dir: filepath.Join(t.TempDir(), "projects", "p"), Project: "p", Key: signer}, 20<<10, patient)
}

var (
	server   *testenv.Postgres
	projects atomic.Int64
)

func TestMain(m *testing.M) {
	m.Run()
	if server != nil {
		server.Remove()
	}
}

// inPostgres returns the options of a new log, on a server that the tests share.
func inPostgres(t testing.TB) store.Options {
	if testing.Short() {
		t.Skip("needs PostgreSQL")
	}
	if server == nil {
		server = testenv.SharedPostgres(t)
	}
	return store.Lowered(store.Options{URL: server.URL, Project: fmt.Sprint("p", projects.Add(1)), Key: signer}, 0, patient)
}

// eachShared runs a test on each backend that processes can share.
func eachShared(t *testing.T, test func(*testing.T, store.Options)) {
	t.Run("files", func(t *testing.T) { test(t, inFiles(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, inPostgres(t)) })
}

// eachBackend runs a test on a new store of each kind.
func eachBackend(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, store.Memory()) })
	eachShared(t, func(t *testing.T, opts store.Options) { test(t, open(t, opts)) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if !expect.Same(t, what, want, got) {
		t.FailNow()
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func open(t testing.TB, opts store.Options) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func add(t testing.TB, s *store.Store, records ...*audit.Record) error {
	return s.Update(t.Context(), func(*state.State) ([]*audit.Record, error) { return records, nil })
}

func addDecisions(t testing.TB, s *store.Store, n int) {
	t.Helper()
	for i := range n {
		must(t, add(t, s, storetest.Decision(i)))
	}
}

// state returns a copy of the store's state.
func folded(t testing.TB, s *store.Store) *state.State {
	t.Helper()
	copied := new(state.State)
	must(t, s.View(t.Context(), func(state *state.State) error {
		data, err := state.MarshalBinary()
		return errors.Join(err, copied.UnmarshalBinary(data))
	}))
	return copied
}

func records(t testing.TB, s *store.Store, from uint64) (all []*audit.Record) {
	t.Helper()
	for r, err := range s.Records(t.Context(), from) {
		must(t, err)
		all = append(all, r)
	}
	return all
}

// verified returns the size of the log, which must be a valid chain.
func verified(t testing.TB, s *store.Store, checkpoints ...audit.Checkpoint) uint64 {
	t.Helper()
	log, err := s.Export(t.Context())
	must(t, err)
	defer log.Close()
	size, _, err := audit.Verify(log, checkpoints...)
	must(t, err)
	return size
}

func grant(id string) *audit.Record {
	return &audit.Record{Kind: audit.KindGrant, ID: id, Token: "token-" + id, Expires: time.Now().Add(time.Hour)}
}

// spend uses the grant if it has been used less than limit times.
func spend(id string, limit int, spent *bool) func(*state.State) ([]*audit.Record, error) {
	return func(state *state.State) ([]*audit.Record, error) {
		r, g := storetest.Decision(0), state.Grants[id]
		if *spent = g != nil && g.Dead == "" && g.Used < limit; *spent {
			r.Spent = []string{id}
		} else {
			r.Outcome = audit.Deny
		}
		return []*audit.Record{r}, nil
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patient); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
